"""Serving in the LTR plugin."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ltr_plugin.backends.backend import Backend, is_model_id
from ltr_plugin.backends.dialects import Dialect
from ltr_plugin.backends.plan import Plan, query_rescorers
from ltr_plugin.backends.plugin import ltr_store
from ltr_plugin.backends.plugin.logs import FeatureSetLog, ModelLog
from ltr_plugin.cluster import dated_ids
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.engine import look
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.permissions import NOTHING, Trial
from ltr_plugin.cluster.refusals import GuardedRoute
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import BarredRouteError, UnsupportedError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.json_types import Json, JsonMapping
from ltr_plugin.core.queries import always_matching
from ltr_plugin.core.trees import Trees
from ltr_plugin.query.template import passing_on

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model

_BYTES_A_NODE = 32
_PERMISSION = "cluster:admin/ltr/*"


class PluginBackend(Backend):
    name = "plugin"
    part_kind = "ltr_model"
    route = GuardedRoute(
        "/_ltr", _PERMISSION, "The LTR plugin needs {} (on OpenSearch, the role ltr_full_access)", "--backend script"
    )
    logs_named_scores = False
    renders_features = True

    def obstacle(self, capabilities: Capabilities) -> str | None:
        stores, refusal = look(capabilities.cluster.request, "/_ltr")
        if isinstance(refusal, BarredRouteError):
            return "the service does not allow /_ltr"
        # Without the plugin, `_ltr` is read as the name of an index, which a user may be barred from.
        if refusal and "[indices:admin/get]" not in str(refusal):
            raise refusal
        return capabilities.lacks_templates if stores and "stores" in stores else "it does not have the LTR plugin"

    def permission_trials(self, cluster: Cluster, index: str | None) -> Iterator[Trial]:
        yield from super().permission_trials(cluster, index)
        route = ltr_store.route(cluster, "_featureset", NOTHING, "_createmodel")
        no_model = {"model": {"name": NOTHING, "model": {"type": "model/linear", "definition": {}}}}
        yield Trial("list feature stores", "everything", "GET", "/_ltr")
        yield Trial("write to the feature store", "logging, upload", "POST", route, no_model, stands_for=_PERMISSION)
        if store := _store_read_as_caller(cluster):
            route = path(store, "_doc", NOTHING)
            yield Trial(f"read {store}", "logging, using a model", "GET", route, stands_for="read on .ltrstore*")

    def notes(self, cluster: Cluster) -> list[str]:
        if store := _store_read_as_caller(cluster):
            return [f"This plugin reads {store} as whoever searches, so your application's user needs read on it too."]
        return []

    def can_log(self, feature: Feature) -> bool:
        return True

    def dialect(self, cluster: Cluster, featureset: FeatureSet, part_ids: Sequence[str] = ()) -> Dialect:
        return ModelLog(cluster, featureset, model=part_ids[0]) if part_ids else FeatureSetLog(cluster, featureset)

    def stored_featureset(self, cluster: Cluster, name: str) -> JsonMapping | None:
        if featureset := ltr_store.get(cluster, "featureset", name):
            return featureset
        return (ltr_store.get(cluster, "model", name) or {}).get("feature_set")

    def stored_featureset_names(self, cluster: Cluster) -> list[str]:
        return [*ltr_store.names(cluster, "featureset"), *ltr_store.names(cluster, "model")]

    def timing_queries(
        self, cluster: Cluster, index: Index, featureset: FeatureSet, stack: ExitStack
    ) -> dict[str, Json]:
        stored = stack.enter_context(ltr_store.temporary_featureset(cluster, featureset.for_plugin()))
        params = {name: mustache.to_json(name) for name in featureset.parameters}
        return {
            name: ltr_store.sltr(
                cluster, featureset=stored, params=params, active_features=featureset.select([name]).names
            )
            for name in featureset.names
        }

    def plan(self, cluster: Cluster, model: "Model", index: Index, model_id: str) -> Plan:
        from ltr_plugin.backends.in_query import in_query_for, reporting_nothing
        from ltr_plugin.backends.long_queries import LengthLimit
        from ltr_plugin.backends.plugin.export import plugin_model

        if isinstance(model.scorer, Trees):
            _check_size(model.scorer.nodes * _BYTES_A_NODE, ltr_store.cache_bytes(cluster))
        featureset = self.safe_features(cluster, index, reporting_nothing(model).served_origin.featureset)
        templates = [always_matching(feature.text) for feature in featureset.features]
        limit = LengthLimit.of(cluster, index, model, [templates])
        features, definition = plugin_model(model, limit.guarded_features(featureset))
        sltr = ltr_store.sltr(cluster, model=model_id, params=passing_on(featureset))
        return Plan(
            query_rescorers(model, limit.switched([sltr])),
            [(self.part_kind, model_id)],
            lambda: ltr_store.put_model(cluster, model_id, features, definition),
            limit.figures,
            in_query_for(limit, model),
        )

    def is_missing(self, cluster: Cluster, part_id: str) -> bool:
        return ltr_store.get(cluster, "model", part_id) is None

    def remove(self, cluster: Cluster, part_ids: Sequence[str]) -> None:
        for part_id in part_ids:
            ltr_store.delete(cluster, "featureset" if self.is_temporary(part_id) else "model", part_id)

    def own_parts(self, cluster: Cluster, stems: Collection[str]) -> list[str]:
        models = [name for name in ltr_store.names(cluster, "model") if is_model_id(name, stems)]
        return [*models, *filter(self.is_temporary, ltr_store.names(cluster, "featureset"))]

    def is_temporary(self, part_id: str) -> bool:
        return dated_ids.is_id_of(ltr_store.TEMPORARY_PREFIX, part_id)


def _store_read_as_caller(cluster: Cluster) -> str | None:
    """The feature store's index, where the plugin is o19s's. OpenSearch's own reads it with the node's rights."""
    if cluster.engine.name == "OpenSearch" and not cluster.engine.is_before(2, 19):
        return None
    return f".ltrstore_{cluster.store}" if cluster.store else ".ltrstore"


def _check_size(size: int, cache: int) -> None:
    if size > cache:
        raise UnsupportedError(
            f"The model takes about {size / 2**20:.1f} MB, and the plugin's cache holds {cache / 2**20:.1f} MB, so "
            f"every search would parse it again. Train fewer or shallower trees, or raise {ltr_store.CACHE_SETTING}."
        )
