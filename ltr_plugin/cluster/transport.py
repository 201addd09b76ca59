"""One HTTP exchange, over a URL or over the user's own client."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import unquote, urlencode

import orjson
import urllib3

from ltr_plugin.core.errors import ClusterError, InputError

CONNECT_SECONDS = 5
READ_SECONDS = 120
POOL_SIZE = 32


class NoReplyError(ClusterError):
    """The request may or may not have reached the cluster."""


class Transport(Protocol):
    label: str
    """Where requests go, with no credential in it."""

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, Any]:
        """The status, and the body: parsed if it is JSON, else text."""


class HttpTransport:
    def __init__(self, url: str, ca_cert: Path | None = None) -> None:
        try:
            parts = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        except ValueError:
            parts = None
        if not parts or parts.scheme not in ("http", "https") or not parts.host:
            raise InputError("The cluster's URL is not valid. It looks like http://localhost:9200.")
        self._prefix = (parts.path or "").rstrip("/")
        self.label = f"{parts.scheme}://{parts.netloc}{self._prefix}"
        self._headers = urllib3.make_headers(basic_auth=parts.auth and unquote(parts.auth))
        tls = {"ca_certs": ca_cert and str(ca_cert)} if parts.scheme == "https" else {}
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=READ_SECONDS)
        self._pool = urllib3.connection_from_url(self.label, maxsize=POOL_SIZE, timeout=timeout, retries=False, **tls)

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, Any]:
        target = self._prefix + path + (f"?{urlencode(params)}" if params else "")
        try:
            reply = self._pool.urlopen(method, target, body, self._headers | {"content-type": content_type})
        except urllib3.exceptions.HTTPError as error:
            raise NoReplyError(f"No reply from {self.label}: {error.__cause__ or error}.") from error
        try:
            return reply.status, orjson.loads(reply.data)
        except orjson.JSONDecodeError:
            return reply.status, reply.data.decode(errors="replace")


class OpenSearchClientTransport:
    label = "the opensearch-py client's cluster"

    def __init__(self, client: Any) -> None:
        self._client = client

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, Any]:
        from opensearchpy import TransportError

        try:
            return 200, self._client.transport.perform_request(
                method, path, params=dict(params), body=body, headers={"content-type": content_type}
            )
        except TransportError as error:
            if not isinstance(error.status_code, int):
                raise NoReplyError(f"No reply from {self.label}: {type(error).__name__}.") from error
            return error.status_code, error.info or error.error


class ElasticsearchClientTransport:
    label = "the elasticsearch client's cluster"

    def __init__(self, client: Any) -> None:
        self._client = client

    def send(
        self, method: str, path: str, params: Mapping[str, str], body: bytes | None, content_type: str
    ) -> tuple[int, Any]:
        from elasticsearch import ApiError, TransportError

        headers = {"accept": "application/json"} | ({"content-type": content_type} if body else {})
        try:
            reply = self._client.perform_request(method, path, params=params, headers=headers, body=body)
        except ApiError as error:
            return error.meta.status, error.body
        except TransportError as error:
            raise NoReplyError(f"No reply from {self.label}: {type(error).__name__}.") from error
        return reply.meta.status, reply.body


def transport_for(target: Any, ca_cert: Path | None = None) -> Transport:
    if isinstance(target, str):
        return HttpTransport(target, ca_cert)
    packages = {kind.__module__.partition(".")[0] for kind in type(target).__mro__}
    if "opensearchpy" in packages:
        return OpenSearchClientTransport(target)
    if "elasticsearch" in packages:
        return ElasticsearchClientTransport(target)
    raise InputError(f"The cluster must be a URL or an opensearch-py or elasticsearch client, not {type(target)}.")
