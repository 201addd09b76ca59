"""How well predicted probabilities agree with what happened."""

from dataclasses import dataclass

import numpy as np

BINS = 10


@dataclass(frozen=True)
class Reliability:
    """For each bin that holds a row: the mean predicted probability, the share that was relevant, and the rows."""

    predicted: list[float]
    observed: list[float]
    counts: list[int]

    @classmethod
    def of(cls, totals: np.ndarray) -> "Reliability":
        """From `bin_totals`, or from the sum of several."""
        predicted, observed, counts = totals[:, totals[2] > 0]
        return cls((predicted / counts).tolist(), (observed / counts).tolist(), counts.astype(int).tolist())

    @property
    def error(self) -> float:
        """Expected calibration error: the mean gap between predicted and observed, weighted by rows."""
        gaps = np.abs(np.subtract(self.predicted, self.observed))
        return float(np.average(gaps, weights=self.counts)) if self.counts else float("nan")


def reliability(probabilities: np.ndarray, grades: np.ndarray, relevant_from: float, bins: int = BINS) -> Reliability:
    """Bins of equal width. A grade of NaN is an unjudged hit, which is not relevant, as in the metrics.

    >>> reliability(np.array([0.25, 0.25, 1.0]), np.array([np.nan, 2, 1]), relevant_from=1)
    Reliability(predicted=[0.25, 1.0], observed=[0.5, 1.0], counts=[2, 1])
    """
    return Reliability.of(bin_totals(probabilities, grades, relevant_from, bins))


def bin_totals(probabilities: np.ndarray, grades: np.ndarray, relevant_from: float, bins: int = BINS) -> np.ndarray:
    """Rows for each bin's sum of probabilities, its relevant rows and all its rows."""
    bin_of_row = np.minimum((np.asarray(probabilities, float) * bins).astype(int), bins - 1)
    summed = probabilities, np.asarray(grades, float) >= relevant_from, None
    return np.array([np.bincount(bin_of_row, values, bins) for values in summed], float)
