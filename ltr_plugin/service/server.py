"""Checking the cluster, listening, and running the workers until a signal stops them."""

import asyncio
import os
import socket
import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.progress import log
from ltr_plugin.service.app import create_app
from ltr_plugin.service.metrics import FOLDER_VARIABLE
from ltr_plugin.service.settings import Settings, is_loopback
from ltr_plugin.service.upstream import Upstream, on_behalf
from ltr_plugin.serving import versions

MAX_HEADER_BYTES = 2**16
_SHUTDOWN_SECONDS = 5
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, which could else send on a closing connection


class _Http(HttpToolsProtocol):
    """uvicorn's quick parser, which has no limit of its own on the size of a request's head, or on its time."""

    _head_bytes: int | None = 0  # None within a body
    _waiting: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait_for_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._waiting.cancel()
        super().connection_lost(exc)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if self.cycle.response_complete and not self.transport.is_closing():  # else a later request is under way
            self._wait_for_head()

    def _wait_for_head(self) -> None:
        """Any byte stops uvicorn's own timer. Only a whole head stops this one."""
        self._waiting = self.loop.call_later(self.timeout_keep_alive, self.transport.close)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None and self._head_bytes + len(data) > MAX_HEADER_BYTES:
            room = MAX_HEADER_BYTES - self._head_bytes
            if not room:
                self.send_400_response(f"The URL and headers are over the limit of {MAX_HEADER_BYTES:,} bytes.")
                return
            self.data_received(data[:room])
            if not self.transport.is_closing():
                self.data_received(data[room:])
            return
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._waiting.cancel()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def shutdown(self) -> None:
        super().shutdown()
        if self.transport.is_closing():  # an idle caller never answers the farewell of TLS
            self.loop.call_later(1, self.transport.abort)


def serve(settings: Settings) -> str:
    """Returns the service's URL, once it has stopped."""
    settings = _checked(settings)
    config = uvicorn.Config(
        partial(create_app, settings),
        factory=True,
        workers=settings.workers,
        http=_Http,
        ws="none",
        lifespan="on",
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=60,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    with _listening(settings) as listener, suppress(KeyboardInterrupt):
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"{'https' if settings.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}"
        log.info("Serving POST /INDEX/_search/template at %s", url)
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return url
        with tempfile.TemporaryDirectory(prefix="ltr-metrics-") as os.environ[FOLDER_VARIABLE]:
            Multiprocess(config, sockets=[listener]).run()
    return url


def _checked(settings: Settings) -> Settings:
    """Whatever would stop every worker stops the command. A worker cannot ask for a password, so it is told."""
    ask, answers = settings.connect.keywords["ask"], dict[str, str | None]()
    cluster = Upstream(replace(settings, connect=partial(settings.connect, ask=partial(_noting, ask, answers))))
    recorded = {each.name for each in on_behalf(None, partial(versions.listed, cluster))}
    if unknown := [name for name in settings.names or () if name not in recorded]:
        raise on_behalf(None, partial(versions.no_such, cluster, unknown[0]))
    if not recorded:
        log.warning("%s has no model yet. Each is served once it is live.", cluster.transport.label)
    if not is_loopback(settings.host):
        if settings.pass_credentials and not settings.token:
            cluster.require_login()
        if not settings.tls_cert:
            log.warning("Callers' secrets arrive unencrypted. Give --tls-cert, or put a proxy with TLS in front.")
    if settings.tls_cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, "")
        except OSError as error:
            raise InputError(f"Cannot load {settings.tls_cert} and its key, as unencrypted PEM: {error}.") from None
    return replace(settings, connect=partial(settings.connect, ask=answers.get))


def _noting(ask: Callable[[str], str | None], answers: dict[str, str | None], question: str) -> str | None:
    return answers.setdefault(question, ask(question))


@contextmanager
def _listening(settings: Settings) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise LtrError(f"Cannot listen on {settings.host}:{settings.port}: {error}. Change --host or --port.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a reply's body waits for an ACK
        yield listener
