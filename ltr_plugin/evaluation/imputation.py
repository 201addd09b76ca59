"""What the change between two systems would be if their unjudged hits had grades.

One number, the `level`, says how good some unjudged hits are. At 0 they are not relevant, at 1 they are like the judged
documents of their own query, and at 2 they all have the top grade. In between, they are a mix of the two nearest.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ltr_plugin.core.metrics import Metric, Rankings, gains
from ltr_plugin.core.metrics.rankings import Hits, sorted_by_query

_ROWS, _MAX_DRAWS = 100_000, 50


@dataclass(frozen=True)
class _List:
    """One system's lists. `places` are its hits' rows among the `known` grades followed by the unjudged hits."""

    query: np.ndarray
    rank: np.ndarray
    known: np.ndarray
    places: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, rankings: Rankings, depth: int | None, query: np.ndarray, ranks: pl.Series) -> "_List":
        hits, shown = rankings.hits.top(depth), np.flatnonzero(ranks.is_not_null().to_numpy())
        query, rank = np.append(hits.query, query[shown]), np.append(hits.rank, ranks.drop_nulls().to_numpy())
        order = np.argsort(query.astype(np.int64) << 32 | rank, kind="stable")
        places = np.append(np.arange(len(hits.query)), len(hits.query) + shown).astype(np.int32)
        return cls(query[order], rank[order], hits.grade, places[order], rankings.lengths)


class Imputation:
    """`unjudged` has each hit's `query`, and its `baseline` and `challenger` rank, which is null where not shown."""

    def __init__(self, metric: Metric, baseline: Rankings, challenger: Rankings, unjudged: pl.DataFrame) -> None:
        self._metric, self._query, self._known = metric, unjudged["query"].to_numpy(), baseline.ideal
        sides = {"baseline": baseline, "challenger": challenger}
        self._lists = [
            _List.of(rankings, metric.depth, self._query, unjudged[side]) for side, rankings in sides.items()
        ]
        judged_query, judged_gains, self._queries = (
            baseline.judged_query,
            gains(baseline.judged_grade),
            len(baseline.lengths),
        )
        self._grades = sorted_by_query(judged_query, judged_gains)[1]
        self._counts = np.bincount(judged_query, minlength=self._queries)
        self._totals = np.bincount(judged_query, judged_gains, self._queries)
        self.top = float(self._grades.max())
        self._draws = int(np.clip(_ROWS // (len(baseline.ideal.query) + len(unjudged)), 1, _MAX_DRAWS))
        # Each hit's draws are evenly spread, so that their mean has almost no noise.
        offsets = np.random.default_rng(0).random(len(unjudged))
        self._uniform = (offsets + np.arange(self._draws)[:, None] / self._draws) % 1

    def level(self, hits: np.ndarray, mean_gain: float) -> float:
        """The level at which the unjudged `hits` have this mean gain."""
        return float(np.interp(mean_gain, self._mean_gains(hits), (0, 1, 2)))

    def mean_gain(self, hits: np.ndarray, level: float) -> float:
        return float(np.interp(level, (0, 1, 2), self._mean_gains(hits)))

    def changes(self, levels: np.ndarray) -> np.ndarray:
        """Each query's expected change, given each unjudged hit's level."""
        grades = np.empty_like(self._uniform)
        for start in range(0, len(levels), _ROWS):
            rows = slice(start, start + _ROWS)
            grades[:, rows] = self._drawn(self._query[rows], self._uniform[:, rows], levels[rows])
        gaining = grades.any(axis=0)  # the others have no part in an ideal list
        query = self._repeated(np.append(self._known.query, self._query[gaining]))
        judged = Rankings.unranked(query, self._joined(self._known.grade, grades[:, gaining]).ravel())
        before, after = (self._values(each, grades, judged) for each in self._lists)
        return (after - before).reshape(self._draws, -1).mean(axis=0).round(12)

    def _mean_gains(self, hits: np.ndarray) -> tuple[float, float, float]:
        """At the levels 0, 1 and 2."""
        query = self._query[hits]
        return 0, (self._totals[query] / self._counts[query]).mean(), self.top

    def _drawn(self, query: np.ndarray, uniform: np.ndarray, levels: np.ndarray) -> np.ndarray:
        quantile = (uniform + levels - 1) / np.maximum(1 - abs(levels - 1), 1e-9)
        quantile = np.where(levels > 1, uniform / np.maximum(2 - levels, 1e-9), quantile)
        starts, counts = (np.cumsum(self._counts) - self._counts)[query], self._counts[query]
        drawn = self._grades[starts + (quantile.clip(0, 1 - 1e-9) * counts).astype(np.int64)]
        return np.select([quantile < 0, quantile >= 1], [0, self.top], drawn)

    def _values(self, lists: _List, grades: np.ndarray, judged: Rankings) -> np.ndarray:
        grades = self._joined(lists.known, grades)[:, lists.places].ravel()
        filled = Hits(self._repeated(lists.query), np.tile(lists.rank, self._draws), grades)
        return self._metric(judged.with_hits(filled, np.tile(lists.lengths, self._draws)))

    def _repeated(self, query: np.ndarray) -> np.ndarray:
        """Each draw has queries of its own, so that one call of the metric scores them all."""
        return (query + self._queries * np.arange(self._draws, dtype=np.int32)[:, None]).ravel()

    def _joined(self, known: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        return np.hstack([np.tile(known, (self._draws, 1)), drawn])
