"""`judgments from-model`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import LazyConnection, Output
from ltr_plugin.cli.options import FirstPassFile
from ltr_plugin.core.plurals import counted

if TYPE_CHECKING:
    from ltr_plugin.api.grading.graded import Graded

_option = partial(typer.Option, rich_help_panel="Language model")


@dataclass(frozen=True)
class GradingFlags:
    index: Annotated[str | None, typer.Option(help="The index, alias or pattern that holds the documents.")] = None
    first_pass: FirstPassFile = None
    fields: Annotated[
        list[str] | None,
        typer.Option(
            "--field",
            help="A field for the model to read. Default: the title and the fields that the first pass searches.",
        ),
    ] = None
    model: Annotated[
        str | None,
        typer.Option(
            help="The cross-encoder, or with --endpoint the language model. Default: "
            "cross-encoder/ms-marco-MiniLM-L6-v2."
        ),
    ] = None
    depth: Annotated[int, typer.Option(help="How many hits to grade for each query.")] = 50
    max_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="How many tokens of a query and document a cross-encoder reads. Default: 128."),
    ] = None
    exact: Annotated[
        bool, typer.Option("--exact", help="Run a cross-encoder in 32 bits, which is slower than the usual 8.")
    ] = False
    time_limit: Annotated[
        float | None,
        typer.Option(min=1, metavar="SECONDS", help="Stop after this long, to resume later. Default: no limit."),
    ] = None
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the output if it exists.")] = False
    endpoint: Annotated[
        str | None,
        _option(
            metavar="URL",
            help="Grade with the language model at this OpenAI-compatible API. Set LTR_ENDPOINT_KEY to its key.",
        ),
    ] = None
    people: Annotated[
        Path | None,
        _option(
            help="Judgments by people. The model uses their scale, and grades 200 of their pairs to measure its "
            "agreement."
        ),
    ] = None
    scale: Annotated[
        str | None,
        _option(
            metavar="GRADES", help="The grades to give, as in 0-4 or 0,0.5,1. Default: those of --people, else 0-3."
        ),
    ] = None
    guidelines: Annotated[Path | None, _option(help="A text file that says what each grade means.")] = None
    examples: Annotated[Path | None, _option(help="Up to 50 judgments to send as examples with every pair.")] = None
    context: Annotated[list[str] | None, _option(metavar="COLUMN", help="Also send this column of the queries.")] = None
    concurrency: Annotated[int | None, _option(help="How many requests to send at a time. Default: 4.")] = None
    pair_limit: Annotated[int | None, _option(help="Stop after sending this many pairs. Default: 5000.")] = None
    token_limit: Annotated[int | None, _option(help="Stop after this many tokens. Default: no limit.")] = None
    dry_run: Annotated[bool, _option("--dry-run", help="Say what would be sent and where, and send nothing.")] = False


def from_model(
    queries: Annotated[
        Path,
        typer.Argument(
            help="The queries, one a line or as a table. With --endpoint, it can also be a sheet to rate, or "
            "people's judgments."
        ),
    ],
    output: Annotated[Path, typer.Option(help="The judgments to write: .csv, .tsv, .xlsx, .jsonl, .parquet or .json.")],
    cluster: LazyConnection,
    flags: GradingFlags,
) -> Output:
    """Have a cross-encoder or a language model grade search hits.

    The grades are marked as model-labelled. If the command stops early, run it again to resume.
    """
    from ltr_plugin.api.from_model import judgments_from_model

    done = judgments_from_model(queries, output=output, cluster=cluster, **vars(flags))
    data = done.to_dict() | {"output": None if done.remaining else str(output)}
    if flags.dry_run:
        return Output(data, lambda: display.line("Nothing was sent."))
    return Output(data, lambda: _show(done, output), 3 * bool(done.remaining))


def _show(done: "Graded", output: Path) -> None:
    display.line(
        f"{done.model} graded {counted(len(done.judgments), 'hit')} of {counted(done.queries, 'query')}, reading "
        f"{', '.join(done.fields)}." + f" Back end: {done.backend}." * bool(done.backend)
    )
    if done.usage:
        display.line(
            f"Sent {counted(done.usage.sent, 'pair')}, which took {done.usage.tokens:,} tokens with their replies."
        )
    for what, count in {
        "Queries without hits, left out": done.without_hits,
        "Pairs whose reply had no grade, left unjudged": done.unreadable,
        "Pairs left out, because they are examples or have no document": done.absent,
    }.items():
        if count:
            display.line(f"{what}: {count:,}")
    if done.agreement:
        display.line(done.agreement.text)
    if done.remaining:
        reason = f"{done.usage.stopped_by} is reached" if done.usage else "Time is up"
        display.line(
            f"{reason} with {counted(done.remaining, 'query')} to go, so {output} is not written. Run it again."
        )
    else:
        display.line(f"Wrote {output}. It is marked as model-labelled, as every figure computed from it will be.")
