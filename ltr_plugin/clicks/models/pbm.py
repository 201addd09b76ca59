"""The position-based model: a click needs the rank to be examined and the document to attract.

The propensity of each rank comes from documents that moved. EM then infers which impressions without a click were
examined, and attractiveness is clicks over examinations: a click is worth the inverse of its propensity.
"""

import numpy as np

from ltr_plugin.clicks.fit import RankFit, smoothed
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.position_bias import position_bias

_MAX_ROUNDS = 50
_TOLERANCE = 1e-5


def fit(log: ClickLog) -> RankFit:
    bias = position_bias(log).examination
    examination = bias / bias.max()
    cells, clicks = log.cells, log.clicks_by_pair
    propensity, skips = examination[cells.rank], cells.shown - cells.clicks
    attractiveness = np.zeros(len(clicks))
    for _ in range(_MAX_ROUNDS):
        attracts = attractiveness[cells.pair]
        examined_if_skipped = propensity * (1 - attracts) / (1 - propensity * attracts)
        looks = clicks + log.by_pair(cells.pair, skips * examined_if_skipped)
        previous, attractiveness = attractiveness, smoothed(clicks, looks)
        if np.abs(attractiveness - previous).mean() < _TOLERANCE:
            break
    return RankFit(attractiveness, looks, examination)
