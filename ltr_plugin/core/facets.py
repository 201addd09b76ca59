"""Clauses that are off while their parameter has no value, or is an empty list.

The engine's sections repeat for each item of a list, so only an inverted one can ask whether a list is empty.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.mustache import either_value, spliced
from ltr_plugin.core.neighbour_clauses import NEIGHBOURS
from ltr_plugin.core.queries import INNER_QUERIES, JOINS
from ltr_plugin.core.template_tree import with_items, with_members

ALL: JsonObject = {"match_all": {}}
NONE: JsonObject = {"match_none": {}}
_ALTERNATIVES = ("should", "must_not", "queries", "negative")


def with_facets(body: JsonObject, declared: Collection[str]) -> JsonObject:
    """The body, with the clauses of `post_filter` as facets, and those of the `declared` parameters wherever they are.

    A parameter that the query itself needs is no facet.
    """
    facets = set(_needed(body.get("post_filter"))) - {KEYWORDS, *_needed(body["query"])}
    if not (names := facets | set(declared)):
        return body
    switches = _Switches(names)
    return {
        key: switches.clause(value, ALL) if key in ("query", "post_filter") else switches.in_aggregations(key, value)
        for key, value in body.items()
    }


@dataclass(frozen=True)
class _Switches:
    names: Collection[str]

    def in_aggregations(self, key: str, value: Json) -> Json:
        """A facet's counts are usually filtered by the other facets. So are neighbours."""
        if key == "filter":
            return self.clause(value, ALL)
        return with_items(value, lambda each: with_members(each, self.in_aggregations))

    def clause(self, clause: Json, off: Json) -> Json:
        """`off` is what changes nothing in its place."""
        return with_items(clause, lambda each: self._one(each, off))

    def _one(self, clause: Json, off: Json) -> Json:
        needed = _needed(clause)
        if not (own := [name for name in needed if name in self.names]):
            return clause
        [(kind, body)] = clause.items() if isinstance(clause, dict) and len(clause) == 1 else [("", clause)]
        if isinstance(clause, str):  # the parameter is a clause, or a list of them
            return _leaf({"bool": {"must" if off == ALL else "should": clause}}, kind, own, off)
        if kind == "bool" and self._needs_a_facet(body):
            alternatives = {key: body[key] for key in ("should", "minimum_should_match")}
            one = self.clause({"bool": alternatives}, ALL)
            inner = {kind: with_members(body, lambda key, child: self._inside(kind, key, child))}
            inner[kind] |= {"should": one, "minimum_should_match": 1}
        elif kind == "range":
            inner = with_members(clause, self._bounds)
        elif kind in INNER_QUERIES:
            inner = {kind: with_members(body, lambda key, child: self._inside(kind, key, child))}
        elif kind in NEIGHBOURS:
            return with_members(clause, self.in_aggregations)
        else:
            return _leaf(clause, kind, own, off) if own == needed else clause
        is_whole = kind == "range" or kind in JOINS or self._only_facets(clause)
        return _unless_absent(own, inner, off) if is_whole and own == needed else inner

    def _needs_a_facet(self, body: Json) -> bool:
        """Whether a `bool` with other clauses too would match nothing once all its alternatives are off."""
        is_mixed = isinstance(body, dict) and body.keys() > {"should", "minimum_should_match"}
        return is_mixed and self._only_facets(body["should"]) and str(body["minimum_should_match"]) != "0"

    def _inside(self, kind: str, key: str, child: Json) -> Json:
        if key == "functions":
            return with_items(child, lambda function: with_members(function, self._function_filter))
        return self.clause(child, NONE if key in _ALTERNATIVES else ALL) if key in INNER_QUERIES[kind] else child

    def _function_filter(self, key: str, child: Json) -> Json:
        return self.clause(child, NONE) if key == "filter" else child

    def _bounds(self, key: str, value: Json) -> Json:
        if key not in ("gt", "gte", "lt", "lte", "from", "to"):
            return with_members(value, self._bounds)
        for name in (name for name in mustache.needed({"": value}) if name in self.names):
            value = either_value(name, value, None)
        return value

    def _only_facets(self, clause: Json) -> bool:
        """Whether nothing is left of it once they are off. The user's own sections count as something."""
        if isinstance(clause, list):
            return all(map(self._only_facets, clause))
        if not isinstance(clause, dict) or mustache.pieces_of(clause):
            return False
        body = clause.get(kind := next(iter(clause), ""), {})
        if kind in INNER_QUERIES and kind not in JOINS:
            plain = kind in ("bool", "dis_max") and isinstance(body, dict) and not mustache.pieces_of(body)
            return plain and all(self._only_facets(body[key]) for key in INNER_QUERIES[kind] if key in body)
        return any(name in self.names for name in mustache.needed(clause))


def _needed(clause: Json) -> list[str]:
    """On a search with text, or on one without."""
    return list(dict.fromkeys(name for given in ((), (KEYWORDS,)) for name in mustache.needed({"": clause}, given)))


def _leaf(clause: Json, kind: str, names: Sequence[str], off: Json) -> Json:
    """Off if any of its parameters is."""
    structured, written = mustache.parameters({"": clause}), clause
    for name in names:
        if not structured[name]:
            clause = either_value(name, clause, _if_false(written, name, off) if kind == "term" else off)
            continue
        one = _replaced(clause, mustache.to_json(name), [mustache.tag(name)]) if kind in ("terms", "ids") else clause
        clause = _unless_absent([name], either_value(f"{name}.size", clause, either_value(name, one, off)), off)
    return clause


def _if_false(term: JsonObject, name: str, off: Json) -> Json:
    """A section takes false for no value. It differs in that its tag writes something, and `_idfalse` is no field."""
    field = next(iter(term["term"]), "") if isinstance(term["term"], dict) else ""
    if field in ("", mustache.SPLICE):
        return off
    blank = {"exists": {"field": "_id" + mustache.section_text(f"{name}.size", mustache.tag(name), inverted=True)}}
    false = {"match": {field: {"query": "false", "lenient": True}}}
    return {"bool": {"should": [blank, false]} if off == ALL else {"must": false, "must_not": blank}}


def _unless_absent(names: Sequence[str], clause: Json, off: Json) -> Json:
    """The clause, or `off` if none of the parameters has a value."""
    switch: list[Json] = [",", [off]]
    for name in names:
        switch = mustache.section(name, *switch, inverted=True)
    return {"bool": {"should" if off == ALL else "must": spliced("[", [clause], *switch, "]")}}


def _replaced(value: Json, old: str, new: Json) -> Json:
    return new if value == old else with_members(value, lambda _, child: _replaced(child, old, new))
