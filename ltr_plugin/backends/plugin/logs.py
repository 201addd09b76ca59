"""The plugin's dialect: feature values come in a log on each hit."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from ltr_plugin.backends.dialects import Hit
from ltr_plugin.backends.plugin import ltr_store
from ltr_plugin.backends.plugin.log_replies import LogReplies
from ltr_plugin.cluster.connection import Cluster, Reply, Search
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import JsonMapping

_NO_LOG = "a hit came back without its feature log (_ltrlog)"


class _PluginLog:
    """`source` names the stored feature set or model whose features are logged."""

    slots = 1
    body_keys: JsonMapping = {"ext": {"ltr_log": {"log_specs": {"name": "f", "named_query": "_f"}}}}

    def __init__(self, cluster: Cluster, featureset: FeatureSet, /, **source: str) -> None:
        self._cluster, self._featureset, self._source = cluster, featureset, source

    def clause(self, values: JsonMapping, slot: int = 0) -> str:
        params = {name: values[name] for name in self._featureset.parameters}
        return dump_json(ltr_store.sltr(self._cluster, _name="_f", **self._source, params=params)).decode()


class FeatureSetLog(_PluginLog):
    """Logs through a feature set of its own in the plugin's store, which `close` removes."""

    def __init__(self, cluster: Cluster, featureset: FeatureSet) -> None:
        self._stored = ExitStack()
        name = self._stored.enter_context(ltr_store.temporary_featureset(cluster, featureset.for_plugin(logging=True)))
        super().__init__(cluster, featureset, featureset=name)

    def send(self, index: str, searches: Sequence[Search]) -> list[Reply]:
        return self._cluster.msearch(index, searches, flaw=_lacks_parsed_log, shape=LogReplies)

    def read(self, hits: Sequence[Hit], slot: int = 0) -> np.ndarray:
        width = len(self._featureset)
        values = [entry.value for hit in hits for entry in hit["fields"].logs.first.f[:width]]
        return np.array(values, np.float32).reshape(-1, width)

    def close(self) -> None:
        self._stored.close()


class ModelLog(_PluginLog):
    """Logs through a stored model, which holds these features among others of its own."""

    def send(self, index: str, searches: Sequence[Search]) -> list[Reply]:
        return self._cluster.msearch(index, searches, flaw=_lacks_log)

    def read(self, hits: Sequence[Hit], slot: int = 0) -> np.ndarray:
        logs = [{entry["name"]: entry.get("value", 0) for entry in hit["fields"]["_ltrlog"][0]["f"]} for hit in hits]
        names = self._featureset.names
        return np.array([[log[name] for name in names] for log in logs], np.float32).reshape(-1, len(names))

    def close(self) -> None:
        pass


def _lacks_log(reply: Reply) -> str | None:
    return None if all("_ltrlog" in hit.get("fields", ()) for hit in reply["hits"]["hits"]) else _NO_LOG


def _lacks_parsed_log(reply: Reply) -> str | None:
    return None if all("fields" in hit and hit["fields"].logs for hit in reply["hits"]["hits"]) else _NO_LOG
