"""Template text for the parts of a search body that an application passes as parameters.

The engine's `toJson` writes a string as it is, so a string could bring any structure with it. Each part is therefore
written only once it is known to be an object. `toUpperCase` is a method of strings alone: OpenSearch 3 finds it, and
OpenSearch 2 fails the search on finding it. Elasticsearch calls no methods, and has `_not_text` instead.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.mustache import IF_SCALAR, Raw, either, to_json
from ltr_plugin.core.neighbour_clauses import filtered, with_neighbours
from ltr_plugin.core.queries import counted_alone
from ltr_plugin.core.sorts import sort_keys
from ltr_plugin.core.template_tree import with_items, with_members
from ltr_plugin.query.parameters import AGGREGATIONS, AGGS, BY_NUMBER, FILTER, HIGHLIGHT, POST_FILTER, SORT, SOURCE

IF_TEXT = "toUpperCase"
_OBJECTS = (FILTER, POST_FILTER, AGGS, AGGREGATIONS, HIGHLIGHT)
_SOURCE_KEYS = [f"{key}{test}" for key in ("includes", "excludes", "include", "exclude") for test in (".size", "")]
_EVERYTHING = '{"match_all": {} }'


@dataclass(frozen=True)
class ApplicationParts:
    """`names` are the parts that the template takes. The rest is what its engine's Mustache can do."""

    names: Collection[str]
    has_probes: bool = True
    calls_methods: bool = True

    def filter(self, mark: str | None, where_in_query: Callable[[Json, Json], Json]) -> Raw:
        """A filter with the application's clauses. Every hit matches the query called `mark`.

        A model that is part of the query shares the engine's limit on clauses with it. There the clauses are optional,
        so the engine keeps only their inner hits and names, and a function filters, whose clauses count alone.
        """
        # The name costs time on every hit, and the library's searches for very many hits do not read it.
        first = (
            either(BY_NUMBER, _EVERYTHING, mustache.literal({"match_all": {"_name": mark}})) if mark else _EVERYTHING
        )
        objects = [name for name in _OBJECTS if name in self.names and not self.calls_methods]
        clauses = self._all_of(first + "".join(map(_not_text, objects)), FILTER)
        if FILTER not in self.names:
            return Raw(clauses)
        apart = counted_alone(self.again(FILTER))
        before, after = (
            mustache.value_text(where_in_query(Raw(_once(FILTER, text)), Raw("")))
            for text in ('{"bool": {"should": ', f', "filter": {mustache.value_text(apart)} }} }}')
        )
        return Raw(before + clauses + after)

    def options(self, own: JsonMapping) -> JsonObject:
        """The first pass's options, with its `post_filter` narrowed."""
        if POST_FILTER not in self.names:
            return dict(own)
        if POST_FILTER in own:
            return {**own, POST_FILTER: Raw(self._all_of(mustache.value_text(own[POST_FILTER]), POST_FILTER))}
        listed, single = Raw(self._all_of(_EVERYTHING, POST_FILTER)), self._object(POST_FILTER)
        alone = _either(POST_FILTER, {POST_FILTER: single}, {})
        return {**own, **_either(f"{POST_FILTER}.size", {POST_FILTER: listed}, alone)}

    def again(self, name: str, own: Json = None) -> Raw:
        """A filter with `own` and the part's clauses, for a place in the body after the one that checks them."""
        given = mustache.section_text(name, f", {to_json('.')} ") if name in self.names else ""
        return Raw(f'{{"bool": {{"filter": [{mustache.value_text(own) if own else _EVERYTHING} {given}]}} }}')

    def in_neighbours(self, value: Json, unfiltered: Collection[str], *, checked: bool = True) -> Json:
        """A query or a body whose neighbours are the nearest that pass the filter, not what is left of the nearest.

        It need not be `checked` in a place after one that is.
        """
        if FILTER not in self.names:
            return value
        first = _EVERYTHING + ("" if self.calls_methods else _not_text(FILTER))
        clause = Raw(self._all_of(first, FILTER)) if checked else self.again(FILTER)
        member = _once(FILTER, f', "filter": {clause.text}')
        return with_neighbours(value, lambda _, name, own: own if name in unfiltered else filtered(own, clause, member))

    def in_each_part(self, hybrid: JsonObject) -> Json:
        """OpenSearch's `hybrid` query may stand in no other, so the filter goes round each of its parts."""

        def narrowed(key: str, queries: Json) -> Json:
            clause = Raw(self._all_of(_EVERYTHING, FILTER))
            return (
                with_items(queries, lambda part: {"bool": {"must": part, "filter": clause}})
                if key == "queries"
                else queries
            )

        changed = {"hybrid": with_members(hybrid["hybrid"], narrowed)}
        return (
            mustache.either_value(f"{FILTER}.size", changed, mustache.either_value(FILTER, changed, hybrid))
            if FILTER in self.names
            else hybrid
        )

    def unless_text(self, name: str, query: Json) -> Json:
        """The query, which an engine that calls no methods refuses if `name` is text."""
        if self.calls_methods:
            return query
        return {"bool": {"must": query, "filter": Raw(f"[{_EVERYTHING} {_not_text(name)}]")}}

    def decorations(self, own: JsonMapping, highlight: Callable[[Raw], Raw]) -> JsonObject:
        """The first pass's decorations, each replaced by the application's if it gives one.

        `highlight` can rewrite the text of the application's.
        """
        kept = dict(own)
        for synonyms in ((AGGS, AGGREGATIONS), (HIGHLIGHT,)):
            members = {key: kept.pop(key) for key in synonyms if key in kept}
            if all(name in self.names for name in synonyms):
                for name in synonyms:
                    given = self._object(name)
                    members = _either(name, {name: highlight(given) if name == HIGHLIGHT else given}, members)
            kept |= members
        if SOURCE in self.names:
            kept |= self._source({SOURCE: kept.pop(SOURCE)} if SOURCE in kept else {}, own)
        return kept

    def _all_of(self, first: str, name: str) -> str:
        """A section runs once for each clause of a list, and once for a single clause."""
        given = mustache.section_text(name, f", {self._object(name).text} ") if name in self.names else ""
        return f'{{"bool": {{"filter": [{first} {given}]}} }}'

    def _object(self, name: str) -> Raw:
        """The value of the section that it is in. For text, a key that the engine refuses by name."""
        return Raw(either(IF_TEXT, f' {{"{name} takes objects, not text": 0}} ', to_json(".")))

    def _source(self, own: JsonObject, decorations: JsonMapping) -> dict[str, Raw]:
        whole, text = {SOURCE: Raw(to_json(SOURCE))}, {SOURCE: Raw(f'"{mustache.tag(SOURCE)}"')}
        if self.has_probes:
            scalar = _either(f"{SOURCE}.length", text, {SOURCE: Raw(mustache.tag(SOURCE))})
            other = _either(f"{SOURCE}.{IF_SCALAR}", scalar, _either(SOURCE, whole, own))
        else:
            given = _either(f"{SOURCE}.booleanValue", whole, text)  # else true would read as a field's name
            for key in _SOURCE_KEYS:
                given = _either(f"{SOURCE}.{key}", whole, given)
            other = _either(SOURCE, given, _unless_false(own.get(SOURCE), decorations))
        return _either(f"{SOURCE}.size", whole, other)


