"""One configuration fitted on one dataset, with its out-of-fold scores."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.backends.staging import on_grid
from ltr_plugin.core.compiled_trees import xgboost_predict
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import Scorer
from ltr_plugin.core.progress import task
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.training.bin_edges import BinEdges
from ltr_plugin.training.boosting import BoostingResult, Fold, FoldFactory, boost
from ltr_plugin.training.config import FEW_QUERIES, TrainingConfig
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.importance import importance
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.prior import prior_tree
from ltr_plugin.training.stages import next_stage

# At 32 bytes a node, two models of this size fit the plugin's cache of 10 MB, as they must during a promotion.
MAX_NODES = 150_000
# On few queries, a further stage must add this much NDCG not to be noise.
_STAGE_GAIN_ON_FEW = 0.003


@dataclass(frozen=True, eq=False)
class Fit:
    """`scorer` reads the columns of `data`. `scores` follow the rows of `validation_queries`, and `ndcg` the queries.

    `curve` has the validation NDCG after each round. `stages` has the number of trees in each stage of boosting.
    """

    data: Dataset
    config: TrainingConfig
    scorer: Scorer
    validation_queries: np.ndarray
    scores: np.ndarray
    ndcg: np.ndarray
    curve: Sequence[float]
    best_round: int
    stages: Sequence[int] = ()

    @property
    def gain_shares(self) -> dict[str, float]:
        """Each feature's, in the boosted trees alone: the prior's tree would dwarf them."""
        trees = self.scorer.trees if isinstance(self.scorer, Trees) else ()
        return importance(trees[-sum(self.stages) :], self.data.names)


def fit(
    data: Dataset,
    config: TrainingConfig,
    validation: Sequence[np.ndarray],
    seed: int = 0,
    refit: bool = False,
    costs: Mapping[str, float] | None = None,
    make_fold: FoldFactory = Fold,
) -> Fit:
    """Fit once for each mask of validation queries. The trees are the last fold's, or with `refit` fitted on all."""
    data = replace(data.within(config.window).on_features(config.features), judged_only=config.judged_only)
    boosted = learner_named(config.learner).boosted
    masks = [*validation, *[np.zeros(data.queries, bool)] * refit] if boosted else validation[:1]
    folds = [make_fold(data, config, mask) for mask in masks]
    if not all(fold.train_rows.any() and np.ptp(data.gain[fold.train_rows]) for fold in folds):
        fix = "Judge more of the top hits, both good and bad." if config.unjudged else "Give `--unjudged lowest`."
        raise InputError(f"The training rows all have one grade, so there is nothing to learn. {fix}")
    if not boosted:
        return _fit_network(folds[0], seed)
    curve, best_round, stages = _fit_trees(folds, costs or {}, seed)
    scores, queries = np.zeros(len(data), np.float32), np.any(validation, axis=0)
    for fold in folds:
        scores[fold.validation_rows] = xgboost_predict(Trees(fold.trees), data.matrix[fold.validation_rows])
    scores = scores[queries[data.query]]
    ndcg = data.evaluator(queries, config.window)(scores)
    return Fit(data, config, Trees(folds[-1].trees), queries, scores, ndcg, curve, best_round, stages)


def _fit_network(fold: Fold, seed: int) -> Fit:
    with task("Training", fold.config.rounds, "epochs", at_most=True) as advance:
        args = fold.fit_arguments({}, fold.config.rounds, seed, advance)
        scorer = fold.fit(args, {})
    stopping, queries = args.early_stopping, fold.validation_queries
    assert stopping
    scores = scorer.predict(stopping.validation.matrix)
    return Fit(fold.data, fold.config, scorer, queries, scores, fold.ndcg(scores), stopping.curve, stopping.best_round)


def _fit_trees(folds: Sequence[Fold], costs: Mapping[str, float], seed: int) -> tuple[list[float], int, list[int]]:
    """Give each fold its prior's tree, then boost: once, or stage by stage while that helps.

    Returns the learning curve, the number of its rounds that were kept, and the number of trees in each stage.
    """
    config, best_ndcg = folds[0].config, _add_priors(folds, seed)
    curve, discarded, stages = list[float](), list[float](), list[int]()
    min_gain = config.stage_gain if folds[0].data.queries >= FEW_QUERIES else _STAGE_GAIN_ON_FEW
    for stage in range(max(config.stages, 1)):
        result: BoostingResult | None
        required = best_ndcg + min_gain * bool(stages)
        if config.stages:
            result = next_stage(folds, costs, seed + stage, required, f"Training stage {stage + 1}")
        else:
            result = boost(folds, [{}] * len(folds), config.rounds, seed, _within_cache, required, "Training")
        if result is None or result.ndcg < required:
            discarded = result.curve if result else []
            break
        for fold, trees in zip(folds, result.trees, strict=True):
            fold.trees += tuple(trees)
        best_ndcg, discarded = result.ndcg, result.curve[result.best_round :]
        curve += result.curve[: result.best_round]
        stages.append(len(result.trees[-1]))
    return curve + discarded, len(curve), stages


def _add_priors(folds: Sequence[Fold], seed: int) -> float:
    """Start each fold from the first pass's score, or from a feature that ranks better by itself.

    Returns the validation NDCG of that start, which boosting must reach; 0 where there is no prior.
    """
    data, config = folds[0].data, folds[0].config
    if not config.prior or learner_named(config.learner).pointwise or (first_pass := data.first_pass_column) is None:
        return 0.0
    ndcg = data.evaluator(np.ones(data.queries, bool), config.window)
    ndcg_by_feature = np.stack([ndcg(values) for values in data.matrix.T])
    ndcg_by_feature[first_pass] += 1e-9
    validation_ndcg = []
    for fold in folds:
        column = int(ndcg_by_feature[:, ~fold.validation_queries].mean(axis=1).argmax())
        if tree := prior_tree(data.ranking_data(fold.train_rows, data.matrix[:, [column]], None), config.prior, seed):
            fold.trees = (on_grid(replace(tree, feature=np.where(tree.feature == 0, column, tree.feature))),)
        validation_ndcg.append(ndcg_by_feature[column if tree else first_pass, fold.validation_queries])
    return float(np.concatenate(validation_ndcg).mean()) - 1e-8


def _within_cache(trees: Sequence[Tree], _: BinEdges) -> Sequence[Tree]:
    totals = itertools.accumulate(len(tree.feature) for tree in trees)
    return [tree for tree, total in zip(trees, totals, strict=True) if total <= MAX_NODES]
