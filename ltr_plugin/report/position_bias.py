"""The page on a click log: its position bias, and how well each click model predicts it."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.report.page import render
from ltr_plugin.report.plotting import BASELINE, COLOURS, DASHED, Bar, Key, Plot, band, plot

MAX_RANKS = 30
_KEY = (
    Key("●", COLOURS[0], "Looked at, measured"),
    Key("○", COLOURS[0], "Looked at, assumed"),
    Key(DASHED, BASELINE, "Clicked"),
)


def position_bias_page(summary: JsonMapping) -> str:
    """`summary` is the JSON form of `judgments from-clicks`."""
    caption = "How often each rank is looked at and clicked, relative to the top rank. The band is the 95% interval."
    plots = [plot("Position bias", caption, lambda axes: _draw_bias(axes, summary["position_bias"][:MAX_RANKS]), _KEY)]
    if summary["models"]:
        caption = "How well each click model predicts held-out searches. Lower is better, and 1 is perfect."
        plots.append(Plot("Perplexity", caption, bars=[_bar(score, summary["model"]) for score in summary["models"]]))
    return render("position_bias.html", summary=summary, plots=plots)


def _draw_bias(axes: Axes, rows: Sequence[JsonMapping]) -> None:
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    rank, examination, colour = column["rank"], column["examination"], COLOURS[0]
    rates = column["click_rate"] / column["click_rate"][0]
    band(axes, rank, column["low"], column["high"], colour)
    axes.plot(rank, examination, color=colour)
    axes.scatter(rank, examination, c=np.where(column["measured"], colour, "white"), ec=colour, zorder=3)
    axes.plot(rank, rates, "--", color=BASELINE)
    axes.set(xlabel="Rank", ylim=(0, 1.1 * max(examination.max(), rates.max())))
    axes.locator_params("x", integer=True, min_n_ticks=1)


def _bar(score: JsonMapping, chosen: str) -> Bar:
    name, perplexity = score["model"], score["perplexity"]
    label, colour = (f"{name} (chosen)", COLOURS[0]) if name == chosen else (name, BASELINE)
    return Bar(label, perplexity - 1, f"{perplexity:.4f}", colour)
