"""A flat table: a row for each impression with a `clicked` flag, or a row for each event with an `action`."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.clicks.assemble import EMPTY_PAGE_RANK, MAX_RANK, NO_RANK, Actions, Events, Factorized
from ltr_plugin.clicks.columns import Column, Table
from ltr_plugin.clicks.log import CARTED, CLICKED, PURCHASED, SHOWN
from ltr_plugin.clicks.marks import CLIENT, MARK_NAMES, USER
from ltr_plugin.core.experiment import SWAP
from ltr_plugin.core.progress import log
from ltr_plugin.io.tables import name_key

FLAG_WORDS = dict.fromkeys(("true", "t", "yes", "y", "x"), 1.0) | dict.fromkeys(("false", "f", "no", "n"), 0.0)
_FLAGS = {"clicked": CLICKED, "carted": CARTED, "purchased": PURCHASED}
_OTHER_EVENT = -1


def flat_events(table: Table, actions: Actions) -> Events:
    for roles in (("query", "query_id"), ("doc_id",), ("rank",), ("clicked", "action")):
        table.require(*roles)
    columns = table.columns
    if counts := columns.get("impressions"):
        counts.cells.refuse(
            counts.cells.numbers(counts.name) != 1,
            f"'{counts.name}' is not 1, so this table holds totals. Click models need a row for each impression.",
        )
    action, shown = _actions(table, actions)
    used = action != _OTHER_EVENT
    rank, doc = _ranks(columns["rank"]), _ids(columns["doc_id"])
    if marks := {role: _ids(columns[role]) for role in MARK_NAMES if role in columns}:
        empty = (action == SHOWN) & (doc.codes < 0) & (rank == NO_RANK)
        rank[empty] = EMPTY_PAGE_RANK
        doc = Factorized(np.where(empty, 0, doc.codes + (doc.codes >= 0)), doc.values.insert(0, ""))
    table.refuse(used & (doc.codes < 0), f"'{columns['doc_id'].name}' is empty. Fill it in or delete the row.")
    table.refuse(shown & (rank == NO_RANK), f"'{columns['rank'].name}' is empty. Fill it in or delete the row.")

    query_id = _ids(columns["query_id"]) if "query_id" in columns else None
    query = columns["query"].factorized() if "query" in columns else query_id
    assert query
    if "search_id" in columns:
        search = _ids(columns["search_id"]).codes
        table.refuse(used & (search < 0), f"'{columns['search_id'].name}' is empty. Fill it in or delete the row.")
    elif query_id and "query" in columns and _names_searches(query_id.codes[shown], rank[shown]):
        search, query_id = query_id.codes, None
    else:
        search = _searches_by_order(table, query.codes, rank)

    rows = slice(None) if used.all() else np.flatnonzero(used)
    time = _times(columns["timestamp"]) if "timestamp" in columns else None
    if "clicked" not in columns:
        query = _with_searches_query(query, search)
    elif time is not None and "search_id" in columns and name_key(columns["search_id"].name).startswith("sess"):
        search = _searches_of_sessions(search, time)
    if user := marks.get(USER) or marks.get(CLIENT):  # ids may count each user's searches, or each file's
        search = _searches_of_users(search, user, shown)
    marks |= {SWAP: columns[SWAP].factorized()} if SWAP in columns else {}
    return Events(
        search[rows],
        query[rows],
        doc[rows],
        rank[rows],
        action[rows],
        shown[rows],
        None if time is None else time[rows],
        has_text="query" in columns,
        query_id=query_id and query_id[rows],
        marks={role: mark[rows] for role, mark in marks.items()},
    )


def _ids(column: Column) -> Factorized:
    if pa.types.is_floating(column.cells.table[0].type):
        column.cells.filter(column.cells.text(column.name).is_valid()).ids(column.name)  # refuses rounded ids
    return column.factorized()


def _actions(table: Table, actions: Actions) -> tuple[np.ndarray, np.ndarray]:
    """Each row's furthest action, and whether the row is an impression."""
    if "clicked" not in table.columns:
        names = table.columns["action"].factorized()
        counts = np.bincount(names.codes + 1, minlength=len(names.values) + 1).tolist()
        counted = zip(["", *names.values], counts, strict=True)
        kinds = [actions.meaning(name, count) if count else None for name, count in counted]
        action = np.array([_OTHER_EVENT if kind is None else kind for kind in kinds], np.int8)[names.codes + 1]
        return action, action == SHOWN
    action = np.zeros(len(table.lines), np.int8)
    for role, kind in _FLAGS.items():
        if flag := table.columns.get(role):
            numbers = flag.cells.numbers(flag.name, FLAG_WORDS, "Write 1 or 0, or true or false.")
            flag.cells.refuse(numbers < 0, f"'{flag.name}' is negative. Write 1 or 0, or true or false.")
            action[flag.spread(numbers > 0, False)] = kind
    return action, np.ones(len(action), bool)


