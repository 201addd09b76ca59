"""What every metric reads: where each query's judged documents were ranked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Hits:
    """Judged documents in result lists, sorted by query number and then by rank, which starts at 1."""

    query: np.ndarray
    rank: np.ndarray
    grade: np.ndarray

    def where(self, keep: np.ndarray) -> "Hits":
        rows = np.flatnonzero(keep)
        return Hits(self.query[rows], self.rank[rows], self.grade[rows])

    def top(self, depth: int | None) -> "Hits":
        return self if depth is None else self.where(self.rank <= depth)

    def relevant(self, level: float | None = None) -> "Hits":
        """Those graded `level` or more; by default, above 0."""
        return self.where(self.grade > 0 if level is None else self.grade >= level)


@dataclass(frozen=True, eq=False)
class Rankings:
    """Result lists for queries numbered from 0. Unjudged hits count only through `lengths` and the ranks.

    `judged_query` and `judged_grade` hold every judgment, retrieved or not, in any order.
    """

    hits: Hits
    lengths: np.ndarray
    judged_query: np.ndarray
    judged_grade: np.ndarray

    @classmethod
    def of_lists(
        cls, ranked: Sequence[Sequence[float | None]], judged: Sequence[Sequence[float]] | None = None
    ) -> "Rankings":
        """From each query's grades in ranked order (None where unjudged) and, if there are more, all its grades."""
        query, grade = _flatten(ranked)
        hits = Hits(query, ranks_in_group(query), grade).where(~np.isnan(grade))
        everything = (hits.query, hits.grade) if judged is None else _flatten(judged)
        return cls(hits, np.bincount(query, minlength=len(ranked)), *everything)

    @classmethod
    def unranked(cls, judged_query: np.ndarray, judged_grade: np.ndarray) -> "Rankings":
        """Judgments alone, for `with_hits`."""
        return cls(Hits(*np.zeros((3, 0), np.int32)), np.zeros(0, np.int64), judged_query, judged_grade)

    @cached_property
    def ideal(self) -> Hits:
        return ideal_hits(self.judged_query, self.judged_grade)

    def with_hits(self, hits: Hits, lengths: np.ndarray) -> "Rankings":
        """Other lists for the same judgments, whose ideal lists are sorted only once."""
        other = replace(self, hits=hits, lengths=lengths)
        vars(other)["ideal"] = self.ideal
        return other

    def condensed(self) -> "Rankings":
        """The same lists without their unjudged hits."""
        hits = Hits(self.hits.query, ranks_in_group(self.hits.query), self.hits.grade)
        return self.with_hits(hits, self.total(hits).astype(np.int64))

    def total(self, hits: Hits, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the hits' values for each query; without values, their count."""
        return np.bincount(hits.query, values, minlength=len(self.lengths)).astype(np.float64)

    def count_relevant(self, level: float | None = None) -> np.ndarray:
        return self.total(self.ideal.relevant(level))


def ideal_hits(query: np.ndarray, grade: np.ndarray) -> Hits:
    """The best possible lists: every document graded above 0, best first."""
    relevant = grade > 0
    query, grade = sorted_by_query(query[relevant], -grade[relevant].astype(np.float64))
    return Hits(query, ranks_in_group(query), -grade)


def sorted_by_query(query: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both, by query and then by value. Sorting each pair as one integer is several times as fast as a lexsort."""
    levels = np.unique(values)
    keys = query.astype(np.int64) << 32 | np.searchsorted(levels, values)
    keys.sort()
    return (keys >> 32).astype(query.dtype), levels[keys.astype(np.uint32)]


def ranks_in_group(groups: np.ndarray) -> np.ndarray:
    """Each row's rank from 1 in its run of equal group numbers."""
    starts = np.flatnonzero(groups[1:] != groups[:-1]) + 1
    steps = np.ones(len(groups), np.int32)
    steps[starts] -= np.diff(starts, prepend=0)
    return np.cumsum(steps, out=steps)


def safe_divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, and 0 where the denominator is 0: a query with nothing relevant scores 0."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)


def _flatten(lists: Sequence[Sequence[float | None]]) -> tuple[np.ndarray, np.ndarray]:
    query = np.repeat(np.arange(len(lists)), [len(grades) for grades in lists])
    return query, np.array([grade for grades in lists for grade in grades], np.float64)
