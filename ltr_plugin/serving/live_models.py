"""The live models of a cluster, and which of them serve an index."""

from collections.abc import Iterator

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.serving import experiments, live, versions
from ltr_plugin.serving.versions import Version


def live_models(cluster: Cluster, index: Index | None = None) -> Iterator[tuple[Version, Model]]:
    """All of them, or those uploaded for this index under any of its names, or for a pattern that covers it.

    The arms of a running experiment count as live.
    """
    try:
        listed = versions.listed(cluster)
        served = {name for name in {each.index for each in listed} if index is None or covers(cluster, name, index)}
        names, seen = dict.fromkeys(each.name for each in listed if each.index in served), set()
        for reference in (*names, *sorted(experiments.needed(cluster) & {each.id for each in listed})):
            try:
                version, model = live.resolve(cluster, reference)
            except InputError:  # no version of it is live
                continue
            if version.index in served and version.id not in seen:
                seen.add(version.id)
                yield version, model
    except ClusterError as error:
        if error.status != 403:
            raise
        log.warning(f"The live models cannot be read, so they are not taken into account. {error}")


def covers(cluster: Cluster, name: str, index: Index) -> bool:
    members = cluster.request("GET", path(name, "_alias"), absent=(400, 403, 404)) or {}
    return bool(members.keys() & index.members.keys())
