"""What the benchmarks share. A module has `measure(options)`, which yields Figures, and calls `main(measure)`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ltr_plugin
from ltr_plugin.cli import display

CLI = str(Path(sys.executable).with_name("ltr-plugin"))


@dataclass(frozen=True)
class Options:
    """`scale` shrinks the inputs for a trial run. `work` is a scratch folder."""

    data: Path
    url: str | None
    work: Path
    scale: float
    repeats: int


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
    if ltr_plugin.connect(options.url).request("GET", f"/{collection}", absent=(404,)) is None:
        folder = options.data / collection
        where = ["--url", options.url] if options.url else []
        cli_json("index", folder / "docs.jsonl.gz", "--index", collection, "--mapping", folder / "mapping.json", *where)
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


def main(*measures: Callable[[Options], Iterable[Figure]], arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    parser.add_argument("--url", help="the cluster; default: as for ltr-plugin")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full input size")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args(arguments)
    if given.url:
        os.environ["LTR_URL"] = given.url
    rows = []
    for measure in measures:
        with tempfile.TemporaryDirectory() as work:
            for figure in measure(Options(given.data, given.url, Path(work), given.scale, given.repeats)):
                ratio = figure.peer and f"{figure.peer / figure.ours:.2f}x"
                rows.append(
                    [figure.what, figure.ours, figure.unit, figure.peer, figure.peer_name, ratio, figure.target]
                )
                print(*map(display.cell, rows[-1]), sep=" | ", file=sys.stderr)
    display.table(["Measure", "Ours", "Unit", "Peer", "", "Ratio", "Target"], rows)
