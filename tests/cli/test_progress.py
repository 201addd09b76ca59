import threading
from contextlib import nullcontext

import pytest

from ltr_plugin.cli import display
from ltr_plugin.core import progress
from ltr_plugin.core.progress import Task
from ltr_plugin.io.text import numbered_lines


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        (Task("", 5000, "queries", done=1000, started=0, advanced=10), "1,000 of 5,000 queries, 0:38 left"),
        (Task("", 900, "trees", True, done=2, started=0, advanced=12), "2 of at most 900 trees, at most 1:29:48 left"),
        (Task("", 2468, "rows", False, 1234, 0, 12, estimated=True), "1,234 of about 2,500 rows, 0:12 left"),
        (Task("", 4, "folds", started=0), "0 of 4 folds, 0:12 so far"),
        (Task("", 4, "folds", done=3, started=0, advanced=3), "3 of 4 folds, 0:12 so far"),
        (Task("", None, "rows", done=7, started=0, advanced=3), "7 rows, 0:12 so far"),
        (Task("", started=0), "0:12 so far"),
    ],
)
def test_a_task_shows_its_unit_total_and_time_left(task, shown):
    assert display.status(task, 12) == shown


def test_a_total_is_foreseen_from_the_share_of_each_file_that_is_read(tmp_path, monkeypatch):
    (path := tmp_path / "lines").write_text("a line of some length\n" * 100_000)
    shown, totals = [], []
    monkeypatch.setattr(progress, "_display", lambda task: nullcontext(shown.append(task)))
    with progress.task("Reading", unit="lines") as advance:
        for _ in range(2):
            for number, _ in numbered_lines(path):
                advance(1)
                totals += [shown[0].total] * (number == 50_000)
    assert totals == pytest.approx([100_000, 200_000], rel=0.05)


def test_a_log_hears_of_a_step_that_takes_long(monkeypatch):
    lines, heard = [], threading.Event()
    monkeypatch.setattr(display, "_LINE_EVERY_SECONDS", 0.01)
    monkeypatch.setattr(progress, "_display", display._lines)
    monkeypatch.setattr("sys.stderr.write", lambda text: (lines.append(text), heard.set()))
    for _ in progress.each(["one"], "Reading \x1b", "files"):
        heard.wait(10)
    assert lines[0].startswith("Reading \ufffd: 0 of 1 files, 0:0")


def test_a_log_shows_only_the_outermost_task_that_has_a_total():
    with progress.task("Run"):
        with progress.task("Tuning", 4), progress.task("Training", 70):
            assert display._task_to_log().description == "Tuning"
        assert display._task_to_log().description == "Run"
    assert display._task_to_log() is None
