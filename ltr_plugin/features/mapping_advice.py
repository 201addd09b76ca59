"""What a keyword sub-field would save a feature that reads a text from `_source`.

Two stand-ins are timed on the feature's own hits: one reads `_source` as it does, and one reads the doc values of a
keyword that the index already has. So nothing is written to the index.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import TEXT_TYPES, Index
from ltr_plugin.core import script_params
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.queries import walk
from ltr_plugin.features.costs import measure_costs

_READS = {
    "params._fields['_source']": "params._fields['_source'].value.length",
    "params._source": "params._source.size()",
    "params['_source']": "params._source.size()",
}
_DOC_VALUES = "doc.containsKey(params.field) && doc[params.field].size() > 0 ? doc[params.field].get(0).length() : 0"
_NAMED = re.compile(r"""_source(?:'\])?(?:\.(\w+)|\[['"]([^'"]+)['"]\])""")
_LEAST_SHARE = 0.2
_QUERIES, _SECONDS = 24, 3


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
            f"A keyword sub-field of '{self.field}' would save the feature '{self.feature}' {self.saved_ms:.2f} ms a "
            f"search on {self.window} hits, where the first pass takes {self.first_pass_ms:.2f} ms. Add "
            '"fields": {"keyword": {"type": "keyword"}} to its mapping and index the documents again. Then suggest '
            "the features again, or read the sub-field in place of _source."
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
        for field, stand_ins in _stand_ins(feature, index):
            timed = replace(featureset, features=stand_ins)
            costs = measure_costs(
                cluster, index, timed, first_pass.unwidened, even_sample(queries, _QUERIES), window, _SECONDS
            )
            now, then = (costs.feature_ms[each.name] for each in stand_ins)
            advice.append(MappingAdvice(feature.name, field, window, now - then, costs.first_pass_ms))
    return [each for each in advice if each.saved_ms >= _LEAST_SHARE * each.first_pass_ms]


def _stand_ins(feature: Feature, index: Index) -> Iterator[tuple[str, tuple[Feature, Feature]]]:
    """If it reads a text that has no keyword: that field, and the feature's read as it is and as it would be."""
    scored = next((body for key, body in walk(feature.template) if key in ("script_score", "function_score")), None)
    script = next((body for key, body in walk(feature.template) if key == "script"), None)
    script = {"source": script} if isinstance(script, str) else script
    if not isinstance(scored, dict) or not isinstance(script, dict):
        return
    source = script_params.painless_source(script) or ""
    read = next((alone for written, alone in _READS.items() if written in source), None)
    keywords = [each for each in index.fields.values() if each.type == "keyword" and not each.nested]
    keywords = [each for each in keywords if each.mapping.get("doc_values", True)]
    named = [script.get("params", {}).get("field"), *map("".join, _NAMED.findall(source))]
    texts = [name for name in named if isinstance(name, str) and index.field_types.get(name) in TEXT_TYPES]
    field = next((name for name in texts if all(each.source != name for each in keywords)), None)
    if not read or not field:
        return

    def stand_in(name: str, code: str) -> Feature:
        own = {"source": code, "params": {"field": keywords[0].name if keywords else ""}}
        return Feature(name, {"script_score": {"query": scored.get("query", {"match_all": {}}), "script": own}})

    yield field, (stand_in("now", read), stand_in("then", _DOC_VALUES))
