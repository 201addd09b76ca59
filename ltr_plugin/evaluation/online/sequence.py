"""A confidence sequence for a metric's relative change: 95% of experiments never see it miss, however often they look.

A metric is a ratio of two sums over units, so its error comes from the delta method. The interval is that error times
Robbins's normal-mixture boundary, whose clock is the number of searches. A user who comes back changes their own
sums, and tells less than a new user would. That makes two looks more alike than independent searches would, and by
Slepian's inequality a boundary is then crossed less often. All of this rests on a normal approximation.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.experiment_sample import Sample
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.evaluation.online.metrics import Metric

ALPHA = 0.05
HEAVY = 20
"""A unit weighs as many searches as it made, but no more than this. So no robot decides, or widens the interval."""
MIN_UNITS = 20
_MIXTURE_SEARCHES = 2500  # the boundary is lowest at about eight times this


@dataclass(frozen=True)
class Estimate:
    """A metric in each arm after so many searches. `error` is that of `change`, and infinite with too few units."""

    searches: int
    control: float
    treatment: float
    error: float = math.inf

    @property
    def change(self) -> float:
        return self.treatment / self.control - 1 if self.control > 0 else math.nan

    @property
    def interval(self) -> tuple[float, float] | None:
        radius = self.error * boundary(self.searches)
        return (max(self.change - radius, -1), self.change + radius) if math.isfinite(radius) else None

    @property
    def interval_text(self) -> str:
        return " to ".join(f"{end:+.1%}" for end in self.interval or ()) or "-"

    def to_dict(self) -> JsonObject:
        low, high = self.interval or (math.nan, math.nan)
        figures = {
            "control": self.control,
            "treatment": self.treatment,
            "change": self.change,
            "low": low,
            "high": high,
        }
        return {"searches": self.searches} | {name: None if math.isnan(x) else x for name, x in figures.items()}

    def searches_for(self, radius: float) -> float:
        """How many searches in all, by new users like these, make the interval this narrow."""
        searches = float(self.searches)
        for _ in range(50):  # the boundary depends on the answer
            searches = math.sqrt(searches * self.searches) * self.error * boundary(searches) / radius
        return searches


def boundary(searches: float) -> float:
    """The interval's radius in standard errors, where a single look would take 1.96.

    >>> [round(boundary(searches), 2) for searches in (1000, 20_000, 1_000_000)]
    [4.71, 3.04, 3.47]
    """
    time = searches / _MIXTURE_SEARCHES
    return math.sqrt((1 + 1 / time) * math.log((1 + time) / ALPHA**2))


def estimates(sample: Sample, metric: Metric, looks: Iterable[int]) -> Iterator[Estimate]:
    """The estimate at each look. A look is a number of searches, and they must rise."""
    observed = np.vstack([metric.observe(sample), np.ones(len(sample))])
    sums, units = np.zeros((len(observed), len(sample.sizes))), 0
    for start, end in itertools.pairwise([0, *looks]):
        unit = sample.unit[start:end]
        units = max(units, unit.max() + 1)
        sums[:, :units] += [np.bincount(unit, row, units) for row in observed[:, start:end]]
        weighted = sums[:4, :units] * np.minimum(1, HEAVY / sums[4, :units])
        yield _estimate(int(end), weighted[:2], weighted[2:], sample.is_interleaved)


def _estimate(searches: int, value: np.ndarray, counted: np.ndarray, is_interleaved: bool) -> Estimate:
    """`value` and `counted` have a row an arm and a column a unit.

    An arm with few clicks or purchases understates its own variance. So the variance is at least what it would be if
    the arms were alike, with one click added.
    """
    totals = counted.sum(axis=1)
    control, treatment = means = value.sum(axis=1) / np.where(totals > 0, totals, np.nan)
    if not control > 0 or min(*map(np.count_nonzero, counted), np.count_nonzero(value.any(axis=0))) < MIN_UNITS:
        return Estimate(searches, float(control), float(treatment))
    influence = (value - means[:, None] * counted) / totals[:, None]
    by_delta_method = influence[1] - treatment / control * influence[0]
    if is_interleaved:
        if_alike = value[1] - value[0]
    else:
        if_alike = value.sum(axis=0) - value.sum() / totals.sum() * counted.sum(axis=0)
    variance = max(by_delta_method @ by_delta_method, (if_alike @ if_alike + 1) / totals.prod())
    return Estimate(searches, float(control), float(treatment), float(math.sqrt(variance) / control))
