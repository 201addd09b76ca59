"""The hidden index in which a cluster keeps its model versions."""

import copy
from collections.abc import Callable, Mapping, Sequence

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.creation import create_index
from ltr_plugin.cluster.pacing import Pacer
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import JsonMapping, JsonObject

INDEX = "ltr-plugin-models"
_MAX_RECORDS = 10_000
_DEFINITION = {
    "settings": {"hidden": True},
    "mappings": {"dynamic": False, "properties": {"name": {"type": "keyword"}}},
}
_REFRESH = {"refresh": "true"}
# An index that once had a dynamic mapping keeps the field types that it guessed. A record that does not fit them
# is kept under this key, which has none.
_UNMAPPED = "unmapped"
_WITHOUT_MODEL = ["model", f"{_UNMAPPED}.model"]

Record = JsonObject


def create(cluster: Cluster, record_id: str, record: JsonMapping) -> bool:
    """Write a record unless its id is taken."""
    return _write(cluster, "PUT", path(INDEX, "_create", record_id), record)


def put(cluster: Cluster, record_id: str, record: JsonMapping) -> None:
    _write(cluster, "PUT", path(INDEX, "_doc", record_id), record)


def change(cluster: Cluster, record_id: str, changed: Callable[[Record | None], Record | None]) -> Record | None:
    """Write `changed(record)`, unless that is None, and give the record as it was.

    If someone else writes it in between, `changed` is asked again.
    """
    while True:
        reply = cluster.request("GET", path(INDEX, "_doc", record_id), absent=(404,))
        old = reply and _record(reply)
        if (new := changed(old)) is None or new == old:
            return old
        unchanged = (
            {"if_seq_no": str(reply["_seq_no"]), "if_primary_term": str(reply["_primary_term"])}
            if reply
            else {"op_type": "create"}
        )
        if _write(cluster, "POST", path(INDEX, "_doc", record_id), new, unchanged):
            return old


def get(cluster: Cluster, record_id: str, *, with_model: bool = False) -> Record | None:
    params = {} if with_model else {"_source_excludes": ",".join(_WITHOUT_MODEL)}
    reply = cluster.request("GET", path(INDEX, "_doc", record_id), params=params, absent=(404,))
    return reply and _record(reply)


def delete(cluster: Cluster, record_id: str) -> None:
    cluster.request("DELETE", path(INDEX, "_doc", record_id), params=_REFRESH, absent=(404,))


def named(cluster: Cluster, name: str | None = None) -> list[Record]:
    """The records of one name, or of all, without their models. Under a dynamic mapping, `name` is text."""
    query = {"match_phrase": {"name": name}} if name else {"exists": {"field": "name"}}
    body = {"size": _MAX_RECORDS, "query": query, "_source": {"excludes": _WITHOUT_MODEL}}
    found = map(_record, cluster.search(INDEX, body, {"ignore_unavailable": "true"})["hits"]["hits"])
    return [record for record in found if not name or record["name"] == name]


def unnamed(cluster: Cluster, keys: Sequence[str]) -> dict[str, Record]:
    """The records that are no version's, by id, with only these keys."""
    body = {"size": _MAX_RECORDS, "query": {"bool": {"must_not": {"exists": {"field": "name"}}}}, "_source": list(keys)}
    return {
        hit["_id"]: _record(hit) for hit in cluster.search(INDEX, body, {"ignore_unavailable": "true"})["hits"]["hits"]
    }


def if_writable(cluster: Cluster, write: Callable[[Cluster], object]) -> None:
    """Write, unless the index is blocked or this user may only read it.

    A full disk's block answers as an overload does, so the first try does not wait for it to pass.
    """
    hasty = copy.copy(cluster)
    hasty.pacer = Pacer(retry_seconds=0)
    for each in (hasty, cluster):
        try:
            write(each)
            return
        except ClusterError as error:
            if error.status == 403 or "blocked by" in str(error):
                return
            if each is cluster:
                raise


def _record(hit: JsonMapping) -> Record:
    return hit["_source"].get(_UNMAPPED, hit["_source"])


def _write(
    cluster: Cluster, method: str, route: str, record: JsonMapping, condition: Mapping[str, str] | None = None
) -> bool:
    """False if another write came first."""
    _prepare_index(cluster)
    params = {**_REFRESH, **(condition or {})}
    try:
        return cluster.request(method, route, record, params, absent=(409,)) is not None
    except ClusterError as error:
        if error.status != 400:
            raise
    wrapped = {"name": record.get("name"), _UNMAPPED: record}
    return cluster.request(method, route, wrapped, params, absent=(409,)) is not None


def _prepare_index(cluster: Cluster) -> None:
    """A write to a missing index would make it with a dynamic mapping. One made so stops guessing, and is hidden."""
    found = cluster.request("GET", path(INDEX, "_mapping"), absent=(404,))
    if found is None:
        create_index(cluster, INDEX, _DEFINITION)
    elif any(str(index["mappings"].get("dynamic")).lower() != "false" for index in found.values()):
        named = any("name" in index["mappings"].get("properties", {}) for index in found.values())
        mapping = {"dynamic": False} if named else _DEFINITION["mappings"]
        cluster.request("PUT", path(INDEX, "_mapping"), mapping, absent=(403,))
        cluster.request("PUT", path(INDEX, "_settings"), _DEFINITION["settings"], absent=(403,))
