"""The cluster as the service uses it: a caller's search goes once, as that caller's, and keeps the engine's words."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict, TypeVar

import msgspec

from ltr_plugin.backends import HOOKS
from ltr_plugin.cluster import records, replies
from ltr_plugin.cluster.clients.choice import UrlTransport
from ltr_plugin.cluster.clients.direct import DirectClient
from ltr_plugin.cluster.connection import Cluster, Flaw, Reply, Search, encoded, path
from ltr_plugin.cluster.pacing import Pacer
from ltr_plugin.cluster.transport import JSON, passed_on
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.service.refusals import EngineRefusal, Refusal
from ltr_plugin.service.settings import TOKEN_VARIABLE, Settings

T = TypeVar("T")
_NOT_ALLOWED = (401, 403)


@dataclass(slots=True)
class Call:
    """One try at one caller's search. It notes whether it `reached` the engine, and the `last_reply`."""

    index: str
    url_parameters: Mapping[str, str]
    authorization: str | None
    takes_partial: bool = False
    reached: bool = False
    last_reply: bytes = b""


class _Outline(TypedDict, total=False):
    """A reply whose hits are left unread."""

    timed_out: bool
    _shards: JsonObject
    hits: msgspec.Raw


_call: ContextVar[Call | None] = ContextVar("call")


def on_behalf(call: Call | None, work: Callable[[], T]) -> T:
    """Do a caller's work or, for None, the service's own. Outside this, no thread can search."""
    token = _call.set(call)
    try:
        return work()
    finally:
        _call.reset(token)


class _PacerWithoutBackoff(Pacer):
    """Callers set the pace. One refusal must not put everyone's searches in single file."""

    def push_back(self) -> None:
        pass


class Upstream(Cluster):
    def __init__(self, settings: Settings) -> None:
        own = settings.connect(timeout_seconds=settings.timeout_seconds)
        super().__init__(
            own.transport, own.requested_backend, own.store, _PacerWithoutBackoff(0, own.pacer.rate), HOOKS
        )
        assert isinstance(own.transport, UrlTransport)
        self._callers = own.transport.without_credentials() if settings.pass_credentials else own.transport
        self._direct = DirectClient(self._callers.endpoints)

    @property
    def is_elasticsearch(self) -> bool:
        """As far as is known, without asking."""
        return "engine" in vars(self) and self.engine.name == "Elasticsearch"

    def require_login(self) -> None:
        """Passing credentials on protects nothing where the cluster asks for none."""
        if self._callers.send("GET", "/", {}, None, JSON)[0] not in _NOT_ALLOWED:
            raise InputError(
                f"{self.transport.label} asks for no credentials, so --pass-credentials would let anyone search. "
                f"Set {TOKEN_VARIABLE}."
            )

    def search(
        self,
        index: str,
        search: Search | JsonMapping,
        params: Mapping[str, str] | None = None,
        *,
        template: bool = False,
        flaw: Flaw | None = None,
    ) -> Reply:
        if (call := _call.get()) is None:
            # The service reads only the records. A trial of what the cluster allows tells the same there.
            return super().search(records.INDEX, search, params, template=template, flaw=flaw)
        search = search if isinstance(search, Search) else Search(search)
        preference = {"preference": search.preference} if search.preference else {}
        params = {**preference, **(params or {}), **call.url_parameters}
        route = _route(call.index, template)
        self.pacer.wait()
        call.reached, token = True, passed_on.set(call.authorization)
        try:
            status, body = self._callers.send("POST", route, params, encoded(search.body), JSON)
        finally:
            passed_on.reset(token)
        return _whole(call, status, encoded(body))

    async def call_template(self, call: Call, body: JsonMapping) -> bytes | None:
        """The engine's reply as it came, without a thread. None if only `search` can get it now."""
        if self.pacer.rate:
            return None
        call.reached, route = True, _route(call.index, template=True)
        if answer := await self._direct.post(route, call.url_parameters, encoded(body), call.authorization):
            _whole(call, *answer, _Outline)
        return answer[1] if answer else None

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
        """One by one: a batch takes other URL parameters, and needs a right that a caller may lack."""
        return [self.search(index, search, params, template=template, flaw=flaw) for search in searches]


@cache
def _route(index: str, template: bool) -> str:
    return path(index, "_search") + "/template" * template


def _whole(call: Call, status: int, body: bytes, shape: object = Any) -> Reply:
    reply, call.last_reply = replies.parsed(body, shape if status < 300 else Any), body
    if status >= 300 or not (isinstance(reply, dict) and "hits" in reply):
        raise _refusal(call, status, reply)
    shards = reply.get("_shards", {})
    if not call.takes_partial and (reply.get("timed_out") or shards.get("successful", 0) < shards.get("total", 0)):
        raise Refusal(502, "partial_reply", "Some shards did not answer.")
    return reply


def _refusal(call: Call, status: int, reply: object) -> Exception:
    """A gateway's page may echo the service's credentials, and a refusal of those names its user."""
    if status in _NOT_ALLOWED and not call.authorization:
        return Refusal(502, "service_not_allowed", f"The cluster refused the service's own user (HTTP {status}).")
    error = reply.get("error") if isinstance(reply, dict) else None
    if isinstance(error, dict) and isinstance(kind := error.get("type"), str) and re.fullmatch(r"\w{1,80}", kind):
        if status == 401:  # to try again could lock the user out
            return Refusal(status, kind, "", call.last_reply)
        return EngineRefusal(status, kind, call.last_reply)
    if status in _NOT_ALLOWED:
        return Refusal(status, "security_exception", "The cluster did not accept your credentials.")
    return Refusal(429 if status == 429 else 502, "bad_gateway", f"The cluster gave no engine's reply (HTTP {status}).")
