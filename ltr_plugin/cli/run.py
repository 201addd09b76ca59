"""`run`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.judgment_options import ReadingFlags
from ltr_plugin.cli.parameters import ENCODER, ParameterFlags, parse_encoders
from ltr_plugin.cli.run_summary import show_no_new_clicks, show_run
from ltr_plugin.cli.train import SCHEDULER, UNJUDGED
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.training.learners import LEARNERS

_clicks = partial(typer.Option, rich_help_panel="Learning from clicks")
_features = partial(typer.Option, rich_help_panel="Features and candidates")
_training = partial(typer.Option, rich_help_panel="Training and search time")
_release = partial(typer.Option, rich_help_panel="Testing and going live")
_KEPT_CODE = 3  # 1 is a failure, and 2 a wrong use of the command line


@dataclass(frozen=True)
class SetupFlags:
    """None stands for a flag that was not given, so that one with its default value still overrides --config."""

    index: Annotated[str | None, typer.Option(help="The index or alias. Required without --config.")] = None
    judgments: Annotated[
        Path | None,
        typer.Option(
            help="The judgments, with a query, a document id and a grade in each row. Required without --clicks, "
            "--ubi or --config."
        ),
    ] = None
    clicks: Annotated[
        Path | None, _clicks(metavar="LOG", help="Learn from this click log: a file, a folder or a quoted pattern.")
    ] = None
    ubi: Annotated[
        bool | None,
        _clicks("--ubi", help="Learn from the cluster's User Behavior Insights indices, ubi_queries and ubi_events."),
    ] = None
    span: Annotated[
        str | None,
        _clicks(
            metavar="TIME",
            help="How much of the log to read, back from its last click, such as 4w, 36h or all. Default: 28d.",
        ),
    ] = None
    click_features: Annotated[
        bool | None,
        _clicks(help="Write earlier clicks to the index's documents, and add features that read them. Default: on."),
    ] = None
    name: Annotated[
        str | None,
        typer.Option(help="The model's name, by which your application calls it. Required without --config."),
    ] = None
    first_pass: Annotated[
        Path | None,
        typer.Option(
            help="Your search request: a JSON file, or the id of a stored template. Default: the one that the name "
            "already has, else a multi_match on the text fields."
        ),
    ] = None
    featureset: Annotated[
        Path | None,
        _features(help="Your own feature set, as YAML or the plugin's JSON. Default: features are suggested."),
    ] = None
    latency_budget: Annotated[
        str | None,
        _training(
            metavar="LIMIT",
            help="The most time that a whole search may take in the engine, such as 20ms, or 1.5x the first "
            "pass's. With none, quality alone decides. Default: auto, which gives up a little quality for a "
            "much quicker search.",
        ),
    ] = None
    trials: Annotated[
        int | None,
        _training(help="How many settings of the learner to try. Default: 4."),
    ] = None
    time_budget: Annotated[
        float | None,
        _training(metavar="SECONDS", help="Try settings for this long, in place of --trials. 0 is the quickest run."),
    ] = None
    learner: Annotated[
        str | None, _training(help=f"One of {', '.join(LEARNERS)}. Default: chosen among XGBoost's.")
    ] = None
    unjudged: Annotated[str | None, _training(metavar="HOW", help=f"{UNJUDGED} Default: auto.")] = None
    candidates: Annotated[
        int | None,
        _features(
            help="How many of the first pass's hits to log for each query, which is the widest window. Default: "
            "100, or more with collapse."
        ),
    ] = None
    widen: Annotated[
        bool | None,
        _features(help="Add candidates found by vectors, past queries or misspellings, where they help. Default: off."),
    ] = None
    past_queries: Annotated[
        bool | None,
        _features(
            help="Write the judged queries to the index's documents, and add features that match them. Default: off."
        ),
    ] = None
    metric: Annotated[
        str | None, _release(help="The metric to train and test on: ndcg@K or ndcg_exp@K. Default: ndcg@10.")
    ] = None
    split: Annotated[
        str | None,
        _release(
            metavar="HOW",
            help="Which queries to hold out: query for random ones, or time for the latest. Default: query.",
        ),
    ] = None
    seed: Annotated[int | None, _training(help="The seed for sampling and training. Default: 0.")] = None
    rules: Annotated[
        Path | None, _release(help="Business rules, as YAML. Default: the rules that the name already has.")
    ] = None
    promote: Annotated[bool | None, _release(help="Make the model live if it passes the test. Default: on.")] = None
    context: Annotated[
        bool | None,
        _features(help="Let features read the judgments' other columns as parameters of the request. Default: on."),
    ] = None


def run(
    cluster: Connection,
    setup: SetupFlags,
    reading: ReadingFlags,
    parameters: ParameterFlags,
    encoder: Annotated[list[str] | None, _features(metavar="FIELD=MODEL", help=ENCODER)] = None,
    config: Annotated[
        Path | None,
        typer.Option(help="Repeat a run from the ranker.yaml that it left. Other options override the file."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER", help="The folder for the report and the run's other files. Default: ltr-runs/NAME."
        ),
    ] = None,
    scheduler: Annotated[str | None, _training(metavar="ADDRESS", help=SCHEDULER)] = None,
    exit_code: Annotated[
        bool, _release("--exit-code", help=f"Exit with {_KEPT_CODE} if nothing was promoted.")
    ] = False,
) -> Output:
    """Train a model from judgments or clicks, test it, and serve it.

    It suggests and logs features, trains, uploads a new version and tests it on held-out queries. A live version
    gives way only to a better one. With nothing live, a model that scores no worse than the first pass goes live
    even without proof.

      ltr-plugin run --index products --judgments judgments.csv --name shop
    """
    from ltr_plugin.api.run.run import RunResult, run

    given: JsonObject = vars(setup) | reading.for_library() | {"encoders": parse_encoders(encoder) or None}
    result = run(
        config=config, output=output, scheduler=scheduler, cluster=cluster, **given, **parameters.for_library()
    )
    code = _KEPT_CODE if exit_code and not result.promoted else 0
    if isinstance(result, RunResult):
        return Output(result.to_dict(), lambda: show_run(result), code)
    return Output(result.to_dict(), lambda: show_no_new_clicks(result), code)
