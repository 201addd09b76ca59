"""Setting one field in documents that an application owns, and goes on writing.

A partial update would take a document's next version, which an application with external versions needs for itself.
So each document is read, and written back whole under the version that it has. The engine refuses that write if
the version has moved on meanwhile, and the document is then read again. A change that reuses its version, as
`external_gte` allows, is lost if it falls between that read and that write. The default pipeline does not run.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from ltr_plugin.cluster import replies
from ltr_plugin.cluster.batches import uninterrupted
from ltr_plugin.cluster.connection import Cluster, Reply, Request, path
from ltr_plugin.cluster.indices import Index, describe
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.errors import ClusterError, UnsupportedError
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.progress import log

_BULK_BYTES = 2**21
_FIRST_BATCH, _LARGEST_BATCH = 50, 2000
_GONE, _CONFLICT = 404, 409
_NO_PIPELINE = {"pipeline": "_none"}
_VECTOR_TYPES = {"dense_vector", "sparse_vector", "rank_vectors", "semantic_text"}


class Address(NamedTuple):
    """Where a document is. `member` is its concrete index."""

    member: str
    id: str
    routing: str | None = None

    def to_dict(self) -> JsonObject:
        return {"_index": self.member, "_id": self.id} | ({} if self.routing is None else {"routing": self.routing})


Change = Callable[[Address, Json], Json]
"""A document's new value of the field, from its earlier one. None is no value."""


def check_updatable(index: Index) -> None:
    """An update rebuilds a document from its `_source`, so whatever is not kept there would be lost."""
    for name, member in index.members.items():
        source = member["mappings"].get("_source", {})
        if not source.get("enabled", True) or source.get("excludes") or source.get("includes"):
            raise UnsupportedError(
                f"Index '{name}' leaves fields out of `_source`, and updating its documents would erase them. "
                "Use an index that keeps its whole `_source`."
            )


def check_writable(cluster: Cluster, documents: Sequence[Address]) -> None:
    """Meet a block or a lack of permission before anything has changed, by a write that can only conflict."""
    never = {"if_seq_no": 2**53, "if_primary_term": 1}
    samples = {address.member: address for address in documents}.values()
    for item in _bulk(cluster, [_lines("index", address, never, {}) for address in samples]):
        if item["status"] in (401, 403) or "cluster_block_exception" in replies.error_types(item):
            raise ClusterError(f"'{item['_index']}' takes no writes: {replies.reason(item)}.", item["status"])


def extend_mapping(cluster: Cluster, index: str, properties: JsonMapping, meta: JsonMapping) -> None:
    """The engine replaces `_meta` whole, so its other entries are sent again. An entry of None is removed."""
    for name, member in describe(cluster, index).members.items():
        merged = member["mappings"].get("_meta", {}) | dict(meta)
        kept = {key: value for key, value in merged.items() if key not in meta or value is not None}
        uninterrupted(
            partial(cluster.request, "PUT", path(name, "_mapping"), {"properties": properties, "_meta": kept})
        )


def addresses(cluster: Cluster, index: Index, query: JsonMapping) -> Iterator[Address]:
    for hits in scroll(cluster, index.name, query, False, index.window_limit):
        yield from (Address(hit["_index"], hit["_id"], hit.get("_routing")) for hit in hits)


def refresh(cluster: Cluster, index: str) -> None:
    cluster.request("POST", path(index, "_refresh"))


