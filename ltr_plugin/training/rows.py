"""Rows grouped by query, as learners take them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """Query q holds rows `offsets[q]` to `offsets[q + 1]`, in an order that says nothing of their grades.

    `matrix` is float32 and finite. `grades` are gains from 0 to 1, to be used as they are. `weights` is each
    row's confidence, and `base` the score that boosting starts from; None stands for all 1 and all 0.
    """

    matrix: np.ndarray
    grades: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray | None = None
    base: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.grades)

    @property
    def queries(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def groups(self) -> np.ndarray:
        """Each row's query, from 0."""
        return np.repeat(np.arange(self.queries, dtype=np.int32), self.sizes)

    def where(self, kept: np.ndarray) -> "Rows":
        """The rows that a mask keeps. A query left with none is gone."""
        sizes = np.bincount(self.groups[kept])
        weights, base = (None if values is None else values[kept] for values in (self.weights, self.base))
        return Rows(self.matrix[kept], self.grades[kept], offsets_of(sizes[sizes > 0]), weights, base)


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
