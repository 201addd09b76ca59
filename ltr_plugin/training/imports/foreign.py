"""Another library's model, as read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.trees import Trees

CATEGORICAL = "categorical splits, and the engines compare only numbers. Train on numeric or one-hot features"
SEVERAL_OUTPUTS = "several outputs (classes or targets), and a ranking needs one score. Train a ranker or a regressor"


@dataclass(frozen=True, eq=False)
class Foreign:
    """`names` are the columns that the trees read; `named` is False where they only stand for positions.

    For each tree, `missing_left` says at which nodes a missing value goes left. `saw_missing` tells that the model
    was trained on missing values. `zero_is_missing` lists the columns in which its library reads a 0 as missing.
    """

    library: str
    trees: Trees
    names: Sequence[str]
    named: bool
    missing_left: Sequence[np.ndarray]
    saw_missing: bool
    zero_is_missing: frozenset[int] = frozenset()


def refusal(where: str, reason: str) -> UnsupportedError:
    return UnsupportedError(f"{where} cannot be served exactly: it has {reason}.")


def link_function(objective: str, instead: str) -> str:
    return f"the objective {objective}, whose predictions are not the sum of its trees. Train it with {instead}"


def check_shape(left: np.ndarray, right: np.ndarray, splits: np.ndarray) -> None:
    """Nodes that are reached twice would make a small file stand for an endless tree."""
    children = np.concatenate([left[splits], right[splits]])
    if len(np.unique(children)) < len(children) or (children <= 0).any():
        raise ValueError("its nodes do not form a tree")
