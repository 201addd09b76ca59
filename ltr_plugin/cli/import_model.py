"""`import-model`."""

from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Output
from ltr_plugin.cli.train import WindowOption


def import_model(
    model: Annotated[Path, typer.Argument(help="XGBoost's JSON, UBJ or dump, or LightGBM's text file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's JSON file, for `upload`.")],
    cluster: object,
    examples: Annotated[Path | None, typer.Option(help="The examples that it was trained on.")] = None,
    featureset: Annotated[Path | None, typer.Option(help="Without examples: its feature set.")] = None,
    index: Annotated[str | None, typer.Option(help="Without examples: the index.")] = None,
    first_pass: Annotated[Path | None, typer.Option(help="Without examples: the query to rescore.")] = None,
    window: WindowOption = None,
    no_match: Annotated[str | None, typer.Option(help="What no match was in training: zero or missing.")] = None,
    true_zero: Annotated[list[str] | None, typer.Option(help="A feature whose 0 was never missing; repeat it.")] = None,
) -> Output:
    """Convert a model that was trained with XGBoost or LightGBM."""
    from ltr_plugin.pipeline.import_model import import_model

    imported = import_model(
        model,
        examples=examples,
        featureset=featureset,
        index=index,
        first_pass=first_pass,
        window=window,
        cluster=cluster,
        no_match=no_match,
        true_zeros=true_zero or (),
        output=output,
    )
    record, backend = imported.record, imported.origin and imported.origin.backend
    text = (
        f"Wrote {output}: {record['counts']['trees']:,} trees on {len(imported.features)} features"
        + (f", logged with the {backend} back end" if backend else "")
        + f". Its score is the original's plus {record['shift']:.6g}."
    )
    data = {"output": str(output), "features": imported.features, "window": imported.window, "backend": backend}
    return Output({**data, **record}, lambda: display.line(text))
