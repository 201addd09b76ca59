"""Plots of how systems differ on the compared queries."""

from collections.abc import Mapping
from itertools import chain, cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import StrMethodFormatter

from ltr_plugin.core.metrics import Metric
from ltr_plugin.evaluation import Comparison, ResultLists
from ltr_plugin.report.plotting import AREA, BASELINE, BETTER, COLOURS, MARKERS, WORSE, Key, Plot, plot

_MAX_STEPS = 400
_MAX_DEPTHS = 20


def per_query_change(comparison: Comparison, name: str) -> Plot:
    baseline, difference = comparison.baseline.name, comparison.system(name).difference
    assert difference
    changes = np.sort(np.subtract(comparison.per_query[name], comparison.per_query[baseline]))[::-1]
    steps = min(len(changes), _MAX_STEPS)
    heights = changes[np.linspace(0, len(changes) - 1, steps).round().astype(int)]
    edges = np.linspace(0, len(changes), steps + 1)

    def draw(axes: Axes) -> None:
        axes.stairs(np.maximum(heights, 0), edges, fill=True, color=BETTER)
        axes.stairs(np.minimum(heights, 0), edges, fill=True, color=WORSE)
        axes.axhline(0, color=BASELINE, linewidth=1)
        axes.set_xlim(0, len(changes))
        axes.set(xlabel="Queries, in order of their change", ylabel=f"Change in {comparison.metric}")
        axes.locator_params("x", integer=True)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))

    key = Key(AREA, BETTER, f"{difference.wins:,} better"), Key(AREA, WORSE, f"{difference.losses:,} worse")
    return plot(f"Change by query: {name}", f"How much each query gains or loses against {baseline}.", draw, key)


def ndcg_by_depth(comparison: Comparison, lists: Mapping[str, ResultLists]) -> Plot:
    gain = "ndcg_exp" if Metric.parse(comparison.metric).name == "ndcg_exp" else "ndcg"
    longest = max(int(found.rankings.lengths.max()) for found in lists.values())
    deepest = max(comparison.depth, min(longest, _MAX_DEPTHS))
    depths = np.unique(np.linspace(1, deepest, _MAX_DEPTHS).round().astype(int)).tolist()
    names = [system.name for system in comparison.systems]
    series = list(zip(names, chain([BASELINE], cycle(COLOURS)), cycle(MARKERS), strict=False))

    def draw(axes: Axes) -> None:
        for name, colour, marker in series:
            means = [Metric(gain, k)(lists[name].rankings).mean() for k in depths]
            axes.plot(depths, means, marker=marker, markersize=5, linewidth=1.5, color=colour)
        axes.set(xlabel="k, the number of top hits that count", ylabel=f"{gain}@k")
        axes.locator_params("x", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])

    key = [Key(MARKERS[marker], colour, name) for name, colour, marker in series]
    return plot("NDCG by depth", "The mean over all queries, as more of each list is counted.", draw, key)
