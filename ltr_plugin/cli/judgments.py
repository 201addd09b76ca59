"""`judgments check` and `judgments convert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.core.plurals import counted

if TYPE_CHECKING:
    from ltr_plugin.judgments.checking import JudgmentReport

_FORMATS = "csv, tsv, xlsx, jsonl, parquet, trec, beir, ranklib, quepid, workbench, rre or rank_eval"
_LISTED = 5


def check(
    judgments: Annotated[
        Path, typer.Argument(metavar="FILE", help="The judgments, in any format that `judgments convert` can write.")
    ],
    cluster: Connection,
    index: Annotated[
        str | None,
        typer.Option(
            help="Also check that the documents are in this index, and how much of the first pass's top 10 is judged."
        ),
    ] = None,
    first_pass: Annotated[
        Path | None,
        typer.Option(
            help="Your search request: a JSON file, or the id of a stored template. Default: a multi_match on the "
            "text fields."
        ),
    ] = None,
) -> Output:
    """Describe a file of judgments, and say whether it can train a model."""
    from ltr_plugin.api.judgments import check_judgments

    report = check_judgments(judgments, index=index, first_pass=first_pass, cluster=cluster)
    return Output(report.to_dict(), lambda: _show(report))


def _show(report: "JudgmentReport") -> None:
    display.line(
        f"{counted(report.pairs, 'judgment')} of {counted(report.documents, 'document')} for "
        f"{counted(report.queries, 'query')} "
        f"(median {report.median_pairs:g} a query)."
    )
    display.line(report.judging.finding)
    _show_dropped(report.dropped)
    display.line()
    display.table(["Grade", "Pairs", "Share"], [(g, n, f"{n / report.pairs:.1%}") for g, n in report.grades.items()])
    widest = [f"{c['query_id']} / {c['doc_id']}: {c['lowest']:g} to {c['highest']:g}" for c in report.widest_conflicts]
    _count("Pairs with conflicting ratings", report.conflicts, widest)
    if report.absent_pairs != report.pairs:
        _count("Queries whose documents all have one grade", report.flat_queries, report.flat_query_ids)
    if report.agreement:
        display.line(report.agreement.text)
    if report.absent_ids is not None:
        _count("Ids absent from the index", len(report.absent_ids), report.absent_ids)
        if report.judged_share is not None:
            display.line(f"Judged share of the first pass's top 10: {report.judged_share:.1%}")
        display.line(f"Back end: {report.backend}")
    display.line()
    for text in (*report.problems, *report.warnings):
        display.line(f"- {text}")
    display.line(f"These judgments {'can' if report.can_train else 'cannot'} train a model.")


def _count(what: str, count: int, examples: list[str]) -> None:
    if count:
        display.line(f"{what}: {count:,} ({'; '.join(examples[:_LISTED])}{'; ...' * (count > _LISTED)})")


def _show_dropped(dropped: dict[str, int]) -> None:
    for reason, count in dropped.items():
        display.line(f"Rows left out, {reason}: {count:,}")


def convert(
    judgments: Annotated[Path, typer.Argument(metavar="IN", help="The judgments to read. Their format is detected.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="The file to write.")],
    to: Annotated[
        str | None, typer.Option(metavar="FORMAT", help=f"One of {_FORMATS}. Default: it follows from the name of OUT.")
    ] = None,
    index: Annotated[str | None, typer.Option(help="The index to name in an rre or rank_eval file.")] = None,
    scale: Annotated[
        float | None,
        typer.Option(help="Multiply the grades by this and round them, for a format that takes whole grades."),
    ] = None,
    drop_mark: Annotated[
        bool,
        typer.Option("--drop-mark", help="Write model-labelled grades even in a format that cannot mark them as such."),
    ] = False,
) -> Output:
    """Write judgments in another format."""
    from ltr_plugin.api.judgments import convert_judgments
    from ltr_plugin.judgments.writing import format_for

    written = convert_judgments(judgments, output, to=to, index=index, scale=scale, drop_mark=drop_mark)
    name, queries, dropped = format_for(output, to), written["query_id"].nunique(), written.attrs["dropped"]

    def show() -> None:
        display.line(
            f"Wrote {counted(len(written), 'judgment')} for {counted(queries, 'query')} to {output} as {name}."
        )
        _show_dropped(dropped)

    return Output(
        {"output": str(output), "format": name, "pairs": len(written), "queries": queries, "dropped": dropped}, show
    )
