"""`index` and live `evaluate` beside opensearch-py, as whole processes, on a small and a larger collection."""

import json
import sys
from collections.abc import Iterator

import numpy as np

import ltr_plugin
from benchmarks.harness import (
    Figure,
    Options,
    cli_json,
    collection_index,
    index_name,
    model_name,
    run_process,
    side_by_side,
    some_queries,
)
from ltr_plugin.cluster.indices import describe

BULK = """
import gzip, json, sys
from opensearchpy import OpenSearch, helpers
url, index, documents, mapping = sys.argv[1:]
client = OpenSearch(url, timeout=60)
client.indices.create(index=index, body=json.load(open(mapping)))
actions = ({"_index": index, "_id": doc["id"], "_source": doc} for doc in map(json.loads, gzip.open(documents)))
assert all(taken for taken, _ in helpers.parallel_bulk(client, actions))
client.indices.refresh(index=index)
"""
SEARCHES = """
import csv, gzip, json, sys, pytrec_eval
from opensearchpy import OpenSearch
url, index, name, first_pass, judgments = sys.argv[1:]
client, qrels, texts = OpenSearch(url, timeout=60), {}, {}
for row in csv.DictReader(gzip.open(judgments, "rt"), delimiter="\\t"):
    qrels.setdefault(row["query_id"], {})[row["doc_id"]] = int(float(row["grade"]))
    texts[row["query_id"]] = row["query"]
def with_model(text):
    params = {"keywords": text, "size": 100, "ids_only": True}
    return client.search_template(index=index, body={"id": name, "params": params})
def without(text):
    query = json.loads(first_pass.replace("{{keywords}}", json.dumps(text)[1:-1]))
    return client.search(index=index, body={"query": query, "size": 100, "_source": False})
evaluator, means = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_10", "map", "recall_100"}), []
for search in (with_model, without):
    pages = {key: search(text)["hits"]["hits"] for key, text in texts.items()}
    run = {key: {hit["_id"]: -float(rank) for rank, hit in enumerate(page)} for key, page in pages.items()}
    means.append(sum(row["ndcg_cut_10"] for row in evaluator.evaluate(run).values()) / len(qrels))
print(json.dumps(means))
"""
_TRAINING_QUERIES = 1000


def measure(options: Options) -> Iterator[Figure]:
    for collection in ("cranfield", "msrd"):
        yield _indexing(options, collection)
        yield _evaluating(options, collection)


def _indexing(options: Options, collection: str) -> Figure:
    documents, mapping = (options.data / collection / file for file in ("docs.jsonl.gz", "mapping.json"))

    def ours() -> None:
        with index_name() as index:
            cli_json("index", documents, "--index", index, "--mapping", mapping)

    def peer() -> None:
        with index_name() as index:
            run_process([sys.executable, "-c", BULK, ltr_plugin.connect().transport.label, index, documents, mapping])

    seconds, peer_seconds = side_by_side(options.repeats, ours, peer)
    return Figure(f"index, {collection}", seconds, "s", peer_seconds, "parallel_bulk")


def _evaluating(options: Options, collection: str) -> Figure:
    """Both sides fetch 100 hits a query, with the model and without it."""
    index, test, ours, theirs = collection_index(options, collection), options.data / collection / "test.tsv.gz", {}, []
    judgments = some_queries(options.data / collection / "train.tsv.gz", _TRAINING_QUERIES)
    examples = ltr_plugin.log_features(judgments, index=index, featureset=text_features(index))
    with model_name() as name:
        first_pass = ltr_plugin.train_upload(examples, name, params={"rounds": 100}).model.origin.first_pass
        peer = [
            sys.executable,
            "-c",
            SEARCHES,
            ltr_plugin.connect().transport.label,
            index,
            name,
            first_pass.text,
            test,
        ]
        seconds, peer_seconds = side_by_side(
            options.repeats,
            lambda: ours.update(cli_json("evaluate", "--index", index, "--model", name, "--judgments", test)),
            lambda: theirs.extend(json.loads(run_process(peer).stdout)),
        )
    np.testing.assert_allclose([ours[key]["ndcg@10"] for key in ("metrics", "first_pass")], theirs[:2], atol=1e-6)
    what = f"evaluate, live, {collection}, {ours['queries']:,} queries, {ours['backend']}"
    return Figure(what, seconds, "s", peer_seconds, "opensearch-py and pytrec_eval")


def text_features(index: str) -> list[dict]:
    """A match on each of the first five text fields."""
    fields = describe(ltr_plugin.connect(), index).text_fields[:5]
    return [{"name": field, "template": {"match": {field: "{{keywords}}"}}} for field in fields]
