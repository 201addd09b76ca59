"""Walking query DSL, and rewriting the parts of it that would read a user's text as syntax."""

import re
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import MAX_NESTING

_TAG = r"\{\{\s*[\w.]+\s*\}\}"
_FIELDED = re.compile(rf'(?:([\w.*]+):\s*)?(?:\(({_TAG})\)|({_TAG})|"({_TAG})")')
_MULTI_MATCH_OPTIONS = (
    "fields", "type", "analyzer", "boost", "tie_breaker", "minimum_should_match", "lenient", "_name",
    "auto_generate_synonyms_phrase_query",
)  # fmt: skip


def walk(value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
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


def check_nesting(value: Any, where: str) -> None:
    try:
        deque(walk(value), 0)
    except InputError:
        raise InputError(f"{where} is nested deeper than the limit of {MAX_NESTING} levels.") from None


def keep_text(template: Any, text_params: Collection[str], where: str) -> Any:
    """Rewrite `query_string` and `simple_query_string` so that the query text is only ever words.

    A `query_string` that says `"escape": false` asks for its syntax, and is left alone.
    """
    if isinstance(template, list):
        return [keep_text(child, text_params, where) for child in template]
    if not isinstance(template, dict):
        return template
    for kind in ("query_string", "simple_query_string"):
        options = template.get(kind)
        if isinstance(options, dict) and options.get("escape") is not False:
            tags = mustache.TAG.findall(str(options.get("query")))
            if any(name in text_params for _, name in tags):
                return _as_multi_match(kind, options, where)
    return {key: keep_text(child, text_params, where) for key, child in template.items()}


def _as_multi_match(kind: str, options: dict[str, Any], where: str) -> dict[str, Any]:
    parsed = _FIELDED.fullmatch(options["query"].strip())
    if not parsed:
        raise InputError(
            f"{where} puts the query text inside {kind} syntax ({options['query']}), where a user's text would "
            "be read as operators. Write the fixed part as its own clause of a bool query."
        )
    field, grouped, bare, phrase = parsed.groups()
    match = {"query": grouped or bare or phrase}
    if kind == "simple_query_string":
        match["type"] = "most_fields"
    match |= {key: options[key] for key in _MULTI_MATCH_OPTIONS if key in options}
    if field := field or options.get("default_field"):
        match["fields"] = [field]
    if "default_operator" in options:
        match["operator"] = options["default_operator"]
    if phrase:
        match |= {"type": "phrase", "slop": options.get("phrase_slop", 0)}
    return {"multi_match": match}


def checked_template(template: mustache.Template, where: str) -> mustache.Template:
    """The template, if every tag in it is well formed and escaped."""
    template = mustache.as_object(template)
    check_nesting(template, where)
    text = mustache.as_text(template)
    if re.search(r"\{\{\{\s*[\w.]+\s*\}\}\}|\{\{[&>=]|\{\{#url\}\}", text):
        raise InputError(f"{where} uses a raw, partial or url tag. Write {{{{name}}}}, which is escaped.")
    if isinstance(template, str) and re.search(r'"(simple_)?query_string"\s*:\s*\{', text):
        raise InputError(f"{where} has a query_string among Mustache sections. Use multi_match there.")
    try:
        mustache.compile_text(text)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    return template


def always_matching(template: mustache.Template) -> str:
    """Wrap a query so that it scores 0 where it would not match; engines disagree about no match."""
    return f'{{"bool": {{"should": [ {mustache.as_text(template)} ], "filter": [{{"match_all": {{}} }}]}} }}'
