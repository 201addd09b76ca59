"""Parquet: one file, or a directory of parts."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.outputs import is_part
from ltr_plugin.core.progress import input_read
from ltr_plugin.io.tables.sheet import Sheet

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

MAX_CELLS = 2**33
_BATCH = 2**16


def parquet_parts(path: PathLike) -> list[Path]:
    """The file itself, or a directory's parts with their numbers in order."""
    if not Path(path).is_dir():
        return [Path(path)]
    parts = list(filter(is_part, Path(path).iterdir()))
    if not parts:
        raise InputError(f"{path} is a directory with no .parquet file in it.")
    return sorted(parts, key=lambda part: (len(part.name), part.name))


@contextmanager
def open_parquet(path: PathLike) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    try:
        with Path(path).open("rb") as stream, ParquetFile(stream) as file:
            if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
                raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells. Split it into parts.")
            yield file
    except MemoryError:
        raise
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {str(error).rstrip('.')}.") from error


def stream_parquet(path: PathLike, known: Collection[str] = ()) -> Iterator[Sheet]:
    row = 1
    for part in parquet_parts(path):
        with open_parquet(part) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            yield Sheet(str(path), file.schema_arrow.empty_table().select(names), np.zeros(0, np.int64), "row")
            first = row
            for batch in file.iter_batches(_BATCH):
                input_read(row + len(batch) - first, file.metadata.num_rows)
                yield Sheet(str(path), pa.table(batch).select(names), np.arange(row, row + len(batch)), "row")
                row += len(batch)
