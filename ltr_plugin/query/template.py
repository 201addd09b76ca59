"""The search template that an application calls, made from a request."""

import json
import re
from dataclasses import replace

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.featureset import FIRST_PASS, KEYWORDS, FeatureSet
from ltr_plugin.core.hybrid import is_fused
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.mustache import IF_SCALAR, Raw, either, either_members
from ltr_plugin.query.application_parts import ApplicationParts
from ltr_plugin.query.highlights import given_highlight, highlighting
from ltr_plugin.query.in_query import SCORE_OPTIONS
from ltr_plugin.query.parameters import (
    BY_NUMBER,
    DEFAULTS,
    FILTER,
    FROM,
    HIGHLIGHT,
    IDS_ONLY,
    OWN_QUERY,
    PARTS,
    POST_FILTER,
    RESERVED,
    SIZE,
    SORT,
)
from ltr_plugin.query.request import NO_SOURCE, SEQUENCE_NUMBERS, Request
from ltr_plugin.query.sorting import Sorting, filled
from ltr_plugin.query.stand_ins import with_aliases, with_default_sections


def passing_on(featureset: FeatureSet) -> dict[str, str]:
    """Template text that hands each of a request's parameters on: a list or an object as JSON, the rest as text."""
    return {
        name: mustache.to_json(name) if structured else f"{{{{{name}}}}}"
        for name, structured in featureset.parameters.items()
    }


def parts_taken(inputs: FeatureSet) -> list[str]:
    """The parts of a search body that a template takes. A parameter of the same name keeps its own meaning."""
    return [name for name in PARTS if name not in inputs.parameters]


def taking_own_query(request: Request) -> Request:
    """For a template with a `mark`. Rules come after this, so that they hold for an application's query too."""
    return replace(request, query=mustache.either_value(OWN_QUERY, mustache.to_json(OWN_QUERY), request.query))


def search_template(
    request: Request,
    inputs: FeatureSet,
    usual: JsonMapping | None = None,
    *,
    mark: str | None = None,
    calls_methods: bool = True,
) -> str:
    """The request as a template that takes an application's parameters and parts, and the reserved parameters.

    For an engine without probes, the parameters' `usual` values tell what shape each one has.
    Every hit lists `mark` among its `matched_queries`.
    """
    if taken := inputs.parameters.keys() & RESERVED:
        raise UnsupportedError(f"The template itself uses the parameter '{taken.pop()}'. Give yours another name.")
    _refuse_sections_with_defaults(inputs)

    def adapted(part: Json, *, lenient: bool = False) -> Raw:
        text = mustache.value_text(part)
        return Raw(
            _for_requests(
                text if lenient else with_default_sections(text, inputs.defaults), inputs, usual, lenient=lenient
            )
        )

    def each_adapted(members: JsonMapping) -> dict[str, Raw]:
        return {key: adapted(value) for key, value in members.items()}

    parts = ApplicationParts(parts_taken(inputs), usual is None, calls_methods)
    own = parts.in_neighbours(request.query, request.unfiltered)
    options = {
        key: parts.in_neighbours({key: each}, request.unfiltered)[key] if key == "knn" else each
        for key, each in request.options.items()
    }
    request = replace(request, query=parts.in_neighbours(request.query, request.unfiltered, checked=False))
    sorting = Sorting(request, SORT in parts.names, parts.has_probes)
    marked = {"bool": {"must": request.query, "filter": parts.again(FILTER)}}

    def own_highlights(part: Json) -> Json:
        return highlighting(part, marked, sorting.where_in_query)

    def given(highlight: Raw) -> Raw:
        rewritten = given_highlight(parts.unless_text(f"{HIGHLIGHT}.fields", marked), parts.has_probes)
        return adapted(sorting.where_in_query(rewritten, highlight))

    filters = [
        *(adapted(clause, lenient=True) for clause in request.filters),
        parts.filter(mark, sorting.where_in_query),
    ]
    query = adapted(parts.in_each_part(own)) if is_fused(own) else Request(adapted(own), filters=filters).filtered_query
    scoring = adapted(sorting.scoring(parts.again(POST_FILTER, request.options.get(POST_FILTER))))
    scoring = filled(scoring, [query, *(adapted(each.body, lenient=True) for each in request.rescorers)])
    ids_only: JsonObject = NO_SOURCE | either_members(BY_NUMBER, SEQUENCE_NUMBERS, {})
    decorations = parts.decorations(each_adapted(own_highlights(request.decorations)), given)
    if collapse := request.collapse:
        ids_only["collapse"] = adapted({"field": collapse["field"]})
        decorations["collapse"] = adapted(own_highlights(collapse))
    # The engine reads a body in order, so a part that is text is refused before the query's or highlight's copy.
    body = {
        **each_adapted({name: mustache.tag(name) for name in (FROM, SIZE)}),
        # No search takes this key, so an own query, which lacks the first pass's filters, can only be rendered.
        **(either_members(OWN_QUERY, {"model": mark}, {}) if mark else {}),
        **parts.options(each_adapted({key: each for key, each in options.items() if key not in SCORE_OPTIONS})),
        "query": Raw(scoring.text + adapted(Raw(sorting.member)).text),
        **either_members(IDS_ONLY, ids_only, decorations),
    }
    return with_aliases(mustache.as_text(body), inputs.aliases)


