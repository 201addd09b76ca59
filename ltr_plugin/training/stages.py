"""Fitting trees that a back end can serve in stages, for any learner that can start from a given score.

For each stage: make a pilot fit without constraints, to see which thresholds carry the gain; choose bin edges among
them; then fit on the bins. The result is ordinary trees, whose thresholds are the bin edges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ltr_plugin.backends.staging import Staging
from ltr_plugin.core.progress import each
from ltr_plugin.core.trees import LEAF, Tree, Trees
from ltr_plugin.query.inlining import Inlined, inlined_columns
from ltr_plugin.training.bin_edges import BinEdges, choose_bin_edges
from ltr_plugin.training.boosting import BoostingResult, Fold, boost
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.learners.arguments import FitArguments

_PILOT_ROUNDS = 30
_PILOT_ROWS = 400_000
_SAMPLE_ROWS = 50_000


def next_stage(
    folds: Sequence[Fold], costs: Mapping[str, float], seed: int, required: float, label: str
) -> BoostingResult | None:
    """One more stage for each fold; None if no feature has anything to add. `costs` are in any one unit."""
    data, config = folds[0].data, folds[0].config
    staging = config.staging
    assert staging
    inlined = inlined_columns(data.features or ())
    queried = {column: costs[name] for column, name in enumerate(data.names) if name in costs and column not in inlined}
    median = max(float(np.median(list(queried.values()) or [1])), 1e-9)
    relative_costs = {column: cost / median for column, cost in queried.items()}
    # Each fold chooses its own: edges that had seen its validation queries would overstate its NDCG.
    edges = [
        choose_bin_edges(*_pilot_fit(fold, seed), inlined, relative_costs, staging.cells)
        for fold in each(folds, f"{label}: choosing bin edges", "pilot fits")
    ]
    if not edges[-1]:
        return None
    depth = int(config.params.get("max_depth", config.tree_params.max_depth))
    rounds = min(config.rounds, staging.most_trees(sum(map(len, edges[-1].values())), depth))
    as_stage = partial(_as_stage, staging=staging, inlined=inlined)
    return boost(folds, [own or edges[-1] for own in edges], rounds, seed, as_stage, required, label)


def _pilot_fit(fold: Fold, seed: int) -> tuple[Sequence[Tree], np.ndarray]:
    """The trees of a quick fit on some queries, and a sample of its rows."""
    data, config = fold.data, fold.config
    chosen = np.random.default_rng(seed).random(data.queries) < _PILOT_ROWS / fold.train_rows.sum()
    kept = fold.train_rows & chosen[data.query]
    rows = data.ranking_data(kept if kept.any() else fold.train_rows, data.matrix, fold.base_margin, config.unjudged)
    tree_params = replace(config.tree_params, learning_rate=min(0.3, 3 * config.tree_params.learning_rate))
    rising = config.rising_columns(range(len(data.names)))
    args = FitArguments(rows, _PILOT_ROUNDS, None, tree_params, config.params, seed, rising)
    scorer = learner_named(config.learner).fit(args)
    assert isinstance(scorer, Trees)
    return scorer.trees, rows.matrix[:: max(1, len(rows) // _SAMPLE_ROWS)]


def _as_stage(
    trees: Sequence[Tree], edges: BinEdges, staging: Staging, inlined: Mapping[int, Inlined]
) -> Sequence[Tree]:
    """Trees that were fitted on bins, put back on the features' values, for as long as one stage holds them."""
    columns = np.array([*edges, LEAF])
    # values[i, k] is the value from which the bin of the i-th column is at least k.
    values = np.full((len(columns), max(map(len, edges.values())) + 2), np.inf, np.float32)
    values[:, 0] = 0
    for index, thresholds in enumerate(edges.values()):
        values[index, 1 : len(thresholds) + 1] = thresholds

    def on_values(tree: Tree) -> Tree:
        bins = np.ceil(tree.threshold).clip(0, values.shape[1] - 1).astype(int) * (tree.feature != LEAF)
        threshold = np.minimum(values[tree.feature, bins], np.finfo(np.float32).max)
        return replace(tree, feature=columns[tree.feature], threshold=threshold)

    return staging.first_stage(map(on_values, trees), inlined)
