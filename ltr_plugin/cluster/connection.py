"""A cluster: requests that are retried, searches that are whole, and errors that say what to do."""

import copy
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ltr_plugin.cluster import replies, reply_shapes
from ltr_plugin.cluster.batches import DEFAULT_CONCURRENCY
from ltr_plugin.cluster.engine import Engine, identify
from ltr_plugin.cluster.pacing import Pacer
from ltr_plugin.cluster.refusals import GuardedRoute, gave_up, never_answered, not_an_engine, refusal
from ltr_plugin.cluster.replies import TransientFailure
from ltr_plugin.cluster.transport import JSON, NDJSON, NoReplyError, Transport
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

_LINE_BY_LINE = ("/_bulk", "/_msearch", "/_msearch/template")
_FIRST_CONTACT_TRIES = 5
_QUIET_TRIES = 8

Reply = JsonObject
Flaw = Callable[[Reply], str | None]


@dataclass(frozen=True)
class Search:
    """A search body, as JSON text or a mapping. Equal preferences reach the same copies of the shards."""

    body: str | JsonMapping
    preference: str | None = None


@dataclass
class Request:
    """`body` is bytes, JSON text or a value. A route that a managed service bars counts as 403 and as 404."""

    method: str
    route: str
    body: Json = None
    params: Mapping[str, str] | None = None
    absent: Collection[int] = ()  # the statuses that mean there is no such thing
    flaw: Flaw | None = None  # says why a reply must be asked for again
    searches: int = 0  # what it counts against the rate limit
    shape: object = Any  # the type that msgspec parses the reply as

    def __str__(self) -> str:
        return f"{self.method} {self.route}"


@dataclass(frozen=True)
class BackendHooks:
    """A cluster knows no back end. `connect` tells it how to find its own, and which routes they need."""

    detect: Callable[["Cluster"], str] = lambda cluster: cluster.requested_backend or ""
    routes: Sequence[GuardedRoute] = ()


def path(*segments: str) -> str:
    """A URL path in which each name stays one segment."""
    if segments and "://" in segments[0]:
        raise InputError(f"'{segments[0]}' is a URL, where an index's name belongs. Give the cluster with --url.")
    return "/" + "/".join(quote(segment, safe=",*@") for segment in segments)


