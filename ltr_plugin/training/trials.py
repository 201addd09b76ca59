"""Quick fits for comparing configurations: on a sample of the queries, with fewer and larger steps."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.fitting import Fit, fit
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.splits import validation_splits

_ROUNDS, _PATIENCE = 70, 15
# From this many rows, a trial takes fewer rounds and coarser bins.
_MANY_ROWS, _ROUNDS_ON_MANY, _BINS_ON_MANY = 20_000, 50, 64
_MIN_QUERIES, _MAX_ROWS = 800, 320_000


@dataclass(frozen=True)
class Effort:
    """`trials` is the number of settings to try, by default a few. Only `seconds` makes a study read the clock."""

    trials: int | None = None
    seconds: float | None = None
    started: float = field(default_factory=time.monotonic)

    def seconds_left(self, share: float = 1) -> float:
        """Of this share of the time."""
        return math.inf if self.seconds is None else self.started + share * self.seconds - time.monotonic()


@dataclass(frozen=True, eq=False)
class Trials:
    """Every trial has the same `validation` queries, so that their results can be compared in pairs.

    `sampled` says that a trial learns from far fewer queries than the model will.
    """

    data: Dataset
    validation: Sequence[np.ndarray]
    seed: int
    sampled: bool
    _results: list[tuple[TrainingConfig, np.ndarray]] = field(default_factory=list, repr=False)

    @classmethod
    def on(cls, data: Dataset, split: str, folds: int, seed: int) -> "Trials":
        """`folds` are the model's. Trials take two or three, so that every query validates at little cost."""
        wanted = max(_MIN_QUERIES, _MAX_ROWS * data.queries // len(data))
        sample = data.of_queries(np.random.default_rng(seed).permutation(data.queries)[:wanted])
        return cls(sample, validation_splits(sample, split, 3 if folds > 3 else 2, seed), seed, folds == 1)

    def fit(self, config: TrainingConfig) -> Fit:
        """A fit without stages, which stands in for a staged one too."""
        quick = config
        if learner_named(config.learner).boosted:
            quick = replace(config.with_max_rounds(_ROUNDS), patience=min(config.patience, _PATIENCE), stages=0)
            if len(self.data) > _MANY_ROWS:
                coarse = replace(quick.tree_params, max_bin=min(quick.tree_params.max_bin, _BINS_ON_MANY))
                quick = replace(quick, tree_params=coarse).with_max_rounds(_ROUNDS_ON_MANY)
        fitted = fit(self.data, quick, self.validation, self.seed)
        self._results.append((config, fitted.ndcg))
        return fitted

    def ndcg(self, config: TrainingConfig) -> np.ndarray:
        """Each validation query's, from an earlier trial if there was one."""
        earlier = [ndcg for tried, ndcg in self._results if tried == config]
        return earlier[0] if earlier else self.fit(config).ndcg
