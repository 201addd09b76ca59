"""The types of a table's columns: the mapping's, or else the narrowest that fits every cell of the file.

Unmapped ids, names, titles and numbers with leading zeros stay text.
"""

import ast
import heapq
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.io.tables import Sheet, name_key
from ltr_plugin.io.tables.writing import iso_dates

_NUMBERS = ("long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float", "rank_feature")
_ALWAYS_TEXT = re.compile(r"(?i:(^|[\W_])(ids?|sku|isbn|ean|upc|gtin|zip|code|phone|title|name))$|[a-z]I[dD]$")
_PLAIN_NUMBER = r"^-?([1-9]\d{0,14}|0)([.,]\d+)?$"
_LONGEST_LITERAL = 100_000


def _matching_text(sheet: Sheet, column: str, pattern: str, what: str) -> pa.ChunkedArray:
    text = sheet.text(column)
    sheet.refuse(pc.invert(pc.fill_null(pc.match_substring_regex(text, pattern), True)), f"'{column}' is not {what}.")
    return text


def _amounts(sheet: Sheet, column: str) -> np.ndarray:
    """Numbers, perhaps with a currency sign, or negative as accountants write them."""
    text = pc.replace_substring_regex(sheet.text(column), r"^(-?)\p{Sc} ?([-\d.])|(\d)\pZ?\p{Sc}$", r"\1\2\3")
    text = pc.replace_substring_regex(text, r"^\(([\d,]*\.\d+)\)$|^([\d,]*\.\d+)-$", r"-\1\2")
    return replace(sheet, table=pa.table({column: text})).numbers(column)


def _numbers(sheet: Sheet, column: str) -> list[Json]:
    numbers = _amounts(sheet, column)
    sheet.refuse(np.abs(numbers) >= 2**53, f"'{column}' is too long to be exact as a number.")
    return [None if number != number else int(number) if number % 1 == 0 else number for number in numbers.tolist()]


def _plain_numbers(sheet: Sheet, column: str) -> list[Json]:
    """Numbers, unless a leading zero shows that they are codes."""
    _matching_text(sheet, column, r"^($|[^0]|0($|[^0-9]))", "a number")
    return _numbers(sheet, column)


def _booleans(sheet: Sheet, column: str) -> list[Json]:
    text = _matching_text(sheet, column, "(?i)^(true|false)$", "true or false")
    return pc.equal(pc.utf8_lower(text), "true").to_pylist()


def _lenient_booleans(sheet: Sheet, column: str) -> list[Json]:
    numbers = sheet.numbers(column, {"true": 1, "yes": 1, "false": 0, "no": 0})
    return [None if number != number else bool(number) for number in numbers.tolist()]


def _dates(sheet: Sheet, column: str) -> list[Json]:
    """A bare number is left to the engine, which reads 1999 as a year and not as a day's serial number."""
    _matching_text(sheet, column, r"^\d+[-/.]\d+[-/.]\d\d|\pL{3}.*\d{4}", "a date")
    return iso_dates(sheet.dates(column)).to_pylist()


def _plain_dates(sheet: Sheet, column: str) -> list[Json]:
    _matching_text(
        sheet, column, r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/. ](\d\d?|\pL{3,9})[-/. ]\d{4})([T ]\d|$)", "a date"
    )
    return _dates(sheet, column)


def _lists_and_objects(sheet: Sheet, column: str) -> list[Json]:
    """Lists and objects, as JSON or as pandas writes them."""
    values = []
    for row, text in enumerate(_matching_text(sheet, column, r"(?s)^(\[.*\]|\{.*\})$", "a list").to_pylist()):
        try:
            values.append(text and orjson.loads(text))
        except orjson.JSONDecodeError:
            try:
                with warnings.catch_warnings(action="ignore"):
                    values.append(orjson.loads(orjson.dumps(ast.literal_eval(text[:_LONGEST_LITERAL]))))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                raise InputError(f"{sheet.where(row)}: '{column}' is not a list.") from None
    return values


def _texts(sheet: Sheet, column: str) -> list[Json]:
    return sheet.text(column).to_pylist()


Reader = Callable[[Sheet, str], list[Json]]
_INFERRED: dict[str, Reader] = {
    "double": _plain_numbers,
    "boolean": _booleans,
    "date": _plain_dates,
    "": _lists_and_objects,
}


