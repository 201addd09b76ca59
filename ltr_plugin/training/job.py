"""What a learner is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ltr_plugin.core.progress import Advance
from ltr_plugin.training.rows import Rows


@dataclass(frozen=True)
class TreeShape:
    """Settings that every tree learner has, under XGBoost's names."""

    max_depth: int = 6
    learning_rate: float = 0.1
    subsample: float = 1.0
    colsample_bynode: float = 1.0
    min_child_weight: float = 1.0
    reg_lambda: float = 1.0
    max_bin: int = 256


@dataclass(eq=False)
class Watch:
    """Early stopping. Call it after each round with the validation rows' scores; True means stop.

    No round before the `warm_up`th counts as the best.
    """

    judge: Callable[[np.ndarray], float]
    patience: int
    advance: Advance = lambda steps: None
    warm_up: int = 1
    curve: list[float] = field(default_factory=list)
    best: int = 0

    def __call__(self, scores: np.ndarray) -> bool:
        self.curve.append(self.judge(scores))
        if len(self.curve) <= self.warm_up or self.curve[-1] > self.curve[self.best - 1]:
            self.best = len(self.curve)
        self.advance(1)
        return len(self.curve) - self.best >= self.patience

    @property
    def improved(self) -> bool:
        """Whether the last round is the best so far."""
        return self.best == len(self.curve)


@dataclass(frozen=True, eq=False)
class Job:
    """Fit `rows` for at most `rounds` rounds (trees or epochs).

    With a `watch`, show it the scores of `validation` after each round, base included. A boosted learner
    returns all its trees, and the caller cuts them; any other returns its state when `watch.improved` last held.
    `params` are the user's, in the library's own names, and override `shape`. The score may only rise with
    the columns in `rising`, where the library can promise that.
    """

    rows: Rows
    rounds: int
    validation: Rows | None = None
    watch: Watch | None = None
    shape: TreeShape = TreeShape()
    params: Mapping[str, Any] = field(default_factory=dict)
    rising: tuple[int, ...] = ()
    seed: int = 0
