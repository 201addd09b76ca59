"""Feature selection: which features, window and number of trees are worth their search time.

There is no cascade of models, since most of a feature's time goes on preparing its query, however few hits it scores.
Small models that learned from a large one's scores did worse than those that learned from the grades.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ltr_plugin.core.plurals import counted
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.cost_model import CostModel
from ltr_plugin.training.fitting import Fit
from ltr_plugin.training.shallow import with_expected_grades

WINDOWS = (10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500)
# A loss of NDCG counts from the first of these, or from its standard error up to the second.
_TOLERANCE, _MAX_TOLERANCE = 0.0005, 0.0015
# The knee gives up at most this much NDCG, and no more than the second for each halving of a search's time.
MAX_LOSS, _LOSS_A_HALVING = 0.005, 0.006
_LOSS_LEFT_FOR_TREES = 0.001
# On few queries, dropping features that held this share of the trees' gain costs about MAX_LOSS at most.
_MAX_GAIN_DROPPED = 0.25


@dataclass(frozen=True)
class Candidate:
    """A model that could be trained. `ndcg` is its trial's, on validation queries; `ms` is a whole search, estimated.

    `trees` is None for as many as help. `stages` is the most that it may use on a back end that has stages.
    """

    features: tuple[str, ...]
    window: int
    trees: int | None
    ndcg: float
    ms: float | None = None
    stages: int | None = None

    @property
    def label(self) -> str:
        return f"{counted(len(self.features), 'feature')}, top {self.window}"


@dataclass(frozen=True)
class FeatureSubset:
    """One trial of some features: its NDCG by window, how much of that fewer trees lose, and each query's NDCG.

    `window_errors` are the standard errors of what each window loses against the widest.
    """

    features: tuple[str, ...]
    by_window: Mapping[int, float]
    loss_by_trees: Mapping[int, float]
    by_query: np.ndarray
    window_errors: Mapping[int, float] = field(default_factory=dict)
    gain_shares: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit) -> "FeatureSubset":
        data, widest, best = fit.data, fit.config.window, fit.best_round
        windows = [window for window in WINDOWS if window < widest and data.has_candidates] + [widest]
        values = _by_window(fit, windows)
        by_window = {window: float(ndcg.mean()) for window, ndcg in values.items()}
        errors = {window: _standard_error(ndcg - values[widest]) for window, ndcg in values.items()}
        counts = {best, min(best, 20)} - {0} if isinstance(fit.scorer, Trees) else set()
        losses = {count: max(fit.curve[best - 1] - fit.curve[count - 1], 0) for count in counts}
        return cls(fit.config.features, by_window, losses or {1: 0.0}, fit.ndcg, errors, fit.gain_shares)

    @property
    def ndcg(self) -> float:
        return self.by_window[max(self.by_window)]

    def at_widest(self) -> "FeatureSubset":
        return replace(self, by_window={max(self.by_window): self.ndcg})

    def with_cautious_windows(self) -> "FeatureSubset":
        """A narrower window counts as no better than the widest, and then as two standard errors worse."""
        lowered = {size: min(ndcg, self.ndcg) - 2 * self.window_errors[size] for size, ndcg in self.by_window.items()}
        return replace(self, by_window=lowered)

    def error_against(self, other: "FeatureSubset") -> float:
        """The standard error of the difference in NDCG."""
        return _standard_error(self.by_query - other.by_query)

    def can_be_judged_against(self, whole: "FeatureSubset") -> bool:
        """Whether its loss is measured closely, or it lacks too little of the whole's gain to have lost much.

        On few queries a measured loss is mostly noise, and flatters the features that those queries chose.
        """
        dropped = sum(share for name, share in whole.gain_shares.items() if name not in self.features)
        return dropped <= _MAX_GAIN_DROPPED or 3 * self.error_against(whole) <= MAX_LOSS


def _standard_error(values: np.ndarray) -> float:
    return float(values.std()) / math.sqrt(len(values))


def _by_window(fit: Fit, windows: Sequence[int]) -> dict[int, np.ndarray]:
    """Judged hits cannot show the worth of a window past the pool, so there the model's own estimate stands in."""
    data = fit.data.of_queries(np.flatnonzero(fit.validation_queries))
    lists = with_expected_grades(data, fit.scores) if data.judged_only else data
    ndcg = {size: lists.evaluator(np.ones(data.queries, bool), size)(fit.scores) for size in windows}
    scale = float(fit.ndcg.mean()) / (float(ndcg[windows[-1]].mean()) or 1) if data.judged_only else 1
    return {size: values * scale for size, values in ndcg.items()}


def simplest_candidate(subsets: Sequence[FeatureSubset]) -> Candidate:
    """The one-standard-error rule: the fewest features that are as good as the best, and then the narrowest window.

    It takes the next larger of each, since what does not help on a sample can help on all the queries.
    """
    best = max(subsets, key=lambda subset: subset.ndcg)
    required = best.ndcg - np.clip([subset.error_against(best) for subset in subsets], _TOLERANCE, _MAX_TOLERANCE)
    last = max(index for index, subset in enumerate(subsets) if subset.ndcg >= required[index])
    chosen = subsets[max(last - 1, 0)]
    wide_enough = sorted(window for window, ndcg in chosen.by_window.items() if ndcg >= chosen.ndcg - _TOLERANCE)
    window = wide_enough[min(1, len(wide_enough) - 1)]
    return Candidate(chosen.features, window, None, chosen.by_window[window])


def knee(best: Candidate, subsets: Sequence[FeatureSubset], cost_model: CostModel, total_depth: int) -> Candidate:
    """`best`, or a quicker candidate that is worth its loss. `total_depth` is that of a usual model's trees.

    A subset counts as no better than a larger one, and its loss as a little above what was measured, so that none is
    chosen for its luck.
    """
    first = [subset.features for subset in subsets].index(best.features)
    candidates, ceiling = [], subsets[first].ndcg
    for subset in subsets[first:]:
        ceiling, doubt = min(ceiling, subset.ndcg), min(subset.error_against(subsets[first]), _MAX_TOLERANCE)
        for window, ndcg in subset.by_window.items():
            ndcg = min(ndcg - (subset.ndcg - ceiling), best.ndcg)
            if window <= best.window and best.ndcg - ndcg + doubt <= MAX_LOSS - _LOSS_LEFT_FOR_TREES:
                ms = cost_model.search_ms(subset.features, window, total_depth)
                candidates.append(Candidate(subset.features, window, None, ndcg, ms))
    return max(candidates, key=lambda each: each.ndcg - _LOSS_A_HALVING * math.log2(max(each.ms or 0, 1e-9)))


def pareto_frontier(subsets: Sequence[FeatureSubset], cost_model: CostModel, depth: int) -> list[Candidate]:
    """The candidates that no quicker one matches in NDCG, quickest first."""
    candidates = [
        (cost_model.search_ms(subset.features, window, trees * depth), -(ndcg - loss), subset.features, window, trees)
        for subset in subsets
        for window, ndcg in subset.by_window.items()
        for trees, loss in subset.loss_by_trees.items()
    ]
    frontier: list[Candidate] = []
    for ms, negated_ndcg, features, window, trees in sorted(candidates):
        if not frontier or -negated_ndcg > frontier[-1].ndcg + _TOLERANCE:
            frontier.append(Candidate(features, window, trees, -negated_ndcg, ms, stages=1))
    return frontier
