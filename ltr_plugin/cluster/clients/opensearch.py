"""Requests through opensearch-py."""

import copy
from collections.abc import Sequence
from typing import Any

from opensearchpy import (
    Connection,
    OpenSearch,
    RequestsAWSV4SignerAuth,
    RequestsHttpConnection,
    TransportError,
    Urllib3AWSV4SignerAuth,
    Urllib3HttpConnection,
)
from urllib3 import Timeout

from ltr_plugin.cluster.clients import logs
from ltr_plugin.cluster.clients.base import LibraryTransport
from ltr_plugin.cluster.clients.endpoints import POOL_SIZE, REST_SECONDS, Endpoint
from ltr_plugin.core.redaction import keep_headers_secret, keep_secret

logs.mask("opensearch", "opensearchpy.trace")


class OpenSearchTransport(LibraryTransport):
    failures = (TransportError,)

    def __init__(self, client: OpenSearch, endpoints: Sequence[Endpoint] = ()) -> None:
        # A copy leaves replies unparsed. The client's own transport still chooses the nodes, and looks for new ones.
        own = client.transport
        self._transport = copy.copy(own)
        choosing = {"get_connection": own.get_connection, "mark_dead": own.mark_dead}
        vars(self._transport).update(choosing, deserializer=_Unparsed())
        connections = [connection for connection, _ in own.connection_pool.connection_opts]
        super().__init__([each.host for each in connections], endpoints)
        for each in connections:
            sender = getattr(each, "session", each)  # a session, where the client uses requests
            keep_headers_secret(getattr(sender, "headers", {}))
            login = getattr(sender, "auth", None)
            keep_secret(login[-1] if isinstance(login, tuple) else getattr(login, "password", None))

    @classmethod
    def to(cls, endpoints: Sequence[Endpoint]) -> "OpenSearchTransport":
        client = OpenSearch(
            [{"endpoint": endpoint} for endpoint in endpoints],
            connection_class=_connection,
            max_retries=0,
            retry_on_timeout=True,  # with no retries, this only rests the node
            dead_timeout=REST_SECONDS,
            timeout_cutoff=0,
        )
        return cls(client, endpoints)

    def _perform(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: Timeout | None
    ) -> tuple[int, object]:
        # The client hands a time-out to urllib3 as it is, so connecting can have a shorter one than reading.
        options: dict[str, Any] = {"headers": headers, "timeout": timeout}
        try:
            return 200, self._transport.perform_request(method, target, body=body, **options)
        except TransportError as error:
            if not isinstance(error.status_code, int):
                raise
            return error.status_code, error.info or str(error.error).encode(errors="replace")


class _Unparsed:
    """msgspec parses a reply later, and much more quickly."""

    def loads(self, text: str, mimetype: str | None = None) -> bytes:
        return text.encode(errors="surrogatepass")


class _Quiet(Connection):
    def _raise_warnings(self, warning_headers: object) -> None:
        """They are about our requests, which the user cannot change, and a gateway may echo a credential there."""

    def _raise_error(self, status_code: int, raw_data: str | bytes, content_type: str | None = None) -> None:
        """The client's own parsing fails on JSON that is not an object."""
        raise TransportError(status_code, raw_data, None)


class _Direct(_Quiet, Urllib3HttpConnection):
    pass


class _Proxied(_Quiet, RequestsHttpConnection):
    pass


def _connection(endpoint: Endpoint, **_: object) -> Connection:
    """Only the client's connection on requests can use a proxy. Its usual one takes less time for each request."""
    address, aws = endpoint.address, endpoint.aws
    place: dict[str, Any] = {"host": address.host, "port": address.port, "url_prefix": address.prefix}
    place |= {"use_ssl": address.is_secure, "headers": endpoint.headers}
    signer = RequestsAWSV4SignerAuth if endpoint.proxy else Urllib3AWSV4SignerAuth
    http_auth = signer(aws, aws.region, aws.service) if aws else None
    if not endpoint.proxy:
        return _Direct(**place, http_auth=http_auth, ssl_context=endpoint.tls, pool_maxsize=POOL_SIZE)
    connection = _Proxied(**place, http_auth=http_auth)
    endpoint.configure(connection.session)
    return connection
