"""Serving in stock Painless."""

import re
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ltr_plugin.backends.backend import Backend
from ltr_plugin.backends.plan import Plan, query_rescorers
from ltr_plugin.backends.script.stages import ID_PREFIX, ScriptStaging, script_id_for
from ltr_plugin.cluster import sampling, scripts
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.queries import always_matching
from ltr_plugin.query import gate
from ltr_plugin.query.inlining import constant_value, inlined

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model

_SCRIPT_ID = re.compile(rf"{ID_PREFIX}[0-9a-f]+")


class ScriptBackend(Backend):
    name = "script"
    part_kind = "script"
    inlines_scripts = True
    max_feature_bytes = 6000  # each stage repeats a feature, in a template that holds 65,535 bytes
    step_ms = 4e-6
    staging = ScriptStaging()

    def obstacle(self, capabilities: Capabilities) -> str | None:
        return capabilities.lacks_named_scores or capabilities.lacks_templates or capabilities.lacks_score_scripts

    def timing_queries(
        self, cluster: Cluster, index: Index, featureset: FeatureSet, stack: ExitStack
    ) -> dict[str, Json]:
        if not sampling.allows_scripts(cluster, index.name):
            return super().timing_queries(cluster, index, featureset, stack)
        return {feature.name: mustache.Raw(_as_in_a_stage(feature)) for feature in featureset.features}

    def plan(self, cluster: Cluster, model: "Model", index: Index, model_id: str) -> Plan:
        from ltr_plugin.backends.in_query import in_query_for, reporting_nothing
        from ltr_plugin.backends.long_queries import LengthLimit
        from ltr_plugin.backends.script.export import export_script

        export = export_script(reporting_nothing(model), index.field_types)
        limit = LengthLimit.of(cluster, index, model, [[query] for query in export.rescore_queries])
        queries = [mustache.Raw(limit.guarded(query)) for query in export.rescore_queries]
        rescorers = query_rescorers(model, limit.switched(queries))
        gate_id = script_id_for(gate.SOURCE)
        in_query = in_query_for(limit, model, gate_id)
        sources = export.scripts | ({gate_id: gate.SOURCE} if in_query and in_query.script == gate_id else {})

        def store() -> None:
            for script_id, source in sources.items():
                scripts.put_score_script(cluster, script_id, source)

        return Plan(rescorers, [(self.part_kind, name) for name in sources], store, limit.figures, in_query)

    def is_missing(self, cluster: Cluster, part_id: str) -> bool:
        return scripts.get_source(cluster, part_id) is None

    def remove(self, cluster: Cluster, part_ids: Sequence[str]) -> None:
        """Equal models share scripts, and a template can outlive its record. Where none can be listed, all stay."""
        if (sources := scripts.sources(cluster)) is None:
            return
        for part_id in part_ids:
            if not any(part_id in source for source in sources.values()):
                scripts.delete(cluster, part_id)

    def own_parts(self, cluster: Cluster, stems: Collection[str]) -> list[str]:
        return [name for name, source in (scripts.sources(cluster) or {}).items() if name == script_id_for(source)]

    def parts_called_by(self, template: str) -> list[tuple[str, str]]:
        return [(self.part_kind, script_id) for script_id in dict.fromkeys(_SCRIPT_ID.findall(template))]


def _as_in_a_stage(feature: Feature) -> str:
    """A script bins each sub-query's score, and another reads the bins."""
    needs_no_bins = feature.template == {"match_all": {}} or inlined(feature) or constant_value(feature) is not None
    return _through_script(always_matching(feature.text if needs_no_bins else _through_script(feature.text)))


def _through_script(query: str) -> str:
    return f'{{"script_score": {{"query": {query} , "script": {{"source": "_score"}} }} }}'
