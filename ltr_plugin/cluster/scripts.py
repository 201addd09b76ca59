"""Stored Painless scripts and search templates."""

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.core.errors import UnsupportedError

MAX_SCRIPT_BYTES = 65_535


def put_score_script(cluster: Cluster, script_id: str, source: str) -> None:
    """Store and compile a script, unless it is there: compilations are rate-limited, and ids are checksums."""
    if get_source(cluster, script_id) != source:
        cluster.request("PUT", path("_scripts", script_id, "score"), {"script": {"lang": "painless", "source": source}})


def put_template(cluster: Cluster, template_id: str, source: str) -> None:
    if (size := len(source.encode())) > MAX_SCRIPT_BYTES:
        raise UnsupportedError(
            f"The search template would take {size:,} bytes, and the engine stores {MAX_SCRIPT_BYTES:,}. "
            "Train with fewer features."
        )
    # Naming the context compiles it now, so that a fault stops this request and not a search.
    cluster.request(
        "PUT", path("_scripts", template_id, "template"), {"script": {"lang": "mustache", "source": source}}
    )


def get_source(cluster: Cluster, script_id: str) -> str | None:
    reply = cluster.request("GET", path("_scripts", script_id), absent=(404,))
    return reply and reply["script"]["source"]


def delete(cluster: Cluster, script_id: str) -> None:
    cluster.request("DELETE", path("_scripts", script_id), absent=(404,))
