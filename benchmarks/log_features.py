"""`log-features` on judged pairs beside a warmed loop of one request a query; and logging one more feature."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import CLI, Figure, Options, collection_index, run_process, side_by_side, training_file
from benchmarks.live import text_features
from benchmarks.logging_peer import request_loop
from ltr_plugin import Feature, FeatureSet
from ltr_plugin.api.arguments.inputs import featureset_from

_TEXT_FIELDS = ("title", "overview", "tags", "genres", "director", "actors", "characters")
_NUMBERS = ("year", "budget", "votes", "rating", "popularity")
_TARGETS = {("plugin", 5): "5x", ("script", 5): "4x", ("plugin", 40): "2.5x", ("script", 40): "2x"}


def forty_features() -> FeatureSet:
    """Five kinds of match on seven fields, and five numbers."""
    kinds = {
        "bm25": ("match", {}),
        "all": ("match", {"operator": "and"}),
        "most": ("match", {"minimum_should_match": "75%"}),
        "phrase": ("match_phrase", {}),
        "near": ("match_phrase", {"slop": 3}),
    }
    texts = [
        Feature(f"{field}_{name}", {query: {field: {"query": "{{keywords}}", **settings}}})
        for field in _TEXT_FIELDS
        for name, (query, settings) in kinds.items()
    ]
    numbers = [
        Feature(name, {"function_score": {"field_value_factor": {"field": name, "missing": 0}}}) for name in _NUMBERS
    ]
    return FeatureSet((*texts, *numbers))


def measure(options: Options) -> Iterator[Figure]:
    yield from _beside_the_loop(options, "msrd", options.data / "msrd/five-features.json")


def forty(options: Options) -> Iterator[Figure]:
    ltr_plugin.write_featureset(forty_features(), path := options.work / "forty.json")
    yield from _beside_the_loop(options, "msrd", path)


def small(options: Options) -> Iterator[Figure]:
    featureset = featureset_from(text_features(collection_index(options, "cranfield")))
    ltr_plugin.write_featureset(featureset, path := options.work / "few.json")
    yield from _beside_the_loop(options, "cranfield", path)


def _beside_the_loop(options: Options, collection: str, featureset: Path) -> Iterator[Figure]:
    """Both sides first run once untimed, which warms the engine. Ours is timed from its files, and the loop is not."""
    cluster, index = ltr_plugin.connect(), collection_index(options, collection)
    judgments, output = training_file(options, collection), options.work / "ours.parquet"
    command = [CLI, "log-features", "--index", index, "--featureset", featureset, "--judgments", judgments]
    library = partial(ltr_plugin.log_features, judgments, index=index, featureset=featureset, candidates=0, cache=False)
    with request_loop(cluster.transport.label, index, featureset, judgments, cluster.backend) as loop:
        _require_equal(library(), loop())
        library_seconds, seconds, loop_seconds = side_by_side(
            options.repeats,
            library,
            lambda: run_process([*command, "--output", output, "--candidates", 0, "--no-cache"]),
            loop,
        )
    count = len(featureset_from(featureset))
    what = f"Logging {count} features, {collection}, {cluster.backend}, {cluster.engine}"
    target = _TARGETS.get((cluster.backend, count), "") * (collection == "msrd")
    yield Figure(f"{what}, through the library", library_seconds, "s", loop_seconds, "the loop", target)
    yield Figure("The same as a command, with its start-up", seconds, "s", loop_seconds, "the loop", target)


def one_more(options: Options) -> Iterator[Figure]:
    """On the first pass's top 100, as `run` logs. Each turn starts with an empty cache."""
    index, judgments = collection_index(options, "msrd"), training_file(options, "msrd")
    extra = Feature(
        "extra", {"multi_match": {"query": "{{keywords}}", "type": "cross_fields", "fields": ["title", "overview"]}}
    )
    command = [CLI, "log-features", "--index", index, "--judgments", judgments, "--output", options.work / "x.parquet"]
    command += ["--first-pass", options.data / "msrd/first-pass.json", "--featureset", path := options.work / "x.json"]
    first, cache = forty_features(), options.work / "cache"

    def log(featureset: FeatureSet) -> None:
        if featureset is first:
            shutil.rmtree(cache, ignore_errors=True)
        ltr_plugin.write_featureset(featureset, path)
        run_process(command, {"LTR_CACHE_DIR": str(cache)})

    more = replace(first, features=(*first.features, extra))
    all_seconds, seconds = side_by_side(min(options.repeats, 2), partial(log, first), partial(log, more))
    yield Figure(f"Logging a 41st feature, {ltr_plugin.connect().backend}", seconds, "s", all_seconds, "all 40", "5x")


def _require_equal(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    ours, theirs = (
        frame.set_index(["query_id", "doc_id"]).sort_index()[theirs.columns[4:]] for frame in (ours, theirs)
    )
    if not ours.index.equals(theirs.index) or not np.array_equal(
        ours.to_numpy(np.float32), theirs.to_numpy(np.float32)
    ):
        raise SystemExit("The peer logged other values.")
