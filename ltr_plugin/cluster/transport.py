"""One HTTP exchange with a cluster. The transports themselves are in `clients`."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Protocol

from ltr_plugin.core.errors import ClusterError

JSON = "application/json"
NDJSON = "application/x-ndjson"

passed_on: ContextVar[str | None] = ContextVar("passed_on", default=None)
"""Someone else's Authorization header, which this thread's requests carry."""


class NoReplyError(ClusterError):
    """The request may have been carried out, unless it was not even `connected`."""

    def __init__(self, message: str, *, connected: bool = True, timed_out: bool = False, advice: str = "") -> None:
        super().__init__(message)
        self.connected, self.timed_out, self.advice = connected, timed_out, advice


class Transport(Protocol):
    label: str
    """Where requests go, with no credential in it."""

    signs_in_with: str | None

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, object]:
        """The status, and the body: as bytes, or as a client has parsed it."""
