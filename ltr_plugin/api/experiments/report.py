"""`experiment report`: a click log in, a verdict out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np

from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import ClusterLike, DateLike
from ltr_plugin.api.clicks.judgments import LogOptions, instant, load_clicks
from ltr_plugin.api.connect import connect
from ltr_plugin.clicks.experiment_log import Span, experiment_log
from ltr_plugin.clicks.reading import Source
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import Experiment
from ltr_plugin.core.files import PathLike, format_suffix, write_text
from ltr_plugin.evaluation.online.outcomes import checked_margin
from ltr_plugin.evaluation.online.result import ExperimentReport
from ltr_plugin.serving import experiments


class ReportOptions(LogOptions, total=False):
    """`arms` maps the log's own labels, as {"B": "treatment"}. `since` and `until` replace the experiment's dates."""

    arms: Mapping[str, str] | None
    until: DateLike | None


def report_experiment(
    reference: str,
    log: Source | None = None,
    *,
    report: PathLike | None = None,
    margin: float | None = None,
    cluster: ClusterLike = None,
    **options: Unpack[ReportOptions],
) -> ExperimentReport:
    """Judge `NAME@e2`, or the latest experiment of `NAME`, by a click log, and record the verdict in the cluster.

    It may be called as often as you like. `report` is a web page to write. `margin` is the smallest relative change
    that matters, in place of the experiment's own.
    """
    if report and format_suffix(report) != ".html":
        raise InputError(f"The report is a web page, so its name must end in .html, unlike {report}.")
    cluster = connect(cluster)
    experiment = experiments.find(cluster, reference)
    if not experiment.arms:
        raise InputError(f"{experiment.id} only swaps hits, so it has no verdict. `judgments from-clicks` reads it.")
    if margin is not None:
        experiment = replace(experiment, margin=checked_margin(margin))
    labels, span = options.get("arms") or {}, _span(experiment, options)
    for arm in labels.values():
        if not experiment.arm_named(arm):
            raise InputError(f"--arm takes LABEL=control or LABEL=treatment. {experiment.id} has no arm '{arm}'.")
    # A cluster's log may go back years. In a file, the earlier searches are counted.
    reading = part_of({**options, "since": str(span[0]) if options.get("ubi_indices") else None}, LogOptions)
    clicks = load_clicks(log, reading, cluster, marked=True)
    with progress.task("Comparing the arms"):
        result = ExperimentReport.of(experiment, experiment_log(clicks, experiment, span, labels))
    if report:
        from ltr_plugin.report.experiment_page import experiment_page

        write_text(report, experiment_page(result))
    if not (recorded := experiments.record_report(cluster, experiment, result.summary())):
        progress.log.warning("The cluster's records cannot be written, so `models promote` will not see this verdict.")
    return replace(result, recorded=recorded)


def _span(experiment: Experiment, options: ReportOptions) -> Span:
    """The record's times are cut to whole seconds, so the second in which it stopped still counts."""
    since, until = options.get("since"), options.get("until")
    stopped = np.datetime64((experiment.stopped or "NaT").removesuffix("Z"), "s") + np.timedelta64(1, "s")
    return instant(since or experiment.started, "--since"), instant(until, "--until") if until else stopped
