"""Which client carries the requests: the user's own, or that of the engine which answers at a URL."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import requests
from urllib3 import Timeout

from ltr_plugin.cluster.access import Access
from ltr_plugin.cluster.addresses import Address, parse_addresses
from ltr_plugin.cluster.clients.base import LibraryTransport
from ltr_plugin.cluster.clients.endpoints import Endpoint
from ltr_plugin.cluster.clients.proxies import proxy_for
from ltr_plugin.cluster.replies import PASSING_STATUSES
from ltr_plugin.cluster.transport import JSON, NoReplyError, Transport
from ltr_plugin.core.errors import InputError

CONNECT_SECONDS = 5
# An Elasticsearch's greeting, and its refusal to a user who may not read that.
_ELASTICSEARCH_WORDS = (b"You Know, for Search", b"is unauthorized for")


def client_transport(client: Any) -> Transport:
    packages = {kind.__module__.partition(".")[0] for kind in type(client).__mro__}
    if not any(kind.__name__.startswith("Async") for kind in type(client).__mro__):
        if "opensearchpy" in packages:
            from ltr_plugin.cluster.clients.opensearch import OpenSearchTransport

            return OpenSearchTransport(client)
        if "elasticsearch" in packages:
            from ltr_plugin.cluster.clients.elasticsearch import ElasticsearchTransport

            return ElasticsearchTransport(client.transport, client=client)
    raise InputError(
        f"The cluster must be a URL, or a synchronous opensearch-py or elasticsearch client, not {type(client)}."
    )


class UrlTransport:
    """Before the first request, it asks a node which engine it is. An address that `is_direct` takes no proxy."""

    def __init__(self, urls: str, access: Access, read_seconds: float, is_direct: Callable[[Address], bool]) -> None:
        self.endpoints: list[Endpoint] = []
        self._unsigned = Access(ca_cert=access.ca_cert, insecure=access.insecure), read_seconds, is_direct
        timeout = Timeout(connect=CONNECT_SECONDS, read=read_seconds)
        for address in parse_addresses(urls, access.has_credentials):
            access = access.with_login(address.login) if address.login else access
            if (proxy := proxy_for(address)) and is_direct(address):
                proxy = None
            self.endpoints.append(Endpoint.of(address, access, proxy, timeout))
        self.label = ",".join(sorted(str(each.address) for each in self.endpoints))
        self.signs_in_with = access.method
        self._root: tuple[int, object] | None = None  # kept for the caller, who soon asks the same for the version
        self._choosing = threading.Lock()
        # Only opensearch-py can sign, and it is the client of Amazon's service.
        signs = any(each.aws for each in self.endpoints)
        self._client = _client_for(self.endpoints, is_elasticsearch=False) if signs else None

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, object]:
        if not self._client:
            probe, root = self._ask_for_root()
            if root[0] in PASSING_STATUSES:  # a busy gateway's reply does not tell, so the caller tries again
                return root
            with self._choosing:
                self._root, self._client = root, self._client or _client_for(self.endpoints, probe.is_elasticsearch)
        if (method, path) == ("GET", "/") and not params and (kept := self._root):
            self._root = None
            return kept
        return self._client.send(method, path, params, body, content_type)

    def without_credentials(self) -> "UrlTransport":
        """To the same nodes, with no password, key, signature or client certificate."""
        return UrlTransport(self.label, *self._unsigned)

    def _ask_for_root(self) -> tuple["_Probe", tuple[int, object]]:
        """The reply of the first node that is well, or else the last node's outcome."""
        *others, last = map(_Probe, self.endpoints)
        for probe in others:
            with suppress(NoReplyError):
                if (reply := probe.send("GET", "/", {}, None, JSON))[0] not in PASSING_STATUSES:
                    return probe, reply
        return last, last.send("GET", "/", {}, None, JSON)


class _Probe(LibraryTransport):
    """Sends through requests, and notes whether Elasticsearch answered."""

    failures = (requests.RequestException,)
    is_elasticsearch = False

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__([str(endpoint.address)], [endpoint])
        self._endpoint = endpoint

    def _perform(
        self, method: str, target: str, body: bytes | None, headers: dict[str, str], timeout: Any
    ) -> tuple[int, object]:
        with self._endpoint.configure(requests.Session()) as session:
            reply = session.request(method, self.label + target, headers=self._endpoint.headers, timeout=timeout)
        says_so = any(words in reply.content for words in _ELASTICSEARCH_WORDS)
        self.is_elasticsearch = says_so or "x-elastic-product" in reply.headers
        return reply.status_code, reply.content


def _client_for(endpoints: Sequence[Endpoint], is_elasticsearch: bool) -> Transport:
    if is_elasticsearch:
        from ltr_plugin.cluster.clients.elasticsearch import ElasticsearchTransport

        return ElasticsearchTransport.to(endpoints)
    from ltr_plugin.cluster.clients.opensearch import OpenSearchTransport

    return OpenSearchTransport.to(endpoints)
