"""Searches a second from eight clients on a million generated documents: `run`'s default model over the first pass."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import ltr_plugin
from benchmarks.harness import Figure, Options, index_name, model_name
from ltr_plugin.backends import offered_backends
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.core import mustache

DOCUMENTS, JUDGED_QUERIES, TIMED_QUERIES, CLIENTS = 1_000_000, 1000, 4000, 8
LENGTHS = {"title": 4, "maker": 2, "tags": 3, "body": 16}
FIRST_PASS = {"multi_match": {"query": "{{keywords}}", "fields": list(LENGTHS)}}
MAPPING = {
    "properties": dict.fromkeys(LENGTHS, {"type": "text"}) | dict.fromkeys(("votes", "year"), {"type": "integer"})
}
_VOCABULARY, _JUDGED_HITS, _FEWEST_JUDGED = 50_000, 100, 100
_TURN_SECONDS, _WARMING_TURNS = 4, 2


def catalogue(count: int) -> pl.DataFrame:
    """Words follow Zipf's law, less the 30 commonest, which would be stop words. A text is up to a half shorter."""
    random = np.random.default_rng(0)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    words = pl.Series(["".join(random.choice(syllables, 2 + rank % 3)) for rank in range(_VOCABULARY)])

    def texts(most: int) -> pl.Series:
        ranks = (30 * (_VOCABULARY / 30) ** random.random(count * most)).astype(int)
        lengths = random.integers((most + 1) // 2, most + 1, count)
        drawn = pl.DataFrame({"words": words.gather(ranks).reshape((count, most)).arr.to_list(), "length": lengths})
        return drawn.select(pl.col("words").list.head(pl.col("length")).list.join(" ")).to_series()

    numbers = {"votes": random.lognormal(4, 1.5, count).astype(int), "year": random.integers(1980, 2025, count)}
    return pl.DataFrame({"id": np.arange(count), **{name: texts(most) for name, most in LENGTHS.items()}, **numbers})


def queries_for(documents: pl.DataFrame, count: int) -> list[str]:
    """Two words of a title. A third also have its maker's name, and a third a word that no document has."""
    rows = enumerate(documents.sample(count, with_replacement=True, seed=0).iter_rows(named=True))
    return [" ".join([*row["title"].split()[:2], *[[], row["maker"].split(), ["online"]][n % 3]]) for n, row in rows]


def judge(cluster: Cluster, index: str, texts: Sequence[str]) -> pd.DataFrame:
    """Grades from 0 to 3 for the top hits. They rise with the words in the title and maker, and with the votes."""
    random, rows = np.random.default_rng(0), []
    searches = [Search({"size": _JUDGED_HITS, "query": _first_pass(text)}) for text in texts]
    for text, reply in zip(texts, cluster.msearch(index, searches), strict=True):
        for hit in reply["hits"]["hits"]:
            source, asked = hit["_source"], set(text.split())
            title, maker = (set(source[name].split()) for name in ("title", "maker"))
            worth = len(asked & title) * (0.5 + 1 / len(title)) + 0.4 * len(asked & maker)
            worth += 0.25 * np.log1p(source["votes"]) + random.normal(-1.3, 0.3)
            rows.append((text, hit["_id"], np.clip(round(worth), 0, 3)))
    return pd.DataFrame(rows, columns=["query", "doc_id", "relevance"])


def _first_pass(text: str) -> object:
    return mustache.filled(FIRST_PASS, {"keywords": text})


def turn(search: Callable[[str], object], texts: Iterator[str]) -> tuple[float, list[float]]:
    """Searches a second, and each one's milliseconds. A client sends its next search as soon as it has a reply."""
    started = time.perf_counter()

    def client(_: int) -> list[float]:
        taken = []
        while (sent := time.perf_counter()) < started + _TURN_SECONDS:
            search(next(texts))
            taken.append(1000 * (time.perf_counter() - sent))
        return taken

    with ThreadPoolExecutor(CLIENTS) as pool:
        times = [ms for taken in pool.map(client, range(CLIENTS)) for ms in taken]
    return len(times) / (time.perf_counter() - started), times


def measure(options: Options) -> Iterator[Figure]:
    cluster, documents = ltr_plugin.connect(), catalogue(int(DOCUMENTS * options.scale))
    judged = max(int(JUDGED_QUERIES * options.scale), _FEWEST_JUDGED)
    texts = list(dict.fromkeys(queries_for(documents, judged + TIMED_QUERIES)))
    documents.write_ndjson(file := options.work / "documents.jsonl")
    with index_name() as index, ExitStack() as names:
        ltr_plugin.index_documents(file, index=index, mapping=MAPPING)
        judgments = judge(cluster, index, texts[:judged])

        def with_model(name: str, text: str) -> object:
            return cluster.search(index, {"id": name, "params": {"keywords": text}}, template=True)

        systems: dict[str, Callable[[str], object]] = {
            "the first pass": lambda text: cluster.search(index, {"query": _first_pass(text)})
        }
        for backend in (each for each in ("plugin", "script") if each in offered_backends(cluster)):
            name = names.enter_context(model_name())
            own = {"name": name, "output": options.work / name, "cluster": ltr_plugin.connect(backend=backend)}
            done = ltr_plugin.run(judgments, index=index, first_pass=FIRST_PASS, **own)
            model, version = done.upload.model, done.upload.version
            label = f"{backend}, {len(model.features)} features on {model.window} hits"
            systems[label] = partial(with_model, version.id)
            comparison = done.comparison
            before = f"the first pass has {comparison.baseline.value:.3f}"
            yield Figure(f"{label}, on generated grades ({before})", comparison.system(version.id).value, "ndcg@10")
        timed = {label: itertools.cycle(texts[judged:]) for label in systems}
        turns = [
            {label: turn(search, timed[label]) for label, search in systems.items()}
            for _ in range(_WARMING_TURNS + options.repeats)
        ][_WARMING_TURNS:]
    rates = {label: float(np.median([each[label][0] for each in turns])) for label in systems}
    for label, rate in rates.items():
        yield Figure(f"Searches from {CLIENTS} clients on {len(documents):,} documents, {label}", rate, "a second")
        yield Figure("Their p99", float(np.percentile([ms for each in turns for ms in each[label][1]], 99)), "ms")
        if label != "the first pass":
            yield Figure("Over the first pass's searches a second", rate / rates["the first pass"], target="0.5")
