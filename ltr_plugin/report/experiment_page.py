"""The page on an experiment: its verdict, its metrics, and the interval over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from ltr_plugin.core import experiment
from ltr_plugin.evaluation.online.metrics import METRICS
from ltr_plugin.evaluation.online.result import ExperimentReport
from ltr_plugin.report.page import render
from ltr_plugin.report.plotting import BASELINE, BETTER, COLOURS, INK, WORSE, plot

_TONES = {experiment.BETTER: BETTER, experiment.WORSE: WORSE}
_TEXT_SIZE = 15  # for a phone; the page makes it smaller on a wide screen


def experiment_page(report: ExperimentReport) -> str:
    plots = []
    if report.path[-1].interval and report.outcome != experiment.BROKEN_SPLIT:
        caption = (
            f"The change in {METRICS[report.metric].label}, with an interval that holds at every look. "
            "A change within the grey band does not matter."
        )
        plots.append(plot("The interval over time", caption, lambda axes: _draw_path(axes, report), 3.4))
    return render("experiment.html", report=report, plots=plots)


def _draw_path(axes: Axes, report: ExperimentReport) -> None:
    looks = [look for look in report.to_dict()["path"] if look["low"] is not None]
    if looks[0]["time"] != looks[-1]["time"]:
        looks = list({look["time"]: look for look in looks}.values())  # a log may have dates alone
        looks_at = np.array([look["time"].removesuffix("Z") for look in looks], "datetime64[s]")
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.set_xlabel("Time (UTC)", size=_TEXT_SIZE)
    else:
        looks_at = np.array([look["searches"] for look in looks])
        axes.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=EngFormatter(sep=""))
        axes.set_xlabel("Searches", size=_TEXT_SIZE)
    change, low, high = (np.array([look[name] for look in looks]) for name in ("change", "low", "high"))
    colour, margin = _TONES.get(report.outcome, COLOURS[0]), report.experiment.margin
    axes.fill_between(looks_at, low, high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(looks_at, change, color=colour)
    axes.errorbar(looks_at[-1:], change[-1:], [change[-1:] - low[-1], high[-1:] - change[-1]], color=colour, marker="o")
    axes.axhspan(-margin, margin, color=BASELINE, alpha=0.3, linewidth=0)
    axes.axhline(0, color=INK, linewidth=1)
    # The first intervals are so wide that they would flatten the rest.
    later = slice(len(looks) // 5, None)
    bottom, top = min(low[later].min(), -margin), max(high[later].max(), margin)
    axes.set_ylim(bottom - (top - bottom) / 10, top + (top - bottom) / 10)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:+g}%" if round(value, 9) else "0"))
    axes.tick_params(labelsize=_TEXT_SIZE)
    axes.xaxis.get_offset_text().set_fontsize(_TEXT_SIZE)
