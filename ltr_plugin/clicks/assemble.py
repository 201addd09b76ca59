"""From rows of impressions and events, whatever their source, to a ClickLog."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.clicks.log import CARTED, CLICKED, PURCHASED, SHOWN, ClickLog
from ltr_plugin.clicks.marks import OF_A_HIT
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.io.tables import name_key
from ltr_plugin.io.tables.cells import abbreviate

MAX_RANK = 1000
NO_RANK = -1
# In an experiment a search that found nothing counts too. It gets one impression, at this rank, of no document.
EMPTY_PAGE_RANK = MAX_RANK - 1
_ACTION_NAMES = {
    SHOWN: ("impression", "impressions", "shown"),
    CLICKED: ("click", "clicked", "item_click", "result_click", "product_click", "click_through", "watch"),
    CARTED: ("add_to_cart", "added_to_cart", "cart", "add_to_basket"),
    PURCHASED: ("purchase", "purchased", "order", "buy"),
}
_LISTED_NAMES = 12


class Actions:
    """The meanings of event names, and a count of the names that have none. `own` adds names: {"tap": "click"}."""

    def __init__(self, own: Mapping[str, str] | None = None) -> None:
        usual = {name_key(name): action for action, names in _ACTION_NAMES.items() for name in names}
        kinds = {names[0]: action for action, names in _ACTION_NAMES.items()}
        self.known = usual | {name_key(name): choose(kinds, kind, "action") for name, kind in (own or {}).items()}
        self.others: Counter[str] = Counter()

    def meaning(self, name: str, events: int = 1) -> int | None:
        if name not in self.known and name_key(name) in self.known:
            self.known[name] = self.known[name_key(name)]
        if name not in self.known:
            self.others[name] += events
        return self.known.get(name)

    def skipped(self) -> dict[str, int]:
        names = ", ".join(abbreviate(name, 30) or "blank" for name, _ in self.others.most_common(_LISTED_NAMES))
        return {f"events that --action does not name ({names})": self.others.total()}


@dataclass(frozen=True)
class Factorized:
    """A column as codes into its sorted distinct values; -1 is a blank."""

    codes: np.ndarray
    values: pd.Index

    @classmethod
    def of(cls, texts: Sequence[str | None] | pa.ChunkedArray) -> "Factorized":
        """From strings and nulls, in a list or an Arrow array."""
        return cls(*_numbered(pd.array(texts, "string[pyarrow]")))

    def __getitem__(self, rows: slice | np.ndarray) -> "Factorized":
        return Factorized(self.codes[rows], self.values)

    def take(self, places: np.ndarray) -> "Factorized":
        return Factorized(np.append(self.codes, np.int32(-1))[places], self.values)


@dataclass(frozen=True)
class Events:
    """One entry a row of the source, in any order.

    `shown` marks impressions; the other rows are actions on one. `rank` counts from 0, or is NO_RANK. `query` holds
    texts, or ids where `has_text` is false. `query_id` is the log's own name for a query that also has a text.
    One row's mark holds for the other rows of its search, or of its hit.
    """

    search: np.ndarray
    query: Factorized
    doc: Factorized
    rank: np.ndarray
    action: np.ndarray
    shown: np.ndarray
    time: np.ndarray | None = None
    has_text: bool = True
    query_id: Factorized | None = None
    marks: Mapping[str, Factorized] = field(default_factory=dict)


def assemble(events: Events, where: str, skipped: Mapping[str, int] | None = None) -> ClickLog:
    """A search is one id with one query. Its rows for one document merge into the furthest action."""
    left_out = Counter(skipped)
    rows = np.flatnonzero(events.query.codes >= 0)
    left_out["rows with no query"] += len(events.search) - len(rows)
    if not len(rows):
        _check_usable(rows, where, +left_out)
    group_of_text, queries = _queries(events, rows)
    group = group_of_text[events.query.codes[rows]]
    search, _ = _numbered(events.search[rows].astype(np.int64) * len(queries) + group)

    merged, action = _merge(events, rows, search, left_out)
    marks = {role: _merged_mark(events, role, rows, search)[merged] for role in events.marks}
    rows, search, group = rows[merged], search[merged], group[merged]
    rank = events.rank[rows]
    has_page = np.bincount(search, events.shown[rows])[search] > 0
    _check_on_page(events, rows[has_page], search[has_page], action[has_page], where)
    placed = has_page & (rank != NO_RANK)
    kept = np.flatnonzero(placed & (rank < MAX_RANK))
    left_out["actions with no impression to match"] += int((~placed).sum())
    left_out[f"results below rank {MAX_RANK:,}"] += int(placed.sum()) - len(kept)
    _check_usable(action[kept], where, +left_out)

    if (longest := np.bincount(search[kept]).max()) > 2 * MAX_RANK:
        raise InputError(
            f"{where} has a search with {longest:,} results, more than the limit of {2 * MAX_RANK:,}. If its id names "
            "something larger than one search, name another column with --column search_id=NAME."
        )

    kept = kept[np.argsort(search[kept].astype(np.int64) * MAX_RANK + rank[kept], kind="stable")]
    rows, search = rows[kept], search[kept]
    docs = events.doc.values
    pair, keys = _numbered(group[kept].astype(np.int64) * len(docs) + events.doc.codes[rows])
    starts = np.diff(search, prepend=-1) > 0
    return ClickLog(
        search=np.cumsum(starts, dtype=np.int32) - 1,
        pair=pair,
        rank=rank[kept].astype(np.int16),
        action=action[kept],
        pairs=pd.DataFrame({"query": keys // len(docs), "doc": keys % len(docs)}),
        queries=queries,
        docs=docs,
        times=_search_times(events.time, rows, np.flatnonzero(starts)),
        depth=int(rank[kept].max()) + 1,
        skipped=dict(+left_out),
        marks=pd.DataFrame({role: mark[kept] for role, mark in marks.items()}),
    )


def _numbered(keys: np.ndarray | pd.api.extensions.ExtensionArray) -> tuple[np.ndarray, pd.Index]:
    codes, values = pd.factorize(keys, sort=True)
    return codes.astype(np.int32), pd.Index(values)


def _queries(events: Events, rows: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    values, codes = events.query.values, events.query.codes[rows]
    if not events.has_text:
        return np.arange(len(values), dtype=np.int32), pd.DataFrame({"query_id": values, "query": None})
    groups, queries = _group_spellings(values.tolist(), np.bincount(codes, minlength=len(values)))
    if events.query_id is not None:
        names = pd.DataFrame({"group": groups[codes], "id": events.query_id.codes[rows]}).drop_duplicates()
        if names["id"].is_unique and (names["id"] >= 0).all():
            first = names.groupby("group")["id"].min()
            queries.loc[first.index, "query_id"] = events.query_id.values[first.to_numpy()].to_numpy()
    return groups.astype(np.int32), queries


def _group_spellings(texts: list[str], counts: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Each text's group, and for each group its commonest spelling and an id that is the same in any log."""
    groups, keys = pd.factorize(np.array([normalize_query(text, "clicks") for text in texts], object), sort=True)
    order = np.lexsort((-np.arange(len(texts)), -counts, groups))
    commonest = [normalize_query(texts[at], "lookup") for at in order[np.diff(groups[order], prepend=-1) > 0]]
    ids = ["q" + hashlib.blake2b(key.encode(), digest_size=8).hexdigest() for key in keys]
    return groups, pd.DataFrame({"query_id": ids, "query": commonest})


