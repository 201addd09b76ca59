"""User Behavior Insights: query records and events, joined on `query_id`, which names one search."""

import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

import numpy as np

from ltr_plugin.clicks.assemble import EMPTY_PAGE_RANK, MAX_RANK, NO_RANK, Actions, Events, Factorized, assemble
from ltr_plugin.clicks.log import SHOWN, ClickLog
from ltr_plugin.clicks.marks import MARK_NAMES, OF_A_HIT
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.experiment import ARM, SWAP
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.progress import task
from ltr_plugin.io.tables.cells import cell_text

# The fields that are always read; nothing about the user is among them.
_FIELDS = (
    "query_id",
    "user_query",
    "timestamp",
    "application",
    "action_name",
    "query_response_hit_ids",
    "query_response_object_ids",
    "event_attributes.object.object_id",
    "event_attributes.position.ordinal",
)
_ATTRIBUTES = ("query_attributes", "event_attributes")
_LATEST_EPOCH_SECONDS = 1e11
_REPORT_EVERY = 10_000


def mark_keys(given: Mapping[str, str] | None, marked: bool) -> dict[str, str]:
    """Each mark's key in a record or its attributes: its role, unless the user has `given` another.

    Unless the log is read as `marked`, only swaps count.
    """
    roles = [SWAP, *(MARK_NAMES if marked else ())]
    for role in given if given and marked else ():
        choose(dict.fromkeys(roles), role, "role in User Behavior Insights")
    return {role: (given or {}).get(role, role).rpartition("_attributes.")[2] for role in roles}


def fields(marks: Mapping[str, str]) -> list[str]:
    return [*_FIELDS, *marks.values(), *(f"{place}.{key}" for place in _ATTRIBUTES for key in marks.values())]


def read_ubi(
    records: Iterable[tuple[str, JsonMapping]], where: str, actions: Actions, marks: Mapping[str, str]
) -> ClickLog:
    """Read records of both kinds in any order. Each comes with its place, for messages. `marks` are `mark_keys`."""
    searches = _Searches(actions, marks)
    with task("Reading User Behavior Insights", unit="records") as advance:
        for count, (place, record) in enumerate(records, 1):
            try:
                searches.add(record)
            except (AttributeError, TypeError, ValueError, OverflowError) as error:
                raise InputError(f"{place}: not a User Behavior Insights record ({error}).") from error
            if not count % _REPORT_EVERY:
                advance(_REPORT_EVERY)
    return assemble(searches.events(), where, {**searches.skipped, **actions.skipped()})