def _for_requests(text: str, inputs: FeatureSet, usual: JsonMapping | None, *, lenient: bool) -> str:
    """Make a template read the query text from `keywords`, and fall back on the defaults.

    Where it is `lenient`, a value of the wrong shape is as good as none. The first pass gets what it would get alone.
    """
    defaults = {**DEFAULTS, **inputs.defaults}

    def rewrite(tag: re.Match[str]) -> str:
        function, _, argument, sigil, name = tag.groups()
        root = (argument or name).split(".")[0]
        if root in inputs.texts:
            if function:
                return '["{{keywords}}"]' if function == "toJson" else "{{keywords}}"
            return f"{{{{{sigil}{KEYWORDS}}}}}"
        if lenient and function == "toJson" and root not in inputs.numeric_params:
            return _as_json(argument, mustache.filled(tag[0], defaults), (usual or {}).get(argument))
        if root not in defaults or sigil:
            return tag[0]
        present = f"{root}.size" if isinstance(defaults[root], list) else root
        absent = _literal(tag[0], defaults)
        if function == "toJson" and argument == root != present:  # one value is a list of it, and stays text
            absent = either(root, f'["{{{{{root}}}}}"]', absent)
        if lenient and name and absent and not isinstance(defaults[root], list):
            return _as_one_value(name, absent)
        return either(present, tag[0], absent)

    return re.sub(f"{mustache.FUNCTION.pattern}|{mustache.TAG.pattern}", rewrite, text)


def _as_json(name: str, default: Json, usual: Json) -> str:
    """A list or an object. The engine's `toJson` writes a string unquoted, and nothing for no value."""
    given, absent = mustache.to_json(name), mustache.literal([] if default is None else default)
    alone = absent if isinstance(default, dict) else f'["{{{{{name}}}}}"]'
    if isinstance(usual, dict) and "lat" in usual:
        other = either(f"{name}.lat", given, alone)
    elif isinstance(default, list) or isinstance(usual, list):
        other = alone
    else:
        other = either(f"{name}.{IF_SCALAR}", alone, given)
    return either(f"{name}.size", given, either(name, other, absent))


def _as_one_value(name: str, default: str) -> str:
    """Neither a list nor an object. An engine without probes cannot tell an object, and passes it on as text."""
    given = f"{{{{{name}}}}}"
    single = either(f"{name}.{IF_SCALAR}", given, either(f"{KEYWORDS}.{IF_SCALAR}", default, given))
    return either(f"{name}.size", default, either(name, single, default))


def _refuse_sections_with_defaults(inputs: FeatureSet) -> None:
    for feature in (
        feature for feature in inputs.features if feature.language == "mustache" and feature.name != FIRST_PASS
    ):
        for sigil, name in mustache.TAG.findall(feature.text):
            if sigil in ("#", "^") and not mustache.is_absent(inputs.defaults.get(root := name.split(".")[0])):
                raise UnsupportedError(f"'{root}' opens a Mustache section, so it cannot also have a default.")


def _literal(tag: str, defaults: JsonMapping) -> str:
    """What a tag gives for the default, with nothing in it that reads as a tag."""
    rendered = mustache.render(tag, defaults)
    return mustache.literal(json.loads(rendered)) if "toJson" in tag else rendered.replace("{", "\\u007b")
