"""Fetching feature values for a query's top hits, or for given documents."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from typing import Self

import numpy as np

from ltr_plugin.backends import backend_of
from ltr_plugin.backends.dialects import Dialect, Hit, OwnScore, clause_wrapper
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.clauses import is_too_many_clauses
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.hit_ids import HitIds
from ltr_plugin.cluster.indices import IDS_A_SEARCH, Index
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.query import parameters
from ltr_plugin.query.request import GIVEN_DOCUMENTS, IDS, PER_QUERY, SEQUENCE_NUMBERS, Request, preference_for

_SHORT_QUERY_CHARACTERS = 40
_GIVEN_NUMBERS = {"terms": {"_seq_no": mustache.to_json(parameters.DOC_IDS)}}
_NO_FEATURES = FeatureSet((Feature("(nothing)", {"match_all": {}}),))


@dataclass(frozen=True)
class LogRequest:
    """One query's parameter values, and either its `top` first-pass hits or the documents `doc_ids`.

    Those come in the index's order, unless `any_order` will do.
    """

    values: JsonMapping
    doc_ids: Sequence[str] = ()
    top: int = 0
    any_order: bool = False

    @property
    def preference(self) -> str:
        return preference_for(self.values[KEYWORDS])


@dataclass(frozen=True)
class Logged:
    """The documents found, with their feature values; `scores` are the first pass's, for `top` hits.

    Indices behind one alias can share an id. Judgments cannot tell such documents apart, so the first counts, and
    `copies` has a row of values for each.
    """

    doc_ids: list[str]
    scores: np.ndarray
    values: np.ndarray
    copies: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Logged"]) -> "Logged":
        scores, values = (
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
        copies = {doc_id: rows for part in parts for doc_id, rows in part.copies.items()}
        return cls([doc_id for part in parts for doc_id in part.doc_ids], scores, values, copies)

    def closest(self, distances: Callable[[str, np.ndarray], np.ndarray]) -> np.ndarray:
        """The values, with each repeated id's taken from the copy that is least distant."""
        values = self.values.copy()
        for doc_id, rows in self.copies.items():
            values[self.doc_ids.index(doc_id)] = rows[np.argmin(distances(doc_id, rows))]
        return values

    def rows_for(self, doc_ids: Sequence[str]) -> np.ndarray:
        """The values of these documents, in this order."""
        rows = {doc_id: row for row, doc_id in enumerate(self.doc_ids)}
        return self.values[[rows[doc_id] for doc_id in doc_ids]]


@dataclass(frozen=True)
class _Searches:
    """A dialect with its requests: for hits by id, and then for hits by number. `wrapper` goes around its clauses."""

    dialect: Dialect
    top_hits: Sequence[Request]
    documents: Sequence[Request]
    wrapper: str = "%s"

    @classmethod
    def of(cls, dialect: Dialect, first_pass: FirstPass, wrapper: str = "%s", *, scores: bool = False) -> Self:
        """With `scores`, the dialect's clause is the query."""
        query, filters = (PER_QUERY, ()) if scores else (None, (PER_QUERY,))
        top_hits, documents = [], []
        for naming, given in ((IDS, GIVEN_DOCUMENTS), (SEQUENCE_NUMBERS, _GIVEN_NUMBERS)):
            decorations = {**naming, **dialect.body_keys}
            top_hits.append(Request.top_hits(first_pass, decorations).filtered(PER_QUERY))
            documents.append(replace(Request.documents(first_pass, query, decorations), filters=(given, *filters)))
        return cls(dialect, top_hits, documents, wrapper)


