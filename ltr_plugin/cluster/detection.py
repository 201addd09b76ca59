"""What a cluster is, and which back ends it offers."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ltr_plugin.core.errors import ClusterError, UnsupportedError, choose

if TYPE_CHECKING:
    from ltr_plugin.cluster.connection import Cluster

_NO_ROUTE = (400, 404, 405)


@dataclass(frozen=True)
class Engine:
    name: str
    version: str

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.version)[:3]))

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


def engine(cluster: "Cluster") -> Engine:
    root = cluster.request("GET", "/", absent=_NO_ROUTE)
    if root is None:
        nodes = cluster.request("GET", "/_nodes", params={"filter_path": "nodes.*.version"})["nodes"]
        return Engine("Elasticsearch", min(node["version"] for node in nodes.values()))
    if not isinstance(root, dict) or not isinstance(version := root.get("version"), dict):
        raise ClusterError(f"{cluster.transport.label} is not OpenSearch or Elasticsearch. Check the URL.")
    name = "OpenSearch" if version.get("distribution") == "opensearch" else "Elasticsearch"
    return Engine(name, version["number"].removesuffix("-SNAPSHOT"))


def _lacks_plugin(cluster: "Cluster") -> str | None:
    try:
        stores = cluster.request("GET", "/_ltr", absent=_NO_ROUTE)
    except ClusterError as error:
        if error.status != 403:
            raise
        raise ClusterError(
            f"{error} The LTR plugin needs cluster:admin/ltr/* (the role ltr_full_access). "
            "Ask for it, or use --backend script.",
            403,
        ) from error
    return None if stores and "stores" in stores else "it does not have the LTR plugin"


def _lacks_scripts(cluster: "Cluster") -> str | None:
    offered = cluster.request("GET", "/_script_language", absent=(403, *_NO_ROUTE))
    if offered is None:
        return None
    contexts = {entry["language"]: entry["contexts"] for entry in offered["language_contexts"]}
    if "stored" not in offered["types_allowed"] or "score" not in contexts.get("painless", ()):
        return "it does not allow stored Painless scripts"
    return None


def _lacks_named_scores(cluster: "Cluster") -> str | None:
    first = (2, 13) if cluster.engine.name == "OpenSearch" else (8, 8)
    if cluster.engine.release < first:
        return f"named-query scores need {cluster.engine.name} {first[0]}.{first[1]} or later"
    return None


# In order of preference. Each function says why the cluster cannot offer that back end.
OBSTACLES: dict[str, Callable[["Cluster"], str | None]] = {
    "plugin": _lacks_plugin,
    "script": lambda cluster: _lacks_named_scores(cluster) or _lacks_scripts(cluster),
    "client": _lacks_named_scores,
}


def backend(cluster: "Cluster", requested: str | None) -> str:
    for name in [requested] if requested else OBSTACLES:
        if not (obstacle := choose(OBSTACLES, name, "back end")(cluster)):
            return name
    advice = " Leave --backend out to use one that it has." if requested else ""
    raise UnsupportedError(
        f"{cluster.engine} at {cluster.transport.label} cannot use the {name} back end: {obstacle}.{advice}"
    )


def offered_backends(cluster: "Cluster") -> list[str]:
    return [name for name, obstacle in OBSTACLES.items() if not obstacle(cluster)]
