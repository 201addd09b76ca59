"""Reading a generated 1 GB LETOR file, shaped like MSLR-WEB, beside scikit-learn."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import Figure, Options, run_process

FULL_BYTES = 2**30
FEATURES = 136
DOCUMENTS = 120
_DISTINCT_ROWS = 5000

_OURS = """
import sys, ltr_plugin
examples = ltr_plugin.read_examples(sys.argv[1])
print(len(examples), examples["query_id"].nunique(), round(examples["f7"].to_numpy("float64").mean(), 3))
"""
_PEER = """
import sys, numpy
from sklearn.datasets import load_svmlight_file
matrix, grades, queries = load_svmlight_file(sys.argv[1], query_id=True, dtype=numpy.float32)
print(len(grades), len(set(queries)), round(matrix[:, 6].toarray().astype("float64").mean(), 3))
"""


def generate(path: Path, size: float) -> None:
    """Half of the features are small counts and half have six decimals, drawn from a pool of rows."""
    random = np.random.default_rng(0)
    pool = [
        " ".join(f"{n}:{value:.6f}" if n % 2 else f"{n}:{value:.0f}" for n, value in enumerate(row, 1))
        for row in random.exponential(5, (_DISTINCT_ROWS, FEATURES)).tolist()
    ]
    with path.open("w") as file:
        query = 0
        while file.tell() < size:
            query += 1
            rows = random.integers(_DISTINCT_ROWS, size=DOCUMENTS).tolist()
            file.writelines(f"{row % 5} qid:{query} {pool[row]}\n" for row in rows)


def measure(options: Options) -> Iterator[Figure]:
    """One run each, since the peer takes minutes."""
    path = options.work / "generated.txt"
    generate(path, FULL_BYTES * options.scale)
    ours, peer = (run_process([sys.executable, "-c", program, path]) for program in (_OURS, _PEER))
    if ours.stdout != peer.stdout:
        raise SystemExit(f"The readers disagree: {ours.stdout} and {peer.stdout}")
    what = f"Reading {path.stat().st_size / 2**20:,.0f} MB of LETOR text"
    yield Figure(f"{what}, whole process", ours.seconds, "s", peer.seconds, "load_svmlight_file", "3x")
    yield Figure(f"{what}, peak memory", ours.peak_mb, "MB", peer.peak_mb, "load_svmlight_file")
