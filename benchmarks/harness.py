"""What the benchmarks share. A module has `measure(options)`, which yields Figures."""

import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import ltr_plugin

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CLI = str(Path(sys.executable).with_name("ltr-plugin"))


@dataclass(frozen=True)
class Options:
    """`scale` shrinks the inputs for a trial run. `work` is a scratch folder. The cluster is the default one.

    `earlier` is the command of another version, to time beside this one.
    """

    data: Path
    work: Path
    scale: float
    repeats: int
    earlier: Path | None = None


@dataclass(frozen=True)
class Figure:
    """One row of results. With a `peer`, both values are times and the ratio is peer / ours."""

    what: str
    ours: float
    unit: str = ""
    peer: float | None = None
    peer_name: str = ""
    target: str = ""


@dataclass(frozen=True)
class Finished:
    seconds: float
    peak_mb: float
    stdout: str


# A child's peak memory starts from its parent's, so a bare interpreter starts the command and measures it.
_MEASURE = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {usage.ru_maxrss}", end="")
sys.exit(bool(status))
"""


def run_process(command: Sequence[Any], env: dict[str, str] | None = None) -> Finished:
    """A whole process's wall time and peak memory."""
    measured = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    process = subprocess.run(measured, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}))
    stdout, _, figures = process.stdout.rpartition("\n")
    if process.returncode:
        raise SystemExit(f"{command} failed: {stdout}")
    seconds, peak = map(float, figures.split())
    return Finished(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), stdout)


def cli_json(*arguments: Any) -> Any:
    return json.loads(run_process([CLI, *arguments, "--json"]).stdout)


def side_by_side(repeats: int, *contenders: Callable[[], object]) -> list[float]:
    """Each contender's best time in seconds, over turns that alternate."""
    best = [float("inf")] * len(contenders)
    for _ in range(repeats):
        for place, contender in enumerate(contenders):
            started = time.perf_counter()
            contender()
            best[place] = min(best[place], time.perf_counter() - started)
    return best


def collection_index(options: Options, collection: str) -> str:
    """The index of one of the public collections, loaded if the cluster lacks it."""
    if ltr_plugin.connect().request("GET", f"/{collection}", absent=(404,)) is None:
        folder = options.data / collection
        cli_json("index", folder / "docs.jsonl.gz", "--index", collection, "--mapping", folder / "mapping.json")
    return collection


@contextmanager
def model_name() -> Iterator[str]:
    """A name for one benchmark's model, which is deleted afterwards."""
    name = f"benchmark-{uuid.uuid4().hex[:8]}"
    try:
        yield name
    finally:
        if any(listed.version.name == name for listed in ltr_plugin.list_models()):
            ltr_plugin.delete_model(name, everything=True)


@contextmanager
def index_name() -> Iterator[str]:
    """The same for an index."""
    name = f"benchmark-{uuid.uuid4().hex[:8]}"
    try:
        yield name
    finally:
        ltr_plugin.connect().request("DELETE", f"/{name}", absent=(404,))


@contextmanager
def copy_of_msrd(options: Options) -> Iterator[str]:
    """For a benchmark that writes to its index."""
    folder = options.data / "msrd"
    with index_name() as index:
        ltr_plugin.index_documents(folder / "docs.jsonl.gz", index=index, mapping=folder / "mapping.json")
        yield index


def some_queries(judgments: pd.DataFrame | Path, count: float | None = None, share: float = 1) -> pd.DataFrame:
    """The judgments of random queries: a `share` of `count` of them, or of all."""
    frame = ltr_plugin.read_judgments(judgments) if isinstance(judgments, Path) else judgments
    ids = frame["query_id"].drop_duplicates().sample(frac=1, random_state=0)
    return frame[frame["query_id"].isin(ids[: int((count or len(ids)) * share)])]


def training_file(options: Options, collection: str) -> Path:
    """A collection's `train`, or the share of it that `scale` asks for."""
    whole, part = (folder / "train.tsv.gz" for folder in (options.data / collection, options.work))
    if options.scale >= 1:
        return whole
    some_queries(whole, share=options.scale).to_csv(part, sep="\t", index=False)
    return part