class Cluster:
    """Nothing is sent until something is asked. Safe to share between threads."""

    def __init__(
        self,
        transport: Transport,
        backend: str | None = None,
        store: str | None = None,
        pacer: Pacer | None = None,
        hooks: BackendHooks | None = None,
    ) -> None:
        self.transport = transport
        self.requested_backend: str | None = backend
        self.store = store
        self.pacer = pacer or Pacer()
        self._hooks = hooks or BackendHooks()
        self._has_answered = False
        self._batches_templates = True

    def __repr__(self) -> str:
        return f"Cluster({self.transport.label})"

    @cached_property
    def engine(self) -> Engine:
        return identify(self.request, self.transport.label)

    @cached_property
    def backend(self) -> str:
        """The name of the back end that commands use here."""
        return self._hooks.detect(self)

    @property
    def concurrency(self) -> int:
        """How many requests long work keeps in flight: more for each node that was named."""
        return DEFAULT_CONCURRENCY * len(self.transport.label.split(","))

    def with_store(self, store: str | None, backend: str | None = None) -> "Cluster":
        """The same connection, on the feature store and back end that some version was uploaded to."""
        other = copy.copy(self)
        other.store = store
        if backend:
            other.backend = backend
        return other

    def request(
        self,
        method: str,
        route: str,
        body: Json = None,
        params: Mapping[str, str] | None = None,
        *,
        absent: Collection[int] = (),
    ) -> Json:
        return self.send(Request(method, route, body, params, absent))

    def send(self, request: Request) -> Json:
        """The reply's body, or None for a status in `absent`. A failure that may pass is retried."""
        for attempt in self.pacer.attempts():
            self.pacer.wait(request.searches)
            reply = self._exchange(request, attempt)
            if isinstance(reply, TransientFailure):
                failure = reply
            elif reply is not None and request.flaw and (problem := request.flaw(reply)):
                failure = self._flawed(str(request), reply, problem)
            else:
                return reply
            self._slow_down(failure, attempt)
        raise gave_up(self.pacer.retry_seconds, str(request), failure)

    def search(
        self,
        index: str,
        search: Search | JsonMapping,
        params: Mapping[str, str] | None = None,
        *,
        template: bool = False,
        flaw: Flaw | None = None,
    ) -> Reply:
        """One whole reply: every shard answered, in time."""
        search = search if isinstance(search, Search) else Search(search)
        if search.preference:
            params = {**(params or {}), "preference": search.preference}
        route = path(index, "_search") + ("/template" if template else "")
        return self.send(Request("POST", route, search.body, params, flaw=lambda reply: _flaw(reply, flaw), searches=1))

    def msearch(
        self,
        index: str,
        searches: Sequence[Search],
        params: Mapping[str, str] | None = None,
        *,
        template: bool = False,
        flaw: Flaw | None = None,
        shape: object = Any,
    ) -> list[Reply]:
        """A whole reply for each search, in order. Batches follow the pacer, and only what failed is sent again."""
        if not template or self._batches_templates:
            route = path(index, "_msearch") + ("/template" if template else "")
            batch = Request("POST", route, params=params, flaw=flaw, shape=shape)
            try:
                return self._in_batches(batch, searches, f"a search on '{index}'")
            except ClusterError as error:
                # OpenSearch's stock roles allow a search by template, but not a batch of them. It also hides why
                # a batch's template did not compile, which a single search tells.
                forbidden = error.status == 403
                if not template or not (forbidden or "no requests added" in str(error)):
                    raise
                self._batches_templates = not forbidden
        params = {name: value for name, value in (params or {}).items() if name != "max_concurrent_searches"}
        answers = [self.search(index, search, params, template=True, flaw=flaw) for search in searches]
        return replies.parsed({"responses": answers}, shape)["responses"]

    def _in_batches(self, batch: Request, searches: Sequence[Search], what: str) -> list[Reply]:
        """`batch` is the request without its body."""
        answers: list[Reply] = [{} for _ in searches]
        waiting = deque([list(range(len(searches)))] if searches else [])
        while waiting:
            places = waiting.popleft()
            for attempt in self.pacer.attempts():
                if (size := self.pacer.batch_size(len(places))) < len(places):
                    waiting.appendleft(places[size:])
                    places = places[:size]
                self.pacer.wait(size)
                body = b"".join(_lines(searches[place]) for place in places)
                reply = self._exchange(replace(batch, body=body), attempt)
                if isinstance(reply, TransientFailure):
                    failure = reply
                elif len(reply.get("responses", ())) != len(places):
                    raise not_an_engine(self.transport, what)
                else:
                    failed = {}
                    for place, item in zip(places, reply["responses"], strict=True):
                        answers[place] = item
                        if "error" in item:
                            failed[place] = self._failure_to_retry(what, item.get("status", 400), item)
                        elif problem := _flaw(item, batch.flaw):
                            failed[place] = self._flawed(what, item, problem)
                    if not (places := list(failed)):
                        break
                    failure = max(failed.values(), key=lambda each: each.overload)
                self._slow_down(failure, attempt)
            else:
                raise gave_up(self.pacer.retry_seconds, what, failure)
        return answers

    def _exchange(self, request: Request, attempt: int) -> Json:
        """One try: the reply's body, None for a status in `absent`, or a TransientFailure."""
        what, params, absent = str(request), request.params or {}, request.absent
        body = None if request.body is None else encoded(request.body)
        content_type = NDJSON if request.route.endswith(_LINE_BY_LINE) else JSON
        try:
            if self.pacer.pressure:
                with self.pacer.slot():
                    self.pacer.wait(0)
                    status, reply = self.transport.send(request.method, request.route, params, body, content_type)
            else:
                status, reply = self.transport.send(request.method, request.route, params, body, content_type)
        except NoReplyError as error:
            if not self._has_answered and (not error.connected or attempt + 1 >= _FIRST_CONTACT_TRIES):
                raise never_answered(self.transport, error) from error
            return TransientFailure(str(error).rstrip("."), overload=error.timed_out)
        self._has_answered = True
        reply = replies.parsed(reply, request.shape if status < 300 else Any)
        if status < 300 and reply_shapes.is_answer(what, params, reply):
            return reply
        if status < 400:
            raise not_an_engine(self.transport, what, status)
        if replies.is_barred(status, reply) and (403 in absent or 404 in absent):
            return None
        if status in absent and not replies.transient_failure(status, reply):
            return None
        if attempt and "resource_already_exists_exception" in replies.error_types(reply):
            return {}  # the earlier try made it
        return self._failure_to_retry(what, status, reply)

    def _failure_to_retry(self, what: str, status: int, reply: Json) -> TransientFailure:
        if not (failure := replies.transient_failure(status, reply)):
            raise refusal(self.transport, what, status, reply, self._hooks.routes)
        return failure

    def _flawed(self, what: str, reply: Reply, problem: str) -> TransientFailure:
        failures = replies.shard_failures(reply)
        if failures and replies.is_lasting(failures):
            raise refusal(self.transport, f"{what} on some shards", 400, failures)
        known = replies.transient_failure(200, failures) if failures else None
        return (
            replace(known, problem=problem)
            if known
            else TransientFailure(problem, overload=bool(reply.get("timed_out")))
        )

    def _slow_down(self, failure: TransientFailure, attempt: int) -> None:
        if failure.overload:
            self.pacer.push_back()
        if failure.advice:
            self.pacer.say_once(f"Waiting for the cluster. {failure.advice}")
        elif attempt == _QUIET_TRIES:
            self.pacer.say_once(f"The cluster is busy or away. Retrying for up to {self.pacer.retry_seconds:g} s.")


def _flaw(reply: Reply, further: Flaw | None) -> str | None:
    return replies.incomplete(reply) or (further(reply) if further else None)


def encoded(body: Json) -> bytes:
    if isinstance(body, bytes):
        return body
    return body.encode() if isinstance(body, str) else dump_json(body)


def _lines(search: Search) -> bytes:
    header = dump_json({"preference": search.preference} if search.preference else {})
    return header + b"\n" + encoded(search.body).replace(b"\n", b" ") + b"\n"
