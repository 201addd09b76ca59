"""Random samples of hits that need no record of which were drawn.

Every pair of a query and a document has a fixed random number, and a sample is the pairs below some threshold. Once
it is rated, more of the pairs below the threshold are judged than above it, so it can be found again in any file.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MIN_SAMPLE = 15
# Errors are widened by this factor, since a verdict is taken after each round of rating, and queries weigh unequally.
CAUTION = 1.5
_MIN_Z = 4.0
_MIN_RATED_SHARE = 0.7


@dataclass(frozen=True)
class SampleMean:
    mean: float
    error: float
    size: float


def random_numbers(queries: pd.Series, documents: pd.Series) -> np.ndarray:
    """From 0 to 1, and the same on every machine."""
    pairs = pd.DataFrame({"query": queries, "document": documents})
    hashes = pd.util.hash_pandas_object(pairs, index=False, categorize=False)
    return pd.util.hash_array(hashes.to_numpy()) / 2.0**64


def unjudged_mean(numbers: np.ndarray, gains: np.ndarray, weights: np.ndarray, top: float) -> SampleMean | None:
    """The weighted mean gain of the unjudged pairs (NaN), or None if no sample of them was rated.

    Pairs that were judged for other reasons lie evenly on both sides of the threshold, so they cancel in Wald's
    estimator: the difference in gain between the sides, over the difference in their judged shares.
    """
    order = np.argsort(numbers)
    gains, weights = gains[order], weights[order]
    judged, count = ~np.isnan(gains), len(gains)
    if judged.all() or judged.sum() < MIN_SAMPLE:
        return None
    below, rated = np.arange(1, count), np.cumsum(judged)[:-1]
    excess = rated / below - (judged.sum() - rated) / (count - below)
    z = excess / np.sqrt(judged.var() * (1 / below + 1 / (count - below)))
    z[(rated < _MIN_RATED_SHARE * below) | (excess * below < MIN_SAMPLE)] = 0
    if z[best := int(z.argmax())] < _MIN_Z:
        return None
    cut, weights, gains = best + 1, weights * judged, np.nan_to_num(gains)
    total, share = (values[:cut].mean() - values[cut:].mean() for values in (weights * gains, weights))
    if share <= 0:
        return None
    mean, size = total / share, excess[best] * cut
    residuals = weights * (gains - mean)
    variance = (residuals[:cut].var() / cut + residuals[cut:].var() / (count - cut)) / share**2
    # The sample's errors count again in its own queries, and a sample of equal grades is not proof that all are.
    variance = variance * (1 + 2 * size / np.count_nonzero(~judged)) + (top / size) ** 2
    return SampleMean(float(np.clip(mean, 0, top)), CAUTION * float(np.sqrt(variance)), float(size))
