"""What a keyword sub-field would save a feature that reads a text from `_source`.

Two stand-ins are timed. One reads `_source` as the feature does, on the hits that it does. The other reads, on every
hit, the doc values of a keyword that the index already has. So nothing is written to the index.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import sampling
from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import TEXT_TYPES, Field, Index
from ltr_plugin.core import script_params
from ltr_plugin.core.facets import ALL
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.queries import walk
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.features.suggest.profiles import flattened

_READS = {
    "params._fields['_source']": "params._fields['_source'].value.length",
    "params._source": "params._source.size()",
    "params['_source']": "params._source.size()",
}
_DOC_VALUES = "doc.containsKey(params.field) && doc[params.field].size() > 0 ? doc[params.field].get(0).length() : 0"
_NAMED = re.compile(r"""_source(?:'\])?(?:\.(\w+)|\[['"]([^'"]+)['"]\])""")
_LEAST_SHARE = 0.2
_QUERIES, _DOCUMENTS, _SECONDS = 24, 30, 3


@dataclass(frozen=True)
class MappingAdvice:
    """Milliseconds a search with this `window`: what the change would save, and what the first pass takes."""

    feature: str
    field: str
    window: int
    saved_ms: float
    first_pass_ms: float

    def __str__(self) -> str:
        return (
            f"The feature '{self.feature}' would be {self.saved_ms:.2f} ms a search quicker if '{self.field}' had a "
            'keyword sub-field. Add "fields": {"keyword": {"type": "keyword"}} to its mapping, index the documents '
            "again, and have the feature read the sub-field, as newly suggested features will."
        )


def mapping_advice(
    cluster: Cluster,
    index: Index,
    featureset: FeatureSet,
    first_pass: FirstPass,
    queries: Sequence[Query],
    window: int = 100,
) -> list[MappingAdvice]:
    """Only where the saving is a fifth of the first pass's time, or more."""
    if not backend_of(cluster).rescores_in_engine:
        return []
    advice = []
    for feature in featureset.features:
        if reading := _reading(feature, index):
            field, now = reading
            then = _stand_in("then", ALL, _DOC_VALUES, _likest_keyword(cluster, index))
            timed, sample = replace(featureset, features=(now, then)), even_sample(queries, _QUERIES)
            costs = measure_costs(cluster, index, timed, first_pass.unwidened, sample, window, _SECONDS)
            saved = costs.feature_ms[now.name] - costs.feature_ms[then.name]
            advice.append(MappingAdvice(feature.name, field, window, saved, costs.first_pass_ms))
    return [each for each in advice if each.saved_ms >= _LEAST_SHARE * each.first_pass_ms]


def _reading(feature: Feature, index: Index) -> tuple[str, Feature] | None:
    """If it reads a text that has no keyword from `_source`: that field, and a feature that does no more than read."""
    scored = next((body for key, body in walk(feature.template) if key in ("script_score", "function_score")), None)
    script = next((body for key, body in walk(feature.template) if key == "script"), None)
    script = {"source": script} if isinstance(script, str) else script
    if not isinstance(scored, dict) or not isinstance(script, dict):
        return None
    source = script_params.painless_source(script) or ""
    read = next((alone for written, alone in _READS.items() if written in source), None)
    named = [script.get("params", {}).get("field"), *map("".join, _NAMED.findall(source))]
    texts = [name for name in named if isinstance(name, str) and index.field_types.get(name) in TEXT_TYPES]
    field = next((name for name in texts if all(each.source != name for each in _keywords(index))), None)
    return (field, _stand_in("now", scored.get("query", ALL), read)) if read and field else None


def _keywords(index: Index) -> list[Field]:
    fields = (each for each in index.fields.values() if each.type == "keyword" and not each.nested)
    return [each for each in fields if each.mapping.get("doc_values", True)]


def _likest_keyword(cluster: Cluster, index: Index) -> str:
    """The one that varies most among those with one value a document, as a title has. Empty if there is none."""
    sample = list(map(flattened, sampling.sample_documents(cluster, index, _DOCUMENTS)))
    held = {each.name: [document.get(each.source, ()) for document in sample] for each in _keywords(index)}
    variety = {name: len(set(map(str, own))) for name, own in held.items() if all(len(each) < 2 for each in own)}
    return max(variety, key=variety.__getitem__, default="")


def _stand_in(name: str, query: Json, source: str, field: str = "") -> Feature:
    return Feature(name, {"script_score": {"query": query, "script": {"source": source, "params": {"field": field}}}})
