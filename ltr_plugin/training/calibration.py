"""An isotonic map from a model's score to the probability that a hit is relevant, fitted on held-out queries.

An unjudged candidate counts as not relevant, as it does in the metrics. Leaving it out would overstate the
probability: judged documents were chosen for being likely, and judgments of positives alone would give 1 to all.
A shallow pool is the exception: there it would make every hit from below the pool look irrelevant.
"""

import numpy as np
import pandas as pd

from ltr_plugin.core.model import Calibration
from ltr_plugin.core.progress import log

_MIN_ROWS_PER_CLASS = 10


def fit_calibration(
    scores: np.ndarray, held_out: pd.DataFrame, window: int, judged_only: bool = False
) -> Calibration | None:
    """Isotonic regression on the rows that a search would show; None if too few are relevant, or too few are not."""
    from scipy.optimize import isotonic_regression

    grades = held_out["relevance"].to_numpy(float, na_value=np.nan)
    min_grade = relevant_from(grades)
    ranks = held_out["rank"].to_numpy() if "rank" in held_out.columns else np.zeros(len(grades))
    shown = (ranks >= 1) & (ranks <= window) if ranks.any() else np.ones(len(grades), bool)
    if judged_only:
        shown = shown & ~np.isnan(grades)
        # On a scale from 1, the lowest grade is the one for hits that are not relevant.
        if len(scale := np.unique(grades[shown])) > 1 and scale[0] >= min_grade:
            min_grade = float(scale[1])
    relevant = grades[shown] >= min_grade
    if min(relevant.sum(), (~relevant).sum()) < _MIN_ROWS_PER_CLASS:
        log.info(
            "The model will not show a hit's chance of being relevant: the validation queries have fewer than %d "
            "relevant or %d other hits.",
            *[_MIN_ROWS_PER_CLASS] * 2,
        )
        return None
    distinct, score_of_row, counts = np.unique(scores[shown], return_inverse=True, return_counts=True)
    steps = isotonic_regression(np.bincount(score_of_row, relevant) / counts, weights=counts)
    # Jeffreys smoothing, (relevant + 0.5) / (rows + 1), keeps a step of a few rows from claiming 0 or 1.
    sizes = steps.weights + 1
    levels = isotonic_regression((steps.x[steps.blocks[:-1]] * steps.weights + 0.5) / sizes, weights=sizes).x
    ends = np.stack([steps.blocks[:-1], steps.blocks[1:] - 1], axis=1).ravel()
    knots, firsts = np.unique(distinct[ends], return_index=True)
    return Calibration(knots.tolist(), np.repeat(levels, 2)[firsts].tolist(), min_grade)


def relevant_from(grades: np.ndarray) -> float:
    """The lowest grade that counts as relevant.

    Whole grades start at 1, as in trec_eval.
    Fractions, such as click rates, are seldom exactly 0, so they start halfway to the highest (at 0.5 for
    probabilities that reach it).
    """
    scale = np.unique(grades[~np.isnan(grades)])
    if not (scale % 1).any() or scale[-1] <= 0:
        return 1.0
    return 0.5 if 0.5 <= scale[-1] <= 1 else float(scale[-1] / 2)
