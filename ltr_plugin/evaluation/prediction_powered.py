"""Prediction-powered inference: a mean of people's values, from a model's for all and people's for a sample.

Each missing value is predicted by a regression fitted on the sample, so the model's bias drops out whatever its cause,
and a model that knows nothing gets no weight. With the model's value as the one predictor, this is

    mean(people in the sample) + slope * (mean(model on all) - mean(model in the sample))
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_CHECKED = 20
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Stratum:
    """`predictors` has a row for each query. People's values are known for the `checked`, and not the `pending`."""

    predictors: np.ndarray
    checked: np.ndarray
    pending: np.ndarray

    def of(self, queries: np.ndarray) -> "Stratum":
        return Stratum(self.predictors[queries], self.checked[queries], self.pending[queries])


@dataclass(frozen=True)
class Estimate:
    """`size` is that of a plain sample with as many degrees of freedom."""

    mean: float
    error: float
    size: int
    checked: int


def prediction_powered_mean(people: np.ndarray, strata: Sequence[Stratum]) -> Estimate | None:
    """None unless each stratum with `pending` queries has enough `checked` ones. The error is the jackknife's (HC3).

    >>> people = np.arange(100.0) % 7
    >>> checked = np.arange(100) < 20
    >>> found = prediction_powered_mean(people * checked, [Stratum(2 * people[:, None] + 5, checked, ~checked)])
    >>> round(found.mean, 6), float(people.mean())
    (2.95, 2.95)
    """
    strata = [each for each in strata if each.pending.any()]
    if not strata or (least := min(int(each.checked.sum()) for each in strata)) < MIN_CHECKED:
        return None
    values, influence = people.astype(float), np.zeros(len(people))
    for each in strata:
        design = np.column_stack([np.ones(len(people)), each.predictors - each.predictors[each.checked].mean(axis=0)])
        sample, known = design[each.checked], people[each.checked]
        solver = np.linalg.pinv(sample, 1e-9)
        values[each.pending] = design[each.pending] @ solver @ known
        leverage = np.minimum((sample * solver.T).sum(axis=1), _MOST_LEVERAGE)
        residuals = (known - sample @ (solver @ known)) / (1 - leverage)
        influence[each.checked] += design[each.pending].sum(axis=0) @ solver * residuals
    error = np.linalg.norm(values - values.mean() + influence) / (len(people) - 1)
    return Estimate(float(values.mean()), float(error), least - strata[0].predictors.shape[1], least)
