"""Rounds of serve, click and retrain on a copy of MSRD, with simulated users, starting from the first pass.

The users search some of `train`'s queries. Others of them, which nobody searches, give the true NDCG@10.
"""

import json
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
import requests

import ltr_plugin
from benchmarks.clicks import plain_features
from benchmarks.generated_clicks import START
from benchmarks.harness import Figure, Options, index_name, model_name, some_queries
from benchmarks.serve import service
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.local.simulated_users import simulated_log

ROUNDS, DAYS = 5, 7
SEARCHED, KEPT_APART, SEARCHES_A_QUERY, WINDOW = 600, 1000, 40, 24


def measure(options: Options) -> Iterator[Figure]:
    folder, config, logs = options.data / "msrd", options.work / "ranker.yaml", options.work / "logs"
    train, (first_pass, features) = ltr_plugin.read_judgments(folder / "train.tsv.gz"), plain_features(folder)
    searched = some_queries(train, SEARCHED, options.scale)
    apart = some_queries(train[~train["query"].isin(searched["query"])], KEPT_APART, options.scale)
    logs.mkdir()
    with index_name() as index, model_name() as name, service("--deadline-ms", 30_000) as (url, _):
        ltr_plugin.index_documents(folder / "docs.jsonl.gz", index=index, mapping=folder / "mapping.json")
        setup = {"name": name, "index": index, "clicks": logs.name, "first_pass": first_pass, "featureset": features}
        config.write_text(json.dumps(setup | {"candidates": WINDOW, "time_budget": 0}))

        def true_ndcg(judgments: pd.DataFrame, version: str | None) -> float:
            system: JsonObject = {"model": version} if version else {"first_pass": first_pass}
            return ltr_plugin.evaluate(judgments, index=index, metrics="ndcg@10", **system).metrics["ndcg@10"]

        live, changes, start = None, [], true_ndcg(apart, None)
        yield Figure("First pass: true NDCG@10 on queries kept apart", start)
        yield Figure("First pass: on the searched queries", true_ndcg(searched, None))
        for week in range(ROUNDS):
            application = _Application(url, index, name if live else None, first_pass)
            searches, monday = SEARCHES_A_QUERY * searched["query"].nunique(), START + np.timedelta64(DAYS * week, "D")
            log = simulated_log(application.search, searched, searches, seed=week, start=monday, days=DAYS)
            log.to_parquet(logs / f"week-{week}.parquet")
            result = ltr_plugin.run(config=config, output=options.work / "run")
            old, new = true_ndcg(apart, live), true_ndcg(apart, result.upload.version.id)
            yield Figure(f"Round {week + 1}: the live version's true NDCG@10", old)
            yield Figure(f"Round {week + 1}: the new one's ({result.outcome}: {result.reason})", new)
            for case, change in vars(result.click_test).items():
                interval = f"{change.low:+.4f} to {change.high:+.4f}"
                yield Figure(f"Round {week + 1}: the gate's change, {case} ({interval})", change.mean)
            changes += [new - old] * result.promoted
            live, end = f"{name}@v{result.upload.live_number}", new if result.promoted else old
        yield Figure("At the end: on the searched queries", true_ndcg(searched, live))
        yield Figure(f"Rise over {ROUNDS} rounds, on queries kept apart", end - start, "ndcg@10", target="above 0")
        yield Figure("Least change at a promotion", min(changes, default=0), "ndcg@10", target="at least -0.005")


class _Application:
    """It sends the first pass to the engine until it has a `name` to ask `serve` for. Each query is sent once."""

    def __init__(self, url: str, index: str, name: str | None, first_pass: JsonObject) -> None:
        self._url, self._index, self._name, self._first_pass = url, index, name, first_pass
        self._cluster, self._session, self._pages = ltr_plugin.connect(), requests.Session(), cache(self._page)
        self._session.trust_env = False

    def search(self, user: str, text: str) -> list[str]:
        return self._pages(text)

    def _page(self, text: str) -> list[str]:
        if self._name:
            body = {"id": self._name, "params": {"keywords": text, "_source": False}}
            reply = self._session.post(f"{self._url}/{self._index}/_search/template", json=body, timeout=60).json()
            assert not reply.get("ltr", {}).get("fallback"), reply["ltr"]
        else:
            source = json.dumps({"query": self._first_pass, "_source": False})
            reply = self._cluster.search(self._index, {"source": source, "params": {"keywords": text}}, template=True)
        return [hit["_id"] for hit in reply["hits"]["hits"]]
