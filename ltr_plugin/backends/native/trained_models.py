"""Elasticsearch's store of trained models."""

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import JsonMapping


def put(cluster: Cluster, model_id: str, body: JsonMapping) -> None:
    """No id is used for two contents, so one that is taken was written by an earlier attempt."""
    try:
        cluster.request("PUT", path("_ml", "trained_models", model_id), body)
    except ClusterError as error:
        if f"[{model_id}] already exists" not in str(error):
            raise


def delete(cluster: Cluster, model_id: str) -> None:
    cluster.request("DELETE", path("_ml", "trained_models", model_id), absent=(404,))


def ids(cluster: Cluster) -> list[str]:
    params = {"size": "10000", "filter_path": "trained_model_configs.model_id"}
    reply = cluster.request("GET", path("_ml", "trained_models"), params=params, absent=(400, 403, 404, 405)) or {}
    return [each["model_id"] for each in reply.get("trained_model_configs", ())]


def is_missing(cluster: Cluster, model_id: str) -> bool:
    """False also where the cluster will not say."""
    try:
        cluster.request("GET", path("_ml", "trained_models", model_id), absent=(400, 403))
    except ClusterError as error:
        if error.status != 404:
            raise
        return True
    return False
