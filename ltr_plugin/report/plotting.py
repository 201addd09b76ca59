"""The style of all plots, and rendering one as SVG.

A drawing holds only marks and tick labels. The page sets its title, axis titles and key, so that they wrap on a phone
and show any script. That also spares matplotlib's layout pass, which would draw each figure twice.
"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Each but GRID has a contrast of 4.5:1 or more on white.
INK, MUTED, GRID = "#1c2330", "#596376", "#e7eaf0"
BETTER, WORSE, BASELINE = "#0f7352", "#b93626", "#6b7485"
COLOURS = ("#2f5fd0", "#b05a08", "#8250c4", "#0a7885", "#b83a84", "#667514")
# matplotlib's markers, with the character that stands for each in a key. They tell series apart without colour.
MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
LINE, DASHED, AREA = "━", "╍", "■"

_WIDTH, _HEIGHT = 400, 220  # in points, as are the margins
_TOP, _RIGHT, _BOTTOM = 10, 22, 26
_CHARACTER = 10.5  # the width of one in a tick label on a phone, where style.css makes them largest
_STYLE: dict = {
    "svg.fonttype": "none",
    "svg.hashsalt": "ltr-plugin",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 12,
    "text.color": INK,
    "axes.edgecolor": GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titley": 1,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 7,
    "lines.linewidth": 2,
}


class Key(NamedTuple):
    """An entry in a plot's key."""

    mark: str
    colour: str
    label: str


class Bar(NamedTuple):
    label: str
    length: float
    text: str
    colour: str = COLOURS[0]


@dataclass(frozen=True)
class Plot:
    """Either a drawing, or labelled `bars` that the page draws itself."""

    title: str
    caption: str
    svg: str = ""
    x_title: str = ""
    y_title: str = ""
    key: Sequence[Key] = ()
    bars: Sequence[Bar] = ()


def plot(
    title: str, caption: str, draw: Callable[[Axes], object], key: Sequence[Key] = (), height: float = _HEIGHT
) -> Plot:
    """Call `draw` on fresh axes, `height` points tall. The axis titles that it sets move to the page."""
    text = io.StringIO()
    with matplotlib.rc_context(_STYLE):
        figure = Figure((_WIDTH / 72, height / 72))
        axes = figure.subplots()
        axes.locator_params("x", nbins=5)
        axes.locator_params("y", nbins=7)
        draw(axes)
        titles = axes.get_xlabel(), axes.get_ylabel()
        axes.set(xlabel="", ylabel="")
        left = _CHARACTER * max(3, *(len(label.get_text()) for label in axes.get_yticklabels())) + 4
        figure.subplots_adjust(left / _WIDTH, _BOTTOM / height, 1 - _RIGHT / _WIDTH, 1 - _TOP / height)
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    svg = text.getvalue()
    return Plot(title, caption, svg[svg.index("<svg") :], *titles, key)


def band(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str) -> None:
    """An interval. Its pale fill has too little contrast, so it has edges too."""
    axes.fill_between(x, low, high, facecolor=(colour, 0.15), edgecolor=colour, linewidth=0.6)
