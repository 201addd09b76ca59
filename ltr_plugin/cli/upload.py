"""`upload` and `train-upload`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display, train
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.options import FirstPassFile, ModelName, RulesFile
from ltr_plugin.cli.parameters import show_parameters

if TYPE_CHECKING:
    from ltr_plugin.serving.upload import Upload

_LONG_QUERY_WORDS = 100
ServedIndex = Annotated[str | None, typer.Option("--index", help="Default: the index that was logged.")]


@dataclass(frozen=True)
class UploadFlags:
    index: ServedIndex = None
    window: Annotated[int | None, typer.Option(min=1, help="Hits to rescore. Default: the model's own.")] = None
    rules: RulesFile = None
    examples: Annotated[Path | None, typer.Option(help="For another library's model: what it was trained on.")] = None
    featureset: Annotated[Path | None, typer.Option(help="For such a model, with --index: its features.")] = None
    first_pass: FirstPassFile = None


def upload(
    model: Annotated[Path, typer.Argument(help="A model from `train`, or one that `import-model` reads.")],
    name: ModelName,
    cluster: Connection,
    flags: UploadFlags,
) -> Output:
    """Store a model as a new version, check its scores in the engine, and serve it if it is the first."""
    from ltr_plugin.api.upload import upload

    done = upload(model, name, cluster=cluster, **vars(flags))
    return Output(done.to_dict(), lambda: show_upload(done))


def train_upload(
    examples: train.ExamplesArgument,
    name: ModelName,
    cluster: Connection,
    training: train.TrainingOptions,
    output: Annotated[Path | None, typer.Option(help="Also save the model's file.")] = None,
    index: ServedIndex = None,
    rules: RulesFile = None,
) -> Output:
    """Train for this cluster's back end, then upload."""
    from ltr_plugin.api.upload import train_upload

    done = train_upload(
        examples, name, index=index, rules=rules, cluster=cluster, output=output, **training.for_library()
    )

    def show() -> None:
        train.show_training(done.model)
        display.line()
        show_upload(done)

    return Output(done.to_dict() | {"training": train.training_summary(done.model)}, show)


def show_upload(done: "Upload") -> None:
    version, check = done.version, done.check
    display.line(
        f"Uploaded {version.id} (back end: {version.backend}). On {check.rows:,} rows, the served scores are within "
        f"{check.largest_difference:.0e} of the model's."
    )
    if done.is_live:
        show_how_to_call(done)
    else:
        still = f"v{done.live_number} is still live" if done.live_number else "It is not live"
        display.line(f"{still}. To release this one: ltr-plugin models promote {version.id} --judgments FILE")
    show_parameters(done.parameters)


def show_how_to_call(done: "Upload") -> None:
    from ltr_plugin.backends.long_queries import MOST_WORDS

    version = done.version
    if not version.template:
        display.line(f'It is live. The library rescores: ltr_plugin.search("...", model="{version.name}")')
        return
    others = "".join(', "{name}": ...'.format(**each) for each in done.parameters)
    display.line("It is live. Your application calls:")
    display.line(f"  POST /{version.index}/_search/template")
    display.line(f'  {{"id": "{version.name}", "params": {{"keywords": "..."{others}, "from": 0, "size": 10}}}}')
    if (words := version.figures.get(MOST_WORDS, _LONG_QUERY_WORDS)) < _LONG_QUERY_WORDS:
        display.line(f"The model ranks queries of up to {words} words. Longer ones keep the first pass's order.")
    if only_here := [rule.name for rule in version.served_rules if not rule.in_engine]:
        display.line(f"Only the library's search applies: {', '.join(only_here)}.")
