"""How long work reports itself. The library stays silent until a display is installed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("ltr_plugin")
log.addHandler(logging.NullHandler())


@contextmanager
def _silent(description: str, total: int | None) -> Iterator[Advance]:
    yield lambda steps: None


_display: Display = _silent


def show_with(display: Display) -> None:
    global _display
    _display = display


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Open a task; the value is a function that takes the number of steps just finished."""
    return _display(description, total)
