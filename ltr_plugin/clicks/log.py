"""A click log as integer arrays, and the two summaries of it that the click models fit on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

SHOWN, CLICKED, CARTED, PURCHASED = range(4)


@dataclass(frozen=True)
class RankCounts:
    """Impressions and clicks, counted for each pair at each rank."""

    pair: np.ndarray
    rank: np.ndarray
    shown: np.ndarray
    clicks: np.ndarray


@dataclass(frozen=True)
class PageRow:
    """The nth result of every distinct page that has one. `repeats` is how often each page occurred."""

    pair: np.ndarray
    rank: np.ndarray
    clicked: np.ndarray
    repeats: np.ndarray
    earlier_clicks: np.ndarray
    later_clicks: np.ndarray

    def __len__(self) -> int:
        return len(self.pair)


@dataclass(frozen=True)
class ClickLog:
    """One array entry an impression, ordered by search and then by rank.

    `pair` points into `pairs` (columns `query` and `doc`), and those into `queries` (`query_id`, `query`) and `docs`.
    `rank` counts from 0. `action` is the furthest step taken, from SHOWN to PURCHASED. `search` points into `times`
    (UTC), which is None for a log without them. `skipped` counts what the reader left out, by reason. `marks` has
    a row an impression and a categorical column for each of an experiment's marks, if they were asked for and found.
    """

    search: np.ndarray
    pair: np.ndarray
    rank: np.ndarray
    action: np.ndarray
    pairs: pd.DataFrame
    queries: pd.DataFrame
    docs: pd.Index
    times: np.ndarray | None
    depth: int
    skipped: Mapping[str, int] = field(default_factory=dict)
    marks: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __len__(self) -> int:
        return len(self.search)

    @cached_property
    def clicked(self) -> np.ndarray:
        return self.action >= CLICKED

    @cached_property
    def starts(self) -> np.ndarray:
        """The first impression of each search."""
        return np.flatnonzero(np.diff(self.search, prepend=-1))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts, append=len(self))

    @property
    def search_queries(self) -> np.ndarray:
        return self.pairs["query"].to_numpy()[self.pair[self.starts]]

    @property
    def search_times(self) -> np.ndarray | None:
        return None if self.times is None else self.times[self.search[self.starts]]

    def searches_by_query(self) -> np.ndarray:
        return np.bincount(self.search_queries, minlength=len(self.queries))

    def only(self, searches: np.ndarray) -> "ClickLog":
        """The searches that a mask picks. Pairs keep their numbers, so a model of one part can score another."""
        kept = np.repeat(searches, self.lengths)
        return replace(
            self,
            search=self.search[kept],
            pair=self.pair[kept],
            rank=self.rank[kept],
            action=self.action[kept],
            marks=self.marks if self.marks.empty else self.marks[kept],
        )

    def by_pair(self, pair: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(pair, values, len(self.pairs))

    def by_rank(self, rank: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(rank, values, self.depth)

    @cached_property
    def cells(self) -> RankCounts:
        keys = (self.pair.astype(np.int64) * self.depth + self.rank) * 2 + self.clicked
        keys.sort()
        firsts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
        pair, rank = np.divmod(keys[firsts] >> 1, self.depth)
        shown = np.diff(firsts, append=len(keys))
        return RankCounts(pair, rank, shown.astype(float), np.add.reduceat(keys & 1, firsts).astype(float))

    @cached_property
    def clicks_by_pair(self) -> np.ndarray:
        return self.by_pair(self.cells.pair, self.cells.clicks)

    @cached_property
    def rows(self) -> list[PageRow]:
        """The distinct pages from the top down. Longer pages come first, so each row is a prefix of the one above."""
        marks = pd.util.hash_array((self.pair.astype(np.int64) * self.depth + self.rank) * 2 + self.clicked)
        _, pages, repeats = np.unique(np.add.reduceat(marks, self.starts), return_index=True, return_counts=True)
        order = np.lexsort((self.pair[self.starts[pages]], -self.lengths[pages]))
        pages, repeats = pages[order], repeats[order].astype(float)
        starts, lengths = self.starts[pages], self.lengths[pages]
        clicks = np.add.reduceat(self.clicked, self.starts, dtype=np.int32)[pages]
        rows, earlier = [], np.zeros(len(pages), np.int32)
        for place, size in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0]))):
            at = starts[:size] + place
            clicked, earlier = self.clicked[at], earlier[:size]
            later = clicks[:size] - earlier - clicked
            rows.append(PageRow(self.pair[at], self.rank[at], clicked, repeats[:size], earlier > 0, later > 0))
            earlier = earlier + clicked
        return rows

    def total_by_pair(self, values: list[np.ndarray]) -> np.ndarray:
        """Add up one value for each entry of `rows`, counting a page as often as it occurred."""
        weighted = [value * row.repeats for row, value in zip(self.rows, values, strict=True)]
        return self.by_pair(np.concatenate([row.pair for row in self.rows]), np.concatenate(weighted))
