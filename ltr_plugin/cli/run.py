"""`run`."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display, train
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.compare import show_comparison
from ltr_plugin.cli.judgment_options import ReadingFlags
from ltr_plugin.cli.options import RulesFile
from ltr_plugin.cli.parameters import EncoderOption, ParameterFlags, parse_encoders, show_parameters
from ltr_plugin.cli.upload import show_how_to_call
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.training.learners import LEARNERS

if TYPE_CHECKING:
    from ltr_plugin.api.run.run import RunResult
    from ltr_plugin.core.model import Model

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
    still = f" v{result.live_number} is still live." if result.live_number else ""
    return Output(result.to_dict(), lambda: display.line(f"Nothing was trained: {result.reason}.{still}"), code)


def show_run(result: "RunResult") -> None:
    done, version = result.upload, result.upload.version
    for reason, count in result.logged.dropped.counts.items():
        display.line(f"Judgments dropped, {reason}: {count:,}")
    train.show_training(done.model)
    display.line(
        f"\nUploaded {version.id}, which rescores {done.model.window} hits. On {done.check.rows:,} rows, the served "
        f"scores are within {done.check.largest_difference:.0e} of the model's."
    )
    _show_trade(done.model)
    if latency := result.latency:
        display.line(
            f"A search takes {latency.model_ms:.2f} ms in the engine, of a budget of {latency.budget_ms:.2f}. "
            f"The first pass alone takes {latency.first_pass_ms:.2f}."
        )
    _show_candidates(result)
    if test := result.click_test:
        cases = {"As served": test.served, "As if never typed before": test.as_new}
        rows = [[case, f"{each.mean:+.4f}", f"{each.low:+.4f} to {each.high:+.4f}"] for case, each in cases.items()]
        display.table(["Queries", "Change", "95% interval"], rows, "\nWith clicks, the hits that were shown decide:")
    display.line("\nLive searches, on held-out queries:")
    show_comparison(result.comparison, result.report)
    display.line(f"Files to edit and run again: {result.folder}")
    display.line(f"To repeat this run: ltr-plugin run --config {shlex.quote(str(result.config))}\n")
    display.line(f"{version.id} was {'promoted' if result.promoted else 'not promoted'}: {result.reason}.")
    if not done.is_live:
        display.line(f"To release it anyway: ltr-plugin models promote {version.id}")
    if result.fallback:
        display.line(f"So that the name works, {result.fallback.version.id} is live, in the first pass's order.")
    if served := (done if result.promoted else result.fallback):
        show_how_to_call(served)
    elif done.live_number:
        display.line(f"v{done.live_number} is still live.")
    show_parameters(done.parameters)
    _show_how_to_teach(result)
    if result.to_rate:
        _show_how_to_rate(result)


def _show_trade(model: "Model") -> None:
    if not (trade := model.record.trade):
        return
    loss = f"gives up about {trade.loss:.3f} of NDCG" if round(trade.loss, 3) else "loses no NDCG in the trials"
    display.line(
        f"It {loss} for a quicker search: about {trade.ms:.1f} ms in the engine, where {trade.best_features} features "
        f"on {trade.best_window} hits would take about {trade.best_ms:.1f}. `--latency-budget none` asks for quality "
        "alone."
    )


def _show_how_to_teach(result: "RunResult") -> None:
    from ltr_plugin.api.run.folder import TEACHING_PAGE, TO_TEACH

    if TO_TEACH in result.files:
        display.line(
            f"\nFor a better model, rate the pairs that would teach it most: fill in {result.files[TO_TEACH]}, or open "
            f"{result.files[TEACHING_PAGE]}. Add the grades with `ltr-plugin judgments merge`, and run again."
        )


def _show_how_to_rate(result: "RunResult") -> None:
    from ltr_plugin.api.run.folder import HELD_OUT, RATING_PAGE

    version, comparison, rated = result.upload.version, result.comparison, "held-out-rated.csv"
    test = ["compare", "--index", version.index, comparison.baseline.name] if result.promoted else ["models", "promote"]
    merge = ["judgments", "merge", str(result.files[HELD_OUT]), str(result.to_rate), "--output", rated]
    display.line(
        f"\nNext, rate these {len(comparison.pairs_to_rate[version.id]):,} pairs: fill in {result.to_rate}, or open "
        f"{result.files.get(RATING_PAGE)} and merge its download instead. Then:\n"
        f"  ltr-plugin {shlex.join(merge)}\n  ltr-plugin {shlex.join([*test, version.id, '--judgments', rated])}\n"
        "Merge the same grades into your own judgments too, so that the next run has them."
    )


def _show_candidates(result: "RunResult") -> None:
    from ltr_plugin.api.run.folder import TO_TEACH

    found = result.candidates
    rows = [[each.source, each.recall, each.ceiling] for each in found.rows]
    columns = ["Source", f"Recall@{found.window}", f"Best possible {found.metric}"]
    display.table(columns, rows, "\nCandidates, on held-out queries:")
    for offer in found.offers:
        display.line(offer.sentence)
    if any(offer.to_rate for offer in found.offers):
        display.line(f"Some of those hits come first in {result.files[TO_TEACH]}. Rate them, and run again.")
    display.line(found.advice(result.comparison.system(result.upload.version.id).value, result.comparison.judging))
