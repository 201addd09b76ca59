"""Serving in Elasticsearch's own `learning_to_rank` rescorer."""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from ltr_plugin.backends.backend import Backend, is_model_id
from ltr_plugin.backends.native import trained_models
from ltr_plugin.backends.native.limits import native_obstacle
from ltr_plugin.backends.plan import Plan
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.engine import look
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.permissions import NOTHING, Trial
from ltr_plugin.cluster.refusals import GuardedRoute
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.query.request import Request
from ltr_plugin.query.rescorers import Rescorer
from ltr_plugin.query.template import passing_on

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model


class NativeBackend(Backend):
    name = "native"
    part_kind = "trained_model"
    route = GuardedRoute(
        "/_ml/", "manage_ml", "The native back end needs the cluster privilege {}", instead="--backend script"
    )
    renders_features = True
    pages_past_window = False

    def obstacle(self, capabilities: Capabilities) -> str | None:
        lacks_rescorer = self._lacks_rescorer(capabilities.cluster)
        return lacks_rescorer or capabilities.lacks_templates or capabilities.lacks_inline_templates

    def _lacks_rescorer(self, cluster: Cluster) -> str | None:
        if cluster.engine.name != "Elasticsearch" or cluster.engine.is_before(8, 12):
            return "the learning_to_rank rescorer needs Elasticsearch 8.12 or later"
        # A build that lacks some modules answers with 500.
        info, refusal = look(cluster.request, "/_xpack", {"categories": "features,license"}, absent=(500,))
        if refusal or (info is None and cluster.engine.version == "Serverless"):
            asked_for = cluster.requested_backend == self.name
            return None if asked_for else "this user cannot see the licence; if it is a paid one, use --backend native"
        learning, licence = (info or {}).get("features", {}).get("ml", {}), (info or {}).get("license") or {}
        if not learning.get("enabled"):
            return "its machine learning module is absent or turned off"
        if not learning.get("available") or licence.get("status") != "active":
            return f"its licence ({licence.get('type')}, {licence.get('status')}) does not cover learning to rank"
        return None

    def permission_trials(self, cluster: Cluster, index: str | None) -> Iterator[Trial]:
        yield from super().permission_trials(cluster, index)
        yield Trial("manage trained models", "upload", "DELETE", path("_ml", "trained_models", NOTHING))

    def feature_obstacle(self, feature: Feature) -> str | None:
        return native_obstacle(feature)

    def check_first_pass(self, first_pass: FirstPass) -> None:
        if first_pass.is_arranged:
            raise UnsupportedError(
                f"The first pass has `{'collapse' if first_pass.collapse else 'sort'}`, and the native back end has "
                "only a rescorer, which cannot rank such a search. Use --backend script, or --backend client."
            )

    def plan(self, cluster: Cluster, model: "Model", index: Index, model_id: str) -> Plan:
        """The rescorer drops the first pass's score, so a second one adds its tiny part back, to order ties."""
        from ltr_plugin.backends.long_queries import LengthLimit
        from ltr_plugin.backends.native.export import native_model

        origin = model.served_origin
        self.check_first_pass(origin.first_pass)
        featureset = self.safe_features(cluster, index, origin.featureset)
        limit = LengthLimit.of(cluster, index, model, [[feature.text] for feature in featureset.features])
        body = native_model(model, limit.guarded_features(featureset), with_input=cluster.engine.is_before(8, 15))
        by_model = {"model_id": model_id, "params": passing_on(origin.featureset)}
        return Plan(
            [
                Rescorer(model.window, by_model, kind="learning_to_rank"),
                Rescorer(model.window, Request.of(origin.first_pass).query, {"rescore_query_weight": model.tie_weight}),
            ],
            [(self.part_kind, model_id)],
            lambda: trained_models.put(cluster, model_id, body),
            limit.figures,
        )

    def is_missing(self, cluster: Cluster, part_id: str) -> bool:
        return trained_models.is_missing(cluster, part_id)

    def remove(self, cluster: Cluster, part_ids: Sequence[str]) -> None:
        for part_id in part_ids:
            trained_models.delete(cluster, part_id)

    def own_parts(self, cluster: Cluster, stems: Collection[str]) -> list[str]:
        return [model_id for model_id in trained_models.ids(cluster) if is_model_id(model_id, stems)]
