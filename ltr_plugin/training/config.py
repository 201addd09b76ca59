"""The hyperparameters of one fit, and their defaults for a given amount of data."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ltr_plugin.backends.staging import Staging
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.judging import TOP, Kind
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.learners import DEFAULT_LEARNER, learner_named
from ltr_plugin.training.learners.arguments import TreeParams
from ltr_plugin.training.shallow import rising_features

FEW_QUERIES = 2000
MAX_STAGES = 3
_FOLDS_BY_ROWS = ((20_000, 5), (120_000, 3))
_RELEVANT_ROWS_PER_LEVEL = 2500
_MAX_LEARNING_RATE = 0.3
# Among clicks, an unjudged candidate was never shown. At full weight the model would learn the old ranking.
_UNSHOWN_WEIGHT = 0.05
# Below a shallow pool, this tells only where no judged row is alike. In pairs, even this would teach the old order.
_BELOW_POOL_WEIGHT = 0.01


@dataclass(frozen=True)
class TrainingConfig:
    """`unjudged` is the weight of unjudged candidates, which have the lowest grade; 0 leaves them out.

    `prior` is how strongly boosting starts from the first pass's score: 1 is the best fit of that score alone.
    `stages` is the most to fit within the back end's `staging`, or 0 to fit without that constraint. With several
    `folds`, cross-validation chooses the number of rounds. The last rounds are dropped if together they add no more
    NDCG than `tolerance`, and a further stage if it adds less than `stage_gain`. `judged_only` measures the model on
    judged hits alone. The score may not fall as one of the `rising` features grows.
    """

    features: tuple[str, ...]
    window: int
    learner: str = DEFAULT_LEARNER
    tree_params: TreeParams = TreeParams()
    params: JsonMapping = field(default_factory=dict)
    rounds: int = 500
    patience: int = 60
    unjudged: float = 1.0
    prior: float = 0.0
    stages: int = 0
    staging: Staging | None = None
    folds: int = 1
    tolerance: float = 0.0
    stage_gain: float = 0.0005
    judged_only: bool = False
    rising: tuple[str, ...] = ()
    shards: int = 1

    @property
    def served_window(self) -> int:
        """An engine rescores a window on each shard. Shared among `shards`, it goes no deeper than training did."""
        return max(math.ceil(self.window / self.shards), min(self.window, TOP))

    def rising_columns(self, columns: Iterable[int]) -> tuple[int, ...]:
        """The places of the `rising` features among these columns of `features`."""
        return tuple(place for place, column in enumerate(columns) if self.features[column] in self.rising)

    def with_max_rounds(self, rounds: int) -> "TrainingConfig":
        """Fewer rounds that get about as far: the learning rate grows by (old rounds / new rounds)^0.65."""
        if rounds >= self.rounds:
            return self
        rate = self.tree_params.learning_rate
        rate = max(rate, min(_MAX_LEARNING_RATE, rate * (self.rounds / rounds) ** 0.65))
        return replace(self, rounds=rounds, tree_params=replace(self.tree_params, learning_rate=rate))


@dataclass(frozen=True)
class DataSize:
    """How much there is to learn from."""

    queries: int
    rows: int
    relevant_rows: int


def default_folds(size: DataSize) -> int:
    """Small data is cross-validated."""
    return next((folds for rows, folds in _FOLDS_BY_ROWS if size.rows <= rows and size.queries < FEW_QUERIES), 1)


def default_config(
    data: Dataset, window: int, size: DataSize, kind: Kind | None, learner: str | None
) -> TrainingConfig:
    """`data` may be a sample of examples of that `size`. `kind` is how its unjudged rows are to be taken.

    A shallow pool is learned by regression, since whole pages of good or bad hits teach it too, though they have no
    pairs.
    """
    config = _for_size(data, window, size)
    if kind != "shallow":
        return replace(config, learner=learner or config.learner, unjudged=_UNSHOWN_WEIGHT if kind == "clicks" else 1.0)
    config = replace(config, learner=learner or "pointwise", judged_only=True, rising=rising_features(data))
    if not learner_named(config.learner).pointwise:
        return replace(config, unjudged=0.0)
    return replace(config, unjudged=_BELOW_POOL_WEIGHT, tree_params=_for_regression(config, size))


def _for_regression(config: TrainingConfig, size: DataSize) -> TreeParams:
    """Deeper trees, to tell queries apart as well as hits, which are held back more, as few of the rows are judged."""
    usual, leaf = config.tree_params, min(30.0, size.rows / 400)
    params = replace(usual, max_depth=max(usual.max_depth, 5), min_child_weight=leaf, reg_lambda=max(5.0, 1.5 * leaf))
    if size.queries >= FEW_QUERIES:
        return params
    columns = float(np.clip(8 / len(config.features), 0.2, 1))
    return replace(params, learning_rate=usual.learning_rate * 2 / 3, colsample_bynode=columns)


def _for_size(data: Dataset, window: int, size: DataSize) -> TrainingConfig:
    """Few queries get small, slow, randomised trees that start from the first pass."""
    config = TrainingConfig(data.names, window)
    if size.queries >= FEW_QUERIES:
        return replace(config, tree_params=TreeParams(6, 0.15, reg_lambda=5.0), stages=MAX_STAGES)
    # From 1 to 3: more relevant rows bear deeper trees and larger steps.
    capacity = int(np.clip(round(size.relevant_rows / _RELEVANT_ROWS_PER_LEVEL), 1, 3))
    tree_params = TreeParams(
        max_depth=2 + capacity,
        learning_rate=0.03 * capacity,
        subsample=0.7,
        colsample_bynode=float(np.clip(6 / len(data.names), 0.3, 1)),
        min_child_weight=min(1.0, size.queries / 500),
        reg_lambda=5.0,
        # Coarse bins overfit less, but the top of a list must still fall in bins of its own.
        max_bin=int(np.clip(2 * size.rows / size.queries, 32, 256)) if capacity == 1 else 256,
    )
    return replace(config, tree_params=tree_params, patience=200 // capacity**2 + 20, prior=1.0, stages=2)
