"""Expected reciprocal rank: the mean of 1 / the rank at which a reader stops.

The reader goes down the list and stops at a hit with probability (2^grade - 1) / 2^top. `top` is the
highest grade of the scale: by default the highest in the judgments, and at least 1.
"""

import numpy as np

from ltr_plugin.core.metrics.rankings import Rankings, places


def err(rankings: Rankings, depth: int | None, top: float | None = None) -> np.ndarray:
    top = top or float(rankings.ideal.grade.max(initial=1))
    found = rankings.hits.top(depth).relevant()
    stops = np.exp2(np.minimum(found.grade, top) - top) - np.exp2(-top)
    # The chance of reaching a hit is a product over its query's earlier hits: a sum of logarithms.
    passes = np.log(np.maximum(1 - stops, np.finfo(np.float64).eps))
    before = np.cumsum(passes) - passes
    reached = np.exp(before - before[np.arange(len(before)) + 1 - places(found.query)])
    return rankings.total(found, reached * stops / found.rank)
