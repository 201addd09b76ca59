"""Click-through rate with a prior. It takes every impression as seen, so it keeps the old ranking's bias."""

import numpy as np

from ltr_plugin.clicks.fit import RankFit, smoothed
from ltr_plugin.clicks.log import ClickLog


def fit(log: ClickLog) -> RankFit:
    shown = log.by_pair(log.cells.pair, log.cells.shown)
    return RankFit(smoothed(log.clicks_by_pair, shown), shown, np.ones(log.depth))
