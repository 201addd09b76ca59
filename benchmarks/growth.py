"""Each command on a generated collection: from a small one, through MSRD's size, to ten times that."""

from collections.abc import Iterator
from contextlib import chdir

import numpy as np
import pandas as pd
from pyarrow.parquet import read_metadata

import ltr_plugin
from benchmarks.generated_collection import generate
from benchmarks.harness import CLI, Figure, Finished, Options, index_name, model_name, run_process, side_by_side

# Documents and queries. A search finds more in a larger index, so the third sets the engine's growth apart from ours.
SIZES = {"small": (200, 320), "1x": (10_000, 16_000), "10x documents": (100_000, 16_000), "10x": (100_000, 160_000)}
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
    "judgments pool": f"judgments pool {_JUDGED} --output pool.csv --replace",
}


def measure(options: Options) -> Iterator[Figure]:
    done: dict[str, dict[str, Finished]] = {}
    for size, counts in SIZES.items():
        generate(options.work, *(int(count * (1 if size == "small" else options.scale)) for count in counts))
        with index_name() as index, model_name() as name, chdir(options.work):
            words = {step: text.format(index=index, name=name).split() for step, text in STEPS.items()}
            done[size] = {step: run_process([CLI, *words[step]]) for step in STEPS}
            yield Figure(f"Rows of examples, {size}", read_metadata("examples.parquet").num_rows)
            if size == "10x":
                yield _one_long_query(index, int(_LONG_QUERY * options.scale))
    for step in STEPS:
        seconds = {size: done[size][step].seconds for size in SIZES}
        memory = " and ".join(f"{done[size][step].peak_mb:,.0f}" for size in ("1x", "10x"))
        what = f"{step}: {', '.join(f'{each:.1f}' for each in seconds.values())} s; {memory} MB. 10x over"
        for size in ("1x", "10x documents"):
            yield Figure(f"{what} {size}", seconds["10x"] / seconds[size], "times", target="at most 10")


def _one_long_query(index: str, count: int) -> Figure:
    judgments = pd.DataFrame({"query": "w1 w2", "doc_id": np.arange(count), "relevance": np.arange(count) % 2})
    examples = ltr_plugin.log_features(judgments, index=index, featureset="features.json")
    return Figure(f"Rows logged for one query with {count:,} judgments", int(examples["judged"].sum()), target="all")


def start_up(options: Options) -> Iterator[Figure]:
    yield Figure("--help", side_by_side(10, lambda: run_process([CLI, "--help"]))[0], "s", target="0.3")
