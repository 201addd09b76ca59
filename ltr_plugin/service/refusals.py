"""Failures as a caller sees them: in the engine's own words, or in its shape."""

from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.files import dump_json


class Refusal(Exception):
    """It is no LtrError, so no ranker tries again. `kind` takes the place of the engine's type of error."""

    def __init__(self, status: int, kind: str, reason: str, body: bytes | None = None) -> None:
        super().__init__(kind)
        cause = {"type": kind, "reason": reason}
        self.status, self.kind = status, kind
        self.body = body or dump_json({"error": {"root_cause": [cause], **cause}, "status": status})


class EngineRefusal(ClusterError):
    """Its text can hold a query, so only `kind` may be logged."""

    status: int

    def __init__(self, status: int, kind: str, body: bytes) -> None:
        super().__init__("", status)
        self.kind, self.body = kind, body

    def __str__(self) -> str:
        return self.body.decode(errors="replace")


def bad_request(reason: str) -> Refusal:
    return Refusal(400, "illegal_argument_exception", reason)


def kind_of(error: BaseException) -> str:
    """A word for the log, with nothing in it that a caller sent."""
    return error.kind if isinstance(error, Refusal | EngineRefusal) else type(error).__name__
