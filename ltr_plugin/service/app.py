"""The routes of one worker."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ltr_plugin.cluster.transport import JSON
from ltr_plugin.core.progress import log
from ltr_plugin.service import reading
from ltr_plugin.service.callers import Callers
from ltr_plugin.service.metrics import Metrics
from ltr_plugin.service.names import Names
from ltr_plugin.service.refusals import EngineRefusal, Refusal, kind_of
from ltr_plugin.service.searching import DEADLINE, Answer, Searcher
from ltr_plugin.service.settings import Settings
from ltr_plugin.service.threads import Threads
from ltr_plugin.service.upstream import Call, Upstream


def create_app(settings: Settings) -> Starlette:
    if not any(type(each) is not logging.NullHandler for each in log.handlers):  # a worker of several
        log.addHandler(logging.StreamHandler())
    service = Service(settings)
    routes = [
        Route("/{index}/_search/template", service.search, methods=["GET", "POST"]),
        Route("/health", service.health),
        Route("/ready", service.health),
        Route("/metrics", service.metrics),
    ]
    handlers = {Refusal: _refused, HTTPException: _no_such_route}
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=service.watching)  # type: ignore[arg-type]
    app.router.redirect_slashes = False
    return app


class Service:
    def __init__(self, settings: Settings) -> None:
        self._seconds, self._callers, self._metrics = settings.timeout_seconds, Callers(settings), Metrics()
        self._cluster, threads = Upstream(settings), Threads()
        self._names = Names(self._cluster, settings.names or (), threads, self._metrics.warn)
        self._searcher = Searcher(self._cluster, settings, threads)

    @asynccontextmanager
    async def watching(self, _: Starlette) -> AsyncIterator[None]:
        watch = asyncio.create_task(self._names.watch())
        yield
        watch.cancel()

    async def search(self, request: Request) -> Response:
        started, name, version = time.perf_counter(), "", ""
        try:
            headers, index = _headers(request), request.path_params["index"]
            call = Call(index, reading.url_parameters(request), self._callers.admit(headers))
            reference, params = await reading.template_call(request, headers, self._seconds)
            served = await self._names.find(reference, index, self._seconds)
            name, version = served.version.name, served.version.id
            parsed = served.reader.parse(params, index)
            version = served.meant_for(parsed.user)
            answer = await self._searcher.search(served, parsed, call)
        except (Exception, asyncio.CancelledError) as error:
            refusal = _as_refusal(error)
            if failed := refusal.status >= 500:
                self._metrics.warn(f"A search{name and f' with {version}'} failed: {refusal.kind}.")
            response, outcome = await _refused(request, refusal), "failed" if failed else "refused"
        else:
            response, version = self._answered(reference, name, version, answer), answer.version
            outcome = "fallback" if answer.fallback else "model"
        if self._cluster.is_elasticsearch:
            response.headers["x-elastic-product"] = "Elasticsearch"  # its clients take no reply without this
        self._metrics.searches.labels(name, version, outcome).inc()
        self._metrics.seconds.labels(name).observe(time.perf_counter() - started)
        return response

    def _answered(self, reference: str, name: str, meant: str, answer: Answer) -> Response:
        headers = {"x-ltr-version": answer.version}
        if answer.fallback:
            headers["x-ltr-fallback"] = answer.fallback
            self._metrics.fallbacks.labels(name, meant, answer.fallback).inc()
            self._metrics.warn(f"{meant} falls back on {answer.version}: {answer.fallback} {answer.cause}".rstrip())
            if answer.fallback != DEADLINE:
                self._names.note_failure(reference)
        return Response(answer.body, headers=headers, media_type=JSON)

    async def health(self, request: Request) -> Response:
        """Neither route asks the cluster, so neither can wait for it."""
        self._callers.refuse_browsers(_headers(request))
        ready = self._names.is_ready
        return JSONResponse({"ready": ready}, 200 if ready or request.scope["path"] == "/health" else 503)

    async def metrics(self, request: Request) -> Response:
        self._callers.admit_to_metrics(_headers(request), request.client.host if request.client else "")
        return Response(self._metrics.text(), media_type=CONTENT_TYPE_LATEST)


def _headers(request: Request) -> dict[str, str]:
    return dict(request.headers.items())


def _as_refusal(error: BaseException) -> Refusal | EngineRefusal:
    """Nothing is left for the server to log, since an error's text can hold the query."""
    if isinstance(error, Refusal | EngineRefusal):
        return error
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "parse_exception", "The body was cut short.")
    if isinstance(error, asyncio.CancelledError):
        return Refusal(503, "unavailable_exception", "The service is shutting down.")
    return Refusal(500, kind_of(error), "The service could not answer this search.")


async def _refused(_: Request, refusal: Refusal | EngineRefusal) -> Response:
    # The rest of a body that was not read would be received all the same.
    headers = {"connection": "close"} if refusal.status in (408, 413) else {}
    if refusal.status == 401:  # some clients send a password only when asked
        headers["www-authenticate"] = 'Basic realm="ltr-plugin"'
    return Response(refusal.body, refusal.status, headers, JSON)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    reason = "This service answers only POST /INDEX/_search/template, /health, /ready and /metrics."
    return await _refused(request, Refusal(error.status_code, "no_handler_exception", reason))
