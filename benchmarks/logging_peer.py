"""The usual way to log features: a loop of one opensearch-py request a query."""

import json
from contextlib import contextmanager

import pandas as pd
from opensearchpy import OpenSearch

SET_NAME = "benchmark-peer"


@contextmanager
def request_loop(url, index, featureset, judgments, backend):
    """The loop alone, as a function that gives a frame. The files are read and the features stored beforehand."""
    client = OpenSearch(url, timeout=60)
    features = json.loads(featureset.read_text())["featureset"]["features"]
    columns = ["query_id", "query", "doc_id", "relevance", *(feature["name"] for feature in features)]
    table = pd.read_csv(judgments, sep="\t", dtype=str, keep_default_na=False)
    queries = {}
    for query_id, text, doc_id, grade in table.itertuples(index=False):
        queries.setdefault((query_id, text), {})[doc_id] = float(grade)
    log = (with_plugin if backend == "plugin" else with_named_queries)(client, index, features)

    def loop():
        rows = [
            (query_id, text, doc_id, grades[doc_id], *values)
            for (query_id, text), grades in queries.items()
            for doc_id, values in log(text, list(grades))
        ]
        return pd.DataFrame(rows, columns=columns)

    try:
        yield loop
    finally:
        if backend == "plugin":
            client.transport.perform_request("DELETE", f"/_ltr/_featureset/{SET_NAME}")


def with_plugin(client, index, features):
    client.transport.perform_request("PUT", "/_ltr", params={"ignore": 400})
    body = {"featureset": {"features": features}}
    client.transport.perform_request("POST", f"/_ltr/_featureset/{SET_NAME}", body=body)

    def log(text, ids):
        sltr = {"sltr": {"_name": "f", "featureset": SET_NAME, "params": {"keywords": text}}}
        body = {
            "size": len(ids),
            "_source": False,
            "query": {"bool": {"filter": [{"ids": {"values": ids}}, sltr]}},
            "ext": {"ltr_log": {"log_specs": {"name": "log", "named_query": "f"}}},
        }
        for hit in client.search(index=index, body=body)["hits"]["hits"]:
            yield hit["_id"], [entry.get("value", 0.0) for entry in hit["fields"]["_ltrlog"][0]["log"]]

    return log


def with_named_queries(client, index, features):
    clauses = json.dumps([{"bool": {"must": feature["template"], "_name": feature["name"]}} for feature in features])

    def log(text, ids):
        should = json.loads(clauses.replace("{{keywords}}", json.dumps(text)[1:-1]))
        body = {
            "size": len(ids),
            "_source": False,
            "query": {"bool": {"filter": {"ids": {"values": ids}}, "should": should}},
        }
        for hit in client.search(index=index, body=body, params={"include_named_queries_score": "true"})["hits"][
            "hits"
        ]:
            matched = hit.get("matched_queries", {})
            yield hit["_id"], [matched.get(feature["name"], 0.0) for feature in features]

    return log
