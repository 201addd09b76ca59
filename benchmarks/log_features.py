"""`log-features` on MSRD's judged pairs beside one request a query, whole processes; and logging one more feature."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import CLI, Figure, Options, collection_index, main, run_process, side_by_side
from ltr_plugin import Feature, FeatureSet

_TEXT_FIELDS = ("title", "overview", "tags", "genres", "director", "actors", "characters")
_NUMBERS = ("year", "budget", "votes", "rating", "popularity")
_TARGETS = {("plugin", 5): "4x", ("script", 5): "2.5x", ("plugin", 40): "2.5x", ("script", 40): "2x"}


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


def training_judgments(options: Options):
    table = pd.read_csv(options.data / "msrd/train.tsv.gz", sep="\t", dtype=str, keep_default_na=False)
    kept = table["query_id"].unique()[: int(table["query_id"].nunique() * options.scale)]
    table[table["query_id"].isin(kept)].to_csv(path := options.work / "train.tsv.gz", sep="\t", index=False)
    return path


def measure(options: Options) -> Iterator[Figure]:
    cluster, index, judgments = (
        ltr_plugin.connect(options.url),
        collection_index(options, "msrd"),
        training_judgments(options),
    )
    ltr_plugin.write_featureset(forty_features(), forty := options.work / "forty.json")
    for count, featureset in ((5, options.data / "msrd/five-features.json"), (40, forty)):
        ours, theirs, peaks = options.work / "ours.parquet", options.work / "theirs.parquet", []
        command = [CLI, "log-features", "--index", index, "--featureset", featureset, "--judgments", judgments]
        command += ["--output", ours, "--candidates", 0, "--no-cache"]
        peer = [sys.executable, "-m", "benchmarks.logging_peer", cluster.transport.label, index, featureset, judgments]
        seconds, peer_seconds = side_by_side(
            options.repeats,
            lambda command=command, peaks=peaks: peaks.append(run_process(command).peak_mb),
            lambda peer=peer, theirs=theirs: run_process([*peer, theirs, cluster.backend]),
        )
        _require_equal(pd.read_parquet(ours), pd.read_parquet(theirs))
        what = f"Logging {count} features, {cluster.backend}, {cluster.engine}"
        yield Figure(what, seconds, "s", peer_seconds, "opensearch-py", _TARGETS.get((cluster.backend, count), ""))
        yield Figure("Its peak memory", max(peaks), "MB", target="under 500")


def measure_one_more(options: Options) -> Iterator[Figure]:
    """On the first pass's top 100, as `run` logs."""
    index, judgments = collection_index(options, "msrd"), training_judgments(options)
    extra = Feature(
        "extra", {"multi_match": {"query": "{{keywords}}", "type": "cross_fields", "fields": ["title", "overview"]}}
    )
    seconds = []
    for featureset in (forty := forty_features(), replace(forty, features=(*forty.features, extra))):
        ltr_plugin.write_featureset(featureset, path := options.work / "features.json")
        command = [CLI, "log-features", "--index", index, "--featureset", path, "--judgments", judgments]
        command += [
            "--first-pass",
            options.data / "msrd/first-pass.json",
            "--output",
            options.work / "examples.parquet",
        ]
        seconds.append(run_process(command, {"LTR_CACHE_DIR": str(options.work)}).seconds)
    backend = ltr_plugin.connect(options.url).backend
    yield Figure(f"Logging a 41st feature, {backend}", seconds[1], "s", seconds[0], "logging the 40", "5x")


def _require_equal(ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    ours, theirs = (
        frame.set_index(["query_id", "doc_id"]).sort_index()[theirs.columns[4:]] for frame in (ours, theirs)
    )
    if not ours.index.equals(theirs.index) or not np.array_equal(
        ours.to_numpy(np.float32), theirs.to_numpy(np.float32)
    ):
        raise SystemExit("The peer logged other values.")


if __name__ == "__main__":
    main(measure, measure_one_more)
