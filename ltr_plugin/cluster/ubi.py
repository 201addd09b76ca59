"""The records in a cluster's User Behavior Insights indices."""

from collections.abc import Iterator, Sequence

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import JsonObject


def ubi_records(
    cluster: Cluster, indices: Sequence[str], fields: Sequence[str], since_millis: int | None = None
) -> Iterator[tuple[str, JsonObject]]:
    """Each record with its place, for messages."""
    since = {"range": {"timestamp": {"gte": since_millis, "format": "epoch_millis"}}}
    for index in indices:
        try:
            for hits in scroll(cluster, index, {"match_all": {}} if since_millis is None else since, list(fields)):
                yield from ((f"Index '{index}', document {hit['_id']}", hit["_source"]) for hit in hits)
        except ClusterError as error:
            if error.status != 404 or "no such index" not in str(error):
                raise
            raise ClusterError(
                f"{cluster.transport.label} has no index '{index}'. Name the User Behavior Insights indices with "
                "--ubi-index, or for `run`, list them under `ubi` in ranker.yaml.",
                404,
            ) from error


def latest_millis(cluster: Cluster, indices: Sequence[str], until_millis: int) -> int | None:
    """The time of the latest record up to that moment, if there is one."""
    until = {"range": {"timestamp": {"lte": until_millis, "format": "epoch_millis"}}}
    body = {"size": 0, "query": until, "aggs": {"latest": {"max": {"field": "timestamp"}}}}
    reply = cluster.search(",".join(indices), body, {"ignore_unavailable": "true"})
    latest = reply.get("aggregations", {}).get("latest", {}).get("value")
    return None if latest is None else int(latest)
