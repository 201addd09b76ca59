"""Printing. Results go to stdout, progress and errors to stderr, and users' text is never markup."""

import logging
import math
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ltr_plugin.core import progress
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.redaction import without_logins

if TYPE_CHECKING:
    from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LINE_EVERY_SECONDS = 5
_BAR_AFTER_SECONDS = 0.3
_BAR_WIDTH = 20
_PIPE_WIDTH = 200


def _plain(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def line(text: str = "") -> None:
    print(_plain(text))


def cell(value: object) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if type(value) is int else _plain(str(value))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, column in enumerate(columns):
        numeric = any(isinstance(row[place], int | float) for row in rows)
        grid.add_column(Text(_plain(column)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(cell(value)) for value in row))
    if title:
        line(title)
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(grid)


def print_json(data: object) -> None:
    sys.stdout.buffer.write(dump_json(data, indent=True) + b"\n")
    sys.stdout.flush()


def failure(message: str, as_json: bool) -> None:
    message = without_logins(message)
    print(f"Error: {_plain(message)}", file=sys.stderr)
    if as_json:
        print_json({"error": message})


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + _plain(without_logins(record.getMessage())), file=sys.stderr)


def report_progress() -> None:
    progress.log.handlers = [_Notes()]
    progress.log.setLevel(logging.INFO)
    progress.show_with(_Bars().show if sys.stderr.isatty() else _lines)


def status(task: progress.Task, now: float) -> str:
    """Such as "1,200 of 5,000 queries, 0:42 left". Work that cannot be foreseen gives the time that it has taken."""
    bound, left = "at most " * task.at_most, task.seconds_left(now)
    total = task.total
    if total and task.estimated and (total := int(float(f"{total:.2g}"))) < task.done:
        total = None
    of = f" of {'about ' if task.estimated else bound}{total:,}" if total else ""
    count = f"{task.done:,}{of} {task.unit}".rstrip() + ", " if task.done or total else ""
    return count + (f"{bound}{_clock(math.ceil(left))} left" if left else f"{_clock(now - task.started)} so far")


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


class _Bars:
    """One live display for a terminal, shared by tasks that nest."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self.live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False, get_renderable=self._draw)

    def _draw(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        grid, now = Table.grid(padding=(0, 1)), time.monotonic()
        grid.add_column()
        grid.add_column()
        grid.add_column(no_wrap=True)
        for task in progress.open_tasks():
            if now - task.started > _BAR_AFTER_SECONDS:
                bar = ProgressBar(task.total or None, task.done, _BAR_WIDTH)
                grid.add_row(Text(_plain(task.description)), bar, Text(status(task, now)))
        return grid

    @contextmanager
    def show(self, task: progress.Task) -> Iterator[None]:
        self.live.start()
        try:
            yield
        finally:
            if progress.open_tasks() == [task]:
                self.live.stop()


def _task_to_log() -> progress.Task | None:
    """Of tasks that nest, only the outermost that has a total is shown."""
    tasks = progress.open_tasks()
    return next((task for task in tasks if task.total), tasks[0] if tasks else None)


@contextmanager
def _lines(task: progress.Task) -> Iterator[None]:
    """A line every few seconds, for a log file, even while one step takes long."""
    ended = threading.Event()

    def report() -> None:
        while not ended.wait(_LINE_EVERY_SECONDS):
            if _task_to_log() is task:
                sys.stderr.write(f"{_plain(task.description)}: {status(task, time.monotonic())}\n")

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
