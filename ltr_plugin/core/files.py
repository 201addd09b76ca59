"""Opening users' files, and writing ours so that a failure leaves the earlier file whole."""

import gzip
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import orjson

from ltr_plugin.core.errors import InputError, LtrError

PathLike = str | os.PathLike[str]

MAX_DEFINITION_BYTES = 16 * 2**20
MAX_NESTING = 100


def format_suffix(path: PathLike) -> str:
    """The suffix that names the format: `.csv` for `A.CSV.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file, plain or gzipped, and turn read faults into a message that names it."""
    opener: Any = gzip.open if str(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error


def read_bytes(path: PathLike, limit: int) -> bytes:
    with open_bytes(path) as stream:
        data = stream.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MB for this kind of file.")
    return data


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` only if the block finishes."""
    target = Path(path)
    partial = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LtrError(f"Cannot write {target}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def dump_json(value: Any, *, indent: bool = False) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS | (orjson.OPT_INDENT_2 if indent else 0)
    return orjson.dumps(value, option=options)


def write_json(path: PathLike, value: Any, *, indent: bool = True) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(dump_json(value, indent=indent) + b"\n")
