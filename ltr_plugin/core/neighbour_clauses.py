"""Finding and changing the `knn` and `neural` clauses of a request, in either engine's form."""

import re
from collections.abc import Callable, Mapping

from ltr_plugin.core import mustache
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.template_tree import members, with_members

NEIGHBOURS = ("knn", "neural")
_EMBEDDING = ("neural", "neural_sparse")
_VECTOR_KEYS = ("vector", "query_vector")
# A clause under these finds no hits, or finds other documents than the hits.
_ELSEWHERE = ("must_not", "negative", "functions", "has_child", "has_parent", "params")
_ONE_TAG = re.compile(r"\{\{\s*([\w.-]+)\s*\}\}")
Change = Callable[[str, str, JsonObject], JsonObject]
"""Takes a clause's kind, field and options, and gives its new options."""


def with_neighbours(value: Json, change: Change) -> Json:
    """A query or a body, with each clause that finds neighbours changed."""
    if isinstance(value, list):
        return [with_neighbours(each, change) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: child if key in _ELSEWHERE else _changed(key, child, change) for key, child in value.items()}


def _changed(key: str, child: Json, change: Change) -> Json:
    if key in NEIGHBOURS and isinstance(child, list):
        return [_changed(key, each, change) for each in child]
    if key in NEIGHBOURS and isinstance(field := members(child).get("field"), str):
        return change(key, field, child)
    if key in NEIGHBOURS and len(own := members(child)) == 1 and isinstance([*own.values()][0], dict):
        return with_members(child, lambda field, options: change(key, field, options))
    return with_neighbours(child, change)


def neighbours_in(value: Json) -> list[tuple[str, str, JsonObject]]:
    """Each clause's kind, field and options."""
    found = []

    def note(kind: str, field: str, options: JsonObject) -> JsonObject:
        found.append((kind, field, options))
        return options

    with_neighbours(value, note)
    return found


def vector_parameters(value: Json) -> dict[str, str]:
    """Each parameter that gives a query vector, with the field that it searches."""
    return {
        name: field
        for _, field, options in neighbours_in(value)
        for key in _VECTOR_KEYS
        for name in mustache.parameters({"": members(options).get(key)})
    }


def with_listed_vectors(value: Json) -> Json:
    """A vector that is one plain tag is written with `toJson`, since the tag would give text."""

    def listed(key: str, given: Json) -> Json:
        text = given if isinstance(given, str) else "".join(map(str, mustache.pieces_of(given) or ()))
        return mustache.to_json(tag[1]) if key in _VECTOR_KEYS and (tag := _ONE_TAG.fullmatch(text)) else given

    return with_neighbours(value, lambda kind, field, options: with_members(options, listed))


def with_models(value: Json, models: Mapping[str, str]) -> Json:
    """Each clause that the engine embeds names its model: its own, that of its field, or else the one under ""."""

    def named(field: str, options: Json) -> Json:
        model = models.get(field, models.get(""))
        return options if not model or "model_id" in members(options) else _with_member(options, {"model_id": model})

    if isinstance(value, list):
        return [with_models(each, models) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: with_members(child, named) if key in _EMBEDDING else with_models(child, models)
        for key, child in value.items()
    }


def filtered(options: JsonObject, clause: Json, member: str = "") -> JsonObject:
    """A clause's options, so that it finds its k neighbours among the documents that pass a filter.

    `member` is template text to add where it has no filter of its own.
    """
    if "filter" in members(options):
        return with_members(
            options, lambda key, own: {"bool": {"must": clause, "filter": own}} if key == "filter" else own
        )
    return _with_member(options, member or {"filter": clause})


def _with_member(options: Json, member: JsonObject | str) -> Json:
    if not isinstance(options, dict):
        return options
    if not (pieces := mustache.pieces_of(options)) and isinstance(member, dict):
        return options | member
    added = [member] if isinstance(member, str) else [",", member]
    return mustache.spliced(*(pieces[:-1] if pieces else ["{", options]), *added, "}")
