"""Following the cluster's names.

A name that is in use is read again twice a second, beside the searches. Every name is also read when a record
changes, so that each worker holds a first pass for it before that is needed.
"""

import asyncio
import math
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.service.refusals import Refusal
from ltr_plugin.service.served import Served, Warn, renewed, told
from ltr_plugin.service.threads import Threads
from ltr_plugin.service.upstream import on_behalf
from ltr_plugin.serving import versions

T = TypeVar("T")
_FRESH_SECONDS, _STALE_SECONDS = 0.5, 1.5
_READING_SECONDS = 1.0  # how long a search waits for news of a name that has been idle
_WATCH_SECONDS, _OUT_OF_TOUCH_SECONDS = 1, 10
_READERS = 8
_LATEST_WRITE = {"size": 1, "_source": False, "sort": {"_seq_no": "desc"}, "track_total_hits": True}


@dataclass
class _Known:
    served: Served
    read_at: float
    has_failed: bool = False


class Names:
    """With no `allowed` names, all are."""

    def __init__(self, cluster: Cluster, allowed: Collection[str], threads: Threads, warn: Warn) -> None:
        self._cluster, self._allowed, self._threads, self._warn = cluster, allowed, threads, warn
        self._known: dict[str, _Known] = {}
        self._reading: dict[str, tuple[float, asyncio.Task[bool]]] = {}
        # Requests for names that do not exist must not keep those that do from being read.
        self._for_known, self._for_unknown = asyncio.Semaphore(_READERS), asyncio.Semaphore(_READERS)
        self._in_touch_at = -math.inf

    @property
    def is_ready(self) -> bool:
        return time.monotonic() - self._in_touch_at < _OUT_OF_TOUCH_SECONDS

    async def find(self, reference: str, index: str, seconds: float) -> Served:
        known, now = self._known.get(reference), time.monotonic()
        if known and now - known.read_at > _FRESH_SECONDS:
            started, reading = self._read(reference)
            if now - known.read_at > _STALE_SECONDS and (left := started + _READING_SECONDS - now) > 0:
                await asyncio.wait([reading], timeout=left)
        elif not known and (not self._allowed or reference.partition("@")[0] in self._allowed):
            reading = self._read(reference)[1]
            await asyncio.wait([reading], timeout=seconds)
            if not (reading.done() and reading.result()):
                raise Refusal(503, "unavailable_exception", "The service cannot read the cluster's models.")
        if not (known := self._known.get(reference)) or index not in known.served.indices:
            reason = f"No live model '{reference}' was uploaded for '{index}'. See `ltr-plugin models list`."
            raise Refusal(404, "resource_not_found_exception", reason)
        return known.served

    def note_failure(self, reference: str) -> None:
        """It is opened again in a while: a ranker holds what it learnt of the index's fields."""
        self._known[reference].has_failed = True

    async def watch(self) -> None:
        seen = None
        while True:
            try:
                if (latest := await self._own(self._latest_write, self._for_known)) != seen:
                    listed = await self._own(partial(versions.listed, self._cluster), self._for_known)
                    for name in self._allowed or dict.fromkeys(each.name for each in listed):
                        if await self._read(name)[1] and seen is not None:  # only the first round delays readiness
                            self._in_touch_at = time.monotonic()
                    seen = latest
                self._in_touch_at = time.monotonic()
            except Exception as error:
                self._warn(f"The models cannot be read, so those that are known serve on: {told(error)}")
            await asyncio.sleep(_WATCH_SECONDS)

    def _latest_write(self) -> object:
        return self._cluster.search(records.INDEX, _LATEST_WRITE, {"ignore_unavailable": "true"})["hits"]

    def _read(self, reference: str) -> tuple[float, asyncio.Task[bool]]:
        """One reading at a time for each, with the time of its start."""
        if reference not in self._reading:
            task = asyncio.create_task(self._renew(reference))
            task.add_done_callback(lambda _: self._reading.pop(reference))
            self._reading[reference] = time.monotonic(), task
        return self._reading[reference]

    async def _renew(self, reference: str) -> bool:
        """Whether the cluster told."""
        known, started = self._known.get(reference), time.monotonic()
        before, has_failed = (known.served, known.has_failed) if known else (None, False)
        work = partial(renewed, self._cluster, reference, before, has_failed, self._warn)
        try:
            served = await self._own(work, self._for_known if known else self._for_unknown)
        except Exception as error:
            if known:  # else the error may repeat what a caller sent as a name
                known.read_at = time.monotonic()
                self._warn(f"{reference} cannot be read, so {known.served.version.id} serves on: {told(error)}")
            else:
                self._warn(f"A model cannot be read ({type(error).__name__}). `ltr-plugin doctor` may tell why.")
            return False
        if known and served is before:
            known.read_at = started
        elif served:
            self._known[reference] = _Known(served, started)
        return True

    async def _own(self, work: Callable[[], T], places: asyncio.Semaphore) -> T:
        async with asyncio.timeout(_OUT_OF_TOUCH_SECONDS * 6):
            return await self._threads.run(partial(on_behalf, None, work), places)
