"""The LTR plugin's feature store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from ltr_plugin.cluster.batches import uninterrupted
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.dated_ids import dated_id
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

DEFAULT_CACHE_BYTES = 10 * 2**20
CACHE_SETTING = "ltr.caches.max_mem"
TEMPORARY_PREFIX = "ltr-plugin-log-"
_UNITS = {"kb": 2**10, "mb": 2**20, "gb": 2**30, "b": 1}


def sltr(cluster: Cluster, **options: Json) -> JsonObject:
    """An `sltr` query on this cluster's store. It never has a boost, which would scale the model's inputs."""
    return {"sltr": options | ({"store": cluster.store} if cluster.store else {})}


def put_featureset(cluster: Cluster, name: str, features: Sequence[JsonMapping]) -> None:
    _create(cluster, "_featureset", name, {"featureset": {"name": name, "features": features}})


@contextmanager
def temporary_featureset(cluster: Cluster, features: Sequence[JsonMapping]) -> Iterator[str]:
    """Store the features for the length of the block, and give the set's name."""
    name = dated_id(TEMPORARY_PREFIX)
    try:
        uninterrupted(partial(put_featureset, cluster, name, features))
        yield name
    except BaseException:
        # The cluster may be gone; what is then left behind is small and unused.
        with suppress(ClusterError), cluster.pacer.without_retries():
            delete(cluster, "featureset", name)
        raise
    delete(cluster, "featureset", name)


def put_model(cluster: Cluster, name: str, features: Sequence[JsonMapping], model: JsonMapping) -> None:
    _create(cluster, "_model", name, {"model": {"feature_set": {"name": name, "features": features}, "model": model}})


def get(cluster: Cluster, kind: str, name: str) -> JsonObject | None:
    """The stored `featureset` or `model` of this name."""
    reply = cluster.request("GET", route(cluster, f"_{kind}", name), absent=(404,))
    return reply and reply["_source"][kind]


def names(cluster: Cluster, kind: str) -> list[str]:
    params = {"size": "10000", "filter_path": "hits.hits._source.name"}
    reply = cluster.request("GET", route(cluster, f"_{kind}"), params=params, absent=(404,)) or {}
    return sorted(hit["_source"]["name"] for hit in reply.get("hits", {}).get("hits", []))


def delete(cluster: Cluster, kind: str, name: str) -> None:
    cluster.request("DELETE", route(cluster, f"_{kind}", name), absent=(404,))


def cache_bytes(cluster: Cluster) -> int:
    """The size of the model cache, as set on the nodes; the default where it is unset or hidden."""
    params = {"filter_path": f"nodes.*.settings.{CACHE_SETTING}"}
    nodes = (cluster.request("GET", "/_nodes/settings", params=params, absent=(400, 403, 404)) or {}).get("nodes", {})
    texts = [node["settings"]["ltr"]["caches"]["max_mem"].lower() for node in nodes.values()]
    sizes = [
        int(float(text.removesuffix(unit)) * factor)
        for text in texts
        for unit, factor in _UNITS.items()
        if text.removesuffix(unit).replace(".", "").isdigit()
    ]
    return min(sizes, default=DEFAULT_CACHE_BYTES)


def route(cluster: Cluster, *segments: str) -> str:
    return path("_ltr", *([cluster.store] if cluster.store else []), *segments)


def _create(cluster: Cluster, kind: str, name: str, body: JsonMapping) -> None:
    """No name is used for two contents, so one that is taken was written by an earlier attempt."""
    target = route(cluster, kind, name)
    try:
        cluster.request("PUT", target, body, absent=(405, 409))
    except ClusterError as error:
        if error.status != 400 or "does not exist" not in str(error):
            raise
        cluster.request("PUT", route(cluster), absent=(400,))
        cluster.request("PUT", target, body, absent=(405, 409))
