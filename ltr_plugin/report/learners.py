"""The page that compares learners."""

from functools import partial

from matplotlib.axes import Axes

from ltr_plugin.evaluation.learners import LearnerComparison
from ltr_plugin.report.page import render
from ltr_plugin.report.plotting import BASELINE, COLOURS, MARKERS, Bar, Key, Plot, plot


def learners_page(result: LearnerComparison) -> str:
    baseline, height = result.learners[0], 50 + 32 * len(result.learners)
    key = list(map(Key, MARKERS.values(), COLOURS, baseline.metrics))
    caption = "The mean over held-out queries, with its 95% interval."
    plots = [plot("Scores", caption, partial(_scores, result), key, height)]
    if len(result.learners) > 1:
        caption = "Measured on the same queries. Where the 95% interval crosses 0, the change could be chance."
        plots.append(plot(f"Change from {baseline.name}", caption, partial(_changes, result), (), height))
    bars = [Bar(one.name, one.seconds, f"{one.seconds:.1f} s") for one in result.learners]
    plots.append(Plot("Training time", "The mean time to train one model.", bars=bars))
    return render("learners.html", result=result, plots=plots)


def _scores(result: LearnerComparison, axes: Axes) -> None:
    labels = result.learners[0].metrics
    for place, (label, marker, colour) in enumerate(zip(labels, MARKERS, COLOURS, strict=False)):
        heights = [row + 0.22 * (place - (len(labels) - 1) / 2) for row in range(len(result.learners))]
        lows, highs = zip(*(one.intervals[label] for one in result.learners), strict=True)
        axes.hlines(heights, lows, highs, color=colour)
        axes.plot([one.metrics[label] for one in result.learners], heights, marker, color=colour)
    _name_rows(result, axes)


def _changes(result: LearnerComparison, axes: Axes) -> None:
    axes.axvline(0, color=BASELINE, linewidth=1)
    for row, one in enumerate(result.learners):
        if gap := one.difference:
            axes.hlines(row, gap.low, gap.high, color=COLOURS[0])
        axes.plot(gap.mean if gap else 0, row, "o", color=COLOURS[0] if gap else BASELINE)
    axes.set_xlabel(f"Change in {result.metric}")
    _name_rows(result, axes)


def _name_rows(result: LearnerComparison, axes: Axes) -> None:
    axes.locator_params("x", nbins=4)
    axes.set_yticks(range(len(result.learners)), [one.name for one in result.learners])
    axes.set_ylim(len(result.learners) - 0.5, -0.5)
