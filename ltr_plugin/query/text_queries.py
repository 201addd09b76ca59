"""The full-text queries in a template, which grow by a clause for each token of their text.

A template cannot shorten a text, but `minimum_should_match` can depend on the number of tokens. Asking for more
clauses than there are makes the engine rewrite the query to "no match" before it counts them.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ltr_plugin.core import mustache
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.queries import Clause

DEFAULT_SPELLINGS = 50
_ONE_FIELD = ("match", "match_bool_prefix", "match_phrase", "match_phrase_prefix")
_KINDS = (*_ONE_FIELD, "multi_match", "combined_fields", "simple_query_string", "query_string")
_OPENING = re.compile(rf'"({"|".join(_KINDS)})"\s*:\s*(?=\{{)')
_TOP_TERMS = re.compile(r"(top_terms_\D*)(\d+)")
_MORE_THAN_ANY = 99_999


@dataclass(frozen=True)
class TextQuery:
    """`field` is None for a kind that lists its fields among its `options`."""

    kind: str
    field: str | None
    options: JsonObject

    @property
    def fields(self) -> list[str]:
        """Names and patterns, without boosts. None at all stands for the index's default fields."""
        listed = self.field or self.options.get("fields") or self.options.get("default_field") or []
        return [name.partition("^")[0] for name in ([listed] if isinstance(listed, str) else listed)]

    @property
    def form(self) -> str:
        """Such as `phrase`, `phrase_prefix` or `cross_fields`, whichever kind of query asks for it."""
        return str(self.options.get("type", self.kind)).removeprefix("match_")

    @property
    def spellings(self) -> int:
        """The most terms that one token becomes."""
        rewrite = str(self.options.get("fuzzy_rewrite", ""))
        if str(self.options.get("fuzziness", 0)) == "0" or rewrite == "constant_score" or self._is_parsed:
            return 1
        most = top[2] if (top := _TOP_TERMS.fullmatch(rewrite)) else str(self.options.get("max_expansions"))
        return int(most) if most.isdigit() else DEFAULT_SPELLINGS

    @property
    def most_tokens(self) -> float:
        """The longest text that it takes, if it was made `within` one."""
        guard = re.search(rf"(\d+)<{_MORE_THAN_ANY}$", str(self.options.get("minimum_should_match")))
        return int(guard[1]) if guard else math.inf

    @property
    def has_syntax(self) -> bool:
        """Whether its text can hold operators, so that a hit need not have any of its words."""
        return self._is_parsed and self.options.get("flags") not in ("WHITESPACE", "NONE")

    @property
    def needs_filter(self) -> bool:
        """Whether it takes no `minimum_should_match` on its tokens."""
        return self._is_parsed or self.form in ("phrase", "phrase_prefix")

    @property
    def _is_parsed(self) -> bool:
        return self.kind.endswith("query_string")

    def to_dict(self) -> Clause:
        return {self.kind: {self.field: self.options} if self.field else self.options}

    def with_spellings(self, most: int) -> "TextQuery":
        if self.spellings <= most:
            return self
        top = _TOP_TERMS.fullmatch(str(self.options.get("fuzzy_rewrite", "")))
        fewer = {"fuzzy_rewrite": f"{top[1]}{most}"} if top else {"max_expansions": most}
        return replace(self, options=self.options | fewer)

    def filtered_within(self, tokens: int) -> Clause:
        """As `within`, by a filter that any of its words passes."""
        kept: Clause = {
            key: self.options[key] for key in ("query", "analyzer", "zero_terms_query") if key in self.options
        }
        kept |= {"type": "bool_prefix" if self.form == "phrase_prefix" else "most_fields", "lenient": True}
        any_word = TextQuery("multi_match", None, kept | {"fields": self.fields})
        return {"bool": {"must": self.to_dict(), "filter": any_word.within(tokens)}}

    def within(self, tokens: int) -> Clause:
        """A query with the same scores on a text of up to this many tokens, and with no clause on a longer one."""
        options = dict(self.options)
        asked = re.sub(r"\s*<\s*", "<", str(options.get("minimum_should_match") or 0)).split()
        if str(options.pop("operator", "or")).lower() == "and":
            steps = []
        elif "<" in asked[0]:
            steps = [step for step in asked if not (bound := step.partition("<")[0]).isdigit() or int(bound) < tokens]
        else:
            steps = [f"0<{asked[0]}"]
        options["minimum_should_match"] = " ".join([*steps, f"{tokens}<{_MORE_THAN_ANY}"])
        return replace(self, options=options).to_dict()


def text_queries(text: str) -> list[TextQuery]:
    """Those in a template's text whose own text comes from a parameter."""
    return [query for query, _, _ in _found(text)]


def rewritten(text: str, rewrite: Callable[[TextQuery], Clause | None]) -> str:
    """The template with each such query replaced, unless `rewrite` gives None."""
    for query, start, end in reversed(list(_found(text))):
        if (new := rewrite(query)) is not None:
            text = f"{text[:start]}{mustache.as_text(new)[1:-1]} {text[end:]}"
    return text


def _found(text: str) -> Iterator[tuple[TextQuery, int, int]]:
    """It reads text, since a template with sections is not JSON as a whole."""
    for opening in _OPENING.finditer(text):
        try:
            options, end = json.JSONDecoder().raw_decode(text, opening.end())
        except ValueError:
            continue
        field = None
        if opening[1] in _ONE_FIELD and len(options) == 1:
            [(field, given)] = options.items()
            options = given if isinstance(given, dict) else {"query": given}
        if mustache.TAG.search(str(options.get("query", ""))):
            yield TextQuery(opening[1], field, options), opening.start(), end
