"""Beyond words, on human `test` grades.

It needs the `cross-encoder` extra. The embedded index, the model's grades and the taught model take
minutes to make, so they are kept and used again.
"""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, some_queries
from ltr_plugin.api.grading.documents import Documents
from ltr_plugin.api.grading.scorer import DEFAULT_MODEL
from ltr_plugin.core.frames import queries_of
from ltr_plugin.embeddings.cross_encoder import EXTRA, CrossEncoder
from ltr_plugin.embeddings.model_files import ModelFiles

EMBEDDED_INDEX = "semantic-scifact"
TAUGHT = "semantic-msrd-taught"
TAUGHT_QUERIES = 1000
# Enough for a film's title, the names that match and the start of its plot.
MAX_TOKENS = 64
TIMED_QUERIES = 20
METRIC = "ndcg@10"


def meaning(options: Options) -> Iterator[Figure]:
    folder = options.data / "scifact"
    if ltr_plugin.connect().request("GET", f"/{EMBEDDED_INDEX}", absent=(404,)) is None:
        ltr_plugin.index_documents(
            folder / "docs.jsonl.gz",
            EMBEDDED_INDEX,
            mapping=folder / "mapping.json",
            embed=["title", "abstract"],
            concurrency=1,
        )
    training = some_queries(folder / "train.tsv.gz", share=options.scale)
    lexical_index = collection_index(options, "scifact")
    lexical, first_pass = _live_figures(options, "scifact", lexical_index, training, "semantic-scifact-lexical")
    embedded, _ = _live_figures(options, "scifact", EMBEDDED_INDEX, training, "semantic-scifact-embedded")
    yield Figure("SciFact, first pass", first_pass, METRIC)
    yield Figure("SciFact, lexical model", lexical, METRIC)
    yield Figure("SciFact, with the embedding feature", embedded, METRIC)
    yield Figure("SciFact, gain from the embedding feature", embedded - lexical, METRIC, target="at least 0.02")


def teaching(options: Options) -> Iterator[Figure]:
    index, human = collection_index(options, "msrd"), ltr_plugin.read_judgments(options.data / "msrd/train.tsv.gz")
    taught, first_pass = _live_figures(options, "msrd", index, _model_grades(options), TAUGHT)
    yield Figure("MSRD, first pass", first_pass, METRIC)
    yield Figure("MSRD, trained on model-labelled grades", taught, METRIC)
    best, _ = _live_figures(options, "msrd", index, some_queries(human, share=options.scale), "semantic-msrd-human")
    yield Figure("MSRD, trained on human grades", best, METRIC)
    yield Figure("Share of the gap closed", (taught - first_pass) / (best - first_pass), target="at least 0.5")


def speed(options: Options) -> Iterator[Figure]:
    """The cross-encoder has every core, and its time leaves out the search and the fetching of texts."""
    index = collection_index(options, "msrd")
    try:
        ranker = ltr_plugin.open_ranker(index, TAUGHT)
    except ltr_plugin.LtrError:
        _make_live(options, "msrd", index, _model_grades(options), TAUGHT)
        ranker = ltr_plugin.open_ranker(index, TAUGHT)
    queries = queries_of(ltr_plugin.read_judgments(options.data / "msrd/test.tsv.gz"))[: int(1000 * options.scale)]
    fields = ranker.first_pass.query["multi_match"]["fields"]
    documents, by_id = Documents.of(ranker.cluster, index, ranker.first_pass, fields), {q.id: q for q in queries[:100]}
    listed = pd.DataFrame([(query.id, query.text) for query in by_id.values()], columns=["query_id", "query"])
    found = documents.passages(documents.hits(listed, 100))
    full = [(by_id[query_id], list(texts.values())) for query_id, _, texts in found if len(texts) == 100]
    full = full[: max(2, int(TIMED_QUERIES * options.scale))]
    ranker.time(queries)  # warms the engine's compiler
    ours = min(float(np.median(ranker.time([query for query, _ in full]))) for _ in range(options.repeats))
    files = ModelFiles.find(DEFAULT_MODEL, EXTRA)
    for label, scorer in {
        "as published: float32, 512 tokens": CrossEncoder(files, 512, exact=True),
        f"as it graded: 8 bits, {MAX_TOKENS} tokens": CrossEncoder(files, MAX_TOKENS),
    }.items():
        seconds = []
        for query, texts in full:
            started = time.perf_counter()
            scorer(query.text, texts)
            seconds.append(time.perf_counter() - started)
        peer = 1000 * float(np.median(seconds))
        yield Figure("A search with the taught model", ours, "ms", peer, f"100 hits reranked, {label}", "at least 50x")


def _model_grades(options: Options) -> pd.DataFrame:
    """Only the texts of training queries are used, and none of their grades."""
    count = int(TAUGHT_QUERIES * options.scale)
    path = platformdirs.user_cache_path("ltr-plugin") / "benchmarks" / f"msrd-model-labelled-{count}.csv"
    if not path.exists():
        queries = ltr_plugin.read_judgments(options.data / "msrd/train.tsv.gz")[["query_id", "query"]].drop_duplicates()
        ltr_plugin.judgments_from_model(
            queries.sample(count, random_state=0),
            index="msrd",
            output=path,
            max_tokens=MAX_TOKENS,
            first_pass=_first_pass(options, "msrd"),
        )
    return ltr_plugin.read_judgments(path)


def _first_pass(options: Options, collection: str) -> Any:
    return path if (path := options.data / collection / "first-pass.json").exists() else None


def _make_live(options: Options, collection: str, index: str, judgments: pd.DataFrame, name: str) -> None:
    with suppress(ltr_plugin.LtrError):
        ltr_plugin.delete_model(name, everything=True)
    ltr_plugin.run(
        judgments,
        index=index,
        name=name,
        first_pass=_first_pass(options, collection),
        output=options.work / name,
    )


def _live_figures(
    options: Options, collection: str, index: str, judgments: pd.DataFrame, name: str
) -> tuple[float, float]:
    """The figures of a model trained on these judgments, and of its first pass."""
    _make_live(options, collection, index, judgments, name)
    test = options.data / collection / "test.tsv.gz"
    result = ltr_plugin.evaluate(test, index=index, model=name, metrics=METRIC)
    return result.metrics[METRIC], result.first_pass[METRIC]
