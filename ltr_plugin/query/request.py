"""One search request. Logging, timing, checking, evaluation and the stored template all build theirs here.

Its parts are JSON values with Mustache tags in their strings, or `Raw` text. They are made into text last, and once:
`render` then only fills in one query's values.
"""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import orjson

from ltr_plugin.core import mustache, sorts
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.hybrid import PIPELINE
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.queries import unreported
from ltr_plugin.query import parameters
from ltr_plugin.query.highlights import highlighting
from ltr_plugin.query.in_query import SCORE_OPTIONS, InQuery, with_model
from ltr_plugin.query.rescorers import Rescorer

# What the hits can carry in place of the first pass's own decorations.
NO_SOURCE: JsonObject = {"_source": False}
IDS = {"_source": False, "track_total_hits": False}
NO_FIELDS = {"stored_fields": "_none_"}
SEQUENCE_NUMBERS = {**NO_FIELDS, "seq_no_primary_term": True, "track_total_hits": False}

PER_QUERY = mustache.to_json(parameters.CLAUSE)
"""Stands for the `clause` that `render` is given."""
GIVEN_DOCUMENTS = {"ids": {"values": mustache.to_json(parameters.DOC_IDS)}}
"""Matches the `doc_ids` that `render` is given."""

_PREFERENCES = 8
# Any other key may decide the hits. A timeout is left out too, since a measurement needs the whole answer.
_DECORATING = {
    "_source",
    "fields",
    "docvalue_fields",
    "stored_fields",
    "script_fields",
    "highlight",
    "aggs",
    "aggregations",
    "suggest",
    "explain",
    "profile",
    "version",
    "seq_no_primary_term",
    "track_total_hits",
    "track_scores",
    "stats",
    "include_named_queries_score",
    "ext",
    "timeout",
}


@dataclass(frozen=True, eq=False)
class Request:
    """`options` are the body's other keys that decide the hits. `decorations` are those that only add to the reply.

    `filters` narrow the hits and change no score. With no `query`, every hit scores 0.
    `collapse` and `sort` arrange the hits that users see. Logging leaves them out. No engine rescores such a search,
    so the rescorers then become part of the query, in the way that `in_query` allows.
    A request equals only itself, so what is made from one can be cached by it.
    """

    query: Json = None
    options: JsonMapping = field(default_factory=dict)
    decorations: JsonMapping = field(default_factory=dict)
    filters: Sequence[Json] = ()
    rescorers: Sequence[Rescorer] = ()
    paging: JsonMapping = field(default_factory=lambda: {"size": mustache.to_json(parameters.HITS)})
    collapse: Json = None
    sort: Json = None
    in_query: InQuery | None = None
    unfiltered: Collection[str] = ()
    """The vector fields whose neighbours can only be filtered once they are found."""

    @classmethod
    def of(cls, first_pass: FirstPass) -> "Request":
        """The first pass, with any sources that widen it: the list that users see."""
        decorations = {key: value for key, value in first_pass.options.items() if key in _DECORATING}
        options = {key: value for key, value in first_pass.options.items() if key not in _DECORATING}
        collapse, sort = options.pop("collapse", None), options.pop("sort", None)
        if (fit := first_pass.fit).pipeline is not None:
            options[PIPELINE] = fit.pipeline
        return cls(
            first_pass.candidates_query, options, decorations, collapse=collapse, sort=sort, unfiltered=fit.unfiltered
        )

    @classmethod
    def top_hits(cls, first_pass: FirstPass, decorations: JsonMapping = NO_SOURCE) -> "Request":
        """The same matches by score, not collapsed, and with these decorations alone.

        A join's `inner_hits` would fail without stored fields.
        """
        whole = cls.of(first_pass)
        return cls(unreported(whole.query), unreported(whole.options), decorations)

    @classmethod
    def documents(cls, first_pass: FirstPass, query: Json = None, decorations: JsonMapping = NO_SOURCE) -> "Request":
        """The given documents, whether or not the first pass finds them, with the fields that it defines."""
        return cls(query, first_pass.field_options, decorations, (GIVEN_DOCUMENTS,))

    def hiding(self, fields: Sequence[str]) -> "Request":
        """With these fields left out of the hits' `_source`, unless a list or a parameter says what that holds."""
        usual = not self.decorations.keys() & {"stored_fields", "script_fields"}
        source = {} if (own := self.decorations.get("_source", usual)) is True else own
        if not fields or not isinstance(source, dict) or "exclude" in source or mustache.parameters(source):
            return self
        excludes = [own] if isinstance(own := source.get("excludes", []), str) else own
        return replace(self, decorations={**self.decorations, "_source": source | {"excludes": [*excludes, *fields]}})

    def filtered(self, *filters: Json) -> "Request":
        return replace(self, filters=(*self.filters, *filters))

    def rescored(self, *rescorers: Rescorer) -> "Request":
        return replace(self, rescorers=(*self.rescorers, *rescorers))

    @property
    def has_model_in_query(self) -> bool:
        return bool(self.rescorers and self.in_query and (self.collapse or self.sort))

    @property
    def filtered_query(self) -> Json:
        if not self.filters:
            return self.query
        filters = list(self.filters) if len(self.filters) > 1 else self.filters[0]
        return {"bool": {"filter": filters} if self.query is None else {"must": self.query, "filter": filters}}

    @property
    def first_sort_key(self) -> Json:
        """What decides whether the order is by relevance. The engine keeps no order among a script's parameters."""
        if sorts.by_relevance(self.sort):
            return "_score"
        return sorts.sort_keys(self.sort) if isinstance(self.sort, dict) else self.sort

    def to_json(self) -> JsonObject:
        """The search body, with its tags unfilled."""
        query = self.filtered_query
        if self.in_query and self.has_model_in_query:
            filters = self.in_query.filters(self.query, self.options.get("post_filter"), self.first_sort_key)
            body = highlighting(replace(self, rescorers=()).to_json(), query)
            body = {key: value for key, value in body.items() if key not in SCORE_OPTIONS}
            return body | {"query": with_model(query, self.options, self.rescorers, filters)}
        rescore = {"rescore": [rescorer.to_json() for rescorer in self.rescorers]} if self.rescorers else {}
        arranged = {key: part for key, part in (("collapse", self.collapse), ("sort", self.sort)) if part is not None}
        return {**self.paging, "query": query, **self.options, **arranged, **self.decorations, **rescore}

    def render(self, values: JsonMapping, size: int, doc_ids: Sequence[str | int] = (), clause: str = "") -> str:
        """The body for one query's parameter values. `clause` is JSON text."""
        own = {parameters.HITS: size, parameters.DOC_IDS: doc_ids, parameters.CLAUSE: orjson.Fragment(clause)}
        return self._renderer({**values, **own})

    @cached_property
    def _renderer(self) -> mustache.Renderer:
        return mustache.compile_text(mustache.as_text(self.to_json()))


def preference_for(text: str) -> str:
    """Replicas can score differently, so a query's text always goes to the same ones."""
    return f"ltr{zlib.crc32(text.encode()) % _PREFERENCES}"