class _Searches:
    """What the records say, gathered as numbers."""

    def __init__(self, actions: Actions, marks: Mapping[str, str]) -> None:
        self.actions = actions
        self.keys = marks
        self.search_marks: dict[str, dict[int, str]] = {role: {} for role in marks if role not in OF_A_HIT}
        self.event_marks: dict[str, list[str | None]] = {role: [] for role in marks if role in OF_A_HIT}
        self.numbers: dict[str, int] = {}
        self.docs: dict[str, int] = {}
        self.applications: dict[str | None, int] = {}
        self.texts: dict[int, str] = {}
        self.times: dict[int, float] = {}
        self.hits: dict[int, array[int]] = {}
        self.rows = array("i")  # search, document, ordinal, action and application of each event
        self.skipped: Counter[str] = Counter()

    def add(self, record: JsonMapping) -> None:
        name = record.get("action_name")
        action = None if name is None else self.actions.meaning(name)
        if action is None and (name is not None or "event_attributes" in record):
            self.skipped["events with no action_name"] += name is None
        elif record.get("query_id") in (None, ""):
            self.skipped["records with no query_id"] += 1
        elif action is None:
            self._add_query(self._search(record), record)
        else:
            self._add_event(self._search(record), action, record)

    def _search(self, record: JsonMapping) -> int:
        search = self.numbers.setdefault(str(record["query_id"]), len(self.numbers))
        text = str(record.get("user_query") or "").strip()
        if text and (search not in self.texts or "action_name" not in record):
            self.texts[search] = text
        if timestamp := record.get("timestamp"):
            self.times[search] = min(_epoch_seconds(timestamp), self.times.get(search, np.inf))
        for role, values in self.search_marks.items():
            if (search not in values or "action_name" not in record) and (value := self._mark(record, role)):
                values[search] = value
        return search

    def _mark(self, record: JsonMapping, role: str) -> str | None:
        for place in (*map(record.get, _ATTRIBUTES), record):
            if isinstance(place, dict) and (value := place.get(self.keys[role])) is not None:
                return (cell_text(value) or "").strip() or None
        return None

    def _doc(self, doc_id: object) -> int:
        return self.docs.setdefault(str(doc_id), len(self.docs))

    def _add_query(self, search: int, record: JsonMapping) -> None:
        if hits := record.get("query_response_hit_ids") or record.get("query_response_object_ids"):
            self.hits[search] = array("i", map(self._doc, hits if isinstance(hits, list) else [hits]))
        elif ARM in self.keys:
            self.hits.setdefault(search, array("i"))

    def _add_event(self, search: int, action: int, record: JsonMapping) -> None:
        attributes = record.get("event_attributes") or {}
        doc_id = (attributes.get("object") or {}).get("object_id")
        if doc_id is None or not str(doc_id).strip():
            self.skipped["events with no object_id"] += 1
            return
        ordinal = (attributes.get("position") or {}).get("ordinal")
        if isinstance(ordinal, dict):  # schema 1.0
            ordinal = ordinal.get("index")
        try:
            rank = NO_RANK if ordinal is None else min(max(int(ordinal), NO_RANK), MAX_RANK + 1)
        except ValueError:
            raise ValueError(f"the ordinal {ordinal!r:.60} is not a whole number") from None
        application = self.applications.setdefault(record.get("application"), len(self.applications))
        self.rows.extend((search, self._doc(doc_id), rank, action, application))
        for role, values in self.event_marks.items():
            values.append(sys.intern(value) if (value := self._mark(record, role)) else None)

    def events(self) -> Events:
        """A search's page is its impression events or, where it has none with a rank, its list of hits."""
        search, doc, ordinal, action, application = np.frombuffer(self.rows, np.int32).reshape(-1, 5).T
        counts_from_zero = np.bincount(application, ordinal == 0) > 0
        rank = np.where(ordinal == NO_RANK, NO_RANK, ordinal - 1 + counts_from_zero[application])
        has_page = np.bincount(search, (action == SHOWN) & (rank != NO_RANK), len(self.numbers)) > 0
        listed = np.frombuffer(array("i", self._listed(has_page)), np.int32).reshape(-1, 3).T
        search, doc, rank = (np.r_[ours, theirs] for ours, theirs in zip((search, doc, rank), listed, strict=True))
        action = np.r_[action, np.full(listed.shape[1], SHOWN)].astype(np.int8)

        numbers = range(len(self.numbers))
        seconds = np.array([self.times.get(number, np.nan) for number in numbers])
        marks = {
            role: Factorized.of([values.get(number) for number in numbers]).take(search)
            for role, values in self.search_marks.items()
        }
        marks |= {role: Factorized.of(values + [None] * listed.shape[1]) for role, values in self.event_marks.items()}
        return Events(
            search=Factorized.of(list(self.numbers)).codes[search],
            query=Factorized.of([self.texts.get(number) for number in numbers]).take(search),
            doc=Factorized.of(list(self.docs)).take(doc),
            rank=rank,
            action=action,
            shown=(action == SHOWN) & (rank != NO_RANK),
            time=np.rint(seconds * 1000).astype("datetime64[ms]")[search],
            marks={role: mark for role, mark in marks.items() if len(mark.values)},
        )

    def _listed(self, has_page: np.ndarray) -> Iterator[int]:
        for search, hits in self.hits.items():
            if not has_page[search]:
                for rank, doc in enumerate(hits):
                    yield from (search, doc, rank)
                if not hits:
                    yield from (search, self._doc(""), EMPTY_PAGE_RANK)


def _epoch_seconds(timestamp: str | float) -> float:
    if isinstance(timestamp, str) and not timestamp.isdigit():
        moment = datetime.fromisoformat(timestamp)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    number = float(timestamp)
    return number / 1000 if number > _LATEST_EPOCH_SECONDS else number
