"""The data behind the report's table of queries, kept to a size that can be mailed."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import polars as pl

from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.evaluation import Comparison, ResultLists

Titles = Callable[[Sequence[str]], Mapping[str, str]]

_OPEN_QUERIES = 200
_MAX_HITS = 10
_TEXT_BYTES = 1_500_000
_ID_BYTES = 800_000
_TITLE_BYTES = 100


def query_table(comparison: Comparison, lists: Mapping[str, ResultLists], titles: Titles | None) -> JsonObject:
    """Every query's values, in ten-thousandths, and both result lists for each system's biggest wins and losses."""
    names = [system.name for system in comparison.systems]
    judged = lists[names[0]].judged
    values = [np.asarray(comparison.per_query[name]) for name in names]
    opened = [_extremes(column - values[0], _OPEN_QUERIES // (len(names) - 1)) for column in values[1:]]
    depth = min(comparison.depth, _MAX_HITS)
    shown = [
        lists[name].top(depth, pl.col("query").is_in(queries))
        for name, queries in zip(names, [sorted(set().union(*opened)), *opened], strict=True)
    ]
    ids = pl.concat(hits["doc_id"] for hits in shown).unique(maintain_order=True).to_list()
    numbers, found = {doc_id: number for number, doc_id in enumerate(ids)}, titles(ids) if titles else {}
    has_texts = judged.texts != list(comparison.query_ids)
    return {
        "metric": comparison.metric,
        "depth": depth,
        "systems": names,
        "ids": _within(comparison.query_ids, _ID_BYTES if has_texts else _TEXT_BYTES),
        "texts": _within(judged.texts, _TEXT_BYTES) if has_texts else None,
        "values": [(column * 10_000).round().astype(int).tolist() for column in values],
        "opened": [[], *opened],
        "documents": [
            [_shorten(doc_id, _TITLE_BYTES), _shorten(str(found.get(doc_id) or ""), _TITLE_BYTES)] for doc_id in ids
        ],
        "lists": [_lists(hits, numbers) for hits in shown],
        "topGrade": judged.pairs["grade"].max(),
    }


def _extremes(changes: np.ndarray, count: int) -> list[int]:
    order, half = np.argsort(changes, kind="stable").tolist(), max(count // 2, 1)
    return sorted({*order[:half], *order[-half:]})


def _lists(hits: pl.DataFrame, numbers: Mapping[str, int]) -> dict[int, list[Json]]:
    lists: dict[int, list[Json]] = {}
    for query, doc_id, grade in hits.select("query", "doc_id", pl.col("grade").round(3)).iter_rows():
        lists.setdefault(query, []).append([numbers[doc_id], grade])
    return lists


def _within(texts: Sequence[str], budget: int) -> list[str]:
    """The texts, with the longest cut so that all fit in about this many bytes of the page."""
    column = pl.Series(texts, dtype=pl.String)
    # In the page's JSON these characters take six bytes each.
    escapes = 5 * column.str.count_matches(r"""[<>&'"\\\x00-\x1f]""").to_numpy()
    sizes = np.maximum(column.str.len_bytes().to_numpy(), 1)
    limit = 500
    while limit > 12 and (np.minimum(sizes, limit) * (1 + escapes / sizes)).sum() > budget:
        limit = limit * 9 // 10
    return [_shorten(text, limit) for text in texts]


def _shorten(text: str, limit: int) -> str:
    """At most `limit` bytes, and an ellipsis."""
    encoded = text.encode(errors="replace")
    return encoded[:limit].decode(errors="ignore") + ("…" if len(encoded) > limit else "")
