"""`judgments pool` and `judgments merge`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.compare import MoreSystems, Systems
from ltr_plugin.cli.evaluate import BaselineQuery


@dataclass(frozen=True)
class PoolFlags:
    index: Annotated[str | None, typer.Option(help="The index, for live systems and for the documents' fields.")] = None
    depth: Annotated[
        int | None, typer.Option(help="How far down each list to look. Default: 10, or 50 if that gives too few.")
    ] = None
    limit: Annotated[int | None, typer.Option(help="How many rows. Default: all of the top 10, or 200.")] = None
    fields: Annotated[
        list[str] | None, typer.Option("--field", help="A field for the rating page to show. Default: all.")
    ] = None
    first_pass: BaselineQuery = None
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the sheet if it exists.")] = False


def pool(
    cluster: Connection,
    judgments: Annotated[Path, typer.Option(help="The grades that you have.")],
    output: Annotated[Path, typer.Option(help="The sheet to write: .xlsx, .csv or .tsv. The page goes beside it.")],
    flags: PoolFlags,
    systems: Systems = None,
    more_systems: MoreSystems = None,
) -> Output:
    """List the unjudged documents that systems show, most valuable first, as a sheet and a page to rate on."""
    from ltr_plugin.api.evaluation.pool import pool

    result = pool(judgments, [*(systems or ()), *(more_systems or ())], output=output, cluster=cluster, **vars(flags))
    rows, deeper = len(result.sheet), result.deeper
    data = {"output": str(output), "page": str(result.page), "rows": rows, "unjudged": result.unjudged}

    def show() -> None:
        more = f", and {deeper:,} from below the top 10," if deeper else ""
        found = f"{rows - deeper:,} of {result.unjudged:,} unjudged pairs{more}"
        if deeper and not result.unjudged:
            found = f"{deeper:,} unjudged pairs from below the top 10, which is fully judged,"
        display.line(f"Wrote {found} to {output}." + (f" Back end: {result.backend}." if result.backend else ""))
        if rows:
            ids_only = "" if flags.index else ", which without --index shows only the documents' ids"
            display.line(f"Fill in its relevance column, or rate in {result.page}{ids_only}.")
            display.line("Then add the grades with `ltr-plugin judgments merge`.")

    return Output(data | {"deeper": deeper, "backend": result.backend}, show)


def merge(
    judgments: Annotated[Path, typer.Argument(help="The grades that you have.")],
    sheets: Annotated[list[Path], typer.Argument(help="Filled-in sheets, or other judgments.")],
    output: Annotated[Path, typer.Option(help="The file to write.")],
) -> Output:
    """Add new grades to your judgments. Of a pair's grades the last holds, and people's over a model's."""
    from ltr_plugin.api.evaluation.pool import merge_judgments

    result = merge_judgments(judgments, sheets, output)
    data = {"output": str(output), "judgments": len(result.judgments), "added": result.added, "changed": result.changed}
    summary = (
        f"Wrote {len(result.judgments):,} judgments to {output}: {result.added:,} new, {result.changed:,} changed."
    )
    return Output(data, lambda: display.line(summary))
