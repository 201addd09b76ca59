"""Serving in the library: the cluster keeps only the model's record.

The library rescores one window in all, and an engine one on each shard. So on several shards their lists can differ.
"""

from typing import TYPE_CHECKING

from ltr_plugin.backends.backend import Backend
from ltr_plugin.backends.dialects import refuse_plugin_features
from ltr_plugin.backends.plan import Plan
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model


class ClientBackend(Backend):
    name = "client"
    rescores_in_engine = False

    def obstacle(self, capabilities: Capabilities) -> str | None:
        return capabilities.lacks_named_scores

    def plan(self, cluster: Cluster, model: "Model", index: Index, model_id: str) -> Plan:
        refuse_plugin_features(model.served_origin.featureset)
        return Plan()
