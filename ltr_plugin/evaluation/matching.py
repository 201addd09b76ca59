"""Finding each hit's judgment.

This is a hash join in which each query has its own stretch of the table. Runs come a query at a time, so the
look-ups stay in the processor's cache, which a general join on millions of rows does not manage.
"""

import numpy as np
import polars as pl

_SLOTS_A_JUDGMENT = 4
_HITS_AT_ONCE = 2**17


def matching_rows(hits: pl.DataFrame, judgments: pl.DataFrame) -> np.ndarray:
    """For each hit, the row of the judgments with its `query` and `doc_id`, or -1. Every query has judgments.

    Ids are known by a 64-bit hash, and are compared only within a query.
    """
    query, marks = judgments["query"].to_numpy(), judgments["doc_id"].hash().to_numpy()
    sizes = np.bincount(query) * _SLOTS_A_JUDGMENT
    starts = np.cumsum(sizes) - sizes

    def slots(query: np.ndarray, marks: np.ndarray) -> np.ndarray:
        return starts.take(query) + ((marks >> np.uint64(32)).view(np.int64) * sizes.take(query) >> 32)

    # Each slot heads a chain of the judgments that fall in it.
    own_slots = slots(query, marks)
    order = np.argsort(own_slots, kind="stable")
    shared = own_slots[order[1:]] == own_slots[order[:-1]]
    heads, following = np.full(sizes.sum(), -1, np.int32), np.full(len(order), -1, np.int32)
    following[order[:-1][shared]] = order[1:][shared]
    firsts = order[np.insert(~shared, 0, True)]
    heads[own_slots[firsts]] = firsts

    found = np.full(len(hits), -1, np.int32)
    for start in range(0, len(hits), _HITS_AT_ONCE):
        batch = hits.slice(start, _HITS_AT_ONCE)
        wanted = batch["doc_id"].hash().to_numpy()
        rows, candidates = np.arange(len(batch)), heads.take(slots(batch["query"].to_numpy(), wanted))
        while (open_rows := np.flatnonzero(candidates >= 0)).size:
            rows, candidates = rows[open_rows], candidates[open_rows]
            equal = marks.take(candidates) == wanted.take(rows)
            found[start + rows[equal]] = candidates[equal]
            candidates = np.where(equal, -1, following.take(candidates))
    return found
