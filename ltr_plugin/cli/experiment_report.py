"""`experiment report`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.clicks import LogFlags, Logs
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.experiment import ExperimentName
from ltr_plugin.cli.options import parse_pairs
from ltr_plugin.core.experiment import BROKEN_SPLIT


@dataclass(frozen=True)
class ReportFlags(LogFlags):
    until: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Leave out the searches from this date on. Default: the experiment's end."),
    ] = None
    arm: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=ARM", help="Say which arm a label in the log stands for, as in B=treatment."),
    ] = None


def report(
    reference: ExperimentName,
    cluster: Connection,
    flags: ReportFlags,
    logs: Logs = None,
    report: Annotated[Path | None, typer.Option(help="Write a report to this HTML page.")] = None,
    margin: Annotated[
        float | None,
        typer.Option(help="The smallest relative change that matters. Default: as given to `experiment start`."),
    ] = None,
) -> Output:
    """Tell from a click log which ranker is better. You can look as often as you like."""
    from ltr_plugin.api.experiments.report import report_experiment

    arms = parse_pairs(flags.arm, "--arm takes LABEL=ARM, such as B=treatment")
    result = report_experiment(
        reference,
        logs or None,
        report=report,
        margin=margin,
        arms=arms,
        until=flags.until,
        cluster=cluster,
        **flags.reading(),
    )

    def show() -> None:
        display.line(f"{result.finding}\n{result.evidence}\n")
        rows = [(*row[:-1], "decides" * row.decides) for row in result.rows()]
        display.table(["Metric", *result.experiment.arms, "Change", "95% interval", ""], rows)
        display.line("\n".join(["", *result.account, *result.notes]))
        if report:
            display.line(f"Wrote the report to {report}.")

    data = result.to_dict() | {"report": report and str(report)}
    return Output(data, show, exit_code=int(result.outcome == BROKEN_SPLIT))
