"""Telling a first pass's filters from the part that matches the query text.

The filters are the query with "any document" in place of each clause that matches the text, so its sections and
parameters stay where they were. Where there is doubt they come out stricter: the filters of all alternatives must hold.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.facets import ALL, NONE
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.queries import unreported, walk
from ltr_plugin.core.template_tree import with_items, with_members

_WRAPPED = {
    **dict.fromkeys(("function_score", "script_score"), "query"),
    **{"constant_score": "filter", "boosting": "positive", "pinned": "organic"},
}
_NEIGHBOURS = ("knn", "neural", "neural_sparse")
_ONE_FIELD = re.compile("match(_phrase|_phrase_prefix|_bool_prefix)?|term|prefix|wildcard|fuzzy")
_MANY_FIELDS = ("multi_match", "combined_fields", "simple_query_string", "more_like_this")
_PLAIN_FLAGS = ("NONE", "WHITESPACE", "WHITESPACE|PREFIX")
_MINIMUM = "minimum_should_match"


def split_first_pass(first_pass: FirstPass, texts: Collection[str]) -> tuple[Json, list[JsonObject]]:
    """Its filters as one query, and its clauses that match the text. `texts` are the parameters that hold the text."""
    if "min_score" in first_pass.options:
        raise _refusal("its `min_score` filters by the score of the words")
    parts = [first_pass.query, *(source.query for source in first_pass.own_sources)]
    splitter = _Splitter(texts)
    filters = splitter.filters(unreported({"bool": {"should": parts}} if parts[1:] else parts[0]))
    if not splitter.matching:
        raise _refusal("it reads the query text only in filters, or not at all")
    return filters, splitter.matching


def _refusal(cause: str) -> InputError:
    return InputError(
        f"--widen cannot tell the first pass's filters from the part that matches the text: {cause}. Write it as a "
        "`bool` with a `match` or `multi_match` of the text under `must` and the rest under `filter`, or leave "
        "--widen out."
    )


@dataclass
class _Splitter:
    texts: Collection[str]
    matching: list[JsonObject] = field(default_factory=list)

    def filters(self, clauses: Json) -> Json:
        """Of one clause, or of a list of them."""
        return with_items(clauses, self._of_clause)

    def _reads_text(self, value: Json) -> bool:
        by_vector = any(key in _NEIGHBOURS for key, _ in walk(value))
        return by_vector or not mustache.parameters({"": value}).keys().isdisjoint(self.texts)

    def _of_clause(self, clause: Json) -> Json:
        if not self._reads_text(clause):
            return clause
        if (pieces := mustache.pieces_of(clause)) and "{" in pieces:  # sections choose its kind
            return mustache.spliced(*(self._of_clause(each) if isinstance(each, dict) else each for each in pieces))
        if pieces and any(isinstance(each, list) for each in pieces):  # sections choose among clauses
            return self.filters(clause)
        if not isinstance(clause, dict) or len(clause) != 1 or pieces:
            raise _refusal(f"the text stands in `{mustache.value_text(clause)[:80]}`")
        [(kind, body)] = clause.items()
        if "min_score" in _members(body):
            raise _refusal(f"the `min_score` of its `{kind}` filters by the score of the words")
        if kind == "bool":
            return self._of_bool(body)
        if kind == "dis_max":
            return _all_of([self._of_alternatives(each) for each in _members(body).get("queries", ())])
        if kind in _WRAPPED:
            return _all_of([self.filters(each) for each in _members(body).get(_WRAPPED[kind], ())])
        if kind in ("nested", "has_child", "has_parent"):
            joined = with_members(body, lambda key, child: self.filters(child) if key == "query" else child)
            return ALL if kind == "nested" and joined.get("query") == ALL else {kind: joined}
        if kind in _NEIGHBOURS:
            self.matching.append(clause)
            return _all_of([child for key, child in walk(body) if key == "filter"])
        self._check_match(kind, body)
        self.matching.append(clause)
        return ALL

    def _of_bool(self, body: Json) -> Json:
        """`filter` and `must_not` stay as they are. So does `must`'s place, by which `should` is optional or not."""
        members = _members(body)
        has_choice = any(map(self._reads_text, members.get("should", ())))
        takes_one = all(str(each) in ("0", "1") for each in members.get(_MINIMUM, ()))

        def changed(key: str, child: Json) -> Json:
            if key == "must":
                return self.filters(child)
            if key == "should" and has_choice:
                return self._of_alternatives(child) if takes_one else self._of_alternatives(child, every=True)
            return 1 if key == _MINIMUM and has_choice and not takes_one else child

        if has_choice and _should_is_optional(body):
            with suppress(InputError):  # it decides no match, so it only adds to `matching`
                self.filters(body["should"])
            body, has_choice = {key: child for key, child in body.items() if key != "should"}, False
        result = with_members(body, changed)
        conditions = (child for key, child in result.items() if key not in (_MINIMUM, "boost"))
        return ALL if all(child == ALL or _is_list_of(child, ALL) for child in conditions) else {"bool": result}

    def _of_alternatives(self, clauses: Json, every: bool = False) -> Json:
        """The filters of those that match the text, or of `every` one. With none of the first, nothing passes."""
        filters = with_items(clauses, lambda each: self._of_clause(each) if every or self._reads_text(each) else ALL)
        if _is_plain(clauses):
            return _all_of(filters if isinstance(filters, list) else [filters])
        present = with_items(clauses, lambda each: ALL if self._reads_text(each) else NONE)
        return {"bool": {"must": ALL, "filter": filters, "should": present, _MINIMUM: 1}}

    def _check_match(self, kind: str, body: Json) -> None:
        if kind == "query_string" or (kind == "simple_query_string" and body.get("flags") not in _PLAIN_FLAGS):
            raise _refusal(f"the text of its `{kind}` can hold filters")
        if not (_ONE_FIELD.fullmatch(kind) or kind in _MANY_FIELDS):
            raise _refusal(f"it reads the text in a `{kind}` query")
        members = _members(body)
        if mustache.parameters({"": members.get("fields") if kind in _MANY_FIELDS else list(members)}):
            raise _refusal(f"a parameter chooses the fields of its `{kind}`")
        alone = {mustache.tag(name) for name in self.texts}
        for _, value in walk(body):
            if isinstance(value, str) and self._reads_text(value) and re.sub(r"[\s*]", "", value) not in alone:
                raise _refusal(f"its `{kind}` searches for more than the text, `{value}`")


def _members(body: Json) -> dict[str, list[Json]]:
    """What each key of an object can hold, whatever sections stand around it."""
    found: dict[str, list[Json]] = {}
    with_members(body, lambda key, child: found.setdefault(key, []).append(child))
    return found


def _is_plain(clauses: Json) -> bool:
    """Whether every search has these clauses, and there is at least one."""
    listed = clauses if isinstance(clauses, list) else [clauses]
    return bool(listed) and all(isinstance(each, dict) and not mustache.pieces_of(each) for each in listed)


def _should_is_optional(body: JsonObject) -> bool:
    return _MINIMUM not in body and (_is_plain(body.get("must")) or _is_plain(body.get("filter")))


def _is_list_of(value: Json, item: Json) -> bool:
    return isinstance(value, list) and all(each == item for each in value)


def _all_of(clauses: list[Json]) -> JsonObject:
    kept = [each if _is_plain(each) and isinstance(each, dict) else {"bool": {"filter": each}} for each in clauses]
    kept = [each for each in kept if each != ALL]
    return ALL if not kept else kept[0] if len(kept) == 1 else {"bool": {"filter": kept}}
