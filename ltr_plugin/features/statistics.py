"""Statistics that documents keep in a field of their own: writing and removing them, and carrying them to a new index.

Click statistics and past queries are the two kinds.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from ltr_plugin.cluster import updates
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import IDS_A_SEARCH, Index
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core import progress
from ltr_plugin.core.errors import ClusterError, InputError, LtrError
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.io.documents import Document, Documents, Rejected


@dataclass(frozen=True)
class Statistics:
    """`field` is also their key in the mapping's `_meta`. An index has them if it maps `sign`."""

    title: str
    field: str
    sign: str
    properties: Callable[[Index], JsonObject]

    @property
    def holders(self) -> JsonObject:
        return {"exists": {"field": self.field}}


@dataclass(frozen=True)
class Write:
    """`value_of` gives the new value, from the id and the earlier value, of `doc_ids` and of all that have one.

    `properties` are added to the mapping. The entry in `_meta` is `meta_meanwhile`, and then `meta`.
    """

    doc_ids: Collection[str]
    value_of: Callable[[str, Json], Json]
    properties: JsonObject
    meta_meanwhile: Json = None
    meta: Json = None


class Written(NamedTuple):
    """`cleared` documents are the others that had a value; `absent` ids are not in the index."""

    updated: int
    cleared: int
    absent: list[str]


@contextmanager
def written(cluster: Cluster, index: Index, kind: Statistics, write: Write) -> Iterator[Written]:
    """Write the statistics, and roll them back if that or the block fails."""
    updates.check_updatable(index)
    found, absent = _find(cluster, index, list(write.doc_ids))
    stale = [address for address in updates.addresses(cluster, index, kind.holders) if address.id not in write.doc_ids]
    updates.check_writable(cluster, found + stale)
    writer = updates.FieldWriter(cluster, index, kind.field)

    def write_all(documents: list[updates.Address], title: str) -> int:
        count = 0
        with progress.task(title, len(documents), "documents") as advance:
            for present in writer.write(documents, lambda address, earlier: write.value_of(address.id, earlier)):
                count += present
                advance(present)
        updates.refresh(cluster, index.name)
        return count

    try:
        updates.extend_mapping(cluster, index.name, write.properties, {kind.field: write.meta_meanwhile})
        updated = write_all(found, f"Writing {kind.title}") if found else 0
        cleared = write_all(stale, f"Clearing earlier {kind.title}") if stale else 0
        updates.extend_mapping(cluster, index.name, {}, {kind.field: write.meta})
        yield Written(updated, cleared, absent)
    except BaseException as error:
        with cluster.pacer.without_retries(isinstance(error, ClusterError) and error.status is None):
            _roll_back(cluster, index, kind, writer)
        raise


def remove(cluster: Cluster, index: Index, kind: Statistics) -> int:
    """Give the number of documents that had them. Their mapping stays, since an engine removes none."""
    if kind.field not in index.fields:
        return 0
    with written(cluster, index, kind, Write((), lambda *_: None, {})) as done:
        return done.cleared


def carried_over(
    cluster: Cluster, opened: Documents, definition: JsonObject, old: Index, kind: Statistics
) -> tuple[Documents, JsonObject]:
    """The documents with the statistics that their ids have in `old`, and the definition with their fields."""
    if kind.sign not in old.fields:
        return opened, definition
    mappings = dict(definition["mappings"])
    mappings["properties"] = mappings.get("properties", {}) | kind.properties(old)
    if kind.field in old.meta:
        mappings["_meta"] = mappings.get("_meta", {}) | {kind.field: old.meta[kind.field]}
    pages = scroll(cluster, old.name, kind.holders, [kind.field], old.window_limit)
    hits = (hit for page in pages for hit in page if kind.field in hit.get("_source", {}))
    kept = {hit["_id"]: msgspec.json.encode(hit["_source"][kind.field]) for hit in hits}
    items = (_with_value(item, kind.field, kept) for item in opened.items)
    return replace(opened, items=items), definition | {"mappings": mappings}


def _with_value(item: Document | Rejected, field: str, values: Mapping[str, bytes]) -> Document | Rejected:
    """Statistics in the file itself could be of any time, so they are replaced."""
    if isinstance(item, Rejected) or (item.id not in values and field.encode() not in item.body):
        return item
    fields = msgspec.json.decode(item.body, type=dict[str, msgspec.Raw])
    fields.pop(field, None)
    if item.id in values:
        fields[field] = msgspec.Raw(values[item.id])
    return item._replace(body=msgspec.json.encode(fields))


def _find(cluster: Cluster, index: Index, doc_ids: Sequence[str]) -> tuple[list[updates.Address], list[str]]:
    """The documents with these ids, and the ids that none has."""
    updates.refresh(cluster, index.name)
    if not doc_ids:
        return [], []
    found: list[updates.Address] = []
    with progress.task("Finding documents", len(doc_ids), "documents") as advance:
        for ids in chunks(doc_ids, IDS_A_SEARCH):
            found += updates.addresses(cluster, index, {"ids": {"values": ids}})
            advance(len(ids))
    if not found:
        raise InputError(
            f"None of the {len(doc_ids):,} documents, such as '{doc_ids[0]}', is in '{index.name}'. "
            "Their ids must be the documents' `_id`."
        )
    present = {address.id for address in found}
    return found, [doc_id for doc_id in doc_ids if doc_id not in present]


def _roll_back(cluster: Cluster, index: Index, kind: Statistics, writer: updates.FieldWriter) -> None:
    try:
        with progress.task(f"Putting the earlier {kind.title} back"):
            writer.undo()
        for name, member in index.members.items():
            updates.extend_mapping(cluster, name, {}, {kind.field: member["mappings"].get("_meta", {}).get(kind.field)})
        updates.refresh(cluster, index.name)
    except LtrError as error:
        progress.log.warning(f"'{index.name}' may keep part of the new {kind.title}, so run this again. {error}")
