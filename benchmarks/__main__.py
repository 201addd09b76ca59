"""`python -m benchmarks` runs every benchmark; `python -m benchmarks speed run.msrd` runs some."""

import argparse
import compileall
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import DATA, Options
from ltr_plugin.cli import display

# Each is a module, whose `measure` is run, or module.function.
GROUPS = {
    "speed": (
        "growth.start_up",
        "log_features",
        "log_features.forty",
        "log_features.small",
        "log_features.one_more",
        "live",
        "collapse",
        "serve",
        "widening.exact_search",
        "main_job",
        "evaluate",
        "compare",
        "letor",
        "train",
        "run.beside_earlier",
        "throughput",
    ),
    "scale": ("growth", "clicks.scale", "dask_training", "dask_training.on_msrd"),
    "quality": (
        "run",
        "knee",
        "release",
        "backends",
        "mq2008",
        "learners",
        "calibration",
        "shallow_pools",
        "shallow_pools.strong_search",
        "shallow_pools.weak_search",
        "shallow_pools.collapsed_search",
        "verdicts",
        "model_bias",
        "pooling",
        "clicks.real_searches",
        "clicks.trained_on_clicks",
        "swaps",
        "experiments",
        "retraining",
        "past_queries.graded",
        "past_queries.shuffled",
        "past_queries.from_clicks",
        "semantic.meaning",
        "semantic.teaching",
        "semantic.speed",
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("names", nargs="*", default=list(GROUPS), help=f"{', '.join(GROUPS)}, or single benchmarks")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--url", help="the cluster; default: as for ltr-plugin")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full input size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--earlier", type=Path, help="the ltr-plugin command of another version, for run.beside_earlier"
    )
    given = parser.parse_args()
    if given.url:
        os.environ["LTR_URL"] = given.url
    # An installed package has bytecode. Without it, every command would first compile its modules.
    compileall.compile_dir(Path(display.__file__).parents[1], quiet=1)
    places = [name.partition(".") for word in given.names for name in GROUPS.get(word, [word])]
    measures = [
        getattr(importlib.import_module(f"benchmarks.{module}"), part or "measure") for module, _, part in places
    ]
    rows = []
    for measure in measures:
        with tempfile.TemporaryDirectory() as work:
            for figure in measure(Options(given.data.resolve(), Path(work), given.scale, given.repeats, given.earlier)):
                ratio = figure.peer and f"{figure.peer / figure.ours:.2f}x"
                rows.append(
                    [figure.what, figure.ours, figure.unit, figure.peer, figure.peer_name, ratio, figure.target]
                )
                print(*map(display.cell, rows[-1]), sep=" | ", file=sys.stderr)
    display.table(["Measure", "Ours", "Unit", "Peer", "", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
