"""Telling a table's format from its content, and reading it whole or in batches."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.progress import task
from ltr_plugin.io.tables.cells import is_text, to_text
from ltr_plugin.io.tables.delimited import stream_delimited
from ltr_plugin.io.tables.parquet import stream_parquet
from ltr_plugin.io.tables.records import stream_records
from ltr_plugin.io.tables.sheet import Sheet
from ltr_plugin.io.tables.workbook import stream_workbook
from ltr_plugin.io.text import leading_bytes, leading_text

MAX_TABLE_BYTES = 16 * 2**30
TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)

READERS: dict[str, Callable[[PathLike, Collection[str]], Iterator[Sheet]]] = {
    "delimited": stream_delimited,
    "json": stream_records,
    "parquet": stream_parquet,
    "xlsx": stream_workbook,
}


def table_format(path: PathLike) -> str:
    """A key of READERS. Any text that does not open as JSON does is `delimited`."""
    start = b"PAR1" if Path(path).is_dir() else leading_bytes(path)
    if start == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path} is an old .xls workbook, or has a password. Save it as plain .xlsx or as CSV.")
    if start.startswith(b"\x1f\x8b"):
        raise InputError(f"{path} is gzipped. Add .gz to its name.")
    if binary := {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}.get(start):
        return binary
    named = re.search(r"\.(nd)?jsonl?(\.gz|\.zip)?$", str(path).lower())
    return "json" if named or re.match(r"\s*(\{|\[\s*[{\]])", leading_text(path, 2**10)) else "delimited"


def stream_sheets(path: PathLike, known: Collection[str] = ()) -> Iterator[Sheet]:
    """The table in batches, some perhaps empty, without the columns that have no name.

    `known` lists names that its header may have; they tell it from titles above it.
    """
    for sheet in READERS[table_format(path)](path, known):
        yield replace(sheet, table=sheet.table.select([place for place, name in enumerate(sheet.columns) if name]))


def read_sheet(path: PathLike, known: Collection[str] = ()) -> Sheet:
    """The whole table, without a last row of totals; see `stream_sheets`."""
    return whole_sheet(path, stream_sheets(path, known))


def whole_sheet(path: PathLike, batches: Iterable[Sheet]) -> Sheet:
    if Path(path).is_file() and Path(path).stat().st_size > MAX_TABLE_BYTES:
        raise _too_large(path)
    sheets, size = [], 0
    with task(f"Reading {path}", unit="rows") as advance:
        for sheet in batches:
            sheets.append(sheet)
            advance(len(sheet))
            if (size := size + sheet.table.nbytes) > MAX_TABLE_BYTES:
                raise _too_large(path)
    if not sheets:
        raise InputError(f"{path} is empty.")
    sheet = join_sheets(sheets)
    return sheet.filter(np.arange(len(sheet)) < len(sheet) - 1) if _ends_in_totals(sheet) else sheet


def _ends_in_totals(sheet: Sheet) -> bool:
    """Whether the last row says Total, and every other cell that it has is the sum of its column."""
    if len(sheet) < 3 or not sheet.columns or not all(is_text(kind) for kind in sheet.table.schema.types):
        return False
    last = [(column, cell.strip()) for column, cell in sheet.table[-1:].to_pylist()[0].items() if cell]
    if len(last) < 2 or not TOTAL.fullmatch(last[0][1]):
        return False
    try:
        columns = [sheet.numbers(sheet.require(column)) for column, _ in last[1:]]
    except InputError:
        return False
    return all(np.isclose(np.nansum(numbers[:-1]), numbers[-1]) for numbers in columns)


def _too_large(path: PathLike) -> InputError:
    return InputError(f"{path} holds more than the limit of {MAX_TABLE_BYTES // 2**30} GB for one table.")


def join_sheets(batches: Iterable[Sheet]) -> Sheet:
    """Batches of one source as one sheet. A column whose type differs between them becomes text."""
    sheets = list(batches)
    tables = [sheet.table for sheet in sheets]
    if all(table.schema == tables[0].schema for table in tables):
        table = pa.concat_tables(tables)
    else:
        kinds: dict[str, set[pa.DataType]] = {}
        for field in (field for table in tables for field in table.schema):
            kinds.setdefault(field.name, set()).add(field.type)
        alike = [
            pa.table({name: to_text(t[name]) if len(kinds[name]) > 1 else t[name] for name in t.column_names})
            for t in tables
        ]
        table = pa.concat_tables(alike, promote_options="default")
    return replace(sheets[0], table=table, lines=np.concatenate([sheet.lines for sheet in sheets]))
