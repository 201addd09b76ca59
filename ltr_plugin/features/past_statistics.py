"""Putting sets of past queries in an index, and the copies from which the cluster can restore them."""

import base64
import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager

import msgspec

from ltr_plugin.cluster import large_records, records, sampling
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.errors import UnsupportedError
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.past_fields import FIELD, VECTORS, WORDS
from ltr_plugin.features.past_queries import Values, tag_of
from ltr_plugin.features.statistics import Statistics, Write, Written, written

_COPIES = ":past-queries"  # no model has such a name
_LONGEST_RUN_SECONDS = 24 * 3600


def _properties(index: Index) -> JsonObject:
    """Scripts read aliases. Copied documents bring no alias to another index, so there a script finds no data.

    They may have given their own fields a wrong type, so without the aliases the fields get new names.
    """
    paths = {field.mapping.get("path", "") for field in index.mappings_of.get(f"{FIELD}.{WORDS}", ())}
    usable = [path for path in sorted(paths) if {each.type for each in index.mappings_of.get(path, ())} == {"binary"}]
    suffix = usable[0].rpartition("_")[2] if usable else uuid.uuid4().hex[:6]
    fields: JsonObject = {}
    for name in (WORDS, VECTORS):
        fields[f"{name}_{suffix}"] = {"type": "binary", "doc_values": True}
        fields[name] = {"type": "alias", "path": f"{FIELD}.{name}_{suffix}"}
    return {FIELD: {"properties": fields}}


PAST_QUERIES = Statistics("past queries", FIELD, f"{FIELD}.{WORDS}", _properties)


def sets_written(
    cluster: Cluster, index: Index, sets: Mapping[int, Values], kept: Collection[int]
) -> AbstractContextManager[Written]:
    """Write these sets. Of the others that the index has, only those with a key in `kept` stay."""
    if not sampling.allows_scripts(cluster, index.name):
        raise UnsupportedError(
            "Past queries are read by a script, and this cluster runs none. Allow inline scripts and "
            "search.allow_expensive_queries, or do without --past-queries."
        )
    properties = _properties(index)
    names = {name: properties[FIELD]["properties"][name]["path"].partition(".")[2] for name in (WORDS, VECTORS)}
    tags = tuple(base64.b64encode(tag_of(key)).decode() for key in kept if key not in sets)

    def value_of(doc_id: str, earlier: Json) -> Json:
        value = {}
        for name, field in names.items():
            held = [each for was, values in (earlier or {}).items() if was.startswith(name) for each in values]
            new = [values[doc_id][name] for values in sets.values() if name in values.get(doc_id, ())]
            value[field] = sorted({*new, *(each for each in held if each.startswith(tags))})
        return value if any(value.values()) else None

    doc_ids = dict.fromkeys(doc_id for values in sets.values() for doc_id in values)
    return written(cluster, index, PAST_QUERIES, Write(doc_ids, value_of, properties))


def tags_in(cluster: Cluster, index: Index) -> set[bytes]:
    """Those of the sets that its documents hold."""
    pages = scroll(cluster, index.name, PAST_QUERIES.holders, [FIELD], index.window_limit)
    fields = (hit["_source"].get(FIELD, {}) for hits in pages for hit in hits)
    return {base64.b64decode(value[:4]) for each in fields for values in each.values() for value in values}


def begin_copy(cluster: Cluster, key: int, values: Values) -> None:
    """Until `end_copy`, the set counts as in use, though no version reads it yet."""
    _note(cluster, key, time.time())
    large_records.put(cluster, f"{_COPIES}:{key}", msgspec.json.encode(values))


def end_copy(cluster: Cluster, key: int) -> None:
    _note(cluster, key, 0)


def in_running_use(cluster: Cluster) -> set[int]:
    return {key for key, began in copies(cluster).items() if time.time() - began < _LONGEST_RUN_SECONDS}


def read_copy(cluster: Cluster, key: int) -> Values | None:
    data = large_records.get(cluster, f"{_COPIES}:{key}")
    return None if data is None else msgspec.json.decode(data)


def delete_copies(cluster: Cluster, kept: Collection[int]) -> None:
    for key in copies(cluster).keys() - {*kept, *in_running_use(cluster)}:
        delete_copy(cluster, key)


def delete_copy(cluster: Cluster, key: int) -> None:
    large_records.delete(cluster, f"{_COPIES}:{key}")
    _note(cluster, key, None)


def copies(cluster: Cluster) -> dict[int, float]:
    """Each copy's key, and when its run began: 0 if that has ended."""
    return dict((records.get(cluster, _COPIES) or {}).get("copies", ()))


def _note(cluster: Cluster, key: int, began: float | None) -> None:
    def changed(record: records.Record | None) -> records.Record:
        others = [copy for copy in (record or {}).get("copies", ()) if copy[0] != key]
        return {"copies": others if began is None else [*others, [key, began]]}

    records.change(cluster, _COPIES, changed)
