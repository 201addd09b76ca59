"""`simulate shop`, `ratings` and `clicks`."""

from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, LazyConnection, Output
from ltr_plugin.cli.options import FirstPassFile


def shop() -> Output:
    """Write a generated shop's files to the working folder."""
    from ltr_plugin.api.simulate import write_shop

    files = [str(path) for path in write_shop()]
    text = f"Wrote a generated shop: {', '.join(files)}."
    return Output({"generated": True, "files": files}, lambda: display.line(text))


def ratings(
    cluster: LazyConnection,
    output: Annotated[Path, typer.Option(help="The judgments to write.")],
    sheets: Annotated[list[Path] | None, typer.Argument(help="Sheets of pairs to rate.", show_default=False)] = None,
    index: Annotated[str | None, typer.Option(help="In place of sheets, rate the top hits of this index.")] = None,
) -> Output:
    """Generate ratings for the generated shop's hits, in place of a person's."""
    from ltr_plugin.api.simulate import simulate_ratings

    rated = simulate_ratings(sheets or (), output, index=index, cluster=cluster)
    data = {"generated": True, "output": str(output), "ratings": len(rated), "queries": rated["query"].nunique()}
    text = "Wrote {ratings:,} generated ratings of {queries:,} queries to {output}.".format(**data)
    return Output(data, lambda: display.line(text))


def clicks(
    cluster: Connection,
    output: Annotated[Path, typer.Option(help="The click log to write: .csv, .jsonl or .parquet.")],
    index: Annotated[str | None, typer.Option(help="The shop's index. Default: the model's.")] = None,
    model: Annotated[
        str | None, typer.Option(help="The name that users search, with its experiment. Default: the first pass.")
    ] = None,
    first_pass: FirstPassFile = None,
    searches: Annotated[int, typer.Option(min=1, max=1_000_000, help="The number of searches.")] = 10_000,
) -> Output:
    """Let simulated users search the generated shop, and log their clicks."""
    from ltr_plugin.api.simulate import simulate_clicks

    log = simulate_clicks(searches, output, index=index, model=model, first_pass=first_pass, cluster=cluster)
    data = {"generated": True, "output": str(output), "searches": searches, "clicks": int(log["clicked"].sum())}
    text = "Wrote {searches:,} generated searches with {clicks:,} clicks to {output}.".format(**data)
    return Output(data, lambda: display.line(text))
