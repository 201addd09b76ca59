"""Running batches of requests side by side, with bounded memory and results in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

from ltr_plugin.cluster import pacing

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_CONCURRENCY = 4
_WRITE_SECONDS = 20.0


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def even_sample(items: Sequence[T], most: int) -> list[T]:
    """At most this many, at equal steps from the first."""
    return list(items[:: -(-len(items) // most) or 1])


def uninterrupted(write: Callable[[], R]) -> R:
    """After Ctrl-C, a request in flight is waited for, so that it cannot land after the clean-up."""
    cleans_up = pacing.this_thread.cleans_up

    def work(_: None) -> R:
        pacing.this_thread.cleans_up = cleans_up
        return write()

    (result,) = in_order(work, [None], 1, _WRITE_SECONDS)
    return result


def in_order(
    work: Callable[[T], R], batches: Iterable[T], concurrency: int = DEFAULT_CONCURRENCY, patience: float | None = None
) -> Generator[R, None, None]:
    """After a failure no further request is sent. After Ctrl-C one that outlasts `patience` seconds is left behind.

    The standard pool cannot do the latter: Python joins its threads at exit.
    """
    jobs: SimpleQueue[tuple[T, Future[R]] | None] = SimpleQueue()
    stop = threading.Event()

    def serve() -> None:
        pacing.this_thread.stop = stop
        while (job := jobs.get()) and not stop.is_set():
            try:
                job[1].set_result(work(job[0]))
            except BaseException as error:
                job[1].set_exception(error)

    workers: list[threading.Thread] = []
    running: deque[Future[R]] = deque()
    interrupted = False
    try:
        for batch in batches:
            running.append(Future())
            jobs.put((batch, running[-1]))
            if len(workers) < concurrency:
                workers.append(threading.Thread(target=serve, daemon=True))
                workers[-1].start()
            if len(running) > 2 * concurrency:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except (KeyboardInterrupt, GeneratorExit):
        interrupted = True
        raise
    finally:
        stop.set()
        for _ in workers:
            jobs.put(None)
        deadline = time.monotonic() + (patience or pacing.CLEANUP_SECONDS)
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join(max(0, deadline - time.monotonic()) if interrupted else None)
