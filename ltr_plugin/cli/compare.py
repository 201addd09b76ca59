"""`compare`."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import LazyConnection, Output
from ltr_plugin.cli.evaluate import SourceFlags, show_notes

if TYPE_CHECKING:
    from ltr_plugin.evaluation.comparison import Comparison, SystemResult

Systems = Annotated[
    list[str] | None,
    typer.Argument(
        help="Each is first-pass, a model as NAME or NAME@v2, a file of saved results, or with --examples a model file."
    ),
]
MoreSystems = Annotated[
    list[str] | None, typer.Option("--model", "--run", metavar="SYSTEM", help="Another way to name a system.")
]


@dataclass(frozen=True)
class CompareFlags:
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="SYSTEM",
            help="The system that the others are tested against. Default: first-pass if it is named, else the "
            "first system.",
        ),
    ] = None
    metrics: Annotated[
        list[str] | None,
        typer.Option("--metric", help="A metric, as for `evaluate`. Only the first is tested. Default: ndcg@10."),
    ] = None
    by: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Also compare for each value of this column of the judgments.")
    ] = None
    report: Annotated[Path | None, typer.Option(help="Write a report to this HTML page.")] = None
    output: Annotated[
        Path | None, typer.Option(help="Write the comparison to this JSON file, with the figures of every query.")
    ] = None
    timed_queries: Annotated[int, typer.Option(min=0, help="How many searches to time for each live system.")] = 200
    alpha: Annotated[float, typer.Option(help="The accepted chance of calling equal systems different.")] = 0.05
    permutations: Annotated[int, typer.Option(help="How many permutations the randomisation test draws.")] = 10_000
    seed: Annotated[int, typer.Option(min=0, help="The seed of the randomisation test.")] = 0


def compare(
    cluster: LazyConnection,
    sources: SourceFlags,
    flags: CompareFlags,
    systems: Systems = None,
    more_systems: MoreSystems = None,
    to_rate: Annotated[
        Path | None, typer.Option(help="The sheet to write if more ratings are needed. Default: to-rate.csv.")
    ] = None,
) -> Output:
    """Test whether systems rank better than a baseline, and by how much.

    A system that is named alone is compared with the first pass.

      ltr-plugin compare shop shop@v2 --index products --judgments test.csv
    """
    from ltr_plugin.api.evaluation.compare import compare

    named, report = [*(systems or ()), *(more_systems or ())], flags.report
    comparison = compare(
        systems=named, cluster=cluster, to_rate=to_rate or free_sheet(), **vars(sources), **vars(flags)
    )

    def show() -> None:
        show_comparison(comparison, report)
        if advice := comparison.how_to_rate:
            display.line(f"\n{advice}")

    return Output(comparison.to_dict() | {"report": report and str(report)}, show)


def free_sheet() -> Path | None:
    """A name in the working folder that no sheet or rating page has."""
    names = (Path(f"to-rate{f'-{number}' * (number > 1)}.csv") for number in itertools.count(1))
    free = (name for name in names if not name.exists() and not name.with_suffix(".html").exists())
    return next(free) if os.access(".", os.W_OK) else None


def show_comparison(comparison: "Comparison", report: Path | None = None) -> None:
    display.line(comparison.verdict + "\n")
    heads = ["System", comparison.metric, "Change", f"{comparison.confidence} interval", "p-value", "Better/same/worse"]
    heads += [f"Judged@{comparison.depth}", "On judged hits"]
    display.table(heads, map(_cells, comparison.systems))
    more = [label for label in comparison.baseline.metrics if label != comparison.metric]
    timed = ["Median search, ms", "95th percentile, ms"] if any(system.p50_ms for system in comparison.systems) else []
    if more or timed:
        display.line()
        rows: list[list[object]] = [
            [
                s.name,
                *(s.metrics[label] for label in more),
                *(ms and f"{ms:.1f}" for ms in (s.p50_ms, s.p95_ms) if timed),
            ]
            for s in comparison.systems
        ]
        display.table(["System", *more, *timed], rows)
    if comparison.slices:
        display.line()
        rows = [[part.value, part.queries, *_cells(system)] for part in comparison.slices for system in part.systems]
        display.table([str(comparison.split_by), "Queries", *heads], rows)
    show_notes(comparison.notes)
    if comparison.backend:
        display.line(f"\nBack end: {comparison.backend}.")
    if report:
        display.line(f"Report: {report}")


def _cells(system: "SystemResult") -> list[object]:
    tested = ["baseline", "", "", ""]
    if change := system.difference:
        record = f"{change.wins}/{change.ties}/{change.losses}"
        tested = [f"{change.mean:+.4f}", change.interval_text, change.p_text, record]
    return [system.name, system.value, *tested, f"{system.judged_share:.1%}", system.on_judged_hits]
