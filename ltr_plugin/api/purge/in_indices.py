"""What we wrote to documents and no version reads, the cluster's copies of that, and indices that we left."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from ltr_plugin.api.demo import MARK, NAME
from ltr_plugin.api.purge.leftover import Grace, Leftover
from ltr_plugin.cluster import dated_ids
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import Index, describe
from ltr_plugin.core import click_fields, past_fields
from ltr_plugin.core.errors import InputError
from ltr_plugin.features import past_statistics, statistics
from ltr_plugin.features.click_statistics import CLICKS
from ltr_plugin.features.past_queries import tag_of
from ltr_plugin.features.past_statistics import PAST_QUERIES
from ltr_plugin.serving import turns, versions
from ltr_plugin.serving.live_models import covers
from ltr_plugin.serving.past_sets import keys_of
from ltr_plugin.serving.version import VERIFIED, Version

_LOADING_ALIAS = re.compile(r".+-ltr-[0-9a-f]{8}-load")
_BUSY = "a run is writing to the index"


def unread_statistics(cluster: Cluster, staying: Sequence[Version], grace: Grace) -> Iterator[Leftover]:
    """A version of any index counts as a reader, since a new index gets its statistics before its alias."""
    began, read = past_statistics.copies(cluster), keys_of(staying)
    running = {key for key, at in began.items() if at and grace.covers(at)}
    for key in sorted(began.keys() - read):
        spared = grace.reason(began[key]) if key in running else None
        yield Leftover("copy of past queries or clicks", str(key), spared, partial(_delete_copy, cluster, key))
    reader = cache(lambda: next((f"{each.id} may read them" for each in staying if _reads_clicks(cluster, each)), None))
    for index in _indices_with(cluster, past_fields.FIELD, click_fields.FIELD):
        busy = _BUSY if running or turns.is_taken(cluster, index) else None
        if PAST_QUERIES.sign in index.fields and past_statistics.tags_in(cluster, index) - set(map(tag_of, read)):
            place = f"{index.name}: {past_fields.FIELD}"
            yield Leftover("unread past queries or clicks", place, busy, partial(_clear_sets, cluster, index))
        if click_fields.FIELD in index.meta and (writes := _click_writes(cluster, index)):
            young = next(filter(None, (grace.reason(dated_ids.made_at(write)) for write in writes)), None)
            place, remove = f"{index.name}: {click_fields.FIELD}", partial(statistics.remove, cluster, index, CLICKS)
            yield Leftover("click statistics", place, reader() or busy or young, remove)


def left_indices(cluster: Cluster, staying: Sequence[Version], grace: Grace) -> Iterator[Leftover]:
    """A killed `index` leaves the alias that it loaded through and, with --replace, an index that has no other."""
    for name, found in (cluster.request("GET", path("_alias", "*-ltr-*-load"), absent=(403, 404)) or {}).items():
        for alias in filter(_LOADING_ALIAS.fullmatch, found["aliases"]):
            index = describe(cluster, name)
            unfinished = alias == f"{name}-load" and len(index.members[name]["aliases"]) == 1
            if unfinished and not any(covers(cluster, each.index, index) for each in staying):
                kind, shown, route = "unfinished index", name, path(name)
            else:
                kind, shown, route = "loading alias", alias, path(name, "_alias", alias)
            yield Leftover(kind, shown, grace.reason(_created(index)), partial(_delete, cluster, route))
    demo = Index(NAME, cluster.request("GET", path(NAME), params={"flat_settings": "true"}, absent=(403, 404)) or {})
    if len(demo.members) == 1 and MARK.items() <= demo.meta.items():
        user = next((f"{each.id} serves it" for each in staying if covers(cluster, each.index, demo)), None)
        remove = partial(_delete, cluster, path(*demo.members))
        yield Leftover("the demo's index", NAME, user or grace.reason(_created(demo)), remove)


def _indices_with(cluster: Cluster, *fields: str) -> list[Index]:
    wanted = {"filter_path": ",".join(f"**.mappings.properties.{field}" for field in fields)}
    return [describe(cluster, name) for name in cluster.request("GET", "/_mapping", params=wanted, absent=(403,)) or {}]


def _click_writes(cluster: Cluster, index: Index) -> list[str]:
    body = {"size": 0, "aggs": {"writes": {"terms": {"field": click_fields.WRITE_FIELD}}}}
    return [bucket["key"] for bucket in cluster.search(index.name, body)["aggregations"]["writes"]["buckets"]]


def _reads_clicks(cluster: Cluster, version: Version) -> bool:
    if version.state != VERIFIED:  # its record has no model yet
        return True
    features = versions.load(cluster, version.name, version.number)[1].served_origin.inputs.features
    return any(map(click_fields.reads_clicks, features))


def _delete_copy(cluster: Cluster, key: int) -> None:
    if key in keys_of(versions.listed(cluster)):
        raise InputError("A version still reads it.")
    past_statistics.delete_copy(cluster, key)


def _clear_sets(cluster: Cluster, index: Index) -> None:
    with turns.turn_on(cluster, index):
        kept = past_statistics.in_running_use(cluster) | keys_of(versions.listed(cluster))
        with past_statistics.sets_written(cluster, index, {}, kept):
            pass


def _created(index: Index) -> float:
    return max(int(member["settings"]["index.creation_date"]) for member in index.members.values()) / 1000


def _delete(cluster: Cluster, route: str) -> None:
    cluster.request("DELETE", route, absent=(404,))
