"""Quick fits for comparing recipes: on a sample of the queries, with fewer and larger steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.fitting import Fit, fit
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.recipe import Recipe

_ROUNDS, _PATIENCE = 70, 15
_FASTEST_RATE = 0.3
_LEAST_QUERIES = 400


@dataclass(frozen=True, eq=False)
class Trials:
    """Every trial is judged on the same `held` queries, so that their figures pair up."""

    data: Dataset
    held: Sequence[np.ndarray]
    seed: int
    sampled: bool

    @classmethod
    def on(cls, data: Dataset, held: Sequence[np.ndarray], rows: int, seed: int) -> "Trials":
        """Keep the held queries, and about this many rows of the others."""
        judged = np.any(held, axis=0)
        others = np.random.default_rng(seed).permutation(np.flatnonzero(~judged))
        wanted = max(_LEAST_QUERIES, rows * data.queries // len(data))
        if wanted >= len(others):
            return cls(data, held, seed, False)
        kept = np.union1d(np.flatnonzero(judged), others[:wanted])
        return cls(data.of_queries(kept), [mask[kept] for mask in held], seed, True)

    def fit(self, recipe: Recipe) -> Fit:
        """A free fit, which stands in for a staged one too."""
        if learner_named(recipe.learner).boosted:
            recipe = replace(in_rounds(recipe, _ROUNDS), patience=min(recipe.patience, _PATIENCE), stages=0)
        return fit(self.data, recipe, self.held, self.seed)


def in_rounds(recipe: Recipe, rounds: int) -> Recipe:
    """The recipe with at most this many rounds, and steps that are larger to get about as far."""
    if rounds >= recipe.rounds:
        return recipe
    rate = recipe.shape.learning_rate
    rate = max(rate, min(_FASTEST_RATE, rate * (recipe.rounds / rounds) ** 0.65))
    return replace(recipe, rounds=rounds, shape=replace(recipe.shape, learning_rate=rate))
