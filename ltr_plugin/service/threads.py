"""Threads for the library's blocking work. Unlike an executor's, one that is stuck does not hold up the exit."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
Jobs = SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any], asyncio.Semaphore]]


class Threads:
    """The thread that finished last goes next, since its memory is still in the processor's cache."""

    def __init__(self) -> None:
        self._idle: list[Jobs] = []

    async def run(self, work: Callable[[], T], places: asyncio.Semaphore) -> T:
        """The work holds one of the `places` until it ends, even if nobody waits for it any longer."""
        await places.acquire()
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if not self._idle:
            self._idle.append(SimpleQueue())
            threading.Thread(target=self._work, args=(self._idle[-1],), daemon=True).start()
        self._idle.pop().put((work, result, places))
        return await result

    def _work(self, jobs: Jobs) -> None:
        while True:
            self._do(jobs, *jobs.get())

    def _do(self, jobs: Jobs, work: Callable[[], T], result: asyncio.Future[T], places: asyncio.Semaphore) -> None:
        def finish(settle: Callable[[Any], None], outcome: object) -> None:
            self._idle.append(jobs)
            places.release()
            if not result.cancelled():
                settle(outcome)

        outcome: tuple[Callable[[Any], None], object]
        try:
            outcome = result.set_result, work()
        except Exception as error:
            outcome = result.set_exception, error
        with suppress(RuntimeError):  # the loop has closed
            result.get_loop().call_soon_threadsafe(finish, *outcome)
