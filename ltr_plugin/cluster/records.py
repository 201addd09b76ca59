"""The hidden index in which a cluster keeps its model versions."""

from collections.abc import Mapping
from typing import Any

from ltr_plugin.cluster.connection import Cluster, path

INDEX = "ltr-plugin-models"
_MAX_RECORDS = 10_000
_DEFINITION = {
    "settings": {"number_of_shards": 1, "auto_expand_replicas": "0-1", "hidden": True},
    "mappings": {"dynamic": False, "properties": {"name": {"type": "keyword"}}},
}
_REFRESH = {"refresh": "true"}


def create(cluster: Cluster, record_id: str, record: Mapping[str, Any]) -> bool:
    """Write a record unless its id is taken."""
    if cluster.request("GET", path(INDEX, "_mapping"), absent=(404,)) is None:
        cluster.request("PUT", path(INDEX), _DEFINITION, absent=(400,))
    return cluster.request("PUT", path(INDEX, "_create", record_id), record, _REFRESH, absent=(409,)) is not None


def put(cluster: Cluster, record_id: str, record: Mapping[str, Any]) -> None:
    cluster.request("PUT", path(INDEX, "_doc", record_id), record, _REFRESH)


def get(cluster: Cluster, record_id: str, *, with_model: bool = False) -> dict[str, Any] | None:
    params = {} if with_model else {"_source_excludes": "model"}
    reply = cluster.request("GET", path(INDEX, "_doc", record_id), params=params, absent=(404,))
    return reply and reply["_source"]


def delete(cluster: Cluster, record_id: str) -> None:
    cluster.request("DELETE", path(INDEX, "_doc", record_id), params=_REFRESH, absent=(404,))


def named(cluster: Cluster, name: str | None = None) -> list[dict[str, Any]]:
    """The records of one name, or of all, without their models."""
    query = {"term": {"name": name}} if name else {"exists": {"field": "name"}}
    body = {"size": _MAX_RECORDS, "query": query, "_source": {"excludes": ["model"]}}
    return [hit["_source"] for hit in cluster.search(INDEX, body, {"ignore_unavailable": "true"})["hits"]["hits"]]
