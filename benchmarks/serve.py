"""`serve` on a copy of MSRD: the time that it adds, and its searches while models and the index change.

The service and its callers are on loopback. The users are simulated, and their queries are those of `train`.
"""

import json
import os
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

import numpy as np
import psutil

import ltr_plugin
from benchmarks.harness import CLI, Figure, Options, collection_index, index_name, model_name, some_queries
from ltr_plugin.cluster import scripts
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.local.simulated_users import simulated_traffic

QUERIES, TIMED_SEARCHES = 300, 3000
CALLERS, SEARCHES_A_SECOND, PHASE_SECONDS, LONGEST_LOAD_SECONDS = 4, 100, 4, 120


@dataclass(frozen=True)
class Outcome:
    """`served_by` is a version, the first pass's reason, or None for a search that failed."""

    at: float
    served_by: str | None


@contextmanager
def service(*options: object, env: Mapping[str, str] | None = None) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """The URL and the process of a service on a free port."""
    command = [CLI, "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}) as process:
        try:
            yield next(line.split()[-1] for line in process.stderr or () if line.startswith("Serving")), process
        finally:
            process.terminate()


def _post(connection: HTTPConnection, index: str, name: str, params: JsonObject) -> tuple[int, bytes, Mapping]:
    body = json.dumps({"id": name, "params": params}).encode()
    connection.request("POST", f"/{index}/_search/template", body, {"content-type": "application/json"})
    reply = connection.getresponse()
    return reply.status, reply.read(), reply.headers


def _connected(url: str) -> closing[HTTPConnection]:
    return closing(HTTPConnection(urlsplit(url).netloc, timeout=30))


@contextmanager
def steady_load(
    url: str, index: str, name: str, searches: Sequence[JsonObject], rate: float
) -> Iterator[list[Outcome]]:
    """The callers share these searches, at `rate` a second in all, until the block ends. No hits count as a failure."""
    outcomes, done, started = list[Outcome](), threading.Event(), time.monotonic()

    def call(first: int) -> None:
        with _connected(url) as connection:
            for place in range(first, len(searches), CALLERS):
                if done.wait(started + place / rate - time.monotonic()):
                    return
                try:
                    status, body, headers = _post(connection, index, name, searches[place])
                    found = status == 200 and json.loads(body)["hits"]["hits"]
                    served_by = headers.get("x-ltr-fallback") or headers["x-ltr-version"] if found else None
                except (OSError, HTTPException):
                    connection.close()
                    served_by = None
                outcomes.append(Outcome(time.monotonic(), served_by))

    with ThreadPoolExecutor(CALLERS) as callers:
        calling = [callers.submit(call, first) for first in range(CALLERS)]
        try:
            yield outcomes
        finally:
            done.set()
    for each in calling:
        each.result()


def measure(options: Options) -> Iterator[Figure]:
    folder, cluster = options.data / "msrd", ltr_plugin.connect()
    mapping = json.loads((folder / "mapping.json").read_text())

    def copy_to(index: str) -> None:
        cluster.request("PUT", f"/{index}", mapping | {"settings": {"number_of_replicas": 0}})
        copying = {"source": {"index": collection_index(options, "msrd")}, "dest": {"index": index}}
        cluster.request("POST", "/_reindex", copying, {"refresh": "true"})

    with index_name() as original, index_name() as retyped, model_name() as name:
        copy_to(original)
        mapping["mappings"]["properties"]["popularity"] = {"type": "text"}
        copy_to(retyped)

        def alias_to(index: str) -> None:
            others = {"remove": {"indices": [original, retyped], "alias": name}}
            cluster.request("POST", "/_aliases", {"actions": [others, {"add": {"index": index, "alias": name}}]})

        cluster.request("POST", "/_aliases", {"actions": [{"add": {"index": original, "alias": name}}]})
        judgments = some_queries(folder / "train.tsv.gz", QUERIES)
        features = {"featureset": folder / "five-features.json", "first_pass": folder / "first-pass.json"}
        examples = ltr_plugin.log_features(judgments, index=name, candidates=0, **features)
        for rounds in (50, 100):
            ltr_plugin.train_upload(examples, name, params={"rounds": rounds})
        first_pass = ltr_plugin.open_ranker(model=name).baseline()
        texts = [text for text in judgments["query"].unique() if first_pass.search(text, size=1, source=False)]
        changes: dict[str, Callable[[], object]] = {
            "a promotion": lambda: ltr_plugin.promote(f"{name}@v2"),
            "a rollback": lambda: ltr_plugin.rollback(name),
            "a retyped field": lambda: alias_to(retyped),
            "the field's return": lambda: alias_to(original),
            "the loss of the live version's template": lambda: scripts.delete(cluster, f"{name}@v1"),
            "a deleted model": lambda: ltr_plugin.delete_model(name, everything=True),
        }
        with service("--name", name) as (url, process):
            searches, cpu_times = int(TIMED_SEARCHES * options.scale), psutil.Process(process.pid).cpu_times
            _in_turns(cluster.transport.label, url, name, texts, searches)  # to warm the engine
            before = sum(cpu_times()[:2])
            milliseconds = _in_turns(cluster.transport.label, url, name, texts, searches)
            yield Figure(
                "The service's processor time a search", (sum(cpu_times()[:2]) - before) / searches * 1000, "ms"
            )
            for share, target in ((50, "at most 1"), (95, "")):
                alone, through = np.percentile(milliseconds, share, axis=0)
                yield Figure(
                    f"Time added at p{share} to the template's {alone:.2f} ms", through - alone, "ms", target=target
                )
            yield from _under_load(url, name, texts, changes)


def _in_turns(engine_url: str, url: str, name: str, texts: Sequence[str], searches: int) -> np.ndarray:
    """The milliseconds of each search, direct and through the service. The two take turns to be first."""
    milliseconds = np.empty((searches, 2))
    with _connected(engine_url) as direct, _connected(url) as served:
        for place, row in enumerate(milliseconds):
            params = {"keywords": texts[place // 2 % len(texts)]}
            for way in (place % 2, 1 - place % 2):
                started = time.perf_counter()
                status, _, headers = _post((direct, served)[way], name, name, params)
                row[way] = (time.perf_counter() - started) * 1000
                assert status == 200 and headers.get("x-ltr-fallback") in (None, "deadline")
    return milliseconds


def _under_load(
    url: str, name: str, texts: Sequence[str], changes: Mapping[str, Callable[[], object]]
) -> Iterator[Figure]:
    traffic = simulated_traffic(len(texts), SEARCHES_A_SECOND * LONGEST_LOAD_SECONDS, np.random.default_rng(0))
    searches = [
        {"keywords": texts[query], "user": f"u{user}"} for user, query in zip(traffic.user, traffic.query, strict=True)
    ]
    spans = {}
    with steady_load(url, name, name, searches, SEARCHES_A_SECOND) as outcomes:
        for change, make in changes.items():
            started = time.monotonic()
            make()
            made = time.monotonic()
            time.sleep(PHASE_SECONDS)
            spans[change] = started, made, time.monotonic()
    for change, (started, made, ended) in spans.items():
        during = [each for each in outcomes if started <= each.at < ended]
        counts = Counter(each.served_by for each in during)
        told = ", ".join(f"{count} {str(by).removeprefix(name)}" for by, count in counts.items() if by)
        yield Figure(f"Failed searches across {change} ({told})", counts[None], target="0")
        if change in ("a promotion", "a rollback"):
            last_old = max((each.at for each in during if each.served_by != during[-1].served_by), default=made)
            yield Figure(f"Time to follow {change}", max(last_old - made, 0.0), "s", target="at most 2")
