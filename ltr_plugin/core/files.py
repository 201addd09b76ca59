"""Opening users' files, and writing ours so that a failure leaves the earlier file whole."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import cast

import orjson

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.outputs import atomic_path

PathLike = str | os.PathLike[str]

MAX_DEFINITION_BYTES = 16 * 2**20
MAX_NESTING = 100
MAX_EXPANSION = 200
_EXPANSION_ALLOWANCE = 16 * 2**20


def check_expansion(path: PathLike, packed: int, unpacked: int) -> None:
    if unpacked > max(_EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise InputError(f"{path} unpacks to more than the limit of {MAX_EXPANSION} times its size.")


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: `.csv` for `A.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedReader]:
    """Open a file, plain or gzipped, and turn read faults into a message that names it."""
    try:
        with gzip.open(path) if str(path).lower().endswith(".gz") else Path(path).open("rb") as stream:
            yield cast(io.BufferedReader, stream)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


@contextmanager
def open_unpacked(path: PathLike) -> Iterator[tuple[io.BufferedReader, int]]:
    """The unpacked bytes, and the descriptor of the file that they come from."""
    if Path(path).is_fifo():
        raise InputError(f"{path} is a pipe, which cannot be read twice. Save it to a file first.")
    with open_bytes(path) as stream, ExitStack() as stack:
        if not str(path).lower().endswith(".zip"):
            yield stream, stream.fileno()
            return
        import zipfile  # slow to import

        try:
            archive = stack.enter_context(zipfile.ZipFile(stream))
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX") and name[-1:] != "/"]
            if len(names) != 1:
                raise InputError(f"{path} holds {len(names)} files. Unpack it, and name the one to read.")
            if archive.getinfo(names[0]).flag_bits & 1:
                raise InputError(f"{path} has a password. Unpack it first.")
            yield cast(io.BufferedReader, stack.enter_context(archive.open(names[0]))), stream.fileno()
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from error


def read_bytes(path: PathLike, limit: int, *, limit_expansion: bool = False) -> bytes:
    with open_unpacked(path) as (stream, descriptor):
        data = stream.read(limit + 1)
        if limit_expansion:
            check_expansion(path, os.lseek(descriptor, 0, os.SEEK_CUR), len(data))
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MB for this kind of file.")
    return data


def parse_json(text: str | bytes, path: PathLike, object_pairs_hook: Callable[[list], object] | None = None) -> Json:
    try:
        return json.loads(text, object_pairs_hook=object_pairs_hook)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise InputError(f"{path} is empty.") from error
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}).") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested deeper than the limit of {MAX_NESTING} levels.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from error
    except ValueError as error:
        raise InputError(f"{path} holds a number that is too long to read.") from error


def read_json(path: PathLike, limit: int = MAX_DEFINITION_BYTES) -> Json:
    return parse_json(read_bytes(path, limit, limit_expansion=True), path)


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def dump_json(value: object, *, indent: bool = False) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, option=options)


def write_json(path: PathLike, value: object, *, indent: bool = True) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(dump_json(value, indent=indent) + b"\n")
