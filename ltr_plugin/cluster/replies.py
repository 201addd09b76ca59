"""Reading an engine's failures: what it said, and whether another try may help."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec

from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.queries import walk
from ltr_plugin.core.redaction import redacted

PASSING_STATUSES = frozenset({429, 502, 503, 504})
COMPILATION_ADVICE = (
    "The cluster limits how many new scripts it compiles (script.max_compilations_rate, or script.context.*). "
    "Keep each script's source fixed and vary its params, or raise the limit."
)
LTR_BREAKER_ADVICE = (
    "The plugin stores nothing while a node's heap is over 85% full, counting garbage, so an idle node can stay that "
    "way. Try again once it has served more searches, or set the cluster's ltr.breaker.enabled to false."
)
_MAX_REASON = 700
_MAX_PAGE = 200
_MAX_READ = 8000
_MOST_REASONS = 20
_BARRED = re.compile(r"Your request: .* is not allowed")
_OVERLOAD_TYPES = {"circuit_breaking_exception", "rejected_execution_exception", "es_rejected_execution_exception"}
# A node that leaves or starts causes these, under any status.
_PASSING_TYPES = {
    "already_closed_exception",
    "cluster_manager_not_discovered_exception",
    "connect_transport_exception",
    "illegal_index_shard_state_exception",
    "master_not_discovered_exception",
    "no_shard_available_action_exception",
    "node_closed_exception",
    "node_disconnected_exception",
    "node_not_connected_exception",
    "search_context_missing_exception",
    "shard_not_found_exception",
    "task_cancelled_exception",
    "unavailable_shards_exception",
}
# The same request on the same documents causes these again.
_LASTING_TYPES = {
    "script_exception",
    "query_shard_exception",
    "illegal_argument_exception",
    "too_many_clauses",
    "too_many_nested_clauses",
}


@dataclass(frozen=True)
class TransientFailure:
    """A failure that another try may not meet."""

    problem: str
    overload: bool = False
    advice: str = ""


def parsed(body: Json, shape: Any = Any) -> Json:
    """A body as JSON of this shape, else as text. A shape that names few keys is much quicker to read."""
    try:
        return msgspec.json.decode(body, type=shape) if isinstance(body, bytes) else msgspec.convert(body, shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return body.decode(errors="replace") if isinstance(body, bytes) else str(body)


def reason(body: Json) -> str:
    """The distinct reasons in a reply, from the outermost to its deepest cause. No credential is among them."""
    if not isinstance(body, dict):
        return " ".join(safe_text(body).split())[:_MAX_PAGE]
    error = next((body[key] for key in ("error", "message", "Message") if key in body), body)
    found = [value for key, value in walk(error) if key == "reason" and isinstance(value, str)]
    distinct = [text for text in dict.fromkeys(found) if text != "all shards failed"]
    lines = [safe_text(text).partition("\n")[0] for text in (distinct or found)[:_MOST_REASONS]]
    return ("; ".join(lines) or safe_text(error))[:_MAX_REASON].rstrip(".")


def safe_text(said: object) -> str:
    """Of a long text, the end of what is read is dropped: too little of a secret may be left there to know it."""
    text = str(said)
    return redacted(text) if len(text) <= _MAX_READ else redacted(text[:_MAX_READ])[:-_MAX_PAGE]


def is_barred(status: int, body: Json) -> bool:
    """Amazon OpenSearch Service answers so, whoever asks, for a route that is not on its list."""
    return status in (401, 403) and bool(_BARRED.search(str(body)[:_MAX_READ]))


def error_types(body: Json) -> set[str]:
    error = body.get("error") if isinstance(body, dict) else None
    return {value for key, value in walk(error) if key == "type" and isinstance(value, str)}


def transient_failure(status: int, body: Json) -> TransientFailure | None:
    """None for a failed reply that would only fail again."""
    types, text = error_types(body), str(body)
    if "Too many dynamic script compilations" in text:
        return TransientFailure("the limit on script compilations is reached", advice=COMPILATION_ADVICE)
    if "memory circuit is broken" in text:
        return TransientFailure("the LTR plugin's memory breaker is open", overload=True, advice=LTR_BREAKER_ADVICE)
    overload = status == 429 or bool(types & _OVERLOAD_TYPES)
    if overload or status in PASSING_STATUSES or types & _PASSING_TYPES:
        return TransientFailure(f"HTTP {status}: {reason(body)}", overload)
    return None


def shard_failures(reply: JsonObject) -> JsonObject | None:
    """The failures of a search under HTTP 200, in the shape of an error reply."""
    failures = reply.get("_shards", {}).get("failures")
    return {"error": failures} if failures else None


def is_lasting(failures: JsonObject) -> bool:
    return bool(error_types(failures) & _LASTING_TYPES) and not transient_failure(200, failures)


def incomplete(reply: JsonObject) -> str | None:
    """Why a search reply under HTTP 200 is not the whole answer, if it is not."""
    if reply.get("timed_out"):
        return "the search timed out"
    shards = reply.get("_shards", {})
    if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
        return f"a shard failed: {reason(shard_failures(reply) or 'it is not available')}"
    return None
