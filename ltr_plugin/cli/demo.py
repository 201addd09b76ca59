"""`demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Output
from ltr_plugin.cli.next_commands import command_line
from ltr_plugin.cli.run_summary import show_model, show_verdict
from ltr_plugin.cli.upload import how_to_call

if TYPE_CHECKING:
    from ltr_plugin.api.demo import Demo


def demo(
    url: Annotated[
        str | None,
        typer.Option(envvar="LTR_URL", metavar="URL", help="Use this cluster. Default: start the local node."),
    ] = None,
    backend: Annotated[
        str | None,
        typer.Option(
            envvar="LTR_BACKEND", help="How the model is served: plugin, script, native or client. Default: detected."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option(metavar="FOLDER", help="The folder for the report and the sample files.")
    ] = Path("ltr-demo"),
) -> Output:
    """Train and serve a model for a generated shop, on a local OpenSearch node.

    The first time, it downloads OpenSearch, which is about 400 MB. It makes an index and a model named ltr-demo.
    """
    from ltr_plugin.api.demo import demo

    done = demo(output, backend=backend, cluster=url)
    example = {"query": done.query, "first_pass": done.before, "model": done.after}
    data = {"generated": True, "url": done.cluster.transport.label, **done.result.to_dict(), "example": example}
    return Output(data, lambda: _show(done))


def _show(done: "Demo") -> None:
    result = done.result
    display.line(
        f"\nThe shop is generated: {done.products:,} products in {done.variants:,} variants, and grades from 0 to 3 "
        f"for {done.queries} queries.\nIts search request and its judgments are in {done.folder}, as samples of the "
        "formats."
    )
    if done.on_local_node:
        display.line("It is on a local node, which runs until `ltr-plugin node stop`.")
    display.line()
    show_model(result)
    rows = [
        (rank, *(value for title, grade in pair for value in (title, None if grade is None else int(grade))))
        for rank, pair in enumerate(zip(done.before, done.after, strict=True), 1)
    ]
    display.table(
        ["Rank", "First pass", "Grade", "Model", "Grade"], rows, f'\nA typical held-out query, "{done.query}":'
    )
    where = [] if done.on_local_node else ["--url", done.cluster.transport.label]
    search = command_line("search", done.query, "--model", result.upload.version.id, "--size", 3, "--explain", *where)
    display.line(f"To see why: {search}")
    if result.upload.is_live:
        display.line(f"\nAn application would search with {how_to_call(result.upload)}")
    show_verdict(result)
    display.line(
        "\nNext: do the same for your own index, with the cluster's address in LTR_URL.\n"
        "  ltr-plugin run --index products --judgments judgments.csv --first-pass request.json --name shop"
    )
