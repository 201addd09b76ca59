"""Requests through elastic-transport, the part of the elasticsearch client that speaks HTTP.

The rest of that client is slow to import, and sends `compatible-with=9` from version 9 on, which an Elasticsearch 8
refuses. Plain JSON suits every version.
"""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from elastic_transport import (
    BaseNode,
    NodeConfig,
    RequestsHttpNode,
    Transport,
    TransportError,
    Urllib3HttpNode,
)
from urllib3 import HTTPSConnectionPool, Timeout

from ltr_plugin.cluster.clients import logs
from ltr_plugin.cluster.clients.base import LibraryTransport
from ltr_plugin.cluster.clients.endpoints import POOL_SIZE, REST_SECONDS, Endpoint
from ltr_plugin.cluster.transport import JSON
from ltr_plugin.core.redaction import keep_headers_secret

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch

logs.mask("elastic_transport.node", "elastic_transport.node_pool", "elastic_transport.transport")
_CLIENT_OPTIONS = ("request_timeout", "max_retries", "retry_on_status", "retry_on_timeout")


class ElasticsearchTransport(LibraryTransport):
    # Its pool of nodes raises RuntimeError if one thread rests a node while another chooses one.
    failures = (TransportError, RuntimeError)

    def __init__(
        self, transport: Transport, endpoints: Sequence[Endpoint] = (), client: "Elasticsearch | None" = None
    ) -> None:
        # A copy leaves replies unparsed. It shares the nodes, and the first transport still looks for new ones.
        self._transport = copy.copy(transport)
        vars(self._transport).update(serializers=_Unparsed(), sniff=transport.sniff)
        # A client keeps its credentials and options beside its transport, and has no public way to read them.
        headers = {name.lower(): value for name, value in client._headers.items()} if client else {}
        self._headers = headers | {"accept": JSON}
        self._options = {name: getattr(client, f"_{name}") for name in _CLIENT_OPTIONS} if client else {}
        nodes = transport.node_pool.all()
        super().__init__([node.base_url for node in nodes], endpoints)
        for each in (headers, *(node.config.headers for node in nodes)):
            keep_headers_secret(each)

    @classmethod
    def to(cls, endpoints: Sequence[Endpoint]) -> "ElasticsearchTransport":
        """Only the client's node on requests can use a proxy. Its usual one takes less time for each request."""
        by_config = {_config(endpoint): endpoint for endpoint in endpoints}
        transport = Transport(
            list(by_config),
            node_class=RequestsHttpNode if any(each.proxy for each in endpoints) else Urllib3HttpNode,
            max_retries=0,
            dead_node_backoff_factor=REST_SECONDS,
            max_dead_node_backoff=REST_SECONDS,
        )
        for node in transport.node_pool.all():
            _configure(node, by_config[node.config])
        return cls(transport, endpoints)

    def _perform(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: Timeout | None
    ) -> tuple[int, object]:
        options: dict[str, Any] = {"request_timeout": timeout} if timeout else self._options
        headers = self._headers | headers
        meta, reply = self._transport.perform_request(method, target, body=body, headers=headers, **options)
        return meta.status, reply


class _Unparsed:
    """Bodies are bytes already, and msgspec parses a reply later."""

    def dumps(self, data: bytes, mimetype: str | None = None) -> bytes:
        return data

    loads = dumps


def _config(endpoint: Endpoint) -> NodeConfig:
    at = endpoint.address
    return NodeConfig(at.scheme, at.host, at.port, at.prefix, endpoint.headers, POOL_SIZE, ssl_context=endpoint.tls)


def _configure(node: BaseNode, endpoint: Endpoint) -> None:
    if isinstance(node, RequestsHttpNode):
        endpoint.configure(node.session)
    elif endpoint.tls and isinstance(node, Urllib3HttpNode) and isinstance(node.pool, HTTPSConnectionPool):
        # The TLS context says whom to trust. The node would add certifi's authorities to it.
        node.pool.ca_certs, node.pool.cert_reqs = None, endpoint.tls.verify_mode
