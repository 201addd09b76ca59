"""Whether features still mean what they meant in training.

Adding or removing a few documents moves most text scores a little and the scores of a few rare words a
lot. A new engine, analyzer or unit moves the typical value, or the values of many queries.
"""

from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.featureset import Feature

SCALE_LIMIT = 1.1
_CHANGED_SHARE_LIMIT = 0.15
_TEXT_STEP = 1.1
_FIELD_STEP = 2.0  # counts and prices move from day to day, and keep their scale
_LEAST_ROWS = 5
_LEAST_CHANGED_QUERIES = 3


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


def measure_drift(feature: Feature, old: np.ndarray, new: np.ndarray, query: np.ndarray) -> Drift:
    """Compare a feature's values on the same rows; `query` numbers each row's query."""
    active = (old != 0) | (new != 0)
    if np.count_nonzero(active) < _LEAST_ROWS or feature.reads_clock and old.any() == new.any():
        return Drift(feature.name, 1.0, 0.0, False)
    old, new, query = old[active].astype(float), new[active].astype(float), query[active]
    both = (old != 0) & (new != 0)
    ratio = np.divide(new, old, out=np.zeros(len(old)), where=both)
    scale = float(np.median(ratio[both])) if both.any() else 1.0
    step = _TEXT_STEP if feature.parameters else _FIELD_STEP
    differs = (ratio < 1 / step) | (ratio > step)
    rows = np.bincount(query)
    shares = np.bincount(query, differs)[rows > 0] / rows[rows > 0]
    least = min(_LEAST_CHANGED_QUERIES, len(shares))
    widespread = np.count_nonzero(shares) >= least
    rescaled = not 1 / SCALE_LIMIT <= scale <= SCALE_LIMIT
    return Drift(
        feature.name, scale, float(shares.mean()), bool(widespread and shares.mean() > _CHANGED_SHARE_LIMIT or rescaled)
    )
