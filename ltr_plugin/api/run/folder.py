"""The folder in which `run` leaves its files: all of one run's, or none. The user's own are never overwritten."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.files import PathLike, read_json, write_json
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.outputs import made_folder
from ltr_plugin.core.progress import log

T = TypeVar("T")

SETUP, FEATURES, FIRST_PASS = "ranker.yaml", "features.yaml", "first-pass.json"
JUDGMENTS, EXAMPLES = "judgments.parquet", "examples.parquet"
MODEL, REPORT, HELD_OUT = "model.json", "report.html", "held-out.csv"
TO_RATE, RATING_PAGE = "to-rate.csv", "to-rate.html"
TO_TEACH, TEACHING_PAGE = "to-teach.csv", "to-teach.html"
_CHECKSUMS, _LOCK = ".checksums.json", ".lock"


class RunFolder:
    """Write in `drafts`, then `keep` them. `notes` hold the checksum of each file as `run` wrote it."""

    def __init__(self, path: Path, scratch: Path, inputs: Sequence[PathLike]) -> None:
        self.path, self.drafts, self._replaced, self._inputs = path, scratch / "new", scratch / "old", inputs
        self.notes: JsonObject = read_json(path / _CHECKSUMS) if (path / _CHECKSUMS).is_file() else {}
        self._moves: list[tuple[Path, Path]] = []
        self.drafts.mkdir()
        self._replaced.mkdir()

    def _checksum(self, name: str) -> str | None:
        if not (self.path / name).is_file():
            return None
        with (self.path / name).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def _is_edited(self, name: str) -> bool:
        """Whether the file is there, and is not as `run` wrote it."""
        return self._checksum(name) not in (None, self.notes.get(name))

    def is_users(self, name: str) -> bool:
        """Whether it was edited, is an input of this run, or is no file at all."""
        file = self.path / name
        if not file.is_file():
            return file.exists()
        return self._is_edited(name) or self._is_input(file)

    def has_unread_edit(self, name: str) -> bool:
        """Whether `run` wrote it and the user then changed it, but did not give it to this run."""
        return name in self.notes and self._is_edited(name) and not self._is_input(self.path / name)

    def _is_input(self, file: Path) -> bool:
        return any(Path(each).exists() and file.samefile(each) for each in self._inputs)

    def read(self, name: str, reader: Callable[[Path], T]) -> T | None:
        """What a file holds, or None if it is absent or malformed."""
        try:
            return reader(self.path / name)
        except InputError:
            return None

    def reused(self, name: str) -> Path | None:
        if not self._is_edited(name):
            return None
        log.info("Using %s, which you edited.", self.path / name)
        return self.path / name

    def place(self, name: str, spared: Collection[str] = ()) -> Path:
        """Where a draft will go: beside a `spared` file or the user's, it has `.new` added."""
        place = self.path / name
        while self.is_users(place.name) or (place.name in spared and place.exists()):
            place = place.with_suffix(f".new{place.suffix}")
        return place

    def keep(self, spared: Collection[str] = ()) -> dict[str, Path]:
        """Move the drafts in, and tell where each went."""
        places = {}
        for draft in sorted(self.drafts.iterdir()):
            place = self.place(draft.name, spared)
            self._move_in(draft, place)
            self.notes[place.name], places[draft.name] = self._checksum(place.name), place
        write_json(self.drafts / _CHECKSUMS, self.notes)
        self._move_in(self.drafts / _CHECKSUMS, self.path / _CHECKSUMS)
        return places

    def restore(self) -> None:
        for source, target in reversed(self._moves):
            with suppress(FileNotFoundError):
                target.replace(source)

    def _move_in(self, draft: Path, place: Path) -> None:
        for source, target in ((place, self._replaced / place.name), (draft, place)):
            if os.path.lexists(source):
                self._moves.append((source, target))
                source.replace(target)


@contextmanager
def open_folder(path: Path, inputs: Sequence[PathLike] = ()) -> Iterator[RunFolder]:
    """One run has the folder at a time. If the block fails, the folder is as it was, or gone if it was new."""
    with ExitStack() as stack:
        try:
            stack.enter_context(made_folder(path))
            stack.enter_context(_locked(path))
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=".drafts-", dir=path))
        except OSError as error:
            raise LtrError(f"Cannot write in {path}: {error.strerror}. Choose another with --output.") from error
        folder = RunFolder(path, Path(scratch), inputs)
        try:
            yield folder
        except BaseException:
            folder.restore()
            raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another run that is using %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):
            (path / _LOCK).unlink()
        lock.release()
