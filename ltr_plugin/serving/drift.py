"""Whether features still mean what they meant in training.

Adding or removing a few documents moves most text scores a little and the scores of a few rare words a
lot. A new engine, analyzer or unit moves the typical value, or the values of many queries.

Click statistics are a sample: each refresh changes most of their values, so only their scale is compared.
"""

from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.click_fields import counts_clicks, reads_clicks
from ltr_plugin.core.featureset import Feature

SCALE_LIMIT = 1.1
_CHANGED_SHARE_LIMIT = 0.15
_REFRESHED_TEXT_LIMIT = 1.5
_FIELD_STEP = 2.0  # counts and prices move from day to day, and keep their scale
_LEAST_ROWS = 5
_LEAST_CHANGED_QUERIES = 3
_CLICK_SCALE_LIMIT = 1.5  # traffic differs from one span to the next
_STANDARD_ERRORS = 3
_LEAST_CLICKED_ROWS, _LEAST_CLICKS = 20, 30  # fewer were picked for their clicks, and can go by chance
_LEAST_SHARE_KEPT = 0.1


@dataclass(frozen=True)
class Drift:
    """`scale` is the median of new / old values. `changed` is the mean share of a query's rows that differ much."""

    feature: str
    scale: float
    changed: float
    moved: bool

    def __str__(self) -> str:
        if not 1 / SCALE_LIMIT <= self.scale <= SCALE_LIMIT:
            return f"{self.feature} (now {self.scale:.3g} times its values in training)"
        return f"{self.feature} ({self.changed:.0%} of its values changed)"


def measure_drift(
    feature: Feature, old: np.ndarray, new: np.ndarray, query: np.ndarray, *, refreshed: bool = False
) -> Drift:
    """Compare a feature's values on the same rows; `query` numbers each row's query.

    In an index whose click statistics or past queries are `refreshed`, the documents that queries find are rewritten
    again and again. BM25 counts their old copies until segments merge, so there text scores rise and fall by more.
    """
    active = (old != 0) | (new != 0)
    if np.count_nonzero(active) < _LEAST_ROWS or feature.reads_clock and old.any() == new.any():
        return Drift(feature.name, 1.0, 0.0, False)
    old, new, query = old[active].astype(float), new[active].astype(float), query[active]
    if reads_clicks(feature):
        return _click_drift(feature, old, new, query)
    both = (old != 0) & (new != 0)
    ratio = np.divide(new, old, out=np.zeros(len(old)), where=both)
    scale = float(np.median(ratio[both])) if both.any() else 1.0
    limit = _REFRESHED_TEXT_LIMIT if refreshed and feature.parameters else SCALE_LIMIT
    step = limit if feature.parameters else _FIELD_STEP
    differs = (ratio < 1 / step) | (ratio > step)
    rows = np.bincount(query)
    shares = np.bincount(query, differs)[rows > 0] / rows[rows > 0]
    least = min(_LEAST_CHANGED_QUERIES, len(shares))
    widespread = np.count_nonzero(shares) >= least
    rescaled = not 1 / limit <= scale <= limit
    return Drift(
        feature.name, scale, float(shares.mean()), bool(widespread and shares.mean() > _CHANGED_SHARE_LIMIT or rescaled)
    )


def _click_drift(feature: Feature, old: np.ndarray, new: np.ndarray, query: np.ndarray) -> Drift:
    """Moved if the statistics are gone, or if the typical query's total has changed by more than chance explains."""
    before, now = np.bincount(query, old), np.bincount(query, new)
    both = (before > 0) & (now > 0)
    plenty = np.count_nonzero(old) >= _LEAST_CLICKED_ROWS or (counts_clicks(feature) and old.sum() >= _LEAST_CLICKS)
    if plenty and np.count_nonzero(both) < _LEAST_SHARE_KEPT * np.count_nonzero(before):
        return Drift(feature.name, float(new.sum() / old.sum()), float(np.mean(old != new)), True)
    if not counts_clicks(feature) and (new == 1).all() and np.count_nonzero(old != 1) >= _LEAST_ROWS:
        return Drift(feature.name, 1.0, float(np.mean(old != 1)), True)  # the rate of a document with no data
    if not both.any():
        return Drift(feature.name, 1.0, 0.0, False)
    shifts = np.log(now[both] / before[both])
    shift = float(np.median(shifts))
    between_queries = 1.25 * shifts.std() / np.sqrt(len(shifts))  # the standard error of a median
    of_counts = np.sqrt(2 / max(before[both].sum(), now[both].sum()))
    limit = max(np.log(_CLICK_SCALE_LIMIT), _STANDARD_ERRORS * max(between_queries, of_counts))
    return Drift(feature.name, float(np.exp(shift)), 0.0, bool(abs(shift) > limit))
