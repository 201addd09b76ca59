"""What is the same whichever library sends a request: time-outs, and the words for a failure."""

import ssl
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from urllib.parse import urlencode

from urllib3 import Timeout
from urllib3.exceptions import ConnectTimeoutError, ProxyError, ReadTimeoutError

from ltr_plugin.cluster import pacing
from ltr_plugin.cluster.clients.endpoints import Endpoint
from ltr_plugin.cluster.clients.logs import masked_logs
from ltr_plugin.cluster.replies import safe_text
from ltr_plugin.cluster.transport import NoReplyError, passed_on
from ltr_plugin.core.errors import ClusterError, LtrError

_CLEANUP_TIMEOUT = Timeout(total=pacing.CLEANUP_SECONDS)
_PROXY_ADVICE = "Check the proxy's address, user and password, or add the cluster's host to NO_PROXY."


class LibraryTransport(ABC):
    """`endpoints` are what the client was made from. The user's own has none, and keeps its time-out."""

    signs_in_with: str | None = "the client's own settings"
    failures: tuple[type[Exception], ...]

    def __init__(self, nodes: Sequence[str], endpoints: Sequence[Endpoint]) -> None:
        self.label = ",".join(sorted([str(each.address) for each in endpoints] or nodes))
        self._node_count = len(nodes)
        self._timeout = endpoints[0].timeout if endpoints else None
        proxies = sorted({str(each.proxy) for each in endpoints if each.proxy})
        self._route = " through ".join([self.label, *proxies])

    @abstractmethod
    def _perform(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: Timeout | None
    ) -> tuple[int, object]:
        """Raises one of `failures` where there is no reply."""

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, object]:
        """A client rests a node that failed. So a request that reached none is sent again, to the next."""
        target = f"{path}?{urlencode(params)}" if params else path
        timeout = _CLEANUP_TIMEOUT if self._timeout and pacing.this_thread.cleans_up else self._timeout
        headers = {"content-type": content_type}
        if authorization := passed_on.get():
            headers["authorization"] = authorization
        unrelated = sys.exception()
        for _ in range(self._node_count):
            try:
                with masked_logs:
                    status, reply = self._perform(method, target, body, headers, timeout)
            except self.failures as error:
                failure = self._explained(_causes(error, unrelated))
            else:
                if status != HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
                    return status, reply
                failure = ClusterError(f"Cannot reach {self._route}: it wants a login (HTTP 407). {_PROXY_ADVICE}")
            if not isinstance(failure, NoReplyError) or failure.connected:
                break
        raise failure  # with no chain: its causes hold what the server sent, which may echo the request

    def _explained(self, causes: list[BaseException]) -> LtrError:
        def found(kind: type) -> bool:
            return any(isinstance(cause, kind) for cause in causes)

        where = self._route
        for cause in causes:
            if isinstance(cause, LtrError):  # from signing
                return cause
            if isinstance(cause, ssl.SSLCertVerificationError):
                return ClusterError(
                    f"The certificate of {where} is not trusted: {cause.verify_message.rstrip('.')}. Give its "
                    "authority with --ca-cert, and use a host name that the certificate lists."
                )
        # A reply that is not HTTP is not repeated: it could echo the request.
        said = safe_text(causes[-1]) if isinstance(causes[-1], OSError) else type(causes[-1]).__name__
        if (no_tunnel := said.startswith("Tunnel connection failed")) or found(ProxyError):
            connected = not (no_tunnel or found(ConnectTimeoutError))
            return NoReplyError(f"No reply from {where}: {said}.", connected=connected, advice=_PROXY_ADVICE)
        if found(ReadTimeoutError):
            waited = f"{self._timeout.read_timeout:g} s (LTR_TIMEOUT_SECONDS)" if self._timeout else "its time-out"
            return NoReplyError(f"No reply from {where} within {waited}.", timed_out=True)
        # A refused connection and an unknown host are kinds of ConnectTimeoutError.
        return NoReplyError(f"No reply from {where}: {said}.", connected=not found(ConnectTimeoutError))


def _causes(error: BaseException | None, unrelated: BaseException | None) -> list[BaseException]:
    """From the outermost to the deepest, short of an error that the caller was already handling."""
    causes = []
    while error and error is not unrelated and error not in causes:
        causes.append(error)
        wrapped = next((part for part in error.args if isinstance(part, Exception)), None)
        error = error.__cause__ or wrapped or error.__context__
    return causes
