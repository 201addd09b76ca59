"""Backward elimination: ever smaller sets of features, each the last less those that give least for their cost."""

import math
import time
from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ltr_plugin.core.compiled_trees import xgboost_predict
from ltr_plugin.core.progress import task
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.fitting import Fit
from ltr_plugin.training.importance import importance
from ltr_plugin.training.selection import FeatureSubset
from ltr_plugin.training.trials import Effort, Trials

_PERMUTED_ROWS, _CORRELATED_ROWS = 60_000, 20_000
_MAX_FEATURES_TO_PERMUTE = 24
_MIN_QUERIES_TO_PERMUTE = 300
_SHARE_A_STEP = 0.25
_SHARE_OF_TIME = 0.6
# A ridge, so that a feature that others give exactly still has a little of its own.
_RIDGE = 0.02


def backward_elimination(
    trials: Trials, config: TrainingConfig, costs: Mapping[str, float], effort: Effort, least_cost: float = 0
) -> Generator[FeatureSubset, None, None]:
    """Fit, drop a quarter of the features or of their cost, and repeat down to one. Short of time, drop half.

    A fit between drops lets a feature take over from one that it correlates with. A feature that the fit reads and
    that costs less than `least_cost` is never dropped.
    """
    with task("Choosing features", len(config.features), "features", at_most=True) as advance:
        while True:
            started = time.monotonic()
            fit = trials.fit(config)
            yield FeatureSubset.of(fit)
            importances = _permutation_importance(fit, trials)
            if config.prior and len(importances) > 3 and fit.data.first_pass_column is not None:
                importances[fit.data.names[fit.data.first_pass_column]] = math.inf  # without it there is no prior
            importances |= {name: math.inf for name in importances if costs.get(name, 1) < least_cost}
            if len(importances) < 2 or min(importances.values()) == math.inf:
                return
            fits_left = math.log(len(importances)) / -math.log(1 - _SHARE_A_STEP)
            hurried = (time.monotonic() - started) * fits_left * 0.7 > effort.seconds_left(_SHARE_OF_TIME)
            kept = _kept(fit.data, importances, costs, _SHARE_A_STEP * (1 + (hurried and len(importances) > 5)))
            advance(len(config.features) - len(kept))
            config = replace(config, features=kept)


def _kept(data: Dataset, importances: Mapping[str, float], costs: Mapping[str, float], share: float) -> tuple[str, ...]:
    """What is left once this share of the features, or of their cost, has gone.

    A fit leans on a feature even where others could stand in for it. So its importance counts by the share of its
    variance that the others do not explain, 1 - R², which grows as they go.
    """
    names = [name for name in data.names if name in importances]
    columns = data.on_features(names).matrix[:: max(1, len(data) // _CORRELATED_ROWS)].astype(np.float64)
    columns = (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-30)
    correlation = columns.T @ columns / len(columns) + _RIDGE * np.eye(len(names))
    cost = np.array([costs.get(name, 1) for name in names])
    worth = np.array([importances[name] for name in names]) / (cost + (0.1 * np.median(cost) or 1))
    kept = np.arange(len(names))
    for _ in range(max(1, int(share * len(names)))):
        own_share = 1 / np.diag(np.linalg.inv(correlation[np.ix_(kept, kept)]))
        kept = np.delete(kept, np.argmin(worth[kept] * own_share))
        if cost[kept].sum() < (1 - share) * cost.sum() or worth[kept].min() == math.inf:
            break
    return tuple(names[place] for place in kept)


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
