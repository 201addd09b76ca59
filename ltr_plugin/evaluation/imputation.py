"""What the change between two systems would be if their unjudged hits had grades.

One number, the `level`, says how good some unjudged hits are. At 0 they are not relevant, at 1 they are like the judged
documents of their own query, and at 2 they all have the top grade. In between, they are a mix of the two nearest.
"""

import numpy as np
import polars as pl

from ltr_plugin.core.metrics import Metric, Rankings, gains
from ltr_plugin.core.metrics.rankings import Hits

_ROWS, _MAX_DRAWS = 100_000, 50


class Imputation:
    """`unjudged` has each hit's `query`, and its `baseline` and `challenger` rank, which is null where not shown."""

    def __init__(self, metric: Metric, baseline: Rankings, challenger: Rankings, unjudged: pl.DataFrame) -> None:
        self._metric, self._unjudged, self._query = metric, unjudged, unjudged["query"].to_numpy()
        self._rankings = {"baseline": baseline, "challenger": challenger}
        judged_query, self._queries = baseline.judged_query, len(baseline.lengths)
        self._grades = gains(baseline.judged_grade[np.lexsort((baseline.judged_grade, judged_query))])
        counts = np.bincount(judged_query, minlength=self._queries)
        self._starts, self._counts = (np.cumsum(counts) - counts)[self._query], counts[self._query]
        self._typical = np.bincount(judged_query, gains(baseline.judged_grade))[self._query] / self._counts
        self.top = float(self._grades.max())
        self._draws = int(np.clip(_ROWS // (len(baseline.ideal.query) + len(unjudged)), 1, _MAX_DRAWS))
        # Each hit's draws are evenly spread, so that their mean has almost no noise.
        offsets = np.random.default_rng(0).random(len(unjudged))
        self._uniform = (offsets + np.arange(self._draws)[:, None] / self._draws) % 1

    def level(self, hits: np.ndarray, mean_gain: float) -> float:
        """The level at which the unjudged `hits` have this mean gain."""
        return float(np.interp(mean_gain, (0, self._typical[hits].mean(), self.top), (0, 1, 2)))

    def mean_gain(self, hits: np.ndarray, level: float) -> float:
        return float(np.interp(level, (0, 1, 2), (0, self._typical[hits].mean(), self.top)))

    def changes(self, levels: np.ndarray) -> np.ndarray:
        """Each query's expected change, given each unjudged hit's level."""
        quantile = (self._uniform + levels - 1) / np.maximum(1 - abs(levels - 1), 1e-9)
        quantile = np.where(levels > 1, self._uniform / np.maximum(2 - levels, 1e-9), quantile)
        drawn = self._grades[self._starts + (quantile.clip(0, 1 - 1e-9) * self._counts).astype(np.int64)]
        grades = np.select([quantile < 0, quantile >= 1], [0, self.top], drawn)
        known = self._rankings["baseline"].ideal
        ideal = self._repeated(np.append(known.query, self._query)), self._joined(known.grade, grades).ravel()
        before, after = (self._values(side, grades, *ideal) for side in self._rankings)
        return (after - before).reshape(self._draws, -1).mean(axis=0).round(12)

    def _values(self, side: str, grades: np.ndarray, judged_query: np.ndarray, judged_grade: np.ndarray) -> np.ndarray:
        rankings, shown = self._rankings[side], self._unjudged[side].is_not_null().to_numpy()
        hits = rankings.hits.top(self._metric.depth)
        query = np.append(hits.query, self._query[shown])
        rank = np.append(hits.rank, self._unjudged[side].drop_nulls().to_numpy())
        order = np.lexsort((rank, query))
        grades = self._joined(hits.grade, grades[:, shown])[:, order].ravel()
        filled = Hits(self._repeated(query[order]), np.tile(rank[order], self._draws), grades)
        return self._metric(Rankings(filled, np.tile(rankings.lengths, self._draws), judged_query, judged_grade))

    def _repeated(self, query: np.ndarray) -> np.ndarray:
        """Each draw has queries of its own, so that one call of the metric scores them all."""
        return (query + self._queries * np.arange(self._draws)[:, None]).ravel()

    def _joined(self, known: np.ndarray, drawn: np.ndarray) -> np.ndarray:
        return np.hstack([np.tile(known, (self._draws, 1)), drawn])
