"""From a fitted click model to graded judgments."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.clicks.fit import PRIOR_CLICKS, Fit, mean_rate
from ltr_plugin.clicks.log import CARTED, CLICKED, PURCHASED, ClickLog
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.judging import CLICK_LABEL

TOP_GRADE = 4
_TOP_QUANTILE = 0.9
_FLOOR_QUANTILE = 0.25


@dataclass(frozen=True)
class ActionWeights:
    """How many plain clicks a click is worth when it ends in a cart, or in a purchase."""

    cart: float = 2.0
    purchase: float = 4.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (math.isfinite(value) and value >= 1):
                raise InputError(f"The {name} weight is {value}. It must be at least 1, the worth of a plain click.")


def click_value(log: ClickLog, weights: ActionWeights) -> np.ndarray:
    """The mean action weight of a click on each pair, smoothed with one click of average weight."""
    values = np.zeros(PURCHASED + 1)
    values[[CLICKED, CARTED, PURCHASED]] = 1, weights.cart, weights.purchase
    totals = log.by_pair(log.pair[log.clicked], values[log.action[log.clicked]])
    return (totals + totals.sum() / max(log.clicks_by_pair.sum(), 1)) / (log.clicks_by_pair + 1)


def grade(log: ClickLog, fit: Fit, model: str, weights: ActionWeights) -> pd.DataFrame:
    """One judgment for each pair that was examined.

    `weight` is expected clicks / (expected clicks + 1), for an average pair that was examined as often as this one.
    `date` is the query's first search.
    """
    clicks = log.clicks_by_pair
    grades = _grades(fit.relevance * click_value(log, weights), clicks > 0, fit.examinations)
    weight = fit.examinations / (fit.examinations + PRIOR_CLICKS / mean_rate(clicks, fit.examinations))

    query, doc = log.pairs["query"].to_numpy(), log.pairs["doc"].to_numpy()
    seen = np.flatnonzero(fit.examinations > 0)
    seen = seen[np.lexsort((-grades[seen], query[seen]))]
    judgments = (
        log.queries.astype("string[pyarrow]" if log.queries["query"].hasnans else "str")
        .take(query[seen])
        .reset_index(drop=True)
        .assign(
            doc_id=log.docs.astype("str").take(doc[seen]),
            relevance=grades[seen],
            weight=np.maximum(weight[seen].round(4), 1e-4),
        )
    )
    if (times := log.search_times) is not None:
        first = pd.Series(times).groupby(log.search_queries).min()
        judgments["date"] = first.dt.tz_localize("UTC").reindex(query[seen]).array
    return judgments.assign(labelled_by=CLICK_LABEL + model)


def _grades(value: np.ndarray, clicked: np.ndarray, examinations: np.ndarray) -> np.ndarray:
    """Linear in the value, on one scale for the whole log.

    The scale starts at the rate at which poor results get stray clicks. Training gives 0 to candidates that were never
    shown, so any grade earned merely by being shown would teach the old ranking.
    """
    top = np.quantile(value[clicked], _TOP_QUANTILE)
    order = np.argsort(value)
    examinations_below = np.cumsum(examinations[order])
    floor = min(
        value[order[np.searchsorted(examinations_below, _FLOOR_QUANTILE * examinations_below[-1])]], top / TOP_GRADE
    )
    return np.rint(TOP_GRADE * ((value - floor) / (top - floor)).clip(0, 1)).astype(np.int64) * clicked
