"""Walking query DSL, and rewriting the parts of it that would read a user's text as syntax."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import MAX_NESTING
from ltr_plugin.core.json_types import Json, JsonObject

Clause = JsonObject

JOINS = ("nested", "has_child", "has_parent")
INNER_QUERIES = {
    "bool": ("must", "should", "filter", "must_not"),
    "boosting": ("positive", "negative"),
    "constant_score": ("filter",),
    "dis_max": ("queries",),
    "hybrid": ("queries", "filter"),
    "pinned": ("organic",),
    **dict.fromkeys(("function_score", "script_score", "match_explorer", *JOINS), ("query",)),
}
"""The keys under which each compound query holds others."""

_SIMPLE = "simple_query_string"
_FULL_TEXT = re.compile(
    r"(multi_)?match(_phrase|_\w+_prefix)?|(simple_)?query_string|combined_fields|more_like_this|neural"
)
_OPERATOR = re.compile(r'[-+=&|<>!(){}\[\]^"~*?:\\/]|\b(AND|OR|NOT)\b')
_TAG = r"\{\{\s*[\w.]+\s*\}\}"
_FIELDED = re.compile(rf'(?:([\w.*]+):\s*)?(?:\(({_TAG})\)|({_TAG})|"({_TAG})")')
_MULTI_MATCH_OPTIONS = (
    "fields",
    "type",
    "analyzer",
    "boost",
    "tie_breaker",
    "minimum_should_match",
    "lenient",
    "_name",
    "auto_generate_synonyms_phrase_query",
)


def walk(value: Json, depth: int = 0) -> Iterator[tuple[str, Json]]:
    """Every key of a JSON value with what it holds, outermost first."""
    if depth > MAX_NESTING:
        raise InputError(f"A query is nested deeper than the limit of {MAX_NESTING} levels.")
    if isinstance(value, dict):
        for key, child in value.items():
            yield key, child
            yield from walk(child, depth + 1)
    elif isinstance(value, list):
        for child in value:
            yield from walk(child, depth + 1)


def check_nesting(value: Json, where: str) -> None:
    try:
        deque(walk(value), 0)
    except InputError:
        raise InputError(f"{where} is nested deeper than the limit of {MAX_NESTING} levels.") from None


def keep_text(template: Json, text_params: Collection[str], where: str, *, same_hits: bool = False) -> Json:
    """Rewrite `query_string` and `simple_query_string` so that the query text is only ever words.

    One that says `"escape": false`, or names its `flags`, asks for its syntax and keeps it. Without `same_hits`,
    a `simple_query_string` that only adds up its words' scores becomes a `multi_match`, which does the same.
    """

    def rewrite(kind: str, options: Clause) -> Clause:
        wants_syntax = options.get("escape") is False or "flags" in options
        if kind == _SIMPLE:
            options = {key: value for key, value in options.items() if key != "escape"}
        if wants_syntax:
            return {kind: options if kind != _SIMPLE else options | {"flags": options.get("flags", "ALL")}}
        if not _reads(options, text_params):
            return {kind: options}
        text = _Text.of(options["query"])
        if text is None or (text.prefix and kind != _SIMPLE):
            raise InputError(
                f"{where} puts the query text inside {kind} syntax ({options['query']}), where a user's text would "
                'be read as operators. Write the fixed part as its own clause of a bool query, or add "escape": false.'
            )
        if kind == _SIMPLE and not (text.field or text.phrase) and (same_hits or _requires_words(options)):
            flags = "WHITESPACE|PREFIX" if text.prefix else "WHITESPACE"
            return {kind: options | {"query": text.words + "*" * text.prefix, "flags": flags}}
        return _as_multi_match(kind, options, text)

    return _rewritten(template, rewrite)


def with_plain_matches(template: Json, text_params: Collection[str]) -> Json:
    """The query, with the nearest `multi_match` for each clause that parses the query text."""

    def rewrite(kind: str, options: Clause) -> Clause:
        tags = [mustache.tag(name) for _, name in mustache.TAG.findall(options["query"]) if name in text_params]
        if not tags:
            return {kind: options}
        return _as_multi_match(kind, options, _Text.of(options["query"]) or _Text(tags[0]))

    return _rewritten(template, rewrite)


def parses_strictly(template: Json, text_params: Collection[str]) -> bool:
    """Whether it reads the query text as `query_string` syntax, in which a stray quote is an error."""
    strings = (options for kind, options in walk(template) if kind == "query_string" and isinstance(options, dict))
    return any(isinstance(options.get("query"), str) and _reads(options, text_params) for options in strings)


def without_strict_syntax(template: Json, text_params: Collection[str]) -> Json:
    """Each `query_string` of the query text alone, as the `multi_match` that scores plain words alike."""

    def rewrite(kind: str, options: Clause) -> Clause:
        text = _Text.of(options["query"]) if kind != _SIMPLE and _reads(options, text_params) else None
        return _as_multi_match(kind, options, text) if text else {kind: options}

    return _rewritten(template, rewrite)


def unreported(query: Json, parent: str = "") -> Json:
    """Without the `inner_hits` and `_name`s, which only add to a reply, and clash where a query is used twice."""
    if isinstance(query, list):
        return [unreported(child, parent) for child in query]
    if not isinstance(query, dict) or parent == "params":
        return query
    if (pieces := mustache.pieces_of(query)) is not None:
        return mustache.spliced(*unreported(pieces, parent))
    reporting = ("_name", "inner_hits") if parent in JOINS else ("_name",)
    return {key: unreported(child, key) for key, child in query.items() if key not in reporting}


def counted_alone(clause: Json) -> Clause:
    """The same filter as a function's, so that its clauses do not count among the query's."""
    return {"function_score": {"functions": [{"filter": clause, "weight": 2}], "min_score": 2}}


def full_text_clauses(query: Json) -> list[Json]:
    """What each clause that analyses a text holds."""
    return [options for kind, options in walk(query) if _FULL_TEXT.fullmatch(kind)]


def searched_for(query: Json) -> list[str]:
    """The parameters that give a full-text clause its text."""
    texts = []
    for options in full_text_clauses(query):
        members = list(walk(options))
        texts += [value for key, value in members if key in ("query", "like", "query_text")] or [options]
    return [name for name, structured in mustache.parameters({"": texts}).items() if not structured]


def has_operators(text: str) -> bool:
    """Whether either query string syntax could read some of it as more than words."""
    return bool(_OPERATOR.search(text))


@dataclass(frozen=True)
class _Text:
    """A query string that is only words: for one `field`, as a `phrase`, or with the last as a `prefix`."""

    words: str
    field: str | None = None
    phrase: bool = False
    prefix: bool = False

    @classmethod
    def of(cls, query: str) -> "_Text | None":
        query = query.strip()
        if parsed := _FIELDED.fullmatch(query):
            field, grouped, bare, phrase = parsed.groups()
            return cls(grouped or bare or phrase, field, bool(phrase))
        words = query.removesuffix("*")
        return None if has_operators(re.sub(_TAG, "", words)) else cls(words, prefix=words != query)


def _rewritten(template: Json, rewrite: Callable[[str, Clause], Clause]) -> Json:
    if isinstance(template, list):
        return [_rewritten(child, rewrite) for child in template]
    if not isinstance(template, dict):
        return template
    for kind in ("query_string", _SIMPLE):
        if isinstance(options := template.get(kind), dict) and isinstance(options.get("query"), str):
            return rewrite(kind, options)
    return {key: _rewritten(child, rewrite) for key, child in template.items()}


def _reads(options: Clause, params: Collection[str]) -> bool:
    return any(name in params for _, name in mustache.TAG.findall(options["query"]))


def _requires_words(options: Clause) -> bool:
    return str(options.get("default_operator", "or")).lower() != "or" or "minimum_should_match" in options


def _as_multi_match(kind: str, options: Clause, text: _Text) -> Clause:
    match: Clause = {"query": text.words}
    if kind == _SIMPLE:
        # It looks for each word in every field, and adds the scores up.
        match |= {"type": "cross_fields", "tie_breaker": 1} if _requires_words(options) else {"type": "most_fields"}
    match |= {key: options[key] for key in _MULTI_MATCH_OPTIONS if key in options}
    if isinstance(field := text.field or options.get("default_field") or options.get("fields"), str):
        match["fields"] = [field]
    if "default_operator" in options:
        match["operator"] = options["default_operator"]
    if text.prefix:
        match["type"] = "bool_prefix"
    elif text.phrase or match.get("type") in ("phrase", "phrase_prefix"):
        match |= {"type": "phrase" if text.phrase else match["type"], "slop": options.get("phrase_slop", 0)}
    if text.phrase:
        match |= _quoted(kind, options, match.get("fields"))
    fields = match.get("fields") or ["*"]
    if kind != _SIMPLE and match.get("type") != "cross_fields" and (len(fields) > 1 or "*" in fields[0]):
        # A query_string applies it to the fields' queries as one clause, where it has no effect.
        match.pop("minimum_should_match", None)
    return {"multi_match": match}


def _quoted(kind: str, options: Clause, fields: list[str] | None) -> Clause:
    """The options that apply only between quotes."""
    quoted: Clause = {"tie_breaker": 1} if kind == _SIMPLE else {}
    if "quote_analyzer" in options:
        quoted["analyzer"] = options["quote_analyzer"]
    if fields and (suffix := options.get("quote_field_suffix")):
        parts = (field.partition("^") for field in fields)
        quoted["fields"] = [f"{name}{suffix}{caret}{boost}" for name, caret, boost in parts]
    return quoted


def checked_template(template: mustache.Template, where: str) -> mustache.Template:
    """The template, if every tag in it is well formed and escaped."""
    template = mustache.as_object(template)
    check_nesting(template, where)
    text = mustache.as_text(template)
    check_tags(text, where)
    if isinstance(template, str) and re.search(r'"(simple_)?query_string"\s*:\s*\{', text):
        raise InputError(f"{where} has a query_string among Mustache sections. Use multi_match there.")
    return template


def check_tags(text: str, where: str) -> None:
    if re.search(r"\{\{\{\s*[\w.]+\s*\}\}\}|\{\{[&>=]|\{\{#url\}\}", text):
        raise InputError(f"{where} uses a raw, partial or url tag. Write {{{{name}}}}, which is escaped.")
    try:
        mustache.compile_text(text)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def always_matching(template: mustache.Template) -> str:
    """Wrap a query so that it scores 0 where it would not match; engines disagree about no match."""
    return f'{{"bool": {{"should": [ {mustache.as_text(template)} ], "filter": [{{"match_all": {{}} }}]}} }}'
