"""The first pass's own score: a copy of its query, without what only one query of a search may have."""

import math
from collections.abc import Collection, Iterator

from ltr_plugin.backends import backend_of
from ltr_plugin.core import mustache, template_tree
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.facets import ALL, NONE
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.neighbour_clauses import NEIGHBOURS, neighbours_in, vector_parameters, with_models, with_neighbours
from ltr_plugin.core.queries import full_text_clauses, unreported, walk, with_plain_matches
from ltr_plugin.features.suggest.corpus import Corpus, Suggestion

_REQUIRED = {"bool": "must", "function_score": "query", "script_score": "query", "boosting": "positive"}
_PART_PRIORITY = 10


def first_pass_features(corpus: Corpus) -> Iterator[Suggestion]:
    """A hybrid search has a score for each part too. No one query has the score that OpenSearch's `hybrid` gives."""
    first_pass = corpus.first_pass
    if not first_pass.is_fused:
        yield from _copy(corpus, first_pass.summed.candidates_query, "first_pass", "The first pass's own score.")
    parts = {"words": first_pass.query} | {each.name: each.query for each in first_pass.own_sources}
    if not parts.keys() - {"words"} and first_pass.hybrid and not first_pass.is_fused:
        parts = _inner_neighbours(first_pass.query)
    for name, part in parts.items() if first_pass.hybrid else ():
        yield from _copy(corpus, part, f"first_pass_{name.replace(' ', '_')}", "The score of a part of the first pass.")


def _inner_neighbours(query: Json) -> dict[str, Json]:
    """Those of a query that does more than find them. In a `nested` one they would score other documents."""
    clauses = [
        {kind: own if "field" in own else {name: own}}
        for kind, name, own in neighbours_in(query)
        if not any(key == "nested" for key, _ in walk(query))
    ]
    return {f"{[*each][0]} {place}": each for place, each in enumerate(clauses, 1) if each != query}


def _copy(corpus: Corpus, query: Json, name: str, note: str) -> Iterator[Suggestion]:
    inputs, backend = corpus.inputs, backend_of(corpus.cluster)
    if inputs.optional.intersection(vector_parameters(query)):
        return  # a search without the vector would fail in the feature
    query = with_models(query, corpus.first_pass.fit.models)
    query = _unfiltered(with_plain_matches(unreported(query), inputs.texts), inputs.texts)
    columns = [] if corpus.judgments is None else parameter_columns(corpus.judgments)
    try:
        kinds = sorted({bool(text) for text in corpus.query_texts} or {True})
        settled = [_settled(query, inputs, columns, has_text) for has_text in kinds]
        query = settled[0] if settled[0] == settled[-1] else _for_both(*settled)
        template = mustache.as_text(query) if mustache.has_splices(query) else query
        feature = Feature(name, template, note=note)
    except InputError:
        return
    # The guard against long queries has to rewrite such a clause's options.
    guardable = not mustache.has_splices(full_text_clauses(query))
    if guardable and backend.can_log(feature) and len(feature.text.encode()) <= backend.max_feature_bytes:
        yield Suggestion(feature, math.inf if name == "first_pass" else _PART_PRIORITY)


def _unfiltered(query: Json, texts: Collection[str]) -> Json:
    """Without the parameters' filters that every hit has passed. They add no score, so a facet changes no feature."""

    def inside(kind: str, key: str, child: Json) -> Json:
        if (
            kind in ("bool", *NEIGHBOURS)
            and key in ("filter", "must_not")
            and mustache.parameters({"": child}).keys() - set(texts)
        ):
            return ALL if key == "filter" else NONE
        return _unfiltered(child, texts) if key == _REQUIRED.get(kind) else child

    def compound(kind: str, body: Json) -> Json:
        return template_tree.with_members(body, lambda key, child: inside(kind, key, child))

    query = with_neighbours(query, lambda kind, _, options: compound(kind, options))
    return template_tree.with_items(query, lambda clause: template_tree.with_members(clause, compound))


def _for_both(on_pages: Json, with_text: Json) -> Json:
    """One query for pages and for texts. OpenSearch 2's plugin cannot read the text inside a section that it opens."""
    for_pages = mustache.section(KEYWORDS, ",", [on_pages], inverted=True)
    return {"dis_max": {"queries": mustache.spliced("[", [with_text], *for_pages, "]")}}


def _settled(query: Json, inputs: FeatureSet, columns: Collection[str], has_text: bool) -> Json:
    """With each section as it is for all the judged queries, or else for its parameter's default."""
    absent = inputs.optional.difference(columns, inputs.defaults)
    values = {**inputs.defaults, **dict.fromkeys(inputs.texts, "text" * has_text)}

    def settle(sigil: str, name: str, body: str) -> str | None:
        if name.split(".")[0] not in {*absent, *values}:
            return None
        opens = mustache.opens(sigil, name, values)
        if sigil == "#" and name in inputs.texts:
            body = body.replace("{{.}}", mustache.tag(name))
        if opens and "{{.}}" in body:
            raise InputError("A section over a default's items has no one form.")
        return body * opens

    text = mustache.with_sections(written := mustache.as_text(query), settle)
    for name in absent:
        text = text.replace(mustache.tag(name), "")
    return query if text == written else template_tree.parse(text, "The first pass")
