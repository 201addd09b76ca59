"""The page on an experiment: its verdict, its metrics, and the interval over time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import EngFormatter, FuncFormatter

from ltr_plugin.core import experiment
from ltr_plugin.evaluation.online.metrics import METRICS
from ltr_plugin.evaluation.online.result import ExperimentReport
from ltr_plugin.report.page import render
from ltr_plugin.report.plotting import BASELINE, BETTER, COLOURS, DASHED, INK, LINE, WORSE, Key, band, plot

_TONES = {experiment.BETTER: BETTER, experiment.WORSE: WORSE}
_TIME_FORMATS = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%M:%S"]


def experiment_page(report: ExperimentReport) -> str:
    plots = []
    if report.path[-1].interval and report.outcome != experiment.BROKEN_SPLIT:
        colour = _TONES.get(report.outcome, COLOURS[0])
        caption = "The interval narrows as searches come in. It stays valid however often you check it."
        key = (
            Key(LINE, colour, "The change, with its 95% interval"),
            Key(DASHED, BASELINE, f"Too small to matter: within {100 * report.experiment.margin:g}%"),
        )
        plots.append(plot("The change over time", caption, lambda axes: _draw_path(axes, report, colour), key))
    return render("experiment.html", report=report, plots=plots)


def _draw_path(axes: Axes, report: ExperimentReport, colour: str) -> None:
    looks = [look for look in report.to_dict()["path"] if look["low"] is not None]
    if looks[0]["time"] != looks[-1]["time"]:
        looks = list({look["time"]: look for look in looks}.values())  # a log may have dates alone
        looks_at = np.array([look["time"].removesuffix("Z") for look in looks], "datetime64[s]")
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5, interval_multiples=False))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, formats=_TIME_FORMATS, show_offset=False))
        axes.set_xlabel(f"Time (UTC), starting on {looks[0]['time'][:10]}")
    else:
        looks_at = np.array([look["searches"] for look in looks])
        axes.locator_params("x", integer=True)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlabel("Searches")
    change, low, high = (np.array([look[name] for look in looks]) for name in ("change", "low", "high"))
    margin = report.experiment.margin
    band(axes, looks_at, low, high, colour)
    axes.plot(looks_at, change, color=colour)
    axes.errorbar(looks_at[-1:], change[-1:], [change[-1:] - low[-1], high[-1:] - change[-1]], color=colour, marker="o")
    axes.axhspan(-margin, margin, facecolor=(BASELINE, 0.2), edgecolor=BASELINE, linestyle="--", linewidth=0.8)
    axes.axhline(0, color=INK, linewidth=1)
    # The first intervals are so wide that they would flatten the rest.
    later = slice(len(looks) // 5, None)
    bottom, top = min(low[later].min(), -margin), max(high[later].max(), margin)
    axes.set_ylim(bottom - (top - bottom) / 10, top + (top - bottom) / 10)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:+g}%" if round(value, 9) else "0"))
    axes.set_ylabel(f"Change in {METRICS[report.metric].label}")
