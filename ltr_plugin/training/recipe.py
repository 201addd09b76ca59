"""The choices behind one fit, and their defaults for a given amount of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.job import TreeShape
from ltr_plugin.training.learners import DEFAULT_LEARNER

FEW_QUERIES = 2000
MOST_STAGES = 3
_MOST_ROWS_TO_FOLD = 250_000


@dataclass(frozen=True)
class Recipe:
    """`unjudged` is the weight of unjudged candidates, which have the lowest grade; 0 leaves them out.

    `prior` is how strongly boosting starts from the first pass's score: 1 is the best fit of that score alone.
    `stages` is the most that the script back end may need, or 0 to fit freely. With several `folds`, the number
    of rounds is chosen by cross-validation, and the model is then fitted on all queries. The last rounds are
    dropped if together they add no more NDCG than `slack`.
    """

    features: tuple[str, ...]
    window: int
    learner: str = DEFAULT_LEARNER
    shape: TreeShape = TreeShape()
    params: Mapping[str, Any] = field(default_factory=dict)
    rounds: int = 500
    patience: int = 40
    unjudged: float = 1.0
    prior: float = 0.0
    stages: int = 0
    folds: int = 1
    slack: float = 0.0


def default_recipe(data: Dataset, window: int) -> Recipe:
    """Few queries get shallow, slow, randomised trees that start from the first pass, and cross-validation."""
    if data.queries >= FEW_QUERIES:
        return Recipe(data.names, window, shape=TreeShape(6, 0.15, min_child_weight=1.0, reg_lambda=5.0))
    shape = TreeShape(3, 0.03, 0.7, 0.3, min_child_weight=min(1.0, data.queries / 500), reg_lambda=5.0)
    folds = 5 if len(data) <= _MOST_ROWS_TO_FOLD else 1
    return Recipe(data.names, window, shape=shape, patience=100, prior=1.0, folds=folds)
