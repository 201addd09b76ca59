"""Adding fields to an index and to documents that it already holds. Nothing here creates a document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ltr_plugin.cluster import replies
from ltr_plugin.cluster.connection import NDJSON, Cluster, path
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.errors import ClusterError, UnsupportedError
from ltr_plugin.core.files import dump_json

Address = dict[str, Any]
_BULK_BYTES = 2**20


def check_updatable(index: Index) -> None:
    """An update rebuilds a document from its `_source`, so whatever is not kept there would be lost."""
    for name, member in index.members.items():
        source = member["mappings"].get("_source", {})
        if not source.get("enabled", True) or source.get("excludes") or source.get("includes"):
            raise UnsupportedError(
                f"Index '{name}' leaves fields out of `_source`, and updating its documents would erase them. "
                "Use an index that keeps its whole `_source`."
            )


def extend_mapping(cluster: Cluster, index: Index, properties: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
    """The engine replaces `_meta` whole, so each member's other entries are sent again."""
    for name, member in index.members.items():
        body = {"properties": properties, "_meta": {**member["mappings"].get("_meta", {}), **meta}}
        cluster.request("PUT", path(name, "_mapping"), body)


def addresses(cluster: Cluster, index: str, query: Mapping[str, Any]) -> Iterator[Address]:
    """Where each matching document is: its concrete index, id and routing."""
    for hits in scroll(cluster, index, query, False):
        for hit in hits:
            routing = {"routing": hit["_routing"]} if "_routing" in hit else {}
            yield {"_index": hit["_index"], "_id": hit["_id"], **routing}


def update_documents(cluster: Cluster, changes: Iterable[tuple[Address, Mapping[str, Any]]]) -> int:
    """Merge fields into documents, and count those that still existed."""
    batch, size, updated = [], 0, 0
    for address, fields in changes:
        batch.append(
            b"%b\n%b\n" % (dump_json({"update": address | {"retry_on_conflict": 5}}), dump_json({"doc": fields}))
        )
        if (size := size + len(batch[-1])) > _BULK_BYTES:
            updated += _send(cluster, batch)
            batch, size = [], 0
    return updated + (_send(cluster, batch) if batch else 0)


def refresh(cluster: Cluster, index: str) -> None:
    cluster.request("POST", path(index, "_refresh"))


def _send(cluster: Cluster, pending: Sequence[bytes]) -> int:
    updated = 0
    for _ in cluster.pacer.attempts():
        reply = cluster.request("POST", "/_bulk", b"".join(pending), content_type=NDJSON)
        items = [item["update"] for item in reply["items"]]
        updated += sum("error" not in item for item in items)
        failed = {place: item for place, item in enumerate(items) if "error" in item and item["status"] != 404}
        if not (pending := [pending[place] for place in failed]):
            return updated
        worst = min(failed.values(), key=lambda item: item["status"] in replies.PASSING_STATUSES)
        if worst["status"] not in replies.PASSING_STATUSES:
            break
    raise ClusterError(
        f"Cannot update document '{worst['_id']}' of '{worst['_index']}': {replies.reason(worst)}.", worst["status"]
    )
