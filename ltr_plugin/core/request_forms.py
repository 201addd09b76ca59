"""The forms in which people have their search request, each made into one search body."""

import json
import re
from collections.abc import Iterator, Sequence

from ltr_plugin.core import mustache, template_tree
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.facets import NONE
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.neighbour_clauses import with_listed_vectors
from ltr_plugin.core.queries import check_nesting, check_tags, walk

_WORKBENCH_TEXT = re.compile("%SearchText%|%queryText%")
# What a body means where it leaves a key out.
_UNSAID: JsonObject = {
    **dict.fromkeys(("query", "post_filter"), {"match_all": {}}),
    **dict.fromkeys(("aggs", "aggregations", "highlight", "suggest", "ext"), {}),
    **dict.fromkeys(("fields", "docvalue_fields", "indices_boost", "stats"), []),
    **dict.fromkeys(("explain", "profile", "version", "seq_no_primary_term", "track_scores"), False),
    **{"from": 0, "size": 10, "min_score": 0, "terminate_after": 0, "track_total_hits": 10_000},
    **{"sort": ["_score"], "_source": True, "timeout": "-1"},
}
# The engine reads these from text as it does from a number. In quotes, a value cannot break out of its place.
_QUOTABLE = re.compile("[gl]te?|value|query|boost|weight|factor|slop|fuzziness|minimum_should_match|tie_breaker")
_Case = tuple[dict[str, bool], Json]
"""Whether each of some parameters has a value, and what a key then holds."""


def body_of(data: Json, where: str) -> JsonObject:
    """The search body, whose members all stand outside any section."""
    check_nesting(data, where)
    data = _unwrapped(data, where)
    if isinstance(data, str):
        data = _flattened(_parsed(data, where), where)
    if isinstance(data, dict) and "retriever" in data:
        raise InputError(
            f"{where} has a `retriever`, whose hits are ranked outside the query. Give its parts as a `query` with a "
            "top-level `knn`. To compare with the retriever itself, give `compare` its hits as a run file."
        )
    if (
        isinstance(data, dict)
        and "query" not in data
        and "knn" in data
        and (data.keys() - {"knn"} or isinstance(data["knn"], list))
    ):
        data = {"query": NONE} | data
    if not isinstance(data, dict) or not data or ("query" not in data and len(data) > 1):
        raise InputError(f'{where} must be one query, or a search body with a "query".')
    body = data if "query" in data else {"query": data}
    if isinstance(body["query"], str) and not mustache.json_parameter(body["query"]):
        body = body | body_of(body["query"], f"{where}, in its `query`")
    return with_listed_vectors(json.loads(_WORKBENCH_TEXT.sub(mustache.tag(KEYWORDS), json.dumps(body))))


def is_text(source: object) -> bool:
    """Whether it is a request's own text, where a path could stand."""
    return isinstance(source, str) and source.lstrip().startswith("{")


def stored_id(data: Json) -> str | None:
    """The stored template that `{"id": ...}` names, as in the call that an application makes."""
    named = isinstance(data, dict) and isinstance(data.get("id"), str) and "query" not in data
    return data["id"] if named else None


def _unwrapped(data: Json, where: str) -> Json:
    """What a stored template, a template request or a Workbench search configuration holds."""
    if not isinstance(data, dict):
        return data
    if isinstance(data.get("hits"), dict) and isinstance(listed := data["hits"].get("hits"), list):
        if len(listed) != 1 or not isinstance(listed[0], dict):
            raise InputError(f"{where} lists {len(listed)} search configurations. Fetch one, by its id.")
        return _unwrapped(listed[0].get("_source"), where)
    if isinstance(script := data.get("script"), dict) and "source" in script and "query" not in data:
        if script.get("lang", "mustache") != "mustache":
            raise InputError(f"{where} is a {script['lang']} script, not a search template.")
        return script["source"]
    if "query" in data and data.keys() & {"index", "name"}:
        pipeline = {"search_pipeline": data["searchPipeline"]} if data.get("searchPipeline") else {}
        return body_of(data["query"], where) | pipeline
    return data["source"] if "source" in data and "query" not in data else data


def _parsed(text: str, where: str) -> Json:
    check_tags(text, where)
    tree = _quoted("", "", template_tree.parse(text, where))
    for key, options in walk(tree):
        if key in ("query_string", "simple_query_string") and any(k == mustache.SPLICE for k, _ in walk(options)):
            raise InputError(
                f"{where} has Mustache sections or bare tags among the options of a {key}, where a user's text "
                "could be read as operators. Put the section around the whole clause, or use multi_match."
            )
    return tree


def _quoted(parent: str, key: str, value: Json) -> Json:
    pieces = mustache.pieces_of(value)
    if pieces and len(pieces) == 1 and re.fullmatch(r"\{\{\s*[\w.-]+\s*\}\}", pieces[0]):
        return pieces[0] if _QUOTABLE.fullmatch(key) or parent in ("term", "match", "match_phrase") else value
    if key == "params":
        return value
    if isinstance(value, list):
        return [_quoted("", "", item) for item in value]
    return template_tree.with_members(value, lambda name, child: _quoted(key, name, child))


def _flattened(tree: Json, where: str) -> Json:
    """A section around a member moves into its value, with the engine's default as the other case."""
    cases: dict[str, list[_Case]] = {}
    for key, case in _cases(tree, {}, where):
        cases.setdefault(key, []).append(case)
    if mustache.pieces_of(tree) is None or not cases.keys() & _UNSAID.keys():
        return {"query": tree} if mustache.pieces_of(tree) else tree
    return {"query": NONE if "knn" in cases else _UNSAID["query"]} | {
        key: _decided(key, own, where) for key, own in cases.items()
    }


def _cases(tree: Json, around: dict[str, bool], where: str) -> Iterator[tuple[str, _Case]]:
    pieces = mustache.pieces_of(tree)
    if pieces is None and isinstance(tree, dict):
        yield from ((key, (around, value)) for key, value in tree.items())
    sections = [around]
    for piece in pieces or ():
        if not isinstance(piece, str):
            yield from _cases(piece[0] if isinstance(piece, list) else piece, sections[-1], where)
        elif (tag := mustache.TAG.fullmatch(piece)) and tag[1]:
            sections = sections[:-1] if tag[1] == "/" else [*sections, sections[-1] | {tag[2]: tag[1] == "#"}]
        elif piece not in ("{", "}", ","):
            raise InputError(f"{where} has `{piece}` among its outermost keys. Put sections around whole members.")


def _decided(key: str, cases: Sequence[_Case], where: str) -> Json:
    if not cases and key not in _UNSAID:
        raise InputError(f"{where} has `{key}` only in a section. Every search of a model must have it, or none.")
    if not cases or not cases[0][0]:
        return cases[0][1] if cases else _UNSAID[key]
    name = next(iter(cases[0][0]))

    def given(present: bool) -> Json:
        left = [(when, value) for when, value in cases if when.get(name, present) == present]
        return _decided(key, [({n: on for n, on in when.items() if n != name}, value) for when, value in left], where)

    return mustache.either_value(name, given(True), given(False))
