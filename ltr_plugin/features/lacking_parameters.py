"""Values for the first pass's parameters that the judgments lack, such as the country of a filter.

Each query is searched with the value that lets the most of its judged documents through. Grades play no part, and
every system gets the same value. No template ever does this: an application sends its own.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import judged_documents
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import INFERRED, parameter_columns
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.progress import log
from ltr_plugin.core.queries import walk

_EQUAL = ("term", "terms", "match", "match_phrase")
_BOUNDS = {"gte": min, "lte": max}
_OPEN_BOUNDS = {"gt": -1, "lt": 1}


@dataclass(frozen=True)
class _Filter:
    """A clause that holds a field to a parameter. `bound` is its key in a range, if it is one."""

    field: str
    bound: str = ""

    def value(self, held: Sequence[Json]) -> Json:
        if not self.bound:
            counts = Counter(map(_as_text, held))
            return min(counts, key=lambda value: (-counts[value], value))
        extreme = _BOUNDS[self.bound[:2] + "e"](held, key=lambda value: (isinstance(value, str), value))
        return _as_text(extreme if isinstance(extreme, str) else extreme + _OPEN_BOUNDS.get(self.bound, 0))


def lacking_parameters(first_pass: FirstPass, featureset: FeatureSet | None, judgments: pd.DataFrame) -> list[str]:
    """Those that some judged query cannot be searched without, and that nothing gives."""
    columns, blank = parameter_columns(judgments), judgments.get("query", pd.Series([None])).eq("")
    inputs = first_pass.bound_inputs(featureset, columns, has_text=not blank.all())
    given = {*columns, *inputs.defaults, *inputs.encoders}
    kinds = [given] * bool(blank.any()) + [given | set(inputs.texts)] * (not blank.all())
    lacking = [name for known in kinds for name in first_pass.needs(known) if name not in inputs.texts]
    for name in first_pass.vectors.keys() & lacking:
        raise InputError(
            f"Nothing gives the queries' vectors, which the first pass reads as '{name}'. Give `run` their model as "
            f"--encoder {first_pass.vectors[name]}=MODEL, or give every judged query a `{name}` column."
        )
    if lacking and not blank.all() and first_pass.parameters.keys().isdisjoint(inputs.texts):
        raise InputError(
            f"Nothing gives a value for {', '.join(map(repr, dict.fromkeys(lacking)))} of the first pass, and it does "
            f"not show which takes the query text. Write {mustache.tag(KEYWORDS)} there, or list it under "
            "`text_params` in the feature set."
        )
    return list(dict.fromkeys(lacking))


def with_lacking_parameters(
    cluster: Cluster, index: str, first_pass: FirstPass, featureset: FeatureSet | None, judgments: pd.DataFrame
) -> pd.DataFrame:
    """The judgments with a column for each. `attrs[INFERRED]` names those columns."""
    for name in lacking_parameters(first_pass, featureset, judgments):
        clause = next(_filters([first_pass.body["query"], first_pass.hybrid and first_pass.query], name), None)
        values = _values(cluster, index, first_pass, clause, judgments) if clause else {}
        if clause and values:
            taken = {"": "commonest", "gt": "least", "lt": "greatest"}[clause.bound[:2]]
            log.info(
                f"The judgments have no '{name}', so each query is searched with the {taken} `{clause.field}` of its "
                f"judged documents. Your application still has to send it."
            )
            judgments = judgments.assign(**{name: judgments["query_id"].map(values)})
            judgments.attrs[INFERRED] = [*judgments.attrs.get(INFERRED, ()), name]
        elif name not in first_pass.inputs().optional:
            raise InputError(
                f"Nothing gives a value for '{name}', which the first pass needs, and the judged documents do not "
                f"show one. Add a column of that name to the judgments, or give `run` --default {name}=VALUE or "
                f"--optional {name}."
            )
    return judgments


def _filters(query: Json, name: str, filtering: bool = False) -> Iterator[_Filter]:
    """A clause that only adds to a score is left alone: a value from the judged documents would favour them."""
    if isinstance(query, list):
        yield from (found for each in query for found in _filters(each, name, filtering))
    tags = (mustache.tag(name), mustache.to_json(name), [mustache.tag(name)])
    for kind, clause in query.items() if isinstance(query, dict) else ():
        if kind in (*_EQUAL, "range") and isinstance(clause, dict):
            for field, wanted in clause.items():
                for key, value in [("value", wanted), *walk(wanted)]:
                    if value in tags and key in ({*_BOUNDS, *_OPEN_BOUNDS} if kind == "range" else ("value", "query")):
                        yield _Filter(field, key if kind == "range" else "")
        elif kind not in ("must_not", "functions", "negative") and (filtering or kind not in ("should", "queries")):
            yield from _filters(clause, name, filtering or kind == "filter")


def _values(
    cluster: Cluster, index: str, first_pass: FirstPass, clause: _Filter, judgments: pd.DataFrame
) -> dict[str, Json]:
    """By query. One whose documents show no value takes that of all the judged documents."""
    field = indices.describe(cluster, index).fields.get(clause.field)
    source = field.mapping.get("path", field.source) if field else clause.field
    documents = judged_documents(cluster, index, first_pass, judgments["doc_id"].unique().tolist(), [source])
    held = {
        doc_id: [value for value in indices.values_at(document, source) if isinstance(value, str | int | float)]
        for doc_id, document in documents.items()
    }
    if not (every := [value for values in held.values() for value in values]):
        return {}
    usual, by_query = clause.value(every), judgments["doc_id"].groupby(judgments["query_id"], sort=False)
    own = {str(query_id): [value for doc_id in ids for value in held.get(doc_id, ())] for query_id, ids in by_query}
    return {query_id: clause.value(values) if values else usual for query_id, values in own.items()}


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value)
