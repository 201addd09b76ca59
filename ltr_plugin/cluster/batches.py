"""Running batches of requests side by side, with bounded memory and results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_CONCURRENCY = 4


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def in_order(work: Callable[[T], R], batches: Iterable[T], concurrency: int = DEFAULT_CONCURRENCY) -> Iterator[R]:
    pool = ThreadPoolExecutor(concurrency)
    running: deque[Future[R]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(work, batch))
            if len(running) > 2 * concurrency:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
