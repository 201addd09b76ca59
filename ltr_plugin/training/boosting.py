"""Boosting on several folds at once, continued from each fold's score so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ltr_plugin.core.compiled_trees import xgboost_predict
from ltr_plugin.core.model import Scorer
from ltr_plugin.core.progress import Advance, task
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.training.bin_edges import BinEdges, binned
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.dataset import Dataset, Evaluator
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.learners.arguments import EarlyStopping, FitArguments

# Gives a fold's new trees their final form, and drops those for which there is no room.
Finalize = Callable[[Sequence[Tree], BinEdges], Sequence[Tree]]
_MIN_ROUNDS = 25


@dataclass(eq=False)
class Fold:
    """One model under training. `validation_queries` is a mask; a fold with none is a refit on all queries."""

    data: Dataset
    config: TrainingConfig
    validation_queries: np.ndarray
    trees: tuple[Tree, ...] = ()
    _scored: tuple[int, np.ndarray | None] = field(default=(0, None), repr=False)

    @cached_property
    def train_rows(self) -> np.ndarray:
        data, queries = self.data, ~self.validation_queries
        if not learner_named(self.config.learner).pointwise:
            queries &= data.has_pairs
        rows = queries[data.query] & data.rescored(self.config.window) & (data.weight > 0)
        return rows if self.config.unjudged else rows & ~np.isnan(data.relevance)

    @cached_property
    def validation_rows(self) -> np.ndarray:
        return self.validation_queries[self.data.query]

    @cached_property
    def ndcg(self) -> Evaluator:
        return self.data.evaluator(self.validation_queries, self.config.window)

    @property
    def base_margin(self) -> np.ndarray | None:
        """Every row's score under the trees so far."""
        count, scores = self._scored
        if count < len(self.trees):
            added = xgboost_predict(Trees(self.trees[count:]), self.data.matrix)
            self._scored = len(self.trees), added if scores is None else scores + added
        return self._scored[1]

    def fit_arguments(self, edges: BinEdges, rounds: int, seed: int, advance: Advance) -> FitArguments:
        config, matrix, stopping = self.config, binned(self.data.matrix, edges), None
        if self.validation_queries.any():
            validation = self.data.ranking_data(self.validation_rows, matrix, self.base_margin)
            # A few trees leave ties, which the first pass orders well. That luck would not carry over to a refit.
            min_rounds = _MIN_ROUNDS if config.folds > 1 else 1
            stopping = EarlyStopping(validation, self.ndcg, config.patience, advance, min_rounds)
        rows = self.data.ranking_data(self.train_rows, matrix, self.base_margin, config.unjudged)
        rising = config.rising_columns(edges or range(matrix.shape[1]))
        return FitArguments(rows, rounds, stopping, config.tree_params, config.params, seed, rising, advance)

    def fit(self, args: FitArguments, edges: BinEdges) -> Scorer:
        """Run the learner. The rows in `args` are binned by any `edges`, as a subclass must bin its own."""
        return learner_named(self.config.learner).fit(args)


FoldFactory = Callable[[Dataset, TrainingConfig, np.ndarray], Fold]


@dataclass(frozen=True)
class BoostingResult:
    """Each fold's new trees up to the best round, and the validation NDCG after every round."""

    trees: Sequence[Sequence[Tree]]
    curve: list[float]
    best_round: int

    @property
    def ndcg(self) -> float:
        return self.curve[self.best_round - 1]


def boost(
    folds: Sequence[Fold],
    edges: Sequence[BinEdges],
    rounds: int,
    seed: int,
    finalize: Finalize,
    required: float,
    label: str,
) -> BoostingResult:
    """Fit each fold with early stopping. If their mean curve reaches `required`, any refit gets its best rounds."""
    trees: list[Sequence[Tree]] = []
    curves, weights = list[list[float]](), list[int]()

    def grow(fold: Fold, fold_edges: BinEdges, max_rounds: int, advance: Advance) -> None:
        args = fold.fit_arguments(fold_edges, max_rounds, seed, advance)
        scorer = fold.fit(args, fold_edges)
        assert isinstance(scorer, Trees)
        trees.append(finalize(scorer.trees, fold_edges))
        if args.early_stopping:
            curves.append(args.early_stopping.curve[: max(len(trees[-1]), 1)] or [0.0])
            weights.append(fold.validation_queries.sum())

    validated = [pair for pair in zip(folds, edges, strict=True) if pair[0].validation_queries.any()]
    with task(label, rounds * len(validated), "trees", at_most=True) as advance:
        for fold, fold_edges in validated:
            grow(fold, fold_edges, rounds, advance)
    longest = max(map(len, curves))
    curve = np.average([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], 0, weights)
    good_enough = curve >= curve.max() - folds[0].config.tolerance
    best_round = _smoothed_best_round(curve) if len(curves) > 1 else int(good_enough.argmax()) + 1
    if len(validated) < len(folds) and curve[best_round - 1] >= required:
        with task(f"{label} on all queries", best_round, "trees") as advance:
            grow(folds[-1], edges[-1], best_round, advance)
    return BoostingResult([grown[:best_round] for grown in trees], curve.tolist(), best_round)


def _smoothed_best_round(curve: np.ndarray) -> int:
    """The last round at which the curve's moving average is within 2 standard deviations of its highest.

    On few queries a peak is mostly noise, and slow, shallow trees lose more by stopping early than late.
    """
    width = min(len(curve), 2 * _MIN_ROUNDS + 1)
    windows = np.lib.stride_tricks.sliding_window_view(curve, width)
    means, deviation = windows.mean(axis=1).round(9), float(np.median(windows.std(axis=1)))
    good = np.flatnonzero(means >= means.max() - 2 * deviation)
    chosen = good[-1] if deviation > 1e-9 else good[0]
    return len(curve) if chosen == len(means) - 1 else int(chosen) + width // 2 + 1