class FeatureLogger:
    """Use it in a `with` block. Safe to share between threads.

    One that will be asked a great deal is given `many`, which other loggers may share. `as_written` lets a feature
    fail as the user's own query would. With the `part_ids` of a version that has these features, nothing is
    written to the cluster.
    """

    def __init__(
        self,
        cluster: Cluster,
        index: Index,
        featureset: FeatureSet,
        first_pass: FirstPass,
        *,
        many: HitIds | None = None,
        as_written: bool = False,
        part_ids: Sequence[str] = (),
    ) -> None:
        backend = backend_of(cluster)
        featureset = featureset if as_written else backend.safe_features(cluster, index, featureset)
        self._cluster, self._index, self._featureset = cluster, index, featureset
        wrapper = clause_wrapper(cluster, index.name) if many else "%s"
        self._usual = _Searches.of(backend.dialect(cluster, featureset, part_ids), first_pass, wrapper)
        alone = OwnScore.of(cluster, featureset) if many else None
        self._in_any_order = _Searches.of(alone, first_pass, scores=True) if alone else self._usual
        self._many = many
        self._for_features = partial(FeatureLogger, cluster, index, first_pass=first_pass, as_written=True)
        self._parts, self._lock = dict[tuple[str, ...], FeatureLogger](), threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for part in self._parts.values():
            part.__exit__(failure)
        # After a failure the cluster may be gone; what is left behind is small and unused.
        with suppress(ClusterError), self._cluster.pacer.without_retries(failure is not None):
            self._usual.dialect.close()

    def log(self, requests: Sequence[LogRequest]) -> list[Logged]:
        try:
            return self._together(requests)
        except ClusterError as error:
            if not is_too_many_clauses(error) or self._featureset is _NO_FEATURES:
                raise
        if len(requests) > 1:
            return [*self.log(requests[: len(requests) // 2]), *self.log(requests[len(requests) // 2 :])]
        return [self._in_parts(requests[0])]

    def _in_parts(self, request: LogRequest) -> Logged:
        """A query that is too long for all features at once. One that it is too long for alone is 0, as if served."""
        names = self._featureset.names
        found = self._part(_NO_FEATURES).log([request])[0]
        values = np.zeros((len(found.doc_ids), len(names)), np.float32)
        for half in (names[: len(names) // 2], names[len(names) // 2 :]):
            if half and (request.top or len(self._featureset.select(half)) < len(names)):
                part = self._featureset.select(half)
                logged = self._part(part).log([LogRequest(request.values, found.doc_ids)])[0]
                rows = [found.doc_ids.index(doc_id) for doc_id in logged.doc_ids]
                values[np.ix_(rows, [names.index(name) for name in part.names])] = logged.values
        return Logged(found.doc_ids, found.scores, values)

    def _part(self, featureset: FeatureSet) -> "FeatureLogger":
        with self._lock:
            if (key := tuple(featureset.names)) not in self._parts:
                self._parts[key] = self._for_features(featureset)
            return self._parts[key]

    def _together(self, requests: Sequence[LogRequest]) -> list[Logged]:
        limit = max(min(IDS_A_SEARCH, self._index.window_limit // len(self._index.members)), 1)
        owners, parts = [], []
        for place, request in enumerate(requests):
            for part in (
                [request]
                if request.top
                else (LogRequest(request.values, some) for some in chunks(request.doc_ids, limit))
            ):
                owners.append(place)
                parts.append(part)
        how = self._in_any_order if all(request.any_order for request in requests) else self._usual
        groups = _groups(parts, limit, how.dialect.slots if self._many else 1)
        ids = self._many if self._many and self._many.worthwhile else None
        pages = self._hits(how, [[parts[place] for place in group] for group in groups], ids)
        by_slot = defaultdict[int, dict[int, list[Hit]]](dict)
        for group, page in zip(groups, pages, strict=True):
            own = _shared_out(page, [parts[place].doc_ids for place in group]) if group[1:] else [page]
            for slot, (place, hits) in enumerate(zip(group, own, strict=True)):
                by_slot[slot][place] = hits
        read: dict[int, Logged] = {}
        for slot, hit_lists in by_slot.items():
            read.update(zip(hit_lists, _logged(how.dialect, list(hit_lists.values()), slot), strict=True))
        found: list[list[Logged]] = [[] for _ in requests]
        for place, owner in enumerate(owners):
            found[owner].append(read[place])
        return [
            pieces[0] if len(pieces) == 1 else Logged.joined([*_logged(how.dialect, [[]]), *pieces]) for pieces in found
        ]

    def _hits(self, how: _Searches, groups: Sequence[Sequence[LogRequest]], ids: HitIds | None) -> list[list[Hit]]:
        """With `ids`, documents go by number."""
        doc_ids = [[doc_id for request in group for doc_id in request.doc_ids] for group in groups]
        given: Sequence[Sequence[str | int]] | None = ids.numbers(doc_ids) if ids else doc_ids
        if given is None:
            return self._hits(how, groups, None)
        searches = [
            Search(self._body(how, group, documents, bool(ids)), group[0].preference)
            for group, documents in zip(groups, given, strict=True)
        ]
        pages = [reply["hits"]["hits"] for reply in how.dialect.send(self._index.name, searches)]
        if not ids:
            return pages
        stale = [own for own, asked, page in zip(doc_ids, given, pages, strict=True) if len(page) < len(set(asked))]
        ids.forget(doc_id for own in stale for doc_id in own)
        return pages if not stale and ids.name(pages) else self._hits(how, groups, None)

    def _body(
        self, how: _Searches, group: Sequence[LogRequest], documents: Sequence[str | int], by_number: bool
    ) -> str:
        clauses = (how.dialect.clause(request.values, slot) for slot, request in enumerate(group))
        features, first = how.wrapper % ",".join(clauses), group[0]
        if first.top:
            return how.top_hits[by_number].render(first.values, first.top, clause=features)
        size = min(len(documents) * self._index.shards, self._index.window_limit)
        return how.documents[by_number].render(first.values, size, documents, features)


def _groups(requests: Sequence[LogRequest], limit: int, slots: int) -> list[list[int]]:
    """The requests of each search. Short queries for a few documents share one, if they go to the same replicas."""
    groups, sharing = [], defaultdict(list)
    for place, request in enumerate(requests):
        short = len(request.values[KEYWORDS]) <= _SHORT_QUERY_CHARACTERS
        if slots > 1 and short and 0 < len(request.doc_ids) * slots <= limit:
            sharing[request.preference].append(place)
        else:
            groups.append([place])
    return groups + [list(group) for places in sharing.values() for group in chunks(places, slots)]


def _logged(dialect: Dialect, lists: Sequence[list[Hit]], slot: int = 0) -> Iterator[Logged]:
    hits = [hit for own in lists for hit in own]
    doc_ids = [hit["_id"] for hit in hits]
    scores, values = np.array([hit["_score"] for hit in hits], np.float32), dialect.read(hits, slot)
    for own, end in zip(lists, accumulate(map(len, lists)), strict=True):
        rows = slice(end - len(own), end)
        yield _without_copies(doc_ids[rows], scores[rows], values[rows])


def _shared_out(page: list[Hit], asked: Sequence[Sequence[str]]) -> list[list[Hit]]:
    """The hits of each query that shared a search, in the page's order."""
    slots, lists = defaultdict[str, set[int]](set), [list[Hit]() for _ in asked]
    for slot, doc_ids in enumerate(asked):
        for doc_id in doc_ids:
            slots[doc_id].add(slot)
    for hit in page:
        for slot in slots[hit["_id"]]:
            lists[slot].append(hit)
    return lists


def _without_copies(doc_ids: list[str], scores: np.ndarray, values: np.ndarray) -> Logged:
    if len(set(doc_ids)) == len(doc_ids):
        return Logged(doc_ids, scores, values)
    rows = defaultdict(list)
    for row, doc_id in enumerate(doc_ids):
        rows[doc_id].append(row)
    firsts = [own[0] for own in rows.values()]
    copies = {doc_id: values[own] for doc_id, own in rows.items() if own[1:]}
    return Logged(list(rows), scores[firsts], values[firsts], copies)
