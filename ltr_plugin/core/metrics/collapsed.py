"""NDCG of collapsed lists, for many sets of scores over the same rows."""

import numpy as np

from ltr_plugin.core.metrics.grouped import descending_keys
from ltr_plugin.core.metrics.rankings import ranks_in_group, safe_divide


class CollapsedNdcg:
    """Call it with a score for each row to get each query's NDCG, where a group shows only its best-scored row.

    Row by row, `query` numbers the queries from 0 and `group` their groups, which no two queries share. Equal scores
    go by `first_pass_rank` (from 1; 0 where unknown), and then by row. `ideal` is each query's best DCG.

    >>> ndcg = CollapsedNdcg(np.array([1, 0, 1]), np.zeros(3, int), np.array([0, 0, 1]), np.arange(3), np.ones(1), 1)
    >>> ndcg(np.array([3, 2, 1])).tolist(), ndcg(np.array([2, 3, 1])).tolist()
    ([1.0], [0.0])
    """

    def __init__(
        self,
        gains: np.ndarray,
        query: np.ndarray,
        group: np.ndarray,
        first_pass_rank: np.ndarray,
        ideal: np.ndarray,
        depth: int | None,
    ) -> None:
        tie_order = np.lexsort((first_pass_rank, first_pass_rank <= 0))
        self._gains, self._ideal, self._rows = gains[tie_order], ideal, np.lexsort((group, query))
        self._ties = np.argsort(tie_order)[self._rows].astype(np.uint64)
        self._starts = np.flatnonzero(np.diff(group[self._rows], prepend=-1))
        rank = ranks_in_group(query[self._rows[self._starts]])
        # Numbers of 16 bits get a radix sort.
        self._query = query[self._rows[self._starts]].astype(np.uint16 if len(ideal) < 2**16 else np.int64)
        self._discounts = (rank <= (depth or np.inf)) / np.log2(rank + 1.0)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        keys = descending_keys(scores)[self._rows].astype(np.uint64) << np.uint64(32) | self._ties
        best = np.minimum.reduceat(keys, self._starts)
        order = np.argsort(best)
        shown = best[order[np.argsort(self._query[order], kind="stable")]].astype(np.uint32)
        return safe_divide(
            np.bincount(self._query, self._gains[shown] * self._discounts, len(self._ideal)), self._ideal
        )
