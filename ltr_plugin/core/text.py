"""Users' text files, plain, gzipped or zipped, read in blocks of whole lines within limits."""

import gzip
import io
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import MAX_DEFINITION_BYTES, MAX_NESTING, PathLike, atomic_path, dump_json, open_bytes

BLOCK = 4 * 2**20
MAX_LINE = 32 * 2**20
MAX_JSON = 256 * 2**20
MAX_EXPANSION = 200
_ALWAYS_UNPACKED = 16 * 2**20


def check_expansion(path: PathLike, packed: int, unpacked: int) -> None:
    if unpacked > max(_ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(f"{path} unpacks to more than the limit of {MAX_EXPANSION} times its size.")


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
    with _open_unpacked(path) as (raw, descriptor):
        encoding = json.detect_encoding(raw.peek(4)[:4])
        try:
            yield Text(io.TextIOWrapper(raw, encoding, newline=newline), descriptor, path)
        except UnicodeError as error:
            raise InputError(f"{path} is not Unicode text. Save it as UTF-8 (in Excel, as 'CSV UTF-8').") from error


@contextmanager
def _open_unpacked(path: PathLike) -> Iterator[tuple[Any, int]]:
    """The unpacked bytes, and the descriptor of the file that they come from."""
    if Path(path).is_fifo():
        raise InputError(f"{path} is a pipe, which cannot be read twice. Save it to a file first.")
    with open_bytes(path) as stream, ExitStack() as stack:
        if not str(path).lower().endswith(".zip"):
            yield stream, stream.fileno()
            return
        try:
            archive = stack.enter_context(zipfile.ZipFile(stream))
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1:] != "/"]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files. Unpack it, and name the one to read.")
            if archive.getinfo(names[0]).flag_bits & 1:
                raise InputError(f"{path} has a password. Unpack it first.")
            yield stack.enter_context(archive.open(names[0])), stream.fileno()
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from error


def leading_bytes(path: PathLike) -> bytes:
    with _open_unpacked(path) as (stream, _):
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


def parse_json(text: str, path: PathLike, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested deeper than the limit of {MAX_NESTING} levels.") from error
    except ValueError as error:
        raise InputError(f"{path} holds a number that is too long to read.") from error


def read_json(path: PathLike, limit: int = MAX_DEFINITION_BYTES) -> Any:
    return parse_json(whole_text(path, limit), path)


@contextmanager
def create_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once the block finishes; gzipped if its name ends in .gz."""
    with atomic_path(path) as partial, partial.open("wb") as plain:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 3, plain, mtime=0) as packed:
                yield packed  # type: ignore[misc]
        else:
            yield plain


def write_json_text(path: PathLike, value: Any) -> None:
    """Indented JSON for another tool, gzipped if the name says so."""
    with create_bytes(path) as stream:
        stream.write(dump_json(value, indent=True) + b"\n")
