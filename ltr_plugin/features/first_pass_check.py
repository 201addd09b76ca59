"""Before any training: the first pass finds something, and it finds what the user's own request does."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from ltr_plugin.cluster import indices, sampling
from ltr_plugin.cluster.batches import chunks, even_sample
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import parameter_columns, queries_of
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.queries import has_operators, walk
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.features.failures import describe_absent
from ltr_plugin.features.references import fields_in, matching_fields
from ltr_plugin.query.request import NO_SOURCE, Request, preference_for

_SAMPLE = 32
_MAX_TRIED = 2000
_HITS = 10
_MIN_QUERIES = 3
_PARSERS = ("query_string", "simple_query_string")


def check_first_pass(
    cluster: Cluster, index: str, first_pass: FirstPass, featureset: FeatureSet | None, judgments: pd.DataFrame
) -> None:
    """`featureset` gives the names and defaults of the first pass's parameters."""
    inputs = first_pass.bound_inputs(featureset, parameter_columns(judgments))
    queries = queries_of(judgments, inputs.parameters)
    samples = -(-len(queries) // _SAMPLE)
    try:
        if first_pass.written:
            plain = [query for query in queries if not has_operators(query.text)]
            values = values_for(inputs, even_sample(plain, _SAMPLE))
            _require_same_hits(cluster, index, first_pass, values)
        for start in range(min(samples, _MAX_TRIED // _SAMPLE)):
            for batch in (queries[start : start + 1], queries[start + samples :: samples]):
                if any(sampling.first_pass_ids(cluster, index, first_pass, values_for(inputs, batch), 1)):
                    return
    except ClusterError as error:
        if error.status != 400:
            raise
        raise ClusterError(f"The engine refuses the first pass. {error}", error.status) from error
    if len(queries) < _MIN_QUERIES or not any(query.text for query in queries):
        return  # `candidates_for_pages` tells what pages need
    raise InputError(
        f"The first pass finds nothing in '{index}' for the judged queries, such as '{queries[0].text}', so a model "
        f"would have nothing to rank. {_likely_cause(cluster, index, first_pass)}"
    )


def _likely_cause(cluster: Cluster, name: str, first_pass: FirstPass) -> str:
    index = indices.describe(cluster, name)
    if absent := [field for field in fields_in(first_pass.body) if not matching_fields(field, index)]:
        return f"The {describe_absent(absent, index)}."
    return "Check its fields and filters, and --index."


def _require_same_hits(cluster: Cluster, index: str, first_pass: FirstPass, values: Sequence[JsonMapping]) -> None:
    """Values with operators are left out: the user's request reads them as syntax, and ours as text."""
    written = first_pass.written
    assert written
    ours = Request.top_hits(first_pass, NO_SOURCE | {"track_total_hits": True})
    theirs = replace(
        ours,
        query=written.candidates_query,
        options={key: written.options.get(key, own) for key, own in ours.options.items()},
    )
    parsers = [(key, clause) for key, clause in walk(theirs.to_json()) if key in _PARSERS and isinstance(clause, dict)]
    if any(key == "simple_query_string" and "escape" in clause for key, clause in parsers):
        return  # That option is ours alone, so there is no request of the user's to send.
    parsed = mustache.parameters({"texts": [clause.get("query") for _, clause in parsers]})
    plain = [own for own in values if not any(has_operators(str(own[name])) for name in parsed)]
    differences = _differences(cluster, index, theirs, ours, plain)
    # Compare again, in case a write between the two searches caused the difference.
    for own, expected, got in _differences(cluster, index, theirs, ours, [own for own, _, _ in differences]):
        raise InputError(
            f"For '{own[KEYWORDS]}' your first pass finds {expected:,} documents, but in the form that keeps the query "
            f"text from being read as syntax it finds {got:,}{' others' * (got == expected)}: {first_pass.text}. "
            'Write it with `match` or `multi_match`, or add "escape": false to send it as it is.'
        )


def _differences(
    cluster: Cluster, index: str, theirs: Request, ours: Request, values: Sequence[JsonMapping]
) -> list[tuple[JsonMapping, int, int]]:
    """The queries for which two bodies differ in their number of hits or, if one page holds all, in their ids."""
    searches = [
        Search(request.render(own, _HITS), preference_for(own[KEYWORDS]))
        for own in values
        for request in (theirs, ours)
    ]
    found = [
        (hits["total"]["value"], {hit["_id"] for hit in hits["hits"] if hits["total"]["value"] <= _HITS})
        for hits in (reply["hits"] for reply in cluster.msearch(index, searches))
    ]
    pairs = zip(values, chunks(found, 2), strict=True)
    return [(own, expected[0], got[0]) for own, (expected, got) in pairs if expected != got]
