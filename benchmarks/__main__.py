"""`python -m benchmarks` runs every benchmark; `python -m benchmarks evaluate run.msrd` runs some."""

import importlib
import sys
from itertools import takewhile

from benchmarks.harness import main

EVERYTHING = (
    "growth.measure_help", "main_job", "release", "log_features", "log_features.measure_one_more", "run", "backends",
    "evaluate", "compare", "letor", "train", "mq2008", "learners", "calibration", "clicks.scale",
    "clicks.real_searches", "clicks.trained_on_clicks", "semantic.meaning", "semantic.teaching", "semantic.speed",
    "growth", "dask_training",
)  # fmt: skip

names = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
places = [name.partition(".") for name in names or EVERYTHING]
measures = [getattr(importlib.import_module(f"benchmarks.{module}"), part or "measure") for module, _, part in places]
main(*measures, arguments=sys.argv[1 + len(names) :])
