"""`doctor`: what the cluster is, what it supports, and which permissions are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from ltr_plugin.api.connect import connect
from ltr_plugin.backends import BACKENDS, Backend, backend_named
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.permissions import Permission, permissions
from ltr_plugin.core.errors import ClusterError, UnsupportedError
from ltr_plugin.core.json_types import JsonObject

if TYPE_CHECKING:  # it loads pandas
    from ltr_plugin.api.arguments.types import ClusterLike


@dataclass(frozen=True)
class Diagnosis:
    """`backend` is the one that commands use, if any. `obstacles` says why each is not offered, or is None."""

    url: str
    engine: str
    signs_in_with: str | None
    backend: str | None
    obstacles: Mapping[str, str | None]
    permissions: Sequence[Permission]
    problems: Sequence[str]
    notes: Sequence[str]

    @property
    def ok(self) -> bool:
        return not self.problems

    def to_dict(self) -> JsonObject:
        return asdict(self) | {"ok": self.ok}


def doctor(index: str | None = None, *, cluster: "ClusterLike" = None) -> Diagnosis:
    """Nothing in the cluster is changed. With `index`, its permissions are tried too."""
    cluster = connect(cluster)
    engine, capabilities = cluster.engine, Capabilities(cluster)
    obstacles = {name: _obstacle(each, capabilities) for name, each in BACKENDS.items()}
    problems, backend = [], None
    try:
        backend = cluster.backend
    except (ClusterError, UnsupportedError) as error:
        problems.append(str(error))
    wanted = backend_named(backend or cluster.requested_backend)
    tried = permissions(cluster, index, wanted.permission_trials(cluster, index))
    problems += [
        f"This user may not {each.action} (needed for {each.needed_for}). Ask for {each.missing}."
        for each in tried
        if each.missing and each.required
    ]
    notes = _health_notes(cluster) + (wanted.notes(cluster) if backend else [])
    try:
        notes += _index_notes(indices.describe(cluster, index)) if index else ["Add --index to try an index too."]
    except ClusterError as error:
        problems += [] if error.status == 403 else [str(error)]
    transport = cluster.transport
    return Diagnosis(transport.label, str(engine), transport.signs_in_with, backend, obstacles, tried, problems, notes)


def _obstacle(backend: Backend, capabilities: Capabilities) -> str | None:
    try:
        return backend.obstacle(capabilities)
    except ClusterError as error:
        if error.status != 403 or not backend.route:
            raise
        return f"this user may not use it ({backend.route.permission})"


def _health_notes(cluster: Cluster) -> list[str]:
    health = cluster.request("GET", "/_cluster/health", absent=(400, 403, 404, 410))
    if not health:
        return []
    red = ": searches on an index that lacks a shard fail" if health["status"] == "red" else ""
    return [f"Nodes: {health['number_of_nodes']}. Health: {health['status']}{red}."]


def _index_notes(index: indices.Index) -> list[str]:
    behind = f" It stands for {', '.join(index.members)}." if list(index.members) != [index.name] else ""
    window = " The engine rescores a window on each shard." if index.shards > 1 else ""
    return [f"Index {index.name}. Text fields: {len(index.text_fields)}. Shards: {index.shards}.{window}{behind}"]
