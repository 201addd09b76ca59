"""How an engine is made to report feature values, and the ways that need no plugin."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ltr_plugin.cluster.connection import Cluster, Reply, Search
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.queries import always_matching

NAMED_SCORES = {"include_named_queries_score": "true"}
Hit = JsonObject
_MOST_SLOTS, _FEATURES_A_SEARCH = 8, 40
_NOTHING = '{"dis_max": {"queries": [{"match_none": {}}]}}'
_UNSEARCHED = '{"bool": {"must_not": {"bool": {"must": ' + _NOTHING + ', "filter": [%s]}}}}'


class Dialect(Protocol):
    body_keys: JsonMapping
    """What a search body needs beside its query."""

    slots: int
    """How many queries may share one search for given documents."""

    def clause(self, values: JsonMapping, slot: int = 0) -> str:
        """A filter that passes every document and makes the engine report its features."""

    def send(self, index: str, searches: Sequence[Search]) -> list[Reply]: ...

    def read(self, hits: Sequence[Hit], slot: int = 0) -> np.ndarray:
        """A float32 row for each hit, with 0 for no match."""

    def close(self) -> None: ...


class NamedScores:
    """Each feature is a named clause of a filter: the engine runs it only on the hits that it returns."""

    body_keys: JsonMapping = {}

    def __init__(self, cluster: Cluster, featureset: FeatureSet) -> None:
        refuse_plugin_features(featureset)
        self._cluster = cluster
        # OpenSearch has no named scores in _msearch, and with few features a request costs more than they do.
        self.slots = min(max(_FEATURES_A_SEARCH // len(featureset), 1), _MOST_SLOTS)
        self._names = [
            [f"_{slot if feature.parameters else 0}_{place}" for place, feature in enumerate(featureset.features)]
            for slot in range(self.slots)
        ]
        texts = [_named_filter(featureset, names, slot) for slot, names in enumerate(self._names)]
        self.text, self._renderers = texts[0], list(map(mustache.compile_text, texts))

    def clause(self, values: JsonMapping, slot: int = 0) -> str:
        return self._renderers[slot](values)

    def send(self, index: str, searches: Sequence[Search]) -> list[Reply]:
        if self._cluster.engine.name == "Elasticsearch":
            return self._cluster.msearch(index, searches, NAMED_SCORES)
        return [self._cluster.search(index, search, NAMED_SCORES) for search in searches]

    def read(self, hits: Sequence[Hit], slot: int = 0) -> np.ndarray:
        matches = [hit.get("matched_queries", {}) for hit in hits]
        values = [matched.get(name, 0.0) for matched in matches for name in self._names[slot]]
        return np.array(values, np.float32).reshape(-1, len(self._names[slot]))

    def close(self) -> None:
        pass


class OwnScore:
    """One feature of given documents, as the search's own score. Its clause is the query, and no filter."""

    body_keys: JsonMapping = {"track_total_hits": True}  # so that it is scored in full, as when it is served
    slots = 1

    def __init__(self, cluster: Cluster, feature: Feature) -> None:
        self._cluster, self._renderer = cluster, mustache.compile_text(mustache.as_text(always_matching(feature.text)))

    @classmethod
    def of(cls, cluster: Cluster, featureset: FeatureSet) -> "OwnScore | None":
        feature, *others = featureset.features
        return None if others or feature.plugin_only or "inner_hits" in feature.text else cls(cluster, feature)

    def clause(self, values: JsonMapping, slot: int = 0) -> str:
        return self._renderer(values)

    def send(self, index: str, searches: Sequence[Search]) -> list[Reply]:
        return self._cluster.msearch(index, searches)

    def read(self, hits: Sequence[Hit], slot: int = 0) -> np.ndarray:
        return np.array([hit["_score"] for hit in hits], np.float32).reshape(-1, 1)

    def close(self) -> None:
        pass


def clause_wrapper(cluster: Cluster, index: str) -> str:
    """A filter around the clauses `%s` that keeps them out of the search itself, if this engine still reports them.

    The engine notes their names as it builds the query. Lucene then drops them unread, as part of a conjunction
    that matches nothing. So the first pass runs as it does alone, and a fuzzy feature is expanded once less.
    """
    named = _UNSEARCHED % '{"match_all": {"_name": "_"}}'
    body = f'{{"size": 1, "stored_fields": "_none_", "track_total_hits": false, "query": {named}}}'
    hits = cluster.search(index, Search(body))["hits"]["hits"]
    return _UNSEARCHED if any("matched_queries" in hit for hit in hits) else "%s"


def refuse_plugin_features(featureset: FeatureSet) -> None:
    for feature in featureset.features:
        if feature.plugin_only:
            raise UnsupportedError(
                f"Feature '{feature.name}' uses {feature.plugin_only}, which only the plugin back end can run. "
                "Remove it, or use a cluster with the LTR plugin."
            )


def _named_filter(featureset: FeatureSet, names: Sequence[str], slot: int) -> str:
    """A feature that reads no parameter is asked for in the first slot alone."""
    named = ", ".join(
        f'{{"bool": {{"must": {feature.text} , "_name": "{name}" }} }}'
        for name, feature in zip(names, featureset.features, strict=True)
        if feature.parameters or not slot
    )
    return f'{{"bool": {{"filter": {{"match_all": {{}} }}, "should": [{named}]}} }}'
