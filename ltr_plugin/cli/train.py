"""`train`, and the options that it shares with other commands that train."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Output
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.plurals import counted
from ltr_plugin.training.learners import DEFAULT_LEARNER, LEARNERS

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model

_SHOWN_FEATURES = 10
SCHEDULER = "Train on the workers of this Dask scheduler. Default: on this machine."
UNJUDGED = (
    "How unjudged hits count in training: lowest gives them the lowest grade, a number from 0 to 1 gives it with "
    "that weight, drop leaves them out, and auto goes by the judgments."
)

ExamplesArgument = Annotated[Path, typer.Argument(help="The examples: a file from `log-features`, or a LETOR file.")]
MetricOption = Annotated[str, typer.Option(help="The metric to train on: ndcg@K or ndcg_exp@K.")]
SplitOption = Annotated[
    str,
    typer.Option(metavar="HOW", help="Which queries to validate on: query for random ones, or time for the latest."),
]
SeedOption = Annotated[int, typer.Option(help="The seed for sampling and training.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help=SCHEDULER)]


@dataclass(frozen=True)
class TrainingOptions:
    learner: Annotated[
        str | None,
        typer.Option(
            help=f"One of {', '.join(LEARNERS)}. Default: {DEFAULT_LEARNER}, or pointwise if only the top hits are "
            f"judged."
        ),
    ] = None
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A setting, such as rounds=200 or the learner's own max_depth=4."),
    ] = None
    window: Annotated[
        int | None,
        typer.Option(
            help="How many top hits the model rescores. Default: as many as were logged, else 100, or fewer if "
            "only the top hits are judged."
        ),
    ] = None
    metric: MetricOption = "ndcg@10"
    split: SplitOption = "query"
    validation: Annotated[
        Path | None,
        typer.Option(help="The examples of other queries, to validate on. Default: some queries are set aside."),
    ] = None
    unjudged: Annotated[str, typer.Option(metavar="HOW", help=UNJUDGED)] = "auto"
    feature: Annotated[list[str] | None, typer.Option(help="Train only on this feature. Default: all.")] = None
    seed: SeedOption = 0
    scheduler: SchedulerOption = None

    def for_library(self) -> JsonObject:
        same = {name: value for name, value in vars(self).items() if name not in ("param", "feature")}
        return same | {"params": parse_params(self.param), "features": self.feature}


def train(
    examples: ExamplesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The JSON file to write the model to.")],
    training: TrainingOptions,
    backend: Annotated[
        str | None,
        typer.Option(
            envvar="LTR_BACKEND",
            help="The back end that will serve the model. Default: the one that logged the examples.",
        ),
    ] = None,
) -> Output:
    """Train a model on logged examples, and write it to a file."""
    from ltr_plugin.api.train import train

    model = train(examples, output=output, backend=backend, **training.for_library())

    def show() -> None:
        show_training(model)
        display.line(f"Wrote {output}.")

    return Output({"output": str(output), **training_summary(model)}, show)


def parse_params(pairs: list[str] | None) -> JsonObject:
    params = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not (name and equals and text):
            raise InputError(f"Write --param as NAME=VALUE, such as max_depth=4, not '{pair}'.")
        try:
            params[name] = json.loads(text)
        except (ValueError, RecursionError):
            params[name] = text
    return params


def training_summary(model: "Model") -> JsonObject:
    return {"features": list(model.features), "window": model.window, **model.record.summary()}


def show_training(model: "Model") -> None:
    record = model.record
    counts, validation, stages = record.counts, record.validation, len(record.stages or ())
    assert counts and counts.queries and validation
    if record.judging:
        display.line(record.judging.finding + _treatment(model))
    size = counted(counts.trees, "tree") if counts.trees else "a model"
    display.line(
        f"Trained {size}{f' in {stages} stages' * (stages > 1)} with {record.learner} on "
        f"{counted(counts.queries, 'query')}. The model reads {len(model.features)} of {counts.features} features."
    )
    first_pass = "" if validation.first_pass is None else f", against {validation.first_pass:.4f} for the first pass"
    metric = validation.metric + " of the collapsed list" * bool(validation.collapsed_on)
    metric += ", of its judged hits alone," * (validation.lists == "judged_hits")
    display.line(f"{metric} on {validation.queries:,} validation queries: {validation.model:.4f}{first_pass}.")
    if validation.lists == "judged" and model.origin:
        display.line("That ranks the judged documents alone. Log the first pass's candidates to see what is served.")
    if counts.nothing_relevant:
        display.line(f"Queries that score 0, since no document is relevant: {counts.nothing_relevant:,}")
    if record.model_labellers:
        display.line(f"Grades are model-labelled, by {', '.join(record.model_labellers)}.")
    if record.importance:
        display.table(["Feature", "Share of gain"], list(record.importance.items())[:_SHOWN_FEATURES])


def _treatment(model: "Model") -> str:
    record = model.record
    assert record.judging and record.validation and record.params
    weight = record.params["unjudged"]
    if record.validation.lists == "judged" or (weight == 1 and not record.judging.is_partial):
        return ""
    if not weight:
        return " Training left the unjudged candidates out."
    return f" Training gave the unjudged candidates the lowest grade, at a weight of {weight:g}."
