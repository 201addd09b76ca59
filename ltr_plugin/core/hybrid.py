"""A first pass that is already hybrid, as one plain query whose hits an engine can rescore.

OpenSearch's `hybrid` query rescores each part and then normalises, so its scores would not be the model's.
Elasticsearch's top-level `knn` lies outside the query, where no filter or rule of ours reaches it.
Each becomes a query with sources of its own. So does a `bool` of words and neighbours, which then share the window.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.facets import NONE
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.neighbour_clauses import filtered, neighbours_in, with_neighbours
from ltr_plugin.core.queries import full_text_clauses, unreported, walk
from ltr_plugin.core.sources import Source
from ltr_plugin.core.template_tree import members, with_items, with_members

PIPELINE = "search_pipeline"
DEFAULT_SIZE = 10
_BOOL_FILTERS = {"filter", "must_not", "minimum_should_match"}


@dataclass(frozen=True)
class Share:
    """A source's place in the window: its `nearest` hits get `lift` more, and all count `weight` times."""

    weight: float = 1.0
    nearest: int = 0
    lift: float = 0.0

    def of(self, source: Source) -> Source:
        query = source.query
        if self.nearest and self.nearest == cut_at(query):
            query = {"function_score": {"query": query, "weight": self.lift, "boost_mode": "sum"}}
        elif self.nearest:
            fewer = with_neighbours(unreported(query), lambda kind, name, options: self._with_k(options))
            query = {"bool": {"should": [query, {"constant_score": {"filter": fewer, "boost": self.lift}}]}}
        return replace(source, query=query, weight=self.weight)

    def _with_k(self, options: JsonObject) -> JsonObject:
        return with_members(options, lambda key, value: self.nearest if key == "k" else value)


@dataclass(frozen=True)
class Fit:
    """What the index and the judged queries tell about a hybrid first pass. A model keeps it.

    `encoders` embed its query vectors. `pipeline` is what a model's search keeps of its search pipeline, or None for
    the index's default. `models` are those that the pipeline gives to `neural` clauses, which it finds only in
    some places. The graphs of the `unfiltered` fields take no filter. `shares` go by a source's name.
    """

    encoders: Mapping[str, str] = field(default_factory=dict)
    pipeline: JsonObject | None = None
    models: Mapping[str, str] = field(default_factory=dict)
    unfiltered: tuple[str, ...] = ()
    shares: Mapping[str, Share] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "Fit":
        shares = {name: Share(**share) for name, share in data["shares"].items()}
        return cls(**{**data, "unfiltered": tuple(data["unfiltered"]), "shares": shares})


def is_fused(query: Json) -> bool:
    """Whether it is OpenSearch's `hybrid` query."""
    return isinstance(query, dict) and "queries" in members(query.get("hybrid"))


def is_hybrid(body: JsonMapping) -> bool:
    return is_fused(body["query"]) or "knn" in body or bool(neighbours_in(body["query"]))


def cut_at(query: Json) -> int:
    """The k of a query that only finds neighbours; 0 for any other, and where a parameter or a radius decides."""
    found = neighbours_in(query)
    k = members(found[0][2]).get("k") if len(found) == 1 and _only_neighbours(query) else 0
    return k if isinstance(k, int) else 0


def narrowed(query: Json, clause: Json) -> JsonObject:
    inner = with_neighbours(query, lambda kind, name, options: filtered(options, clause))
    return {"bool": {"must": inner, "filter": clause}}


def split(body: JsonMapping, size: int, where: str) -> tuple[JsonObject, tuple[Source, ...]]:
    """The body with its words as the query, and its other parts. Their sum matches what the user's search does."""
    query, options = body["query"], {key: value for key, value in body.items() if key not in ("knn", PIPELINE)}
    if is_fused(query) and "min_score" in body:
        raise InputError(f"{where} has a `min_score` on fused scores, which a model's search does not have. Remove it.")
    parts = _fused_parts(query["hybrid"], where) if is_fused(query) else _alternatives(query)
    if any(is_fused({key: value}) for key, value in walk(parts)):
        raise InputError(f"{where} has a `hybrid` query inside another query or a section. Make it the whole `query`.")
    if "knn" in body:
        parts = [*(part for part in parts if part != NONE), *_top_level(body["knn"], size, where)]
    words = next((part for part in parts if not neighbours_in(part)), parts[0])
    others = [(place, part) for place, part in enumerate(parts, 1) if part is not words]
    return options | {"query": words}, tuple(Source(_name(*each, others), each[1], own=True) for each in others)


def _name(place: int, part: Json, others: Sequence[tuple[int, Json]]) -> str:
    kinds = {number: next((kind for kind, _, _ in neighbours_in(each)), "query") for number, each in others}
    return (
        f"{kinds[place]} {place}"
        if kinds[place] == "query" or [*kinds.values()].count(kinds[place]) > 1
        else kinds[place]
    )


def _fused_parts(hybrid: JsonObject, where: str) -> list[Json]:
    own = members(hybrid)
    if mustache.pieces_of(hybrid) and any("{{" in piece for piece in hybrid[mustache.SPLICE] if isinstance(piece, str)):
        raise InputError(f"{where} has a section around a key of its `hybrid` query. Put it inside that key's value.")
    queries, listed = own["queries"], list[Json]()
    with_items(queries, listed.append)
    if not listed or not all(isinstance(each, dict) for each in listed):
        raise InputError(f"{where} has a `hybrid` query whose `queries` is not a list of queries.")

    def alone(part: Json) -> Json:
        """Inside the sections that stand around it."""
        return {"bool": {"should": with_items(queries, lambda each: each if each is part else NONE)}}

    parts = list(map(alone, listed)) if mustache.pieces_of(queries) else listed
    return [narrowed(part, own["filter"]) for part in parts] if "filter" in own else parts


def _alternatives(query: Json) -> list[Json]:
    """A `bool` of optional clauses as its words, and each clause of neighbours under the same filters."""
    body = members(query).get("bool")
    if not isinstance(body, dict) or not isinstance(clauses := body.get("should"), list) or mustache.pieces_of(query):
        return [query]
    rest = {key: value for key, value in body.items() if key != "should"}
    near = [each for each in clauses if _only_neighbours(each)]
    words = [each for each in clauses if each not in near]
    is_plain = rest.keys() <= _BOOL_FILTERS and str(rest.get("minimum_should_match", 1)) == "1"
    if not (near and words and is_plain and all(isinstance(each, dict) for each in clauses)):
        return [query]
    filters = {key: value for key, value in unreported(rest).items() if key != "minimum_should_match"}
    bound = [{"bool": {"must": each, **filters}} if filters else each for each in near]
    return [{"bool": body | {"should": words}}, *bound]


def _only_neighbours(query: Json) -> bool:
    """Whether no clause beside those that find neighbours matches the query text."""
    others = full_text_clauses(with_neighbours(query, lambda kind, name, options: {}))
    return bool(neighbours_in(query)) and not mustache.parameters({"": others})


def _top_level(knn: Json, size: int, where: str) -> list[Json]:
    """With no `k`, the engine finds as many neighbours as a page has hits."""
    searches = knn if isinstance(knn, list) else [knn]
    if not searches or not all(isinstance(each, dict) and isinstance(each.get("field"), str) for each in searches):
        raise InputError(
            f'{where} has a top-level `knn` with no "field", or with a section among its keys. '
            "Write it as a `knn` query, beside your words under `should` of a `bool`."
        )
    return [{"knn": {"k": size} | each} for each in searches]
