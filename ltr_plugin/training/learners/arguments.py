"""What a learner is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.progress import Advance


@dataclass(frozen=True, eq=False)
class RankingData:
    """Query q holds rows `offsets[q]` to `offsets[q + 1]`, in an order that says nothing of their labels.

    `matrix` is float32 and finite. `labels` are gains from 0 to 1, to be used as they are. `weights` is each row's
    confidence, and `base_margin` the score that boosting starts from; None stands for all 1 and all 0.
    """

    matrix: np.ndarray
    labels: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray | None = None
    base_margin: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def queries(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def qid(self) -> np.ndarray:
        """Each row's query, from 0."""
        return np.repeat(np.arange(self.queries, dtype=np.int32), self.sizes)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


@dataclass(frozen=True)
class TreeParams:
    """Hyperparameters that every tree learner has, under XGBoost's names."""

    max_depth: int = 6
    learning_rate: float = 0.1
    subsample: float = 1.0
    colsample_bynode: float = 1.0
    min_child_weight: float = 1.0
    reg_lambda: float = 1.0
    max_bin: int = 256


@dataclass(eq=False)
class EarlyStopping:
    """Call it after each round with the scores of `validation`, base margin included. True means stop.

    `metric` gives each query's value, and `curve` keeps their means. No round before `min_rounds` counts as the best.
    """

    validation: RankingData
    metric: Callable[[np.ndarray], np.ndarray]
    patience: int
    advance: Advance = lambda steps: None
    min_rounds: int = 1
    curve: list[float] = field(default_factory=list)
    best_round: int = 0

    def __call__(self, scores: np.ndarray) -> bool:
        self.curve.append(float(np.mean(self.metric(scores))))
        if len(self.curve) <= self.min_rounds or self.curve[-1] > self.curve[self.best_round - 1]:
            self.best_round = len(self.curve)
        self.advance(1)
        return self.rounds_since_best >= self.patience

    @property
    def rounds_since_best(self) -> int:
        return len(self.curve) - self.best_round


@dataclass(frozen=True, eq=False)
class FitArguments:
    """Fit `rows` for at most `rounds` rounds (trees or epochs).

    A boosted learner returns all its trees, and the caller cuts them. Any other returns its state at the best round.
    `params` are the user's, in the library's own names, and override `tree_params`. XGBoost's score never falls as
    one of the `rising` columns grows. Without `early_stopping`, which counts its own, `advance` may count the rounds.
    """

    rows: RankingData
    rounds: int
    early_stopping: EarlyStopping | None = None
    tree_params: TreeParams = TreeParams()
    params: JsonMapping = field(default_factory=dict)
    seed: int = 0
    rising: tuple[int, ...] = ()
    advance: Advance = lambda steps: None
