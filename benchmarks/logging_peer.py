"""The usual way to log features: one opensearch-py request a query, into a frame, into Parquet.

Run as a process of its own: URL INDEX FEATURESET JUDGMENTS OUTPUT BACKEND.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from opensearchpy import OpenSearch

SET_NAME = "benchmark-peer"


def main(url, index, featureset, judgments, output, backend):
    client = OpenSearch(url, timeout=60)
    features = json.loads(Path(featureset).read_text())["featureset"]["features"]
    names = [feature["name"] for feature in features]
    table = pd.read_csv(judgments, sep="\t", dtype=str, keep_default_na=False)
    queries = {}
    for query_id, text, doc_id, grade in table.itertuples(index=False):
        queries.setdefault((query_id, text), {})[doc_id] = float(grade)
    log = (with_plugin if backend == "plugin" else with_named_queries)(client, index, features)
    rows = [
        (query_id, text, doc_id, grades[doc_id], *values)
        for (query_id, text), grades in queries.items()
        for doc_id, values in log(text, list(grades))
    ]
    pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance", *names]).to_parquet(output)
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


if __name__ == "__main__":
    main(*sys.argv[1:])
