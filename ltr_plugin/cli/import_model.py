"""`import-model`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.core.plurals import counted


@dataclass(frozen=True)
class ImportFlags:
    examples: Annotated[Path | None, typer.Option(help="The examples that the model was trained on.")] = None
    featureset: Annotated[Path | None, typer.Option(help="The model's feature set, if you have no examples.")] = None
    index: Annotated[str | None, typer.Option(help="The index to serve it on, if you have no examples.")] = None
    first_pass: Annotated[
        Path | None,
        typer.Option(help="Your search request, if you have no examples. Default: a multi_match on the text fields."),
    ] = None
    window: Annotated[
        int | None,
        typer.Option(help="How many top hits the model rescores. Default: as many as were logged, else 100."),
    ] = None
    no_match: Annotated[
        str | None,
        typer.Option(
            metavar="HOW",
            help="What a feature that did not match was in training: zero, missing, or no-branch as in the "
            "plugin's later releases. You are asked for it where it matters.",
        ),
    ] = None
    count_from: Annotated[
        str | None,
        typer.Option(
            metavar="START",
            help="The number of the model's first feature, 0 or 1, or names if your features are themselves named "
            "f1, f2 and so on. Default: worked out from the model.",
        ),
    ] = None


def import_model(
    model: Annotated[Path, typer.Argument(help="The model's file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write, which `upload` takes.")],
    cluster: Connection,
    flags: ImportFlags,
    true_zero: Annotated[
        list[str] | None,
        typer.Option(metavar="FEATURE", help="A feature whose 0 is a real value, and never stood for no match."),
    ] = None,
) -> Output:
    """Convert a model from XGBoost, LightGBM, RankLib or the LTR plugin."""
    from ltr_plugin.api.import_model import import_model

    imported = import_model(model, true_zeros=true_zero or (), output=output, cluster=cluster, **vars(flags))
    record, backend = imported.record, imported.origin and imported.origin.backend
    kind = counted(record.counts.trees, "tree") if record.counts and record.counts.trees else "a linear model"
    text = (
        f"Wrote {output}: {kind} on {counted(len(imported.features), 'feature')}"
        + (f", logged with the {backend} back end" if backend else "")
        + f". Its scores are the original's plus {record.shift:.6g}, which changes no ranking."
    )
    data = {"output": str(output), "features": imported.features, "window": imported.window, "backend": backend}
    return Output({**data, **record.to_dict()}, lambda: display.line(text))
