"""`upload` and `train-upload`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display, train
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.next_commands import on_cluster
from ltr_plugin.cli.options import FirstPassFile, ModelName, RulesFile
from ltr_plugin.cli.parameters import describe_parameters, show_parameters

if TYPE_CHECKING:
    from ltr_plugin.serving.upload import Upload

_LONG_QUERY_WORDS = 100
ServedIndex = Annotated[
    str | None,
    typer.Option("--index", help="The index to serve it on. Default: the one that the examples were logged on."),
]


@dataclass(frozen=True)
class UploadFlags:
    index: ServedIndex = None
    window: Annotated[
        int | None, typer.Option(min=1, help="How many top hits the model rescores. Default: as in training.")
    ] = None
    rules: RulesFile = None
    examples: Annotated[
        Path | None, typer.Option(help="For another library's model, the examples that it was trained on.")
    ] = None
    featureset: Annotated[
        Path | None,
        typer.Option(
            help="For another library's model, its feature set. Give it with --index, in place of --examples."
        ),
    ] = None
    first_pass: FirstPassFile = None


def upload(
    model: Annotated[Path, typer.Argument(help="A model file from `train`, or any that `import-model` reads.")],
    name: ModelName,
    cluster: Connection,
    flags: UploadFlags,
) -> Output:
    """Store a model in the cluster as a new version, and check its scores there.

    A name's first version goes live at once. A later one waits for `models promote`.
    """
    from ltr_plugin.api.upload import upload

    done = upload(model, name, cluster=cluster, **vars(flags))
    return Output(done.to_dict(), lambda: show_upload(done))


def train_upload(
    examples: train.ExamplesArgument,
    name: ModelName,
    cluster: Connection,
    training: train.TrainingOptions,
    output: Annotated[Path | None, typer.Option(help="Also write the model to this JSON file.")] = None,
    index: ServedIndex = None,
    rules: RulesFile = None,
) -> Output:
    """Train a model for this cluster and upload it, in one step."""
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
    version = done.version
    display.line(score_check(done))
    if done.is_live:
        display.line(f"It is live. Your application can search with {how_to_call(done)}")
        return
    still = f"{version.name}@v{done.live_number} is still live" if done.live_number else "It is not live"
    display.line(f"{still}. To release this one: {on_cluster('models', 'promote', version.id, '--judgments', 'FILE')}")
    show_parameters(done.parameters)


def score_check(done: "Upload") -> str:
    version, check = done.version, done.check
    return (
        f"Uploaded {version.id} (back end: {version.backend}). On {check.rows:,} rows, the served scores are within "
        f"{check.largest_difference:.0e} of the model's."
    )


def how_to_call(done: "Upload") -> str:
    """The end of a sentence such as "Search with ...", then the request, its parameters and its limits."""
    from ltr_plugin.backends.long_queries import MOST_WORDS

    version, parameters = done.version, describe_parameters(done.parameters)
    if not version.template:
        call = f'  ltr_plugin.search("...", model="{version.name}")'
        return "\n".join(["the library, which does the rescoring on this back end.", call, *parameters])
    others = "".join(', "{name}": ...'.format(**each) for each in done.parameters)
    lines = [
        "this request.",
        f"  POST /{version.index}/_search/template",
        f'  {{"id": "{version.name}", "params": {{"keywords": "..."{others}, "from": 0, "size": 10}}}}',
        *parameters,
    ]
    if (words := version.figures.get(MOST_WORDS, _LONG_QUERY_WORDS)) < _LONG_QUERY_WORDS:
        lines.append(f"A query of more than {words} words keeps the first pass's order.")
    if only_here := [rule.name for rule in version.served_rules if not rule.in_engine]:
        lines.append(f"Only `ltr-plugin serve` and the library apply these rules: {', '.join(only_here)}.")
    return "\n".join(lines)
