"""`import-model`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output


@dataclass(frozen=True)
class ImportFlags:
    examples: Annotated[Path | None, typer.Option(help="The examples that it was trained on.")] = None
    featureset: Annotated[Path | None, typer.Option(help="Without examples: its feature set.")] = None
    index: Annotated[str | None, typer.Option(help="Without examples: the index.")] = None
    first_pass: Annotated[Path | None, typer.Option(help="Without examples: the query to rescore.")] = None
    window: Annotated[int | None, typer.Option(help="Hits to rescore. Default: as many as were logged, or 100.")] = None
    no_match: Annotated[str | None, typer.Option(help="What no match was: zero, missing or no-branch.")] = None
    count_from: Annotated[str | None, typer.Option(help="How it numbers features: 0, 1 or names.")] = None


def import_model(
    model: Annotated[Path, typer.Argument(help="A file from XGBoost, LightGBM or RankLib, or the plugin's JSON.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's JSON file, for `upload`.")],
    cluster: Connection,
    flags: ImportFlags,
    true_zero: Annotated[list[str] | None, typer.Option(help="A feature whose 0 was never missing; repeat it.")] = None,
) -> Output:
    """Convert a model that was made with XGBoost, LightGBM or RankLib, or for the LTR plugin."""
    from ltr_plugin.api.import_model import import_model

    imported = import_model(model, true_zeros=true_zero or (), output=output, cluster=cluster, **vars(flags))
    record, backend = imported.record, imported.origin and imported.origin.backend
    kind = f"{record.counts.trees:,} trees" if record.counts and record.counts.trees else "a linear model"
    text = (
        f"Wrote {output}: {kind} on {len(imported.features)} features"
        + (f", logged with the {backend} back end" if backend else "")
        + f". Its score is the original's plus {record.shift:.6g}."
    )
    data = {"output": str(output), "features": imported.features, "window": imported.window, "backend": backend}
    return Output({**data, **record.to_dict()}, lambda: display.line(text))
