"""`experiment start`, `stop` and `list`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.core.experiment import (
    AB,
    ARM,
    CONTESTED,
    DEFAULT_MARGIN,
    EXPERIMENT,
    FALLBACK,
    INTERLEAVE,
    SWAP,
    TEAM,
    Experiment,
)

if TYPE_CHECKING:
    from ltr_plugin.api.experiments.lifecycle import Started

ExperimentName = Annotated[
    str, typer.Argument(metavar="NAME", help="The model's name for its latest experiment, or NAME@e2 for another.")
]
_METHODS = {AB: "A/B", INTERLEAVE: "interleaving", SWAP: "swaps only"}


@dataclass(frozen=True)
class StartFlags:
    against: Annotated[
        str | None,
        typer.Option(
            help="The control: another version, or first-pass. Default: the live version, else the first pass."
        ),
    ] = None
    interleave: Annotated[
        bool, typer.Option("--interleave", help="Mix the hits of both rankers in each list. Default: an A/B test.")
    ] = False
    share: Annotated[
        float | None,
        typer.Option(
            help="The share of users who get the version, or an interleaved list. Default: 0.5, or 1 with --interleave."
        ),
    ] = None
    swap: Annotated[
        float,
        typer.Option(
            metavar="SHARE",
            help="Swap neighbouring hits in this share of searches, such as 0.05, to measure position bias.",
        ),
    ] = 0.0
    swap_only: Annotated[
        bool, typer.Option("--swap-only", help="Compare nothing, and only swap the live version's hits.")
    ] = False
    metric: Annotated[
        str | None,
        typer.Option(
            help="The metric that decides: click_through, clicks, reciprocal_rank, carts or purchases. Default: "
            "click_through, or clicks with --interleave."
        ),
    ] = None
    margin: Annotated[float, typer.Option(help="The smallest relative change in that metric that matters.")] = (
        DEFAULT_MARGIN
    )
    index: Annotated[
        str | None, typer.Option(help="The index or alias. Default: the one that the version was uploaded for.")
    ] = None
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Start even if features' values have changed since training, or the rankers exclude different "
            "documents.",
        ),
    ] = False


def start(
    reference: Annotated[
        str, typer.Argument(metavar="NAME", help="The model's name for its newest version, or NAME@v2 for another.")
    ],
    flags: StartFlags,
    cluster: Connection,
) -> Output:
    """Try a version on real traffic, against another or the first pass."""
    from ltr_plugin.api.experiments.lifecycle import start_experiment

    started = start_experiment(reference, **vars(flags), cluster=cluster)
    return Output(started.to_dict(), lambda: display.line("\n".join(_instructions(started))))


def stop(reference: ExperimentName, cluster: Connection) -> Output:
    """Stop an experiment, so that the live version serves everyone."""
    from ltr_plugin.api.experiments.lifecycle import stop_experiment

    experiment = stop_experiment(reference, cluster=cluster)
    return Output(experiment.to_dict(), lambda: display.line(experiment.stop_message))


def list_experiments(
    cluster: Connection,
    name: Annotated[str | None, typer.Argument(help="List only this model's experiments. Default: all.")] = None,
) -> Output:
    """List the cluster's experiments, running and stopped."""
    from ltr_plugin.api.experiments.lifecycle import list_experiments

    found = list_experiments(name, cluster=cluster)
    columns = [
        "Experiment",
        "Method",
        "Control",
        "Treatment",
        "Share",
        "Swaps",
        "Started",
        "Stopped",
        "State",
        "Verdict",
    ]
    rows = [
        [
            *(each.id, _METHODS[each.method], each.control, each.treatment),
            *(_percent(share) if share else None for share in (each.share, each.swap_share)),
            *(time and time[:16].replace("T", " ") for time in (each.started, each.stopped)),
            each.reason or "running",
            each.report and each.report["outcome"].replace("_", " "),
        ]
        for each in found
    ]
    empty = f"{cluster.transport.label} has no experiments" + (f" of '{name}'." if name else ".")
    data = {"experiments": [each.to_dict() for each in found]}
    return Output(data, lambda: display.table(columns, rows) if rows else display.line(empty))


def _instructions(started: "Started") -> list[str]:
    experiment = started.experiment
    lines = [
        f"{experiment.id} has started: {_plan(experiment)}.",
        "`ltr-plugin serve` and the library's `search` apply it to each search that has a `user`.",
    ]
    if experiment.has_templates:
        control, treatment = map(experiment.template, experiment.arms)
        lines += [
            f"Or let your application read the first 8 hex digits of SHA-256 of '{experiment.id}:USER' as a number,",
            f"and call the template '{treatment}' if that is below {experiment.bound}, else '{control}'.",
        ]
        lines += ["The templates do not swap hits. Only `serve` and the library do."] if experiment.swap_share else []
    if experiment.arms and experiment.live and (live := f"{experiment.name}@v{experiment.live}") not in experiment.arms:
        lines.append(f"{live} is live and is no arm, so `models promote --experiment` will not take this as evidence.")
    if needed := [each["name"] for each in started.parameters if each["required"]]:
        lines.append(f"Each search needs these parameters, unless the library embeds them: {', '.join(needed)}.")
    marks = {AB: [ARM, FALLBACK], INTERLEAVE: [TEAM, CONTESTED, FALLBACK], SWAP: []}[experiment.method]
    logged = ", ".join(["user_id", EXPERIMENT, *marks, *([SWAP] if experiment.swap_share else [])])
    return [*lines, f"Log these with each impression and click: {logged}."]


def _plan(experiment: Experiment) -> str:
    users, control, treatment = f"{_percent(experiment.share)} of users", experiment.control, experiment.treatment
    plans = {
        AB: [f"{users} get {treatment}, and the rest get {control}"],
        INTERLEAVE: [f"{users} get the hits of {treatment} interleaved with those of {control}"],
        SWAP: [],
    }
    swaps = [f"neighbouring hits change places in {_percent(experiment.swap_share)} of searches"]
    return "; ".join(plans[experiment.method] + (swaps if experiment.swap_share else []))


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