@dataclass(frozen=True)
class ColumnTypes:
    """For each column, its field's name and how to read it.

    `properties` maps the fields that had no mapping, and the `long` ones whose cells have fractions.
    """

    readers: dict[str, tuple[str, Reader]]
    properties: JsonObject
    id_column: str | None

    @classmethod
    def of(cls, sheets: Iterable[Sheet], mapped: Mapping[str, JsonMapping], ids: Collection[str]) -> "ColumnTypes":
        """`ids` are the keys of the names that the id column may have."""
        fits: dict[str, list[str]] = {}
        fields: dict[str, str] = {}
        filled, fractional, id_column = set(), set(), None
        by_key = {name_key(field): field for field in mapped}
        for batch in sheets:
            # Rows with no id, such as one of units, are rejected, so they do not affect the types.
            id_column = batch.find(*ids)
            sheet = batch.filter(batch.text(id_column).is_valid()) if id_column else batch
            for column in sheet.columns:
                if column not in fields:
                    sheet.require(column)
                    fields[column] = column if column in mapped else by_key.get(name_key(column), column)
                    is_id = name_key(column) in ids
                    only_lists = fields[column] in mapped or _ALWAYS_TEXT.search(column)
                    fits[column] = [] if is_id else [""] if only_lists else list(_INFERRED)
                if mapped.get(fields[column], {}).get("type") == "long" and _has_fractions(sheet, column):
                    fractional.add(column)
                if not fits[column] or sheet.text(column).null_count == len(sheet):
                    continue
                filled.add(column)
                fits[column] = [kind for kind in fits[column] if _fits(kind, sheet, column)]
                if fits[column][:1] == ["double"] and _has_fractions(sheet, column):
                    fractional.add(column)
        readers, properties = {}, JsonObject()
        for column, field in fields.items():
            kind = fits[column][0] if fits[column] and column in filled else None
            reader = _texts if kind is None else _INFERRED[kind]
            if field in mapped and kind is None and name_key(column) not in ids:
                reader = _reader_for(mapped[field])
                properties |= {field: {"type": "double"}} if column in fractional else {}
            elif kind:
                properties[field] = {"type": "long" if kind == "double" and column not in fractional else kind}
            readers[column] = field, reader
        return cls(readers, properties, id_column)

    def rows(self, sheet: Sheet) -> Iterator[tuple[int, JsonObject]]:
        """Each row's line and fields, without its blank cells."""
        if self.id_column and (ids := sheet.text(self.id_column)).null_count:
            id_field, _ = self.readers[self.id_column]
            without_id = [(line, {id_field: None}) for line in sheet.filter(ids.is_null()).lines.tolist()]
            yield from heapq.merge(without_id, self.rows(sheet.filter(ids.is_valid())), key=lambda row: row[0])
            return
        names = [field for field, _ in self.readers.values()]
        columns = [_read(reader, sheet, column) for column, (_, reader) in self.readers.items()]
        for line, cells in zip(sheet.lines.tolist(), zip(*columns, strict=True), strict=False):
            yield line, {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}


def _has_fractions(sheet: Sheet, column: str) -> bool:
    try:
        return bool((_amounts(sheet, column) % 1 > 0).any())
    except InputError:
        return False


def _fits(kind: str, sheet: Sheet, column: str) -> bool:
    try:
        _INFERRED[kind](sheet, column)
    except InputError as error:
        text = sheet.text(column).drop_null()
        if kind == "double" and pc.mean(pc.match_substring_regex(text, _PLAIN_NUMBER)).as_py() > 0.6:
            log.warning(f"{error} So the column is indexed as text; mend the cell, or give a --mapping.")
        elif kind == "date" and "the month first" in str(error):
            log.warning(f"{error} Until then the column is indexed as text.")
        return False
    return True


def _reader_for(mapping: JsonMapping) -> Reader:
    kind = mapping.get("type")
    if kind == "date" and "format" not in mapping:
        return _dates
    return _numbers if kind in _NUMBERS else _lenient_booleans if kind == "boolean" else _texts


def _read(reader: Reader, sheet: Sheet, column: str) -> list[Json]:
    """If a cell does not fit the mapping, send the column as text. The engine rejects the rows it cannot read."""
    try:
        return reader(sheet, column)
    except InputError:
        return _texts(sheet, column)
