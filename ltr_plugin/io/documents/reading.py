"""Finding each document's id and JSON."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import orjson
import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.io.documents.columns import ColumnTypes
from ltr_plugin.io.tables import name_key, read_records, stream_sheets
from ltr_plugin.io.tables.cells import abbreviate, cell_text
from ltr_plugin.io.tables.reading import TOTAL, table_format
from ltr_plugin.io.tables.records import is_json_array, parse_record, with_index_columns
from ltr_plugin.io.text import numbered_lines

Source: TypeAlias = PathLike | pd.DataFrame | Iterable[JsonMapping]
# A record's place, its fields or what is wrong with it, and its JSON where it came as JSON.
_Record = tuple[int, JsonMapping | str, str | None]

ID_FIELDS = ("_id", "id", "doc_id", "document_id", "docno", "product_id", "item_id", "sku", "asin", "uuid")
MAX_ID_BYTES = 512
_SAMPLE = 100


class Document(NamedTuple):
    """`line` is its place in the source, and `body` its JSON."""

    line: int
    id: str
    body: bytes


class Rejected(NamedTuple):
    line: int
    id: str | None
    reason: str


@dataclass(frozen=True)
class Documents:
    """`properties` maps the fields whose types were worked out from a table's cells."""

    source: str
    id_field: str
    properties: JsonObject
    items: Iterator[Document | Rejected]
    count: int | None = None  # where it is known beforehand


def open_documents(source: Source, id_field: str | None, mapped: Mapping[str, JsonMapping]) -> Documents:
    """`mapped` has the mapping of each field that the index defines; a table's cells are read to fit it."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The documents"
    properties: JsonObject = {}
    found: Iterator[_Record]
    if isinstance(source, pd.DataFrame):
        found = _of_frame(source)
    elif not isinstance(source, str | os.PathLike):
        found = ((n, r if isinstance(r, Mapping) else "not a dict", None) for n, r in enumerate(source, 1))
    elif (form := table_format(source)) == "json":
        found = _of_json(source)
    elif form == "parquet":
        found = (
            (line, row, None)
            for sheet in stream_sheets(source)
            for line, row in zip(sheet.lines.tolist(), sheet.table.to_pylist(maps_as_pydicts="lossy"), strict=True)
        )
    else:
        id_names = [id_field] if id_field else ID_FIELDS
        known = [*id_names, "title", "name", *mapped]
        types = ColumnTypes.of(stream_sheets(source, known), mapped, list(map(name_key, id_names)))
        properties = types.properties
        rows = (row for sheet in stream_sheets(source, known) for row in types.rows(sheet))
        found = ((line, row, None) for line, row in rows if not _is_totals(row))
    sample = list(itertools.islice(found, _SAMPLE))
    id_field = _id_field(sample, id_field, name)
    items = (_document(*each, id_field) for each in itertools.chain(sample, found))
    count = len(source) if isinstance(source, Sized) and not isinstance(source, str) else None
    return Documents(name, id_field, properties, items, count)


def _is_totals(row: JsonMapping) -> bool:
    texts = [cell for cell in row.values() if not isinstance(cell, int | float)]
    return len(texts) == 1 < len(row) and isinstance(texts[0], str) and bool(TOTAL.fullmatch(texts[0]))


def _of_frame(frame: pd.DataFrame) -> Iterator[_Record]:
    frame = with_index_columns(frame)
    for line, row in enumerate(frame.itertuples(index=False, name=None), 1):
        cells = zip(map(str, frame.columns), row, strict=True)
        yield line, {name: cell for name, cell in cells if pd.isna(cell) is not True}, None


def _of_json(path: PathLike) -> Iterator[_Record]:
    """JSON Lines or one array. Lines may also be in the bulk API's format, or be search hits."""
    if is_json_array(path):
        yield from ((number, _unwrapped(record), None) for number, record in read_records(path))
        return
    action = None
    for number, line in numbered_lines(path):
        try:
            record = parse_record(line)
        except ValueError as error:
            yield number, str(error), None
        else:
            if action is None and len(record) == 1 and isinstance(record.get("index", record.get("create")), dict):
                action = next(iter(record.values()))
                continue
            document = _unwrapped({"_id": action["_id"]} | record if action and "_id" in action else record)
            yield number, document, line if document is record else None
        action = None


def _unwrapped(record: JsonObject) -> JsonObject:
    if "_id" in record and isinstance(record.get("_source"), dict):
        return {"_id": record["_id"]} | record["_source"]
    return record


def _id_field(sample: list[_Record], named: str | None, source: str) -> str:
    if not sample:
        raise InputError(f"{source}: there are no documents.")
    records = [record for _, record, _ in sample if not isinstance(record, str)]
    if not records:
        raise InputError(f"{source}, line {sample[0][0]}: {sample[0][1]}. Each line must hold one object.")
    fields = list(dict.fromkeys(str(field) for record in records for field in record))
    if named and any(_value_at(record, named) is not None for record in records):
        return named
    for wanted in [named] if named else ID_FIELDS:
        alike = [field for field in fields if name_key(field) == name_key(wanted)]
        if alike:
            return wanted if wanted in alike else alike[0]
    raise InputError(
        f"{source}: no document has {f'the field {named!r}' if named else 'an id field'}. Judgments name documents "
        f"by id, so say with --id-field which of these it is: {abbreviate(', '.join(fields), 300)}."
    )


def _value_at(record: JsonMapping, field: str) -> Json:
    if field in record:
        return record[field]
    head, _, rest = field.partition(".")
    return _value_at(record[head], rest) if isinstance(record.get(head), Mapping) else None


def _document(line: int, record: JsonMapping | str, text: str | None, id_field: str) -> Document | Rejected:
    if isinstance(record, str):
        return Rejected(line, None, record)
    value = _value_at(record, id_field)
    if isinstance(value, dict | list | bool) or (isinstance(value, float) and abs(value) >= 2**53):
        return Rejected(line, None, f"its '{id_field}' is not text or an exact number")
    if not (doc_id := (cell_text(value) or "").strip()):
        return Rejected(line, None, f"it has no '{id_field}'")
    if len(doc_id.encode(errors="replace")) > MAX_ID_BYTES:
        return Rejected(line, abbreviate(doc_id), f"its id is longer than the engine's limit of {MAX_ID_BYTES} bytes")
    if text is not None and "_id" not in record:
        return Document(line, doc_id, text.encode())
    fields = {name: value for name, value in record.items() if name != "_id"}
    try:
        orjson.dumps(doc_id)
        body = orjson.dumps(fields, _to_json, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
        return Document(line, doc_id, body)
    except TypeError as error:
        return Rejected(line, re.sub("[\ud800-\udfff]", "?", doc_id), f"it cannot be written as JSON ({error})")


def _to_json(value: object) -> Json:
    """Convert what orjson cannot write: arrays, pandas' times, decimals, sets and other mappings."""
    for method in ("tolist", "isoformat", "__float__"):
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Mapping | set | frozenset):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise TypeError
