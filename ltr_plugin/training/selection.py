"""Feature selection: which features, window and number of trees are worth their search time."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ltr_plugin.core.compiled_trees import xgboost_predict
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.cost_model import CostModel
from ltr_plugin.training.fitting import Fit
from ltr_plugin.training.importance import importance
from ltr_plugin.training.shallow import with_expected_grades
from ltr_plugin.training.trials import Trials

WINDOWS = (10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500)
# A loss of NDCG counts from the first of these, or from its standard error up to the second.
_TOLERANCE, _MAX_TOLERANCE = 0.0005, 0.0015
_PERMUTED_ROWS = 100_000
_MAX_FEATURES_TO_PERMUTE = 24
_MIN_QUERIES_TO_PERMUTE = 300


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


@dataclass(frozen=True)
class FeatureSubset:
    """One trial of some features: its NDCG by window, how much of that fewer trees lose, and each query's NDCG."""

    features: tuple[str, ...]
    by_window: Mapping[int, float]
    loss_by_trees: Mapping[int, float]
    by_query: np.ndarray

    @classmethod
    def of(cls, fit: Fit) -> "FeatureSubset":
        data, widest, best = fit.data, fit.config.window, fit.best_round
        windows = [window for window in WINDOWS if window < widest and data.has_candidates] + [widest]
        by_window = _by_window(fit, windows)
        counts = {best, min(best, 20)} - {0} if isinstance(fit.scorer, Trees) else set()
        losses = {count: max(fit.curve[best - 1] - fit.curve[count - 1], 0) for count in counts}
        return cls(fit.config.features, by_window, losses or {1: 0.0}, fit.ndcg)

    @property
    def ndcg(self) -> float:
        return self.by_window[max(self.by_window)]


def _by_window(fit: Fit, windows: Sequence[int]) -> dict[int, float]:
    """Judged hits cannot show the worth of a window past the pool, so there the model's own estimate stands in."""
    data = fit.data.of_queries(np.flatnonzero(fit.validation_queries))
    lists = with_expected_grades(data, fit.scores) if data.judged_only else data
    ndcg = {size: float(lists.evaluator(np.ones(data.queries, bool), size)(fit.scores).mean()) for size in windows}
    scale = float(fit.ndcg.mean()) / (ndcg[windows[-1]] or 1) if data.judged_only else 1
    return {size: value * scale for size, value in ndcg.items()}


def backward_elimination(
    trials: Trials, config: TrainingConfig, costs: Mapping[str, float], deadline: float
) -> Iterator[FeatureSubset]:
    """Fit, drop the quarter of the features with the least importance for their cost, and repeat down to one.

    A fit between drops lets a feature take over from one that it correlates with. Short of time, half are dropped.
    """
    while True:
        started = time.monotonic()
        fit = trials.fit(config)
        yield FeatureSubset.of(fit)
        importances = _permutation_importance(fit, trials)
        if config.prior and len(importances) > 3 and fit.data.first_pass_column is not None:
            importances[fit.data.names[fit.data.first_pass_column]] = math.inf  # without it there is no prior
        if len(importances) < 2:
            return
        overhead = 0.1 * float(np.mean([costs.get(name, 1) for name in importances])) or 1
        ranked = sorted(importances, key=lambda name: -importances[name] / (costs.get(name, 1) + overhead))
        fits_left = math.log(len(ranked)) / math.log(4 / 3)
        short_of_time = time.monotonic() + (time.monotonic() - started) * fits_left * 0.7 > deadline
        kept = ranked[: len(ranked) - max(1, len(ranked) // (2 if short_of_time and len(ranked) > 5 else 4))]
        config = replace(config, features=tuple(name for name in config.features if name in kept))


def _permutation_importance(fit: Fit, trials: Trials) -> dict[str, float]:
    """For each feature that the fit reads, the NDCG lost by shuffling it; where that is unsure, its share of gain."""
    data, scorer, queries = fit.data, fit.scorer, fit.validation_queries
    gain_shares: dict[str, float] = {}
    if isinstance(scorer, Trees):
        gain_shares, queries = importance(scorer.trees, data.names), trials.validation[-1]
        if len(gain_shares) > _MAX_FEATURES_TO_PERMUTE or queries.sum() < _MIN_QUERIES_TO_PERMUTE:
            return gain_shares
    queries = queries & (np.cumsum(queries) <= max(_MIN_QUERIES_TO_PERMUTE, _PERMUTED_ROWS * data.queries / len(data)))
    matrix, ndcg = data.matrix[queries[data.query]], data.evaluator(queries, fit.config.window)
    predict = partial(xgboost_predict, scorer) if isinstance(scorer, Trees) else scorer.predict
    permutation = np.random.default_rng(trials.seed).permutation(len(matrix))
    baseline, importances = float(ndcg(predict(matrix)).mean()), {}
    for column in scorer.columns:
        name, values = data.names[column], matrix[:, column].copy()
        matrix[:, column] = values[permutation]
        # A little of the share of gain orders the features whose loss is within the noise.
        importances[name] = max(baseline - float(ndcg(predict(matrix)).mean()), 0) + 0.02 * gain_shares.get(name, 0)
        matrix[:, column] = values
    return importances


def simplest_candidate(subsets: Sequence[FeatureSubset], cautious: bool) -> Candidate:
    """The one-standard-error rule: the fewest features that are as good as the best, and then the narrowest window.

    `cautious` takes the next larger of each, since what does not help on a sample can help on all the queries.
    """
    best = max(subsets, key=lambda subset: subset.ndcg)
    errors = [(subset.by_query - best.by_query).std() / math.sqrt(len(best.by_query)) for subset in subsets]
    required = best.ndcg - np.clip(errors, _TOLERANCE, _MAX_TOLERANCE)
    last = max(index for index, subset in enumerate(subsets) if subset.ndcg >= required[index])
    chosen = subsets[max(last - cautious, 0)]
    wide_enough = sorted(window for window, ndcg in chosen.by_window.items() if ndcg >= chosen.ndcg - _TOLERANCE)
    window = wide_enough[min(cautious, len(wide_enough) - 1)]
    return Candidate(chosen.features, window, None, chosen.by_window[window])


def confirmed(chosen: Candidate, subsets: Sequence[FeatureSubset], on_all: Trials, config: TrainingConfig) -> Candidate:
    """Go back to larger subsets for as long as the choice made on a sample loses on all the queries."""
    sets = [subset.features for subset in subsets if len(subset.features) >= len(chosen.features)]
    if len(sets) > 1:
        required = on_all.fit(replace(config, features=sets[0])).ndcg.mean() - _TOLERANCE
        while len(sets) > 1 and on_all.fit(replace(config, features=sets[-1])).ndcg.mean() < required:
            sets.pop()
    return replace(chosen, features=sets[-1])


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