def given_parts(params: JsonMapping, names: Collection[str]) -> JsonObject:
    """The parts among a search's parameters, checked, and in the forms that every template reads alike."""
    parts = {name: params[name] for name in names if params.get(name) not in (None, "")}
    parts = {name: list(part) if isinstance(part, tuple) else part for name, part in parts.items()}
    for name in parts.keys() & _OBJECTS:
        listed = name in (FILTER, POST_FILTER)
        objects = parts[name] if listed and isinstance(parts[name], list) else [parts[name]]
        if parts[name] is not False and not all(isinstance(each, dict) for each in objects):
            shape = "a query clause or a list of them" if listed else "an object, as in a search body"
            raise InputError(f"The parameter '{name}' takes {shape}, not {parts[name]!r:.200}.")
    if not all(isinstance(key, str | dict) for key in sort_keys(parts.get(SORT))):
        raise InputError(
            f"The parameter '{SORT}' takes a field, an object or a list of them, not {parts[SORT]!r:.200}."
        )
    if SORT in parts:
        parts[SORT] = sort_keys(parts[SORT])
    if AGGS in parts and AGGREGATIONS in parts:
        raise InputError(f"'{AGGS}' and '{AGGREGATIONS}' are the same part. Give one.")
    if (source := parts.get(SOURCE)) in (True, {}) or isinstance(source, str):
        parts[SOURCE] = [source if isinstance(source, str) else "*"]
    return parts


def unhighlighted(clause: Json) -> JsonObject:
    """The same filter, but no highlighter looks inside it."""
    return {"bool": {"must_not": {"bool": {"must_not": clause}}}}


def _once(name: str, text: str) -> str:
    """The text where the part is given, and only once for a list."""
    return either(f"{name}.size", f" {text} ", mustache.section_text(name, f" {text} "))


def _either(name: str, present: JsonMapping, absent: JsonMapping) -> dict[str, Raw]:
    """`either_members`, whose key may hold no dot."""
    return {key.replace(".", "_"): text for key, text in mustache.either_members(name, present, absent).items()}


def _unless_false(own: Json, decorations: JsonMapping) -> JsonObject:
    """The first pass's own `_source`, where no section can tell false from nothing.

    A tag writes "false" for the one and nothing for the other, so each name that it follows then names no field.
    """
    tag = mustache.tag(SOURCE)
    own = mustache.as_object(f'{{"": {own.text} }}') if isinstance(own, Raw) else {"": own}
    if isinstance(own, str):
        return {SOURCE: Raw(own[len('{"": ') : -1])}
    if (source := own[""]) is None and decorations.keys() & {"stored_fields", "script_fields"}:
        return {}
    if source is None or source is True:
        return {SOURCE: True} if "stored_fields" in decorations else {"stored_fields": [SOURCE + tag]}
    chosen = dict(source) if isinstance(source, dict) else {"includes": source}
    includes = chosen.pop("includes", None) or chosen.pop("include", None) or ["*"]
    if source is False or mustache.json_parameter(includes):
        return {SOURCE: source}
    return {
        SOURCE: chosen | {"includes": [name + tag for name in ([includes] if isinstance(includes, str) else includes)]}
    }


def _not_text(name: str) -> str:
    """A clause that passes every document, but has a key twice if the part is text, which the engine refuses.

    `toJson` and an unescaped tag write a string alike, and an object differently. The clause never runs.
    """
    keys = (mustache.section_text("url", written) for written in (to_json("."), mustache.tag("&.")))
    document = ", ".join(f'"{name} takes objects, not text {key}": 0' for key in keys)
    never = f'[{{"match_none": {{}} }}, {{"more_like_this": {{"like": {{"doc": {{ {document} }} }} }} }}]'
    return mustache.section_text(name, f', {{"bool": {{"must_not": {{"bool": {{"filter": {never} }} }} }} }} ')
