"""The folder in which `run` leaves its files. One that the user has changed is never overwritten."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.files import write_json
from ltr_plugin.core.progress import log
from ltr_plugin.core.text import read_json

FEATURES, FIRST_PASS, EXAMPLES = "features.yaml", "first-pass.json", "examples.parquet"
MODEL, REPORT, HELD_OUT = "model.json", "report.html", "held-out.csv"
_CHECKSUMS = ".checksums.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def edited(self, name: str) -> Path | None:
        """The file, if it is there and is not as `run` wrote it."""
        file = self.path / name
        return file if file.is_file() and _checksum(file) != self._checksums().get(name) else None

    def reused(self, name: str) -> Path | None:
        if file := self.edited(name):
            log.info("Using %s, which you edited. Delete it to start afresh.", file)
        return file

    @contextmanager
    def drafts(self) -> Iterator[Path]:
        """A place for this run's files, so that a failure leaves the earlier ones as they were."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            drafts = tempfile.TemporaryDirectory(prefix=".drafts-", dir=self.path)
        except OSError as error:
            raise LtrError(f"Cannot write in {self.path}: {error.strerror}. Choose another with --output.") from error
        with drafts as place:
            yield Path(place)

    def keep(self, drafts: Path) -> dict[str, Path]:
        """Move the drafts in, and tell where each went: beside an edited file, it has `.new` in its name."""
        checksums, places = self._checksums(), {}
        for draft in sorted(drafts.iterdir()):
            place = self.path / draft.name
            while self.edited(place.name):
                place = place.with_suffix(f".new{place.suffix}")
            checksums[place.name], places[draft.name] = _checksum(draft), place
            draft.replace(place)
            write_json(self.path / _CHECKSUMS, checksums)
        return places

    def _checksums(self) -> dict[str, str]:
        return read_json(self.path / _CHECKSUMS) if (self.path / _CHECKSUMS).is_file() else {}


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
