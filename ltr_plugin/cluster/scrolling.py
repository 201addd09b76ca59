"""Every hit of a query, page by page."""

import contextlib
from collections.abc import Iterator

from ltr_plugin.cluster import replies
from ltr_plugin.cluster.connection import Cluster, Request, path
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.progress import input_read

PAGE = 5000
_KEEP = "5m"


def scroll(
    cluster: Cluster, index: str, query: JsonMapping, source: Json, limit: int = PAGE
) -> Iterator[list[JsonObject]]:
    """A scroll cannot ask for a page again, so one that loses any hit fails. `limit` is the index's, on a page."""
    body = {"size": min(PAGE, limit), "query": query, "_source": source, "sort": ["_doc"]}
    reply = cluster.send(Request("POST", path(index, "_search"), body, {"scroll": _KEEP}, flaw=replies.incomplete))
    total, read, scroll_id = reply["hits"]["total"]["value"], 0, reply.get("_scroll_id")
    try:
        while hits := reply["hits"]["hits"]:
            read += len(hits)
            input_read(read, total)
            yield hits
            reply = cluster.request("POST", "/_search/scroll", {"scroll": _KEEP, "scroll_id": scroll_id})
            scroll_id = reply.get("_scroll_id", scroll_id)
    finally:
        with contextlib.suppress(ClusterError):  # it expires by itself
            cluster.request("DELETE", "/_search/scroll", {"scroll_id": [scroll_id]}, absent=(404,))
    if read != total:
        raise ClusterError(f"The cluster sent {read:,} of the {total:,} documents of '{index}'. Try again.")
