"""Each command on a generated collection: from a small one, through MSRD's size, to ten times that."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, redirect_stdout
from functools import partial

import numpy as np
import pandas as pd
from pyarrow.parquet import read_metadata

import ltr_plugin
from benchmarks.generated_collection import generate
from benchmarks.harness import CLI, Figure, Finished, Options, index_name, model_name, run_process, side_by_side
from benchmarks.rater_stand_in import rater_stand_in
from ltr_plugin.api.arguments.inputs import featureset_from
from ltr_plugin.cli import build_app
from ltr_plugin.cluster.indices import describe
from ltr_plugin.features.past_queries import past_queries_of
from ltr_plugin.features.past_statistics import sets_written

# Documents, queries, and pairs to rate.
SIZES = {"small": (200, 320, 50), "1x": (10_000, 16_000, 500), "10x": (100_000, 160_000, 5000)}
_PAST_QUERIES = "past-queries"
_LONG_QUERY = 20_000
_JUDGED = "--index {index} --judgments judgments.csv"
_LOG = f"log-features {_JUDGED} --featureset features.json --no-cache"
STEPS = {
    "index": "index docs.jsonl --index {index}",
    "judgments check": "judgments check judgments.csv --index {index}",
    "judgments convert": "judgments convert judgments.csv judgments.qrels",
    "features suggest": f"features suggest {_JUDGED} --output suggested-{{index}}.yaml",
    "features check": "features check suggested-{index}.yaml --index {index}",
    "log-features, the judged pairs": f"{_LOG} --candidates 0 --output judged.parquet",
    "log-features, the top 100": f"{_LOG} --output examples.parquet",
    "train, 50 rounds": "train examples.parquet --output model.json --param rounds=50 --param patience=50",
    "evaluate --examples": "evaluate --examples examples.parquet --model model.json",
    "upload": "upload model.json --name {name}",
    "models verify": "models verify {name}",
    "search --explain": "search w1 --model {name} --explain",
    "evaluate, live": f"evaluate {_JUDGED} --model {{name}} --metric ndcg@10",
    "compare, live, with the report": f"compare {_JUDGED} {{name}} --report report.html",
    "judgments pool, with the rating page": f"judgments pool {_JUDGED} --output pool.xlsx --limit {{pairs}}",
    "judgments from-model, with a stand-in": (
        "judgments from-model pool.xlsx --index {index} --endpoint {endpoint} --model stand-in --output model.csv"
    ),
    "judgments merge": "judgments merge judgments.csv model.csv --output merged.csv",
    "models export": "models export {name}",
    "upload, a second version": "upload model.json --name {name}",
    "experiment start": "experiment start {name}@v2",
    "experiment report, with its page": (
        "experiment report {name} clicks.csv --since 2000-01-01 --arm A=control --arm B=treatment --report test.html"
    ),
    "experiment stop": "experiment stop {name}",
    "models promote": "models promote {name}@v2",
    "models rollback": "models rollback {name}",
    "models copy": "models copy {name} --to {url} --name {copy}",
    "models purge, which only lists": "models purge {name}",
    "judgments from-clicks": "judgments from-clicks clicks.csv --output from-clicks.csv",
    "Writing past queries, as run and features restore do": f"{_PAST_QUERIES} {{index}}",
    "features remove": "features remove past-queries --index {index}",
}


def measure(options: Options) -> Iterator[Figure]:
    """The small size is also run in this process, twice, to give each command's time without its start-up."""
    done: dict[str, dict[str, Finished]] = {}
    url = ltr_plugin.connect().transport.label
    turns = [("small", "loading", _in_this_process), ("small", "started", _in_this_process)]
    for size, label, run in [*turns, *((size, size, _as_a_process) for size in SIZES)]:
        documents, queries, pairs = (int(count * (1 if size == "small" else options.scale)) for count in SIZES[size])
        (folder := options.work / label).mkdir()
        generate(folder, documents, queries)
        with (
            index_name() as index,
            model_name() as name,
            model_name() as copy,
            rater_stand_in() as rater,
            chdir(folder),
        ):
            names = {"index": index, "name": name, "copy": copy, "endpoint": rater, "pairs": pairs, "url": url}
            done[label] = {step: run(text.format(**names).split()) for step, text in STEPS.items()}
            if label == size:
                yield Figure(f"Rows of examples, {size}", read_metadata("examples.parquet").num_rows)
            if size == "10x":
                yield _one_long_query(index, int(_LONG_QUERY * options.scale))
    for step in STEPS:
        started, small, usual, large = (done[label][step] for label in ("started", *SIZES))
        seconds = (
            f"{small.seconds:.1f} ({started.seconds:.2f} once started), {usual.seconds:.1f}, {large.seconds:.1f} s"
        )
        what = f"{step}: {seconds}; {usual.peak_mb:,.0f} and {large.peak_mb:,.0f} MB. 10x over 1x"
        yield Figure(what, large.seconds / usual.seconds, "times")


def _as_a_process(words: Sequence[str]) -> Finished:
    if words[0] == _PAST_QUERIES:
        return run_process([sys.executable, "-m", __name__, words[1]], {"PYTHONPATH": os.pathsep.join(sys.path)})
    return run_process([CLI, *words])


def _in_this_process(words: Sequence[str]) -> Finished:
    app = partial(build_app(words[0]), words, standalone_mode=False)
    call: Callable[[], object] = partial(_write_past_queries, words[1]) if words[0] == _PAST_QUERIES else app
    with redirect_stdout(io.StringIO()) as printed:
        started, failed = time.perf_counter(), call()
    if failed:
        raise SystemExit(f"{words} failed.")
    return Finished(time.perf_counter() - started, 0, printed.getvalue())


def _write_past_queries(index: str) -> None:
    judgments, cluster = ltr_plugin.read_judgments("judgments.csv"), ltr_plugin.connect()
    past = past_queries_of(judgments, judgments[:0], featureset_from("features.json"))
    with sets_written(cluster, describe(cluster, index), {past.key: past.values}, set()):
        pass


def _one_long_query(index: str, count: int) -> Figure:
    judgments = pd.DataFrame({"query": "w1 w2", "doc_id": np.arange(count), "relevance": np.arange(count) % 2})
    examples = ltr_plugin.log_features(judgments, index=index, featureset="features.json")
    return Figure(f"Rows logged for one query with {count:,} judgments", int(examples["judged"].sum()), target="all")


def start_up(options: Options) -> Iterator[Figure]:
    yield Figure("--help", side_by_side(10, lambda: run_process([CLI, "--help"]))[0], "s", target="0.3")


if __name__ == "__main__":
    _write_past_queries(sys.argv[1])
