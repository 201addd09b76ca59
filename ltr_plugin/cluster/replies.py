"""Reading an engine's failures: what it said, and whether another try may help."""

from typing import Any

from ltr_plugin.core.queries import walk

PASSING_STATUSES = frozenset({429, 502, 503, 504})
_MAX_REASON = 700


def reason(body: Any) -> str:
    """The distinct reasons in a reply, from the outermost to its deepest cause."""
    if not isinstance(body, dict):
        return " ".join(str(body).split())[:200]
    error = body.get("error", body)
    if isinstance(error, str):
        return error[:_MAX_REASON]
    found = [value for key, value in walk(error) if key == "reason" and isinstance(value, str)]
    distinct = [text.partition("\n")[0] for text in dict.fromkeys(found) if text != "all shards failed"]
    return ("; ".join(distinct or found) or str(error))[:_MAX_REASON].rstrip(".")


def error_types(body: Any) -> set[str]:
    error = body.get("error") if isinstance(body, dict) else None
    return {value for key, value in walk(error) if key == "type" and isinstance(value, str)}


def incomplete(reply: dict[str, Any]) -> str | None:
    """Why a search reply under HTTP 200 is not the whole answer, if it is not."""
    if reply.get("timed_out"):
        return "the search timed out"
    shards = reply.get("_shards", {})
    if shards.get("failed") or shards.get("successful", 0) < shards.get("total", 0):
        return f"a shard failed: {reason({'error': shards.get('failures') or 'it is not available'})}"
    return None
