"""`judgments from-model`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import LazyConnection, Output
from ltr_plugin.cli.options import FirstPassFile

if TYPE_CHECKING:
    from ltr_plugin.api.grading.graded import Graded

_option = partial(typer.Option, rich_help_panel="Language model")
_QUERIES = "Queries, one a line or as a table. With --endpoint, also a sheet to rate, or people's judgments."


@dataclass(frozen=True)
class GradingFlags:
    index: Annotated[str | None, typer.Option(help="The index, alias or pattern that holds the documents.")] = None
    first_pass: FirstPassFile = None
    fields: Annotated[
        list[str] | None, typer.Option("--field", help="A field to read; repeat it. Default: those searched.")
    ] = None
    model: Annotated[
        str | None, typer.Option(help="The endpoint's model. Without one: cross-encoder/ms-marco-MiniLM-L6-v2.")
    ] = None
    depth: Annotated[int, typer.Option(help="Hits to grade for each query.")] = 50
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="Tokens of a pair that a cross-encoder reads. Default: 128.")
    ] = None
    exact: Annotated[bool, typer.Option("--exact", help="Run a cross-encoder in float32, not in 8 bits.")] = False
    time_limit: Annotated[float | None, typer.Option(min=1, help="Stop after these seconds, to resume later.")] = None
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the output.")] = False
    endpoint: Annotated[
        str | None, _option(metavar="URL", help="An OpenAI-compatible API. Its key is LTR_ENDPOINT_KEY.")
    ] = None
    people: Annotated[
        Path | None, _option(help="People's judgments: take their scale, and grade 200 of them to measure agreement.")
    ] = None
    scale: Annotated[str | None, _option(help="The grades, as 0-4 or 0,0.5,1. Default: people's, else 0-3.")] = None
    guidelines: Annotated[Path | None, _option(help="A text file that says what each grade means.")] = None
    examples: Annotated[Path | None, _option(help="Up to 50 judgments to show with every pair.")] = None
    context: Annotated[list[str] | None, _option(help="A column of the queries to send too; repeat it.")] = None
    concurrency: Annotated[int | None, _option(help="Requests at once. Default: 4.")] = None
    pair_limit: Annotated[int | None, _option(help="Stop after sending these pairs. Default: 5,000.")] = None
    token_limit: Annotated[int | None, _option(help="Stop at these tokens.")] = None
    dry_run: Annotated[bool, _option("--dry-run", help="Say what would be sent and where, and send nothing.")] = False


def from_model(
    queries: Annotated[Path, typer.Argument(help=_QUERIES)],
    output: Annotated[Path, typer.Option(help="The judgments: .csv, .tsv, .xlsx, .jsonl, .parquet or .json.")],
    cluster: LazyConnection,
    flags: GradingFlags,
) -> Output:
    """Grade pairs with a cross-encoder or a language model. Run it again to resume."""
    from ltr_plugin.api.from_model import judgments_from_model

    done = judgments_from_model(queries, output=output, cluster=cluster, **vars(flags))
    data = done.to_dict() | {"output": None if done.remaining else str(output)}
    if flags.dry_run:
        return Output(data, lambda: display.line("Nothing was sent."))
    return Output(data, lambda: _show(done, output), 3 * bool(done.remaining))


def _show(done: "Graded", output: Path) -> None:
    display.line(
        f"{done.model} graded {len(done.judgments):,} hits of {done.queries:,} queries, reading "
        f"{', '.join(done.fields)}." + f" Back end: {done.backend}." * bool(done.backend)
    )
    if done.usage:
        display.line(f"Sent {done.usage.sent:,} pairs, which took {done.usage.tokens:,} tokens with their replies.")
    for what, count in {
        "Queries without hits, left out": done.without_hits,
        "Pairs whose reply had no grade, left unjudged": done.unreadable,
        "Pairs left out, as examples or for want of a document": done.absent,
    }.items():
        if count:
            display.line(f"{what}: {count:,}")
    if done.agreement:
        display.line(done.agreement.text)
    if done.remaining:
        reason = f"{done.usage.stopped_by} is reached" if done.usage else "Time is up"
        display.line(f"{reason} with {done.remaining:,} queries to go, so {output} is not written. Run it again.")
    else:
        display.line(f"Wrote {output}. It is marked as model-labelled, as every figure computed from it will be.")
