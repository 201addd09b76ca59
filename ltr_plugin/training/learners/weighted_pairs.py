"""LambdaRank's gradients where each row has a confidence. XGBoost's own take only one weight a query."""

from collections.abc import Callable

import numpy as np

from ltr_plugin.training.rows import Rows

_PAIRS_A_ROUND = 100_000
_MOST_PARTNERS = 8


def weighted_pairs(rows: Rows, seed: int, *, by_position: bool) -> Callable[..., tuple[np.ndarray, np.ndarray]]:
    """An objective: each round, every row meets random rows of its query that have another grade.

    A pair pulls with w_i * w_j * sigmoid(s_j - s_i), times its |change in NDCG| if `by_position`.
    """
    assert rows.weights is not None
    random, size, groups = np.random.default_rng(seed), len(rows), rows.groups
    weights, grades, starts = rows.weights / rows.weights.mean(), rows.grades, rows.offsets[groups]
    discounts = 1 / np.log2(np.arange(size) - starts + 2)

    # In grade order, a row's partners are its query's rows outside its own run of equal grades.
    by_grade = np.lexsort((-grades, groups))
    new_run = np.r_[True, (np.diff(grades[by_grade]) != 0) | (np.diff(groups) != 0)]
    runs = np.cumsum(new_run) - 1
    run_start, run_size = np.flatnonzero(new_run)[runs], np.bincount(runs)[runs]
    partners = rows.sizes[groups] - run_size
    ideal = np.bincount(groups, grades[by_grade] * discounts)
    repeats = int(np.clip(_PAIRS_A_ROUND // size, 1, _MOST_PARTNERS))
    places = np.tile(np.flatnonzero(partners), repeats)
    one, query = by_grade[places], groups[places]

    def gradients(scores: np.ndarray, _: object) -> tuple[np.ndarray, np.ndarray]:
        drawn = starts[places] + random.integers(partners[places])
        drawn += (drawn >= run_start[places]) * run_size[places]
        other = by_grade[drawn]
        # A pair is drawn from either end, so this undoes its chance of being drawn.
        stake = weights[one] * weights[other] / (repeats * (1 / partners[places] + 1 / partners[drawn]))
        gap = grades[one] - grades[other]
        if by_position:
            discount = np.empty(size)
            discount[np.argsort(groups * (np.ptp(scores) + 1.0) - scores, kind="stable")] = discounts
            stake *= np.abs(gap * (discount[one] - discount[other])) / ideal[query]
        wrong = 0.5 - 0.5 * np.tanh(np.sign(gap) * (scores[one] - scores[other]) / 2)
        # As XGBoost does, keep a query with many pairs from drowning the others.
        total = np.maximum(2 * np.bincount(query, stake * wrong), 1e-12)
        stake *= (np.log2(1 + total) / total)[query]
        pull, curve = np.sign(gap) * stake * wrong, 2 * stake * wrong * (1 - wrong)
        gradient = np.bincount(other, pull, size) - np.bincount(one, pull, size)
        return gradient, np.bincount(one, curve, size) + np.bincount(other, curve, size) + 1e-16

    return gradients
