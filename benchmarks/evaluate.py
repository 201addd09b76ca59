"""`evaluate` on generated runs: from TREC files beside pytrec_eval, and on frames beside ir_measures."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import ir_measures
import numpy as np
import polars as pl

import ltr_plugin
from benchmarks.harness import Figure, Options, cli_json, run_process, side_by_side

# Our label, and those of pytrec_eval and ir_measures.
METRICS = {
    "ndcg@10": ("ndcg_cut_10", "nDCG@10"),
    "map": ("map", "AP"),
    "mrr": ("recip_rank", "RR"),
    "precision@10": ("P_10", "P@10"),
    "recall@100": ("recall_100", "R@100"),
}
PYTREC_EVAL = """
import json, sys, pytrec_eval
qrels, run, *measures = sys.argv[1:]
evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(open(qrels)), set(measures))
rows = evaluator.evaluate(pytrec_eval.parse_run(open(run))).values()
print(json.dumps([sum(row[measure] for row in rows) / len(rows) for measure in measures]))
"""
HITS, JUDGED = 100, 20


def generated(queries: int, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Judgments, which are the same for every seed, and a run in ranked order whose scores sometimes tie."""
    random = np.random.default_rng(0)
    pool = HITS + JUDGED // 4
    query, place = np.divmod(np.arange(queries * pool), pool)
    pairs = pl.DataFrame(
        {
            "query": query,
            "place": place,
            "doc": random.integers(50_000, size=len(query)) * pool + (place + query) % pool,
            "relevance": random.integers(4, size=len(query)) * (place < JUDGED),
            "noise": np.random.default_rng(seed + 1).normal(10, 2, len(query)),
        }
    ).with_columns(query_id=pl.format("q{}", "query"), doc_id=pl.format("doc-{}", "doc"))
    run = (
        pairs.filter(pl.col("place") >= pool - HITS)
        .with_columns(score=(pl.col("noise") + pl.col("relevance")).round(4))
        .sort("query", "score", descending=[False, True])
    )
    judgments = pairs.filter(pl.col("place") < JUDGED).select("query_id", "doc_id", "relevance")
    return judgments, run.select("query_id", "doc_id", "score")


def write_qrels(judgments: pl.DataFrame, path: Path) -> Path:
    judgments.select("query_id", pl.lit(0), "doc_id", "relevance").write_csv(path, separator=" ", include_header=False)
    return path


def write_run(run: pl.DataFrame, path: Path) -> Path:
    rank = pl.int_range(1, pl.len() + 1).over("query_id").alias("rank")
    lines = run.select("query_id", pl.lit("Q0"), "doc_id", rank, "score", tag=pl.lit("generated"))
    lines.write_csv(path, separator=" ", include_header=False)
    return path


def from_files(options: Options, rows: int, shuffled: bool, target: str) -> Figure:
    judgments, run = generated(rows // HITS)
    qrels = write_qrels(judgments, options.work / "generated.qrels")
    path = write_run(run.sample(fraction=1, shuffle=True, seed=0) if shuffled else run, options.work / "generated.run")
    del judgments, run
    ours: dict[str, float] = {}
    theirs: list[float] = []
    command = ["evaluate", "--judgments", qrels, "--run", path, *(f"--metric={label}" for label in METRICS)]
    peer = [sys.executable, "-c", PYTREC_EVAL, qrels, path, *(names[0] for names in METRICS.values())]
    seconds, peer_seconds = side_by_side(
        options.repeats,
        lambda: ours.update(cli_json(*command)["metrics"]),
        lambda: theirs.extend(json.loads(run_process(peer).stdout)),
    )
    np.testing.assert_allclose(list(ours.values()), theirs[: len(METRICS)], atol=1e-9)
    what = f"evaluate, TREC files, {rows:,} rows{' shuffled' if shuffled else ''}, whole process"
    return Figure(what, seconds, "s", peer_seconds, "pytrec_eval", target)


def on_frames(options: Options, rows: int) -> Figure:
    judgments, run = (frame.to_pandas() for frame in generated(rows // HITS))
    measures = [ir_measures.parse_measure(names[1]) for names in METRICS.values()]
    ours: dict[str, float] = {}
    theirs: dict[object, float] = {}
    seconds, peer_seconds = side_by_side(
        options.repeats,
        lambda: ours.update(ltr_plugin.evaluate(judgments, run, metrics=METRICS).metrics),
        lambda: theirs.update(ir_measures.calc_aggregate(measures, judgments, run)),
    )
    np.testing.assert_allclose(list(ours.values()), [theirs[measure] for measure in measures], atol=1e-9)
    return Figure(f"evaluate, frames, {rows:,} rows", seconds, "s", peer_seconds, "ir_measures", "5x")


def measure(options: Options) -> Iterator[Figure]:
    yield from_files(options, int(10_000_000 * options.scale), shuffled=False, target="2x")
    yield from_files(options, int(10_000_000 * options.scale), shuffled=True, target="")
    yield from_files(options, 50_000, shuffled=False, target="")
    yield on_frames(options, int(2_000_000 * options.scale))
