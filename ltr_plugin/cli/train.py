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
from ltr_plugin.training.learners import DEFAULT_LEARNER, LEARNERS

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model

_SHOWN_FEATURES = 10

ExamplesArgument = Annotated[Path, typer.Argument(help="Examples from log-features, or a LETOR file.")]
MetricOption = Annotated[str, typer.Option(help="ndcg@K or ndcg_exp@K: the gain to train on and to stop by.")]
SplitOption = Annotated[str, typer.Option(help="Validate on random queries (query) or on the latest (time).")]
SeedOption = Annotated[int, typer.Option(help="The same seed gives the same model.")]
SchedulerOption = Annotated[str | None, typer.Option(help="A Dask scheduler's address, to train on its workers.")]


@dataclass(frozen=True)
class TrainingOptions:
    learner: Annotated[
        str | None,
        typer.Option(help=f"{', '.join(LEARNERS)}. Default: {DEFAULT_LEARNER}; pointwise if shallow."),
    ] = None
    param: Annotated[list[str] | None, typer.Option(help="NAME=VALUE: rounds, or one of the learner's own.")] = None
    window: Annotated[
        int | None, typer.Option(help="Hits to rescore. Default: those logged, or 100; fewer for a shallow pool.")
    ] = None
    metric: MetricOption = "ndcg@10"
    split: SplitOption = "query"
    validation: Annotated[Path | None, typer.Option(help="Other queries' examples to stop on.")] = None
    unjudged: Annotated[str, typer.Option(help="Unjudged candidates: auto, lowest (grade), drop or a weight.")] = "auto"
    feature: Annotated[list[str] | None, typer.Option(help="Train on this feature; repeat it. Default: all.")] = None
    seed: SeedOption = 0
    scheduler: SchedulerOption = None

    def for_library(self) -> JsonObject:
        same = {name: value for name, value in vars(self).items() if name not in ("param", "feature")}
        return same | {"params": parse_params(self.param), "features": self.feature}


def train(
    examples: ExamplesArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model's JSON file.")],
    training: TrainingOptions,
    backend: Annotated[
        str | None, typer.Option(envvar="LTR_BACKEND", help="The back end to fit for. Default: the one that logged.")
    ] = None,
) -> Output:
    """Fit a ranking model on examples."""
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
    assert counts and validation
    if record.judging:
        display.line(record.judging.finding + _treatment(model))
    size = f"{counts.trees:,} trees" if counts.trees else "a model"
    display.line(
        f"Trained {size}{f' in {stages} stage' * bool(stages)}{'s' * (stages > 1)} with {record.learner} on "
        f"{counts.queries:,} queries. It reads {len(model.features)} of {counts.features} features."
    )
    first_pass = "" if validation.first_pass is None else f", against {validation.first_pass:.4f} for the first pass"
    metric = validation.metric + " of the collapsed list" * bool(validation.collapsed_on)
    metric += ", of its judged hits alone," * (validation.lists == "judged_hits")
    display.line(f"{metric} on {validation.queries:,} validation queries: {validation.model:.4f}{first_pass}.")
    if validation.lists == "judged" and model.origin:
        display.line("That ranks the judged documents alone. Log the first pass's candidates to see what is served.")
    if counts.nothing_relevant:
        display.line(f"{counts.nothing_relevant:,} queries have nothing relevant, and score 0.")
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