def _merge(
    events: Events, rows: np.ndarray, search: np.ndarray, left_out: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """For each search and document: the row that best tells its rank, and the furthest action of all its rows."""
    keys = search.astype(np.int64) * len(events.doc.values) + events.doc.codes[rows]
    rank = events.rank[rows]
    precedence = np.where(rank == NO_RANK, 2 * MAX_RANK + 2, np.minimum(rank, MAX_RANK)).astype(np.int16)
    precedence[~events.shown[rows]] += MAX_RANK + 1
    order = np.argsort(keys * 4 * MAX_RANK + precedence, kind="stable")
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    merged = order[firsts]
    left_out["repeats of an impression"] += int(events.shown[rows].sum() - events.shown[rows[merged]].sum())
    return merged, np.maximum.reduceat(events.action[rows[order]], firsts)


def _merged_mark(events: Events, role: str, rows: np.ndarray, search: np.ndarray) -> pd.Categorical:
    """For each row, the first value that its search or its hit has."""
    mark, group = events.marks[role][rows], search
    if role in OF_A_HIT:
        group, _ = _numbered(search.astype(np.int64) * len(events.doc.values) + events.doc.codes[rows])
    known, first = np.flatnonzero(mark.codes >= 0)[::-1], np.full(group.max() + 1, -1, np.int32)
    first[group[known]] = mark.codes[known]
    return pd.Categorical.from_codes(first[group], mark.values)


def _search_times(time: np.ndarray | None, rows: np.ndarray, starts: np.ndarray) -> np.ndarray | None:
    if time is None:
        return None
    times = np.fmin.reduceat(time[rows], starts)
    return None if np.isnat(times).all() else times


def _check_on_page(events: Events, rows: np.ndarray, search: np.ndarray, action: np.ndarray, where: str) -> None:
    """Refuse a log whose clicks name documents in another way than its pages do.

    A click is off the page if its page lacks the document, unless it fills a rank that the page leaves free.
    """
    listed, clicks = events.shown[rows], np.count_nonzero(action)
    if 2 * np.count_nonzero(action[~listed]) <= clicks:
        return
    rank = events.rank[rows]
    place = search.astype(np.int64) * (MAX_RANK + 2) + rank
    off_page = ~listed & np.where(rank == NO_RANK, action == CLICKED, (action > SHOWN) & np.isin(place, place[listed]))
    if 2 * off_page.sum() > clicks:
        first = np.argmax(off_page)
        ids = events.doc.values[events.doc.codes[np.r_[rows[first], rows[listed & (search == search[first])][:3]]]]
        clicked, *page = (f"'{abbreviate(doc_id)}'" for doc_id in ids)
        raise InputError(
            f"{where}: {off_page.sum():,} of {clicks:,} clicks are on documents that their result page does not list, "
            f"such as {clicked} on a page with {', '.join(page)}. Log the same ids for results and for clicks. "
            "The User Behavior Insights plugin logs internal numbers unless each search sets object_id_field."
        )


def _check_usable(action: np.ndarray, where: str, left_out: Mapping[str, int]) -> None:
    reasons = "".join(f" Left out: {count:,} {reason}." for reason, count in left_out.items())
    if not len(action):
        raise InputError(f"{where} has no impression with a query, a document and a rank.{reasons}")
    if not action.any():
        raise InputError(f"{where} has {len(action):,} impressions and no click.{reasons}")
    if action.all():
        raise InputError(
            f"{where} has only clicked results. Click rates also need the results that were shown and not clicked."
        )
