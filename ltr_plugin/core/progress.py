"""How long work reports itself. The library stays silent until a display is installed."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]

# The first steps include warming up, so they alone give no pace.
_SETTLED_SECONDS, _SETTLED_SHARE = 10, 0.02

log = logging.getLogger("ltr_plugin")
log.addHandler(logging.NullHandler())


@dataclass(eq=False)
class Task:
    """One with a unit but no total has its total `estimated`, from how much of its input has been read."""

    description: str
    total: int | None = None
    unit: str = ""
    at_most: bool = False
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    advanced: float = 0.0  # when the last step ended
    estimated: bool = False
    taken: int = 0  # from the input, where that is ahead of what is done
    _share: float = 0.0
    _before: int = 0  # the steps of earlier inputs

    def advance(self, steps: int) -> None:
        self.done += steps
        self.advanced = time.monotonic()

    def foresee(self, share: float) -> None:
        """The input is now read up to this share, so the steps so far came from what had been read before."""
        steps = max(self.done, self.taken)
        if share < self._share:
            self._before, self.total = steps, None
        elif self._share and steps > self._before:
            self.total = self._before + round((steps - self._before) / self._share)
        self._share = share

    def seconds_left(self, now: float) -> float | None:
        """At the mean pace so far. None until there is a pace, and once the estimate has run out."""
        took = self.advanced - self.started
        if not self.total or not self.done or (took < _SETTLED_SECONDS and self.done < _SETTLED_SHARE * self.total):
            return None
        left = took * self.total / self.done - (now - self.started)
        return left if left > 0 else None


Display = Callable[[Task], AbstractContextManager[object]]
_display: Display = nullcontext
_open: list[Task] = []


def show_with(display: Display) -> None:
    global _display
    _display = display


@contextmanager
def task(description: str, total: int | None = None, unit: str = "", *, at_most: bool = False) -> Iterator[Advance]:
    """Open a task; the value is a function that takes the number of steps just finished.

    `unit` is what a step is, in the plural. `at_most` says that the work may end before `total`.
    """
    opened = Task(description, total, unit, at_most, estimated=bool(unit) and total is None)
    _open.append(opened)
    try:
        with _display(opened):
            yield opened.advance
    finally:
        _open.remove(opened)


def open_tasks() -> list[Task]:
    """The outermost comes first. It is a copy, since a display reads it from another thread."""
    return _open[:]


def _estimated() -> list[Task]:
    return [opened for opened in open_tasks() if opened.estimated]


def input_read(position: int, size: int) -> None:
    """For whatever reads a file or an index piece by piece, after each piece."""
    for opened in _estimated() if size else ():
        opened.foresee(position / size)


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """For an input whose items are taken long before they are done."""
    for item in items:
        for opened in _estimated():
            opened.taken += 1
        yield item


def each(items: Collection[T], description: str, unit: str) -> Iterator[T]:
    """The items, as the steps of a task."""
    with task(description, len(items), unit) as advance:
        for item in items:
            yield item
            advance(1)