def _ranks(column: Column) -> np.ndarray:
    """Ranks from 0. The table counts from 1 unless it has a 0."""
    numbers = column.cells.numbers(column.name)
    column.cells.refuse((numbers < 0) | (numbers % 1 > 0), f"'{column.name}' must be a whole number from 0 or 1.")
    ranks = np.minimum(numbers - (0 not in numbers), MAX_RANK)
    return column.spread(np.nan_to_num(ranks, nan=NO_RANK).astype(np.int16), NO_RANK)


def _times(column: Column) -> np.ndarray:
    return column.spread(column.cells.dates(column.name).to_numpy(), "NaT")


def _names_searches(ids: np.ndarray, rank: np.ndarray) -> bool:
    """Whether `query_id` is new for each search, as in User Behavior Insights."""
    return bool((ids >= 0).all() and np.diff(np.sort(ids.astype(np.int64) * (MAX_RANK + 1) + rank)).all())


def _with_searches_query(query: Factorized, search: np.ndarray) -> Factorized:
    """An event with no query takes that of its search, if the search has only one."""
    known = (query.codes >= 0) & (search >= 0)
    of_search = np.full(search.max() + 2, -1, np.int32)
    of_search[search[known]] = query.codes[known]
    of_search[search[known & (of_search[search] != query.codes)]] = -1
    return Factorized(np.where(known, query.codes, of_search[search]), query.values)


def _searches_of_users(search: np.ndarray, user: Factorized, shown: np.ndarray) -> np.ndarray:
    """An id whose pages were shown to several users names a search of each."""
    named = shown & (user.codes >= 0) & (search >= 0)
    viewer = np.full(search.max() + 2, -1, np.int32)
    viewer[search[named]] = user.codes[named]
    is_shared = np.isin(search, search[named & (viewer[search] != user.codes)])
    return pd.factorize(search.astype(np.int64) * (len(user.values) + 1) + np.where(is_shared, user.codes, -1))[0]


def _searches_of_sessions(session: np.ndarray, time: np.ndarray) -> np.ndarray:
    """A session may repeat a query. Time tells its searches apart, where the rows of a page share one."""
    moments, distinct = pd.factorize(time, sort=True, use_na_sentinel=False)
    search, keys = pd.factorize(session.astype(np.int64) * len(distinct) + moments, sort=True)
    return search if 2 * len(keys) <= len(search) else session


def _searches_by_order(table: Table, query: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """With no id, a search ends where the query changes or the rank stops rising."""
    if "clicked" not in table.columns:
        table.require("search_id")
    starts = np.r_[True, (np.diff(query) != 0) | (np.diff(rank) <= 0)]
    if starts.mean() > 0.5:
        log.warning(
            "%s has no search_id and is not in page order. That leaves ctr, coec and pbm right, but not the models "
            "that follow a user down a page.",
            table.source,
        )
    return np.cumsum(starts, dtype=np.int32)
