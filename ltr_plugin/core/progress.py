"""How long work reports itself. The library stays silent until a display is installed."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]

log = logging.getLogger("ltr_plugin")
log.addHandler(logging.NullHandler())


@dataclass(eq=False)
class Task:
    description: str
    total: int | None = None
    unit: str = ""
    at_most: bool = False
    done: int = 0
    started: float = field(default_factory=time.monotonic)
    advanced: float = 0.0  # when the last step ended

    def advance(self, steps: int) -> None:
        self.done += steps
        self.advanced = time.monotonic()

    def seconds_left(self, now: float) -> float | None:
        """At the mean pace so far. None until there is a pace, and once the estimate has run out."""
        if not self.total or not self.done:
            return None
        left = (self.advanced - self.started) * self.total / self.done - (now - self.started)
        return left if left > 0 else None


Display = Callable[[Task], AbstractContextManager[object]]
_display: Display = nullcontext


def show_with(display: Display) -> None:
    global _display
    _display = display


@contextmanager
def task(description: str, total: int | None = None, unit: str = "", *, at_most: bool = False) -> Iterator[Advance]:
    """Open a task; the value is a function that takes the number of steps just finished.

    `unit` is what a step is, in the plural, and "bytes" are shown as megabytes. `at_most` says that the work may
    end before `total`.
    """
    opened = Task(description, total, unit, at_most)
    with _display(opened):
        yield opened.advance


def each(items: Collection[T], description: str, unit: str) -> Iterator[T]:
    """The items, as the steps of a task."""
    with task(description, len(items), unit) as advance:
        for item in items:
            yield item
            advance(1)
