"""`compare` on five generated runs beside ranx, which is in the `benchmarks` dependency group.

ranx's `compare` tests all ten pairs, in both orders. Ours tests four systems against the baseline, so ranx is
also timed on those four tests alone. Its compiled code is warm in every timing.
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import ltr_plugin
from benchmarks.evaluate import generated, write_qrels, write_run
from benchmarks.harness import Figure, Options, cli_json, run_process, side_by_side

SYSTEMS, QUERIES, PERMUTATIONS = 5, 10_000, 10_000
RANX = f"""
import sys, ranx
qrels, *paths = sys.argv[1:]
runs = [ranx.Run.from_file(path, kind="trec", name=path) for path in paths]
ranx.compare(ranx.Qrels.from_file(qrels, kind="trec"), runs, "ndcg@10", "fisher", {PERMUTATIONS})
"""


def four_tests(qrels: Any, runs: list[Any]) -> list[float]:
    import ranx
    from ranx.statistical_tests import fisher_randomization_test

    values = [ranx.evaluate(qrels, run, "ndcg@10", return_mean=False) for run in runs]
    for column in values[1:]:
        fisher_randomization_test(values[0], column, PERMUTATIONS, 0.05, 0)
    return [column.mean() for column in values]


def measure(options: Options) -> Iterator[Figure]:
    import ranx

    queries = int(QUERIES * options.scale)
    judgments = generated(queries)[0]
    runs = {f"system{seed}": generated(queries, seed)[1] for seed in range(SYSTEMS)}
    qrels = write_qrels(judgments, options.work / "generated.qrels")
    paths = [write_run(run, options.work / f"{name}.run") for name, run in runs.items()]
    what = f"compare, {SYSTEMS} systems, {queries:,} queries, {PERMUTATIONS:,} permutations"

    frames, judged = {name: run.to_pandas() for name, run in runs.items()}, judgments.to_pandas()
    loaded = ranx.Qrels.from_file(str(qrels), kind="trec"), [ranx.Run.from_file(str(p), kind="trec") for p in paths]
    ours = [system.value for system in ltr_plugin.compare(judged, frames).systems]
    np.testing.assert_allclose(ours, four_tests(*loaded), atol=1e-3)  # ranx orders tied scores its own way
    seconds, peer_seconds = side_by_side(
        options.repeats,
        lambda: ltr_plugin.compare(judged, frames, permutations=PERMUTATIONS),
        lambda: four_tests(*loaded),
    )
    yield Figure(f"{what}, in memory", seconds, "s", peer_seconds, "ranx, the same four tests", "2x")

    seconds, peer_seconds = side_by_side(
        options.repeats,
        lambda: cli_json("compare", "--judgments", qrels, *paths, "--permutations", PERMUTATIONS),
        lambda: run_process([sys.executable, "-c", RANX, qrels, *paths]),
    )
    yield Figure(f"{what}, whole process", seconds, "s", peer_seconds, "ranx.compare", "2x")
