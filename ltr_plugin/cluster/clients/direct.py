"""Searches sent from an event loop, for the service.

A maker's client and the thread that it needs take longer than all the rest that the service does. So this carries the
usual search, and leaves to the client whatever is harder: a proxy, a signature, or a node that has just failed.
"""

import asyncio
import itertools
import time
from collections.abc import Mapping, Sequence
from typing import cast
from urllib.parse import urlencode

import httptools

from ltr_plugin.cluster.clients.endpoints import POOL_SIZE, REST_SECONDS, Endpoint
from ltr_plugin.cluster.transport import JSON

_IDLE_SECONDS = 30  # a gateway may drop an idle connection without a word


class _Connection(asyncio.Protocol):
    """One exchange at a time. The methods that start with `on_` are the parser's."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport, self._parser = cast(asyncio.Transport, transport), httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[tuple[int, bytes]] | None = None
        self._chunks: list[bytes] = []
        self.used_at = 0.0

    def exchange(self, request: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self._reply, self.used_at = asyncio.get_running_loop().create_future(), time.monotonic()
        self.transport.write(request)
        return self._reply

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.transport.abort()

    def connection_lost(self, _: Exception | None) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_exception(ConnectionResetError())

    def on_message_begin(self) -> None:
        if not self._reply or self._reply.done():  # nobody asked, so it must not pass for the next caller's
            self.transport.abort()

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        body, self._chunks, status = b"".join(self._chunks), [], self._parser.get_status_code()
        if status >= 200 and self._reply and not self._reply.done():
            self._reply.set_result((status, body))
            if not self._parser.should_keep_alive():
                self.transport.close()


class _Node:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self.rests_until, self.idle = endpoint, 0.0, list[_Connection]()
        headers = {"host": endpoint.address.origin.partition("://")[2], "content-type": JSON, **endpoint.headers}
        self.headers = "".join(f"{name}: {value}\r\n" for name, value in headers.items())

    async def connection(self) -> _Connection:
        while self.idle:
            if not (last := self.idle.pop()).transport.is_closing() and time.monotonic() - last.used_at < _IDLE_SECONDS:
                return last
            last.transport.abort()
        at, loop = self.endpoint.address, asyncio.get_running_loop()
        return (await loop.create_connection(_Connection, at.host, at.port, ssl=self.endpoint.tls))[1]


class DirectClient:
    """The nodes take searches in turn."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._nodes = [_Node(each) for each in endpoints if not (each.proxy or each.aws)]
        self._turns = itertools.count()

    async def post(
        self, path: str, params: Mapping[str, str], body: bytes, authorization: str | None
    ) -> tuple[int, bytes] | None:
        """The status and the body, or None if the maker's client is to try. To cancel it is to hang up."""
        now = time.monotonic()
        if not (nodes := [each for each in self._nodes if each.rests_until < now]):
            return None
        node, connection = nodes[next(self._turns) % len(nodes)], None
        target = node.endpoint.address.prefix + (f"{path}?{urlencode(params)}" if params else path)
        signed = f"authorization: {authorization}\r\n" if authorization else ""
        head = f"POST {target} HTTP/1.1\r\n{node.headers}{signed}content-length: {len(body)}\r\n\r\n"
        try:
            connection = await node.connection()
            reply = await connection.exchange(head.encode() + body)
        except (OSError, asyncio.CancelledError) as error:
            if connection:
                connection.transport.abort()
            # With one node, a search that is merely late says nothing of where the next should go.
            if isinstance(error, OSError) or len(self._nodes) > 1:
                node.rests_until = time.monotonic() + REST_SECONDS
            if isinstance(error, OSError):
                return None
            raise
        if len(node.idle) < POOL_SIZE:
            node.idle.append(connection)
        else:
            connection.transport.close()
        return reply
