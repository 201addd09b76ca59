"""`judgments pool` and `judgments merge`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.compare import MoreSystems, Systems
from ltr_plugin.cli.evaluate import BaselineQuery
from ltr_plugin.core.plurals import counted


@dataclass(frozen=True)
class PoolFlags:
    index: Annotated[
        str | None, typer.Option(help="The index, which is searched for live systems and gives the documents' fields.")
    ] = None
    depth: Annotated[
        int | None, typer.Option(help="How far down each list to look. Default: 10, or 50 if that gives too few pairs.")
    ] = None
    limit: Annotated[
        int | None,
        typer.Option(help="The most pairs to list. Default: all in the top 10, filled up to 200 from further down."),
    ] = None
    fields: Annotated[
        list[str] | None, typer.Option("--field", help="A field to show on the rating page. Default: all.")
    ] = None
    first_pass: BaselineQuery = None
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite the sheet if it exists.")] = False


def pool(
    cluster: Connection,
    judgments: Annotated[Path, typer.Option(help="The judgments that you already have.")],
    output: Annotated[
        Path, typer.Option(help="The sheet to write: .xlsx, .csv or .tsv. The rating page goes beside it.")
    ],
    flags: PoolFlags,
    systems: Systems = None,
    more_systems: MoreSystems = None,
) -> Output:
    """List the unjudged hits that are most worth rating, as a sheet and a web page."""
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
    judgments: Annotated[Path, typer.Argument(help="The judgments that you already have.")],
    sheets: Annotated[list[Path], typer.Argument(help="Sheets that have been filled in, or other judgments.")],
    output: Annotated[Path, typer.Option(help="The file to write the merged judgments to.")],
) -> Output:
    """Add new ratings to your judgments.

    A pair's latest grade holds, except that a model's grade never replaces a person's.
    """
    from ltr_plugin.api.evaluation.pool import merge_judgments

    result = merge_judgments(judgments, sheets, output)
    data = {"output": str(output), "judgments": len(result.judgments), "added": result.added, "changed": result.changed}
    changes = f"{result.added:,} new, {result.changed:,} changed"
    summary = f"Wrote {counted(len(result.judgments), 'judgment')} to {output}: {changes}."
    return Output(data, lambda: display.line(summary))