class FieldWriter:
    """Sets one top-level field, and remembers what it replaced. It never creates a document."""

    def __init__(self, cluster: Cluster, index: Index, field: str) -> None:
        self._cluster, self._field = cluster, field
        self._replaced: dict[Address, tuple[bytes, Change]] = {}
        self._partial = {name: why for name in index.members if (why := _why_not_whole(cluster, index, name))}
        for name, why in list(self._partial.items())[:1]:
            log.warning(
                f"'{name}' {why}. So its documents get partial updates, each of which raises their _version by 1."
            )

    def write(self, documents: Sequence[Address], change: Change) -> Iterator[int]:
        """Yield, batch by batch, how many documents still existed."""
        start, count = 0, _FIRST_BATCH
        while batch := documents[start : start + count]:
            present, size = uninterrupted(partial(self._write_batch, batch, change))
            start, count = start + count, min(max(count * _BULK_BYTES // max(size, 1), 1), 2 * count, _LARGEST_BATCH)
            yield present

    def undo(self) -> None:
        """Put the field's earlier values back, unless someone else has set it since."""

        def as_it_was(address: Address, now: Json) -> Json:
            saved, change = self._replaced[address]
            return earlier if now == change(address, earlier := msgspec.json.decode(saved)) else now

        list(self.write(list(self._replaced), as_it_was))

    def _write_batch(self, pending: Sequence[Address], change: Change) -> tuple[int, int]:
        present = size = 0
        for _ in self._cluster.pacer.attempts():
            writes = {}
            for address, document in self._read(pending):
                earlier = document["_source"].get(self._field)
                if (value := change(address, earlier)) == earlier:
                    present += 1
                else:
                    writes[address] = document, self._action(address, document, value)
                    self._replaced.setdefault(address, (msgspec.json.encode(earlier), change))
            lines = [action for _, action in writes.values()]
            size, failed = max(size, sum(map(len, lines))), {}
            for (address, (document, _)), item in zip(writes.items(), _bulk(self._cluster, lines), strict=True):
                if item.get("result") == "created":  # it was deleted under the same version, or long enough ago
                    _bulk(self._cluster, [_lines("delete", address, _same_version(document))])
                elif "error" not in item:
                    present += 1
                elif item["status"] != _GONE:
                    failed[address] = item
            if not (pending := list(failed)):
                return present, size
            passing = {*replies.PASSING_STATUSES, _CONFLICT}
            if (worst := min(failed.values(), key=lambda item: item["status"] in passing))["status"] not in passing:
                break
        raise ClusterError(
            f"Cannot update document '{worst['_id']}' of '{worst['_index']}': {replies.reason(worst)}.", worst["status"]
        )

    def _read(self, documents: Sequence[Address]) -> Iterator[tuple[Address, Reply]]:
        """The documents as they are now, refreshed or not."""
        body = {"docs": [address.to_dict() for address in documents]}
        reply = self._cluster.send(Request("POST", "/_mget", body, flaw=_unread))
        return ((address, found) for address, found in zip(documents, reply["docs"], strict=True) if found["found"])

    def _action(self, address: Address, document: Reply, value: Json) -> bytes:
        if address.member not in self._partial:
            source = {name: kept for name, kept in document["_source"].items() if name != self._field}
            source |= {} if value is None else {self._field: value}
            return _lines("index", address, _same_version(document), source)
        if document["_version"] > document["_seq_no"] + 1:  # more than the engine could have counted
            raise UnsupportedError(
                f"'{address.member}' {self._partial[address.member]}, and a partial update would take the next of the "
                "application's external versions. Use an index without one of the two; a default_pipeline does no harm."
            )
        unchanged = {"if_seq_no": document["_seq_no"], "if_primary_term": document["_primary_term"]}
        return _lines("update", address, unchanged, {"doc": {self._field: value}})


def _why_not_whole(cluster: Cluster, index: Index, name: str) -> str | None:
    """Why a member's documents cannot be read and written back whole."""
    member = index.members[name]
    if member["settings"].get("index.final_pipeline", "_none") != "_none":
        return "has a final pipeline, which would process a whole document again"
    hides = cluster.engine.name == "Elasticsearch" and not cluster.engine.is_before(9, 2)
    if hides and _VECTOR_TYPES & set(Index(name, {name: member}).field_types.values()):
        return "has vectors, which this engine leaves out of a document that is read"
    return None


def _same_version(document: Reply) -> JsonObject:
    return {"version": document["_version"], "version_type": "external_gte"}


def _unread(reply: Reply) -> str | None:
    return next((replies.reason(document) for document in reply["docs"] if "error" in document), None)


def _lines(action: str, address: Address, condition: JsonMapping, *body: JsonMapping) -> bytes:
    """msgspec keeps integers of any length, as the engine does."""
    return msgspec.json.Encoder().encode_lines([{action: address.to_dict() | dict(condition)}, *body])


def _bulk(cluster: Cluster, lines: Sequence[bytes]) -> list[Reply]:
    if not lines:
        return []
    reply = cluster.request("POST", "/_bulk", b"".join(lines), _NO_PIPELINE)
    return [outcome for item in reply["items"] for outcome in item.values()]
