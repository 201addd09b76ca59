"""The messages for requests that failed for good."""

from typing import TYPE_CHECKING, Any

from ltr_plugin.cluster import replies
from ltr_plugin.cluster.transport import NoReplyError
from ltr_plugin.core.errors import ClusterError

if TYPE_CHECKING:
    from ltr_plugin.cluster.connection import Cluster

# By a part of the route: the permission that it needs, as the engines' roles name it.
_PERMISSIONS = {
    "/_ltr": "The LTR plugin needs cluster:admin/ltr/* (role ltr_full_access). Ask for it, or use --backend script.",
    "/_ml/": "The native back end needs the cluster privilege manage_ml. Ask for it, or use --backend script.",
    "/_scripts/": "Stored scripts and templates need cluster:admin/script/*. Ask for it, or use --backend client.",
}


def refusal(cluster: "Cluster", what: str, status: int, reply: Any) -> ClusterError:
    where, reason = cluster.transport.label, replies.reason(reply)
    if status < 400:
        return ClusterError(f"{where} does not answer as OpenSearch or Elasticsearch does. Check the URL.")
    if "index_not_found_exception" in replies.error_types(reply):
        return ClusterError(f"{where} has {reason}. Check --index, or load it with `ltr-plugin index`.", status)
    if status == 401 and (way := cluster.transport.signs_in_with):
        return ClusterError(f"{where} did not accept the credentials ({way}). Check them.", status)
    if status == 401:
        return ClusterError(
            f"{where} wants credentials. Set LTR_USER and LTR_PASSWORD, LTR_API_KEY or LTR_TOKEN.", status
        )
    if status == 403 and "cluster_block_exception" not in replies.error_types(reply):
        advice = next((text for part, text in _PERMISSIONS.items() if f" {part}" in what), None)
        advice = advice or "`ltr-plugin doctor` lists what is missing."
        return ClusterError(f"This user lacks a permission for {what} on {where}: {reason}. {advice}", status)
    return ClusterError(f"{where} refused {what} (HTTP {status}): {reason}.", status)


def never_answered(cluster: "Cluster", error: NoReplyError) -> ClusterError:
    if not error.connected:
        advice = "Check --url or LTR_URL, or run a local node with `ltr-plugin node start`."
    elif cluster.transport.label.startswith("https"):
        advice = "Check that it speaks https, and whether it wants a client certificate (--client-cert)."
    else:
        advice = "Check --url or LTR_URL: a cluster with security needs https://."
    return ClusterError(f"{error} {advice}")


def gave_up(cluster: "Cluster", what: str, setback: replies.Setback) -> ClusterError:
    advice = setback.advice or "Run the command again when the cluster is well, or raise --retry-seconds."
    return ClusterError(
        f"Gave up on {what} after retrying for {cluster.pacer.retry_seconds:g} s: {setback.problem}. {advice}"
    )
