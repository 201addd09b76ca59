"""A ranker's steps for business rules."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import islice

from ltr_plugin.cluster.connection import Reply
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import sorts
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import SCORED_ABOVE, Model
from ltr_plugin.core.rules import Rule
from ltr_plugin.query.parameters import SORT
from ltr_plugin.query.request import NO_SOURCE, Request
from ltr_plugin.serving import engine_rules, list_rules
from ltr_plugin.serving.engine_rules import Addition
from ltr_plugin.serving.fetching import CACHED_REQUESTS, Fetch, Page, hits_of

_CAP_REACH = 5  # a cap on the top k looks at 5k hits, or the window if that is more
_FIELD_KEYS = ("fields", "docvalue_fields", "stored_fields")


class EngineRules:
    """Sends the request that a template with these rules would, and notes on each hit what they did to it.

    Where the library rescores, the request has no rescorer to make the additions, so the page carries them.
    """

    def __init__(self, rules: Sequence[Rule], model: Model) -> None:
        self._rules, self._model = rules, model
        self._ruled = lru_cache(CACHED_REQUESTS)(self._with_rules)

    def __call__(self, fetch: Fetch, pages: Sequence[Page]) -> list[Reply]:
        ruled = [self._ruled(page.request, tuple(rule.applies_to(page.text) for rule in self._rules)) for page in pages]
        sent = [
            replace(page, request=request, added=partial(_sum_added, added))
            for page, (request, added) in zip(pages, ruled, strict=True)
        ]
        replies = fetch(sent)
        for page, (_, added), hits in zip(sent, ruled, map(hits_of, replies), strict=True):
            for place, hit in enumerate(hits, page.start):
                in_window = (hit["_score"] or 0.0) > SCORED_ABOVE if page.is_arranged else place < self._model.window
                _note_additions(hit, added if in_window else ())
        return replies

    def _with_rules(self, request: Request, applying: tuple[bool, ...]) -> tuple[Request, list[Addition]]:
        """Each addition's query is also a named filter, so that the reply says which hits it reached."""
        rules = [replace(rule, when=()) for rule, applies in zip(self._rules, applying, strict=True) if applies]
        request = engine_rules.with_rules(request, rules, self._model)
        added = engine_rules.additions(rules, self._model)
        named = [{"bool": {"filter": addition.query, "_name": f"_rule{place}"}} for place, addition in enumerate(added)]
        # A function's filter adds no highlight, and does not count among the query's clauses.
        reporting = {"function_score": {"functions": [{"filter": clause, "weight": 1} for clause in named]}}
        return request.filtered(reporting) if named else request, added


class ListRules:
    """Applies the rules that compare hits. It follows `EngineRules`, and needs the top `depth` hits."""

    def __init__(self, rules: Sequence[Rule], model: Model, index: Index) -> None:
        for rule in rules:
            if rule.target not in index.fields:
                raise InputError(f"Rule '{rule.name}' reads the field '{rule.target}', which '{index.name}' lacks.")
        self._rules, self._window, self._spread = rules, model.window, engine_rules.score_spread(model)
        reaches = [_CAP_REACH * int(rule.settings["in_top"]) for rule in rules if rule.action == "cap"]
        self.depth = min(max([model.window, *reaches]), index.window_limit)
        self._with_fields = lru_cache(CACHED_REQUESTS)(self._add_fields)

    def __call__(self, fetch: Fetch, pages: Sequence[Page]) -> list[Reply]:
        replies = fetch(list(map(self.with_fields, pages)))
        for page, hits in zip(pages, map(hits_of, replies), strict=True):
            # A user who asks for another order gets that order.
            ranked = sorts.by_relevance(page.parts.get(SORT)) and all(hit["_score"] is not None for hit in hits)
            rules = [rule for rule in self._rules if ranked and rule.applies_to(page.text)]
            for rule in rules:
                if rule.action == "near_duplicates":
                    hits[: self._window] = list_rules.penalise_near_duplicates(hits[: self._window], rule, self._spread)
            for rule in rules:
                if rule.action == "cap":
                    hits[: self.depth] = list_rules.cap(hits[: self.depth], rule)
            self.drop_fields(hits, page.request)
        return replies

    def next_allowed(self, hits: Iterator[JsonObject], top: Sequence[JsonObject], text: str) -> JsonObject:
        """The first hit that the caps let follow `top`. If none within the depth may, the first of all."""
        reach = [next(hits), *islice(hits, max(self.depth - len(top) - 1, 0))]
        caps = [rule for rule in self._rules if rule.action == "cap" and rule.applies_to(text)]
        return next((hit for hit in reach if all(list_rules.has_room(top, hit, cap) for cap in caps)), reach[0])

    def with_fields(self, page: Page) -> Page:
        return replace(page, request=self._with_fields(page.request, page.ids_only), ids_only=False)

    def drop_fields(self, hits: Sequence[JsonObject], request: Request) -> None:
        """Leave the hits only the fields that the first pass asked for."""
        own = [request.collapse, *map(request.decorations.get, _FIELD_KEYS)]
        asked = [each for value in own for each in (value if isinstance(value, list) else [value])]
        patterns = [each.get("field", "") if isinstance(each, dict) else str(each) for each in asked if each]
        added = {rule.target for rule in self._rules if not any(fnmatchcase(rule.target, each) for each in patterns)}
        for hit in hits:
            if fields := {name: values for name, values in hit.pop("fields", {}).items() if name not in added}:
                hit["fields"] = fields

    def _add_fields(self, request: Request, ids_only: bool) -> Request:
        """The template's `ids_only` would drop the fields too, so the request itself leaves the rest out."""
        decorations = NO_SOURCE if ids_only else request.decorations
        fields = [*decorations.get("fields", []), *(rule.target for rule in self._rules)]
        return replace(request, decorations={**decorations, "fields": fields})


def _matches(hit: JsonObject, place: int) -> bool:
    return f"_rule{place}" in hit.get("matched_queries", ())


def _sum_added(added: Sequence[Addition], hit: JsonObject) -> float:
    return sum((each.amount for place, each in enumerate(added) if _matches(hit, place) == each.to_matches), 0.0)


def _note_additions(hit: JsonObject, added: Sequence[Addition]) -> None:
    """`_added` is all that rules put on its score; `_rules` is what each matching rule did, against other hits."""
    hit["_added"], hit["_rules"] = _sum_added(added, hit), {}
    for place, addition in enumerate(added):
        if _matches(hit, place):
            hit["_rules"][addition.rule.name] = addition.amount if addition.to_matches else -addition.amount
            hit["_pinned"] = hit.get("_pinned") or addition.rule.action == "pin"
