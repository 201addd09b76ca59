"""A first tree that ranks by one score, so that boosting on little data only has to correct it."""

import numpy as np

from ltr_plugin.core.trees import LEAF, Tree
from ltr_plugin.training.rows import Rows

_DEPTH = 7
_PAIRS = 20_000
_SLOPES = np.r_[0, np.geomspace(0.25, 16, 25)]


def staircase(rows: Rows, strength: float, seed: int) -> Tree | None:
    """A staircase of slope * ln(column 0). The logarithm makes a query's own scale a shift, which ranking ignores.

    Hits on one step tie, and the engine breaks ties by the first pass.
    """
    scores = rows.matrix[:, 0]
    if not (scores > 0).any():
        return None
    low = np.quantile(scores[scores > 0], 0.01)
    logs = np.log(np.maximum(scores, low))
    slope = strength * _best_slope(rows, logs, seed)
    if not slope or not np.ptp(logs):
        return None
    steps = 2**_DEPTH
    levels = np.linspace(logs.min(), logs.max() + 0.1, steps + 1)
    nodes = np.arange(1, 2 * steps)
    width = steps >> np.floor(np.log2(nodes)).astype(int)
    first, splits = nodes * width - steps, nodes < steps
    below = np.r_[0, np.cumsum(np.histogram(logs, levels)[0])] / len(logs)
    return Tree(
        np.where(splits, 0, LEAF),
        np.exp(levels[first + width // 2]) * splits,
        (2 * nodes - 1) * splits,
        2 * nodes * splits,
        slope * (levels[first] - logs.mean()) * ~splits,
        (below[first + width] - below[first]) * rows.queries,
    )


def _best_slope(rows: Rows, logs: np.ndarray, seed: int) -> float:
    """The slope with the least logistic loss over sampled pairs."""
    random = np.random.default_rng(seed)
    better = random.choice(np.flatnonzero(rows.grades), _PAIRS)
    other = rows.offsets[rows.groups[better]] + random.integers(rows.sizes[rows.groups[better]])
    stakes, gaps = np.maximum(rows.grades[better] - rows.grades[other], 0), logs[better] - logs[other]
    return float(_SLOPES[np.argmin([(stakes * np.logaddexp(0, -slope * gaps)).sum() for slope in _SLOPES])])
