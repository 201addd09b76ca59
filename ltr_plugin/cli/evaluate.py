"""`evaluate`, and the options that it shares with `compare` and `judgments pool`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import LazyConnection, Output
from ltr_plugin.cli.options import RulesFile

if TYPE_CHECKING:
    from ltr_plugin.evaluation import Evaluation

BaselineQuery = Annotated[
    Path | None,
    typer.Option(
        "--first-pass",
        help="Your search request: a JSON file, or the id of a stored template. Default: the live model's own, "
        "else a multi_match on the text fields.",
    ),
]

_LISTS = {
    "run": "",
    "live": ", searched live",
    "candidates": ", on the first pass's candidates as they would be served",
    "judged": ", on the judged documents alone",
}


@dataclass(frozen=True)
class SourceFlags:
    judgments: Annotated[
        Path | None,
        typer.Option(
            help="The judgments, with a query, a document id and a grade in each row. Required without --examples."
        ),
    ] = None
    index: Annotated[str | None, typer.Option(help="Search this index or alias live.")] = None
    examples: Annotated[
        Path | None, typer.Option(help="Rank these logged examples with model files, without a cluster.")
    ] = None
    first_pass: BaselineQuery = None
    rules: RulesFile = None
    depth: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many hits to fetch in each live search. Default: as many as the metrics read, else 100."
        ),
    ] = None


def evaluate(
    cluster: LazyConnection,
    sources: SourceFlags,
    run: Annotated[
        Path | None, typer.Option(help="Saved results to measure: a TREC run, or a CSV or Parquet table.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="With --index, a model as NAME or NAME@v2. With --examples, a model file. Default: the first pass "
            "alone.",
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(
            help="One of ndcg, ndcg_exp, map, mrr, precision, recall, err or judged, with a depth as in ndcg@10. "
            "Default: all of them."
        ),
    ] = None,
    per_query: Annotated[Path | None, typer.Option(help="Write each query's values to this table.")] = None,
) -> Output:
    """Measure a live model, a model file or saved results against judgments."""
    from ltr_plugin.api.evaluation.evaluate import evaluate

    result = evaluate(run=run, model=model, metrics=metric, per_query=per_query, cluster=cluster, **vars(sources))
    return Output(result.to_dict(), lambda: _show(result))


def _show(result: "Evaluation") -> None:
    backend = f" (back end: {result.backend})" if result.backend else ""
    collapsed = f", collapsed on '{result.collapsed_on}'" if result.collapsed_on else ""
    display.line(f"Judged queries: {result.queries:,}{_LISTS[result.lists]}{collapsed}{backend}.\n")
    if before := result.first_pass:
        rows = [
            (label, before[label], value, f"{value - before[label]:+.4f}") for label, value in result.metrics.items()
        ]
        in_library = result.library_metrics or {}
        heads = ["Metric", "first-pass", result.name, "Change", *["In the library"] * bool(in_library)]
        display.table(heads, [(*row, in_library[row[0]]) if in_library else row for row in rows])
    else:
        display.table(["Metric", result.name], result.metrics.items())
    if changes := result.rule_changes:
        rows_by_rule = [[rule, *(f"{change:+.4f}" for change in each.values())] for rule, each in changes.items()]
        display.table(["Rule", *result.metrics], rows_by_rule, "\nChange from the model with no rules:")
    show_notes(result.notes)


def show_notes(notes: tuple[str, ...]) -> None:
    if notes:
        display.line("".join(f"\nNote: {note}" for note in notes))
