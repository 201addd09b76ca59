"""A cluster: requests that are retried, searches that are whole, and errors that say what to do."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ltr_plugin.cluster import detection, replies
from ltr_plugin.cluster.pacing import Pacer
from ltr_plugin.cluster.transport import NoReplyError, Transport
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.files import dump_json

JSON = "application/json"
NDJSON = "application/x-ndjson"

Reply = dict[str, Any]
Flaw = Callable[[Reply], str | None]


@dataclass(frozen=True)
class Search:
    """A search body, as JSON text or a mapping. Equal preferences reach the same copies of the shards."""

    body: str | Mapping[str, Any]
    preference: str | None = None


def path(*segments: str) -> str:
    """A URL path in which each name stays one segment."""
    return "/" + "/".join(quote(segment, safe=",*@") for segment in segments)


class Cluster:
    """Nothing is sent until something is asked. Safe to share between threads."""

    def __init__(
        self, transport: Transport, backend: str | None = None, store: str | None = None, pacer: Pacer | None = None
    ) -> None:
        self.transport = transport
        self.requested_backend = backend
        self.store = store
        self.pacer = pacer or Pacer()
        self._has_answered = False

    def __repr__(self) -> str:
        return f"Cluster({self.transport.label})"

    @cached_property
    def engine(self) -> detection.Engine:
        return detection.engine(self)

    @cached_property
    def backend(self) -> str:
        return detection.backend(self, self.requested_backend)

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
        body: Any = None,
        params: Mapping[str, str] | None = None,
        *,
        absent: Collection[int] = (),
        content_type: str = JSON,
        flaw: Flaw | None = None,
    ) -> Any:
        """The reply's body, or None for a status in `absent`. A reply in which `flaw` finds one is asked again."""
        payload = None if body is None else _encode(body)
        for _ in self.pacer.attempts():
            try:
                status, reply = self.transport.send(method, route, params or {}, payload, content_type)
            except NoReplyError as error:
                if not self._has_answered:
                    raise ClusterError(
                        f"{error} Check --url or LTR_URL, or run a local node with `ltr-plugin node start`."
                    ) from error
                problem: str | None = str(error).rstrip(".")
                continue
            self._has_answered = True
            if status in absent:
                return None
            if status in replies.PASSING_STATUSES:
                problem = f"HTTP {status}: {replies.reason(reply)}"
            elif status >= 300 or not isinstance(reply, dict | list):
                raise self._refusal(f"{method} {route}", status, reply)
            elif not (flaw and (problem := flaw(reply))):  # type: ignore[arg-type]
                return reply
        raise self._gave_up(f"{method} {route}", problem)

    def search(
        self,
        index: str,
        search: Search | Mapping[str, Any],
        params: Mapping[str, str] | None = None,
        *,
        template: bool = False,
        flaw: Flaw | None = None,
    ) -> Reply:
        """One whole reply: every shard answered, in time."""
        search = search if isinstance(search, Search) else Search(search)
        if search.preference:
            params = {**(params or {}), "preference": search.preference}
        self.pacer.wait()
        route = path(index, "_search") + ("/template" if template else "")
        return self.request("POST", route, search.body, params, flaw=lambda reply: _flaw(reply, flaw))

    def msearch(
        self,
        index: str,
        searches: Sequence[Search],
        params: Mapping[str, str] | None = None,
        *,
        template: bool = False,
        flaw: Flaw | None = None,
    ) -> list[Reply]:
        """A whole reply for each search, in order. Only the items that failed are sent again."""
        route = path(index, "_msearch") + ("/template" if template else "")
        answers: list[Reply] = [{} for _ in searches]
        pending = list(range(len(searches)))
        if not pending:
            return answers
        for _ in self.pacer.attempts():
            self.pacer.wait(len(pending))
            body = b"".join(_lines(searches[place]) for place in pending)
            items = self.request("POST", route, body, params, content_type=NDJSON)["responses"]
            problems = {}
            for place, item in zip(pending, items, strict=True):
                answers[place] = item
                if "error" in item and item.get("status") not in replies.PASSING_STATUSES:
                    raise self._refusal(f"a search on '{index}'", item.get("status", 400), item)
                if problem := replies.reason(item) if "error" in item else _flaw(item, flaw):
                    problems[place] = problem
            if not (pending := list(problems)):
                return answers
        raise self._gave_up(f"a search on '{index}'", problems[pending[0]])

    def _refusal(self, what: str, status: int, reply: Any) -> ClusterError:
        where, reason = self.transport.label, replies.reason(reply)
        if status < 300:
            return ClusterError(f"{where} does not answer as OpenSearch or Elasticsearch does. Check the URL.")
        if "index_not_found_exception" in replies.error_types(reply):
            return ClusterError(f"{where} has {reason}. Check --index, or load it with `ltr-plugin index`.", status)
        if status == 401:
            return ClusterError(f"{where} wants credentials, or did not accept those given.", status)
        if status == 403:
            return ClusterError(f"This user lacks a permission for {what} on {where}: {reason}.", status)
        return ClusterError(f"{where} refused {what} (HTTP {status}): {reason}.", status)

    def _gave_up(self, what: str, problem: str | None) -> ClusterError:
        seconds = self.pacer.retry_seconds
        return ClusterError(f"Gave up on {what} after retrying for {seconds:g} s: {problem}.")


def _flaw(reply: Reply, further: Flaw | None) -> str | None:
    return replies.incomplete(reply) or (further(reply) if further else None)


def _encode(body: Any) -> bytes:
    if isinstance(body, bytes):
        return body
    return body.encode() if isinstance(body, str) else dump_json(body)


def _lines(search: Search) -> bytes:
    header = dump_json({"preference": search.preference} if search.preference else {})
    return header + b"\n" + _encode(search.body).replace(b"\n", b" ") + b"\n"
