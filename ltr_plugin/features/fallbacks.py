"""Finding the documents on which a feature's safe form falls back to 0, and the engine's reason.

Nothing here throws inside the plugin: `stale_vectors.py` says what that would leave behind.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import orjson

from ltr_plugin.backends import backend_of
from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import mustache, script_params
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonMapping
from ltr_plugin.query.request import PER_QUERY, Request

_SENTINEL = 10**9
_BEFORE_THE_REASON = re.compile(r".*?(\(HTTP \d+\)|a shard failed): ")


def is_refusal(error: ClusterError) -> bool:
    return error.status in (400, 500) or "a shard failed" in str(error)


def reason_of(error: ClusterError) -> str:
    return _BEFORE_THE_REASON.sub("", str(error), 1).rstrip(".")


@dataclass(frozen=True)
class Fallbacks:
    cluster: Cluster
    index: Index
    featureset: FeatureSet
    first_pass: FirstPass

    def among(self, requests: Sequence[LogRequest]) -> dict[str, list[LogRequest]]:
        """For each feature that falls back, the requests with only the documents on which it does."""
        safe_features = backend_of(self.cluster).safe_features
        usual, marked = (safe_features(self.cluster, self.index, self.featureset, value) for value in (0, _SENTINEL))
        names = [one.name for one, other in zip(usual.features, marked.features, strict=True) if one != other]
        if not names:
            return {}
        logs = []
        for form in (usual.select(names), marked.select(names)):
            with FeatureLogger(self.cluster, self.index, form, self.first_pass, as_written=True) as logger:
                logs.append(logger.log(requests))
        found: dict[str, list[LogRequest]] = {}
        for request, one, other in zip(requests, *logs, strict=True):
            differs = ~np.isclose(one.values, other.rows_for(one.doc_ids), rtol=0.01, equal_nan=True)
            for name in names:
                if len(rows := np.flatnonzero(differs[:, form.names.index(name)])):
                    found.setdefault(name, []).append(LogRequest(request.values, [one.doc_ids[row] for row in rows]))
        return found

    def reason(self, feature: Feature, requests: Sequence[LogRequest]) -> str | None:
        """Why the engine refuses the feature as it is written, if it does so for every request that gives it values."""
        reason, alone = None, Request.documents(self.first_pass, PER_QUERY)
        for request in requests if feature.language != "derived_expression" else ():
            if not request.doc_ids or any(mustache.is_absent(request.values[name]) for name in feature.parameters):
                continue
            query = dump_json(self._query(feature, request.values)).decode()
            size = min(len(request.doc_ids), self.index.window_limit)
            search = Search(alone.render(request.values, size, request.doc_ids, query))
            try:
                with self.cluster.pacer.expecting_failure():
                    self.cluster.search(self.index.name, search)
            except ClusterError as error:
                if not is_refusal(error):
                    raise
                reason = reason or reason_of(error)
            else:
                return None
        return reason

    def _query(self, feature: Feature, values: JsonMapping) -> Json:
        """A script feature runs as a plain script, with 1 for each feature that it reads."""
        script = mustache.as_object(feature.template)
        if feature.language == "mustache":
            with suppress(ValueError):
                return orjson.loads(mustache.render(feature.template, values))
        if not isinstance(script, dict) or not (source := script_params.painless_source(script)):
            return {"match_all": {}}
        params = script.get("params", {}) | {"feature_vector": dict.fromkeys(self.featureset.names, 1.0)}
        if "term_stat" in params or "extra_logging" in source:  # only the plugin has these
            return {"match_all": {}}
        for name in feature.declared:
            key = params.get("extra_script_params", {}).get(name, name)
            params[key] = values[name]
            with suppress(TypeError, ValueError):
                params[key] = values[name] if script_params.is_text(source, key) else float(values[name])
        return {"script_score": {"query": {"match_all": {}}, "script": script | {"params": params}}}
