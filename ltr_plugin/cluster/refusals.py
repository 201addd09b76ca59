"""The messages for requests that failed for good."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ltr_plugin.cluster import replies
from ltr_plugin.cluster.transport import NoReplyError, Transport
from ltr_plugin.core.errors import BarredRouteError, ClusterError
from ltr_plugin.core.json_types import Json

_ACTION = re.compile(r"\[((?:cluster|indices):[\w/*.-]+(?:\[\w+\])?)")
_GRANTING = re.compile(r"granted by the (?:cluster|index) privileges \[(\w+)")
# OpenSearch grants these only among a role's cluster permissions, whatever their names say.
_CLUSTER_LEVEL = {
    "indices:data/read/mget": "in the group cluster_composite_ops_ro",
    "indices:data/read/msearch": "in the group cluster_composite_ops_ro",
    "indices:data/read/scroll": "in the group cluster_composite_ops_ro",
    "indices:data/read/scroll/clear": "in no stock group",
    "indices:data/read/msearch/template": "in no stock group",
    "indices:data/write/bulk": "in the group cluster_composite_ops",
}


@dataclass(frozen=True)
class GuardedRoute:
    """Routes that start with `prefix` need `permission`, as the sentence `needs` says. `instead` does without them."""

    prefix: str
    permission: str
    needs: str
    instead: str


def is_from_opensearch(said: str) -> bool:
    """Each engine words a refusal in its own way."""
    return "no permissions for" in said


def permission_in(said: str) -> str | None:
    """The permission that a refusal names, as that engine's roles grant it."""
    if not (action := _ACTION.search(said)):
        return None
    if granting := _GRANTING.search(said):
        return f"{action[1]} (privilege {granting[1]})"
    if is_from_opensearch(said) and action[1] in _CLUSTER_LEVEL:
        return f"{action[1]} (a cluster permission, {_CLUSTER_LEVEL[action[1]]})"
    return action[1]


def not_an_engine(transport: Transport, what: str, status: int = 200) -> ClusterError:
    """The reply is not repeated: a gateway's page may echo the request."""
    got = "a redirect, which is not followed" if status >= 300 else "a reply of another shape"
    return ClusterError(
        f"{transport.label} does not answer as OpenSearch or Elasticsearch does: {what} got {got} "
        f"(HTTP {status}). Check the URL, and any gateway in front of the cluster."
    )


def refusal(
    transport: Transport, what: str, status: int, reply: Json, routes: Sequence[GuardedRoute] = ()
) -> ClusterError:
    where, reason = transport.label, replies.reason(reply)
    route = next((each for each in routes if f" {each.prefix}" in what), None)
    if replies.is_barred(status, reply):
        advice = f"Use {route.instead}." if route else "Ask whoever runs it to allow that route."
        return BarredRouteError(f"The service at {where} does not allow {what} to any user. {advice}", 403)
    if "index_not_found_exception" in replies.error_types(reply):
        return ClusterError(f"{where} has {reason}. Check --index, or load it with `ltr-plugin index`.", status)
    if status == 401 and (way := transport.signs_in_with):
        return ClusterError(f"{where} did not accept the credentials ({way}). Check them.", status)
    if status == 401:
        return ClusterError(
            f"{where} wants credentials. Set LTR_USER and LTR_PASSWORD, LTR_API_KEY or LTR_TOKEN.", status
        )
    if status == 403 and "cluster_block_exception" not in replies.error_types(reply):
        advice = "`ltr-plugin doctor` lists what is missing."
        if route:
            advice = f"{route.needs.format(route.permission)}. Ask for it, or use {route.instead}."
        elif permission := permission_in(reason):
            advice = f"Ask for {permission}. {advice}"
        return ClusterError(f"This user lacks a permission for {what} on {where}: {reason}. {advice}", status)
    return ClusterError(f"{where} refused {what} (HTTP {status}): {reason}.", status)


def never_answered(transport: Transport, error: NoReplyError) -> ClusterError:
    if error.advice:
        advice = error.advice
    elif not error.connected:
        advice = "Check --url or LTR_URL, or run a local node with `ltr-plugin node start`."
    elif transport.label.startswith("https"):
        advice = "Write http:// if it does not use TLS. If it does, it may want a client certificate (--client-cert)."
    else:
        advice = "Check --url or LTR_URL: a cluster with security needs https://."
    return ClusterError(f"{error} {advice}")


def gave_up(seconds: float, what: str, failure: replies.TransientFailure) -> ClusterError:
    advice = failure.advice or "Run the command again when the cluster is well, or raise --retry-seconds."
    return ClusterError(f"Gave up on {what} after retrying for {seconds:g} s: {failure.problem}. {advice}")
