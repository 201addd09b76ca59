"""`run`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import train
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.judgment_options import ReadingFlags
from ltr_plugin.cli.options import RulesFile
from ltr_plugin.cli.parameters import EncoderOption, ParameterFlags, parse_encoders
from ltr_plugin.cli.run_summary import show_no_new_clicks, show_run
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.training.learners import LEARNERS

_KEPT_CODE = 3  # 1 is a failure, and 2 a wrong use of the command line


@dataclass(frozen=True)
class SetupFlags:
    """None stands for a flag that was not given, so that one with its default value still overrides --config."""

    index: Annotated[str | None, typer.Option(help="The index or alias. Needed without --config.")] = None
    judgments: Annotated[Path | None, typer.Option(help="Graded pairs, in any format. Needed without --config.")] = None
    clicks: Annotated[
        Path | None, typer.Option(help="In place of --judgments, a click log: a file, a folder or a quoted pattern.")
    ] = None
    ubi: Annotated[bool | None, typer.Option("--ubi", help="Or the cluster's ubi_queries and ubi_events.")] = None
    span: Annotated[str | None, typer.Option(help="How much of the log: 4w, 36h or all. Default: 28d.")] = None
    click_features: Annotated[
        bool | None, typer.Option(help="With a log, add click features. Writes to the index. Default: on.")
    ] = None
    name: Annotated[
        str | None, typer.Option(help="The stored template that your application calls. Needed without --config.")
    ] = None
    first_pass: Annotated[
        Path | None,
        typer.Option(
            help="Your request: a file, or a stored template's id. Default: the name's own, else a multi_match."
        ),
    ] = None
    featureset: Annotated[Path | None, typer.Option(help="Your own features. Default: suggested.")] = None
    rules: RulesFile = None
    latency_budget: Annotated[
        str | None,
        typer.Option(
            help="For a whole search: 1.5x the first pass's time, 20ms, or none for quality alone. Default: auto, "
            "which gives up at most about 0.005 of NDCG for a far quicker model."
        ),
    ] = None
    trials: Annotated[int | None, typer.Option(help="Settings to try. Default: 4 or 6, by size.")] = None
    time_budget: Annotated[float | None, typer.Option(help="Seconds of trials, in place of a count.")] = None
    learner: Annotated[str | None, typer.Option(help=f"{', '.join(LEARNERS)}. Default: chosen.")] = None
    unjudged: Annotated[
        str | None, typer.Option(help="Unjudged hits in training: lowest (grade), drop or a weight. Default: auto.")
    ] = None
    candidates: Annotated[
        int | None, typer.Option(help="First-pass hits to log: the widest window. Default: 100, more with collapse.")
    ] = None
    widen: Annotated[
        bool | None,
        typer.Option(help="Add candidates by vectors, past queries and misspellings, if that pays."),
    ] = None
    past_queries: Annotated[
        bool | None,
        typer.Option(help="Match documents by the queries that they were good for. Writes to the index. Default: off."),
    ] = None
    metric: Annotated[
        str | None, typer.Option(help="ndcg@K or ndcg_exp@K, to train and test on. Default: ndcg@10.")
    ] = None
    split: Annotated[
        str | None, typer.Option(help="Hold out random queries (query, the default) or the latest (time).")
    ] = None
    seed: Annotated[int | None, typer.Option(help="For sampling and training. Default: 0.")] = None
    promote: Annotated[bool | None, typer.Option(help="Make the model live if it is better. Default: on.")] = None
    context: Annotated[
        bool | None, typer.Option(help="Let features read the judgments' other columns as parameters. Default: on.")
    ] = None


def run(
    cluster: Connection,
    setup: SetupFlags,
    reading: ReadingFlags,
    parameters: ParameterFlags,
    encoder: EncoderOption = None,
    config: Annotated[
        Path | None, typer.Option(help="The ranker.yaml of an earlier run, to repeat it. Other flags override it.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="The folder for its files. Default: ltr-runs/NAME.")] = None,
    scheduler: train.SchedulerOption = None,
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help=f"Exit with {_KEPT_CODE} if nothing was promoted.")
    ] = False,
) -> Output:
    """From an index and judgments, or clicks, to the best live model."""
    from ltr_plugin.api.run.run import RunResult, run

    given: JsonObject = vars(setup) | reading.for_library() | {"encoders": parse_encoders(encoder) or None}
    result = run(
        config=config, output=output, scheduler=scheduler, cluster=cluster, **given, **parameters.for_library()
    )
    code = _KEPT_CODE if exit_code and not result.promoted else 0
    if isinstance(result, RunResult):
        return Output(result.to_dict(), lambda: show_run(result), code)
    return Output(result.to_dict(), lambda: show_no_new_clicks(result), code)
