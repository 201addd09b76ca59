"""One search: with the model or, if that fails or is late, with the first pass."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from ltr_plugin.cluster.connection import Reply
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.experiment import FALLBACK, FIRST_PASS_ARM, MARKS
from ltr_plugin.service.reading import SearchRequest
from ltr_plugin.service.refusals import EngineRefusal, Refusal, bad_request, kind_of
from ltr_plugin.service.served import MOST_IN_FLIGHT, Served
from ltr_plugin.service.settings import Settings
from ltr_plugin.service.threads import Threads
from ltr_plugin.service.upstream import Call, Upstream, on_behalf
from ltr_plugin.serving.fetching import StoredTemplate, hits_of
from ltr_plugin.serving.ranker import Ranker

# Why a search fell back.
DEADLINE, ERROR, EMBEDDING, NO_MODEL, ARM = "deadline", "error", "embedding", "no_model", "arm"


@dataclass(frozen=True, slots=True)
class Answer:
    """`version` is what ranked it, and `fallback` why that stood in. `cause` is a word for the log."""

    body: bytes
    version: str
    fallback: str | None = None
    cause: str = ""


class Searcher:
    def __init__(self, cluster: Upstream, settings: Settings, threads: Threads) -> None:
        self._cluster = cluster
        self._deadline, self._timeout, self._threads = settings.deadline_ms / 1000, settings.timeout_seconds, threads
        self._places = asyncio.Semaphore(2 * MOST_IN_FLIGHT)

    async def search(self, served: Served, request: SearchRequest, call: Call) -> Answer:
        """A fault of the caller's fails the first pass too, whose error is then the reply."""
        if not served.ranker:
            return await self._fall_back(served, served.first_pass, request, call, NO_MODEL, "")
        try:
            async with asyncio.timeout(self._deadline):
                return await self._with_model(served, served.ranker, request, call)
        except Exception as error:
            if isinstance(error, Refusal) and error.status == 401:
                raise
            reason, cause = DEADLINE if isinstance(error, TimeoutError) else ERROR, kind_of(error)
        if served.encoders and not call.reached:
            return await self._fall_back(served, served.words, request, call, EMBEDDING, cause)
        return await self._fall_back(served, served.first_pass, request, call, reason, cause)

    async def _with_model(self, served: Served, ranker: Ranker, request: SearchRequest, call: Call) -> Answer:
        """A search that needs nothing but its template, and so nothing that blocks, stays on the event loop."""
        is_plain = not (ranker.steps or ranker.inputs.encoders or served.arms and served.arms.includes(request.user))
        if is_plain and isinstance(template := ranker.fetch, StoredTemplate) and not template.instead:
            body = template.body(ranker.page(*request.page))
            async with served.places:
                if reply := await self._cluster.call_template(call, body):
                    return Answer(reply, served.version.id)
        work = partial(on_behalf, call, partial(_through_steps, served, ranker, request, call))
        return await self._threads.run(work, served.places)

    async def _fall_back(
        self, served: Served, ranker: Ranker, request: SearchRequest, call: Call, reason: str, cause: str
    ) -> Answer:
        """Where shards fail even the first pass, the caller gets the rest, as from the engine."""
        call = replace(call, takes_partial=True, reached=False)
        marks = served.arms.marks(request.user) if served.arms else {}

        def search() -> bytes:
            reply = ranker.search(*request.page).reply | {MARKS: {**marks, FALLBACK: True, "reason": reason}}
            return _as_templates_reply(reply, FIRST_PASS_ARM, ranker)

        try:
            async with asyncio.timeout(self._timeout):
                body = await self._threads.run(partial(on_behalf, call, search), self._places)
        except TimeoutError:
            raise Refusal(504, "timeout_exception", f"The cluster did not answer in {self._timeout:g} s.") from None
        except EngineRefusal:
            raise
        except ClusterError as error:
            status = 504 if getattr(error, "timed_out", False) else 502
            raise Refusal(status, "no_reply_exception", "The service got no reply from the cluster.") from None
        except InputError as error:
            if ranker.inputs.encoders and reason == EMBEDDING:
                raise Refusal(503, "embedding_exception", "The first pass needs a vector, and has none.") from None
            raise bad_request(str(error)) from None
        return Answer(body, FIRST_PASS_ARM, reason, cause)


def _through_steps(served: Served, ranker: Ranker, request: SearchRequest, call: Call) -> Answer:
    if served.arms and served.arms.includes(request.user):
        hits = served.arms.search(*request.page, user=request.user)
    else:
        hits = ranker.search(*request.page)
        if not ranker.steps and isinstance(ranker.fetch, StoredTemplate):
            return Answer(call.last_reply, served.version.id)
    version = hits.version or FIRST_PASS_ARM
    body = _as_templates_reply(hits.reply, version, ranker)
    return Answer(body, version, ARM if hits.marks.get(FALLBACK) else None)


def _as_templates_reply(reply: Reply, version: str, ranker: Ranker) -> bytes:
    """Each hit names what ranked it among its named queries. OpenSearch also gives a template's reply a status."""
    for hit in hits_of(reply):
        names, mark = hit.get("matched_queries", []), f"ltr:{version}"
        hit["matched_queries"] = names | {mark: 1.0} if isinstance(names, dict) else [*names, mark]
    return msgspec.json.encode(reply | {"status": 200} if ranker.cluster.engine.name == "OpenSearch" else reply)
