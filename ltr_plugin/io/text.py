"""Users' text files, plain, gzipped or zipped, read in blocks of whole lines within limits."""

import gzip
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, check_expansion, dump_json, open_unpacked
from ltr_plugin.core.outputs import atomic_path
from ltr_plugin.core.progress import input_read

BLOCK = 4 * 2**20
MAX_LINE = 32 * 2**20
MAX_JSON = 256 * 2**20


class Text:
    """An open text file. Every read ends at the end of a line."""

    def __init__(self, stream: IO[str], descriptor: int, path: PathLike) -> None:
        self.path = path
        self._stream = stream
        self._descriptor = descriptor
        self._unpacked = 0

    def block(self, size: int = BLOCK) -> str:
        start = self._stream.read(size)
        self._unpacked += len(start)
        input_read(os.lseek(self._descriptor, 0, os.SEEK_CUR), os.fstat(self._descriptor).st_size)
        return start + self.line()

    def line(self) -> str:
        line = self._stream.readline(MAX_LINE + 1)
        self._unpacked += len(line)
        if len(line) > MAX_LINE:
            raise InputError(f"{self.path} has a line longer than the limit of {MAX_LINE // 2**20} MB.")
        check_expansion(self.path, os.lseek(self._descriptor, 0, os.SEEK_CUR), self._unpacked)
        return line


@contextmanager
def open_text(path: PathLike, newline: str | None = None) -> Iterator[Text]:
    """Open Unicode text. `newline` is as for `open`: by default every line ends in a line feed."""
    with open_unpacked(path) as (raw, descriptor):
        encoding = json.detect_encoding(raw.peek(4)[:4])
        try:
            yield Text(io.TextIOWrapper(raw, encoding, newline=newline), descriptor, path)
        except UnicodeError as error:
            raise InputError(f"{path} is not Unicode text. Save it as UTF-8 (in Excel, as 'CSV UTF-8').") from error


def leading_bytes(path: PathLike) -> bytes:
    with open_unpacked(path) as (stream, _):
        return stream.read(4)


def leading_text(path: PathLike, size: int = 2**16) -> str:
    with open_text(path) as text:
        return text.block(size)


def numbered_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number."""
    first = 1
    with open_text(path) as text:
        while block := text.block(2**18):
            lines = block.split("\n")
            yield from ((number, line) for number, line in enumerate(lines, first) if line and not line.isspace())
            first += len(lines) - 1


def whole_text(path: PathLike, limit: int) -> str:
    with open_text(path) as text:
        blocks, size = [], 0
        while block := text.block():
            blocks.append(block)
            if (size := size + len(block)) > limit:
                raise InputError(f"{path} is larger than the limit of {limit // 2**20} MB for this kind of file.")
    return "".join(blocks)


@contextmanager
def create_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once the block finishes; gzipped if its name ends in .gz."""
    with atomic_path(path) as partial, partial.open("wb") as plain:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, plain, mtime=0) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield plain


def write_json_text(path: PathLike, value: object) -> None:
    """Indented JSON for another tool, gzipped if the name says so."""
    with create_bytes(path) as stream:
        stream.write(dump_json(value, indent=True) + b"\n")
