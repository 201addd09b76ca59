"""The columns of a table of impressions: their usual names, and a compact form for millions of rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ltr_plugin.clicks.assemble import Factorized
from ltr_plugin.clicks.marks import MARK_NAMES
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.progress import task
from ltr_plugin.io.tables import Sheet
from ltr_plugin.io.tables.cells import factorize
from ltr_plugin.io.tables.reading import join_sheets
from ltr_plugin.io.tables.sheet import name_key, no_column

MAX_ROWS = 200_000_000

# Each role's names, the likeliest first. Case, spaces and punctuation do not count.
_NAMES = {
    "search_id": "search_id request_id serp_id ranking_id session_id sess_id session",
    "query": "query user_query query_text keywords search_term search_query keyword q",
    "query_id": "query_id qid",
    "doc_id": """
        doc_id document_id object_id product_id item_id result_id sku asin docno doc document url
        event_attributes.object.object_id
    """,
    "rank": "rank position pos ordinal event_attributes.position.ordinal",
    "clicked": "clicked click is_click is_clicked was_clicked clicks",
    "carted": "carted add_to_cart added_to_cart cart carts atc",
    "purchased": "purchased purchase purchases ordered bought converted conversion",
    "action": "action action_name event_type event_name event",
    "timestamp": "timestamp event_time datetime search_time created_at ts date time",
    "swap": "ltr.swap swap query_attributes.swap event_attributes.swap",
    "impressions": "impressions impression_count num_impressions",
}
NAMES = {role: tuple(names.split()) for role, names in _NAMES.items()}
KNOWN_NAMES = [name for names in NAMES.values() for name in names]


@dataclass(frozen=True)
class Column:
    """Each row's place among `cells`, or -1. Logs repeat their values, so each is converted once a batch."""

    places: np.ndarray
    cells: Sheet

    @property
    def name(self) -> str:
        return self.cells.columns[0]

    def factorized(self) -> Factorized:
        return Factorized.of(self.cells.text(self.name)).take(self.places)

    def spread(self, values: np.ndarray, blank: object) -> np.ndarray:
        """From a value for each cell to a value for each row."""
        return np.append(values, np.array(blank, values.dtype))[self.places]


@dataclass(frozen=True)
class Table:
    """The columns that were found, by role."""

    source: str
    header: list[str]
    lines: np.ndarray
    unit: str
    columns: dict[str, Column]

    def require(self, *roles: str) -> None:
        if not self.columns.keys() & set(roles):
            raise no_column(self.source, roles[0], self.header, f"Name yours with --column {roles[0]}=NAME.")

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        Sheet(self.source, pa.table({}), self.lines, self.unit).refuse(bad, problem)


def gather(batches: Iterable[Sheet], source: str, given: Mapping[str, str], marked: bool = False) -> Table:
    """`given` maps a role to the user's own name for it. A mark may share its column with another role."""
    marks = MARK_NAMES if marked else {}
    for role in given:
        choose(NAMES | marks, role, "column role")
    taken = {name_key(name) for role, name in given.items() if role not in marks}
    names = {role: [name for name in usual if name_key(name) not in taken] for role, usual in NAMES.items()}
    names |= {role: list(usual) for role, usual in marks.items()}
    names |= {role: [name] for role, name in given.items()}
    parts: dict[str, list[tuple[int, np.ndarray, Sheet]]] = {}
    header: dict[str, None] = {}
    lines, rows, unit = [], 0, "row"
    with task("Reading impressions", unit="rows") as advance:
        for sheet in batches:
            for role, usual in names.items():
                if name := sheet.find(*usual):
                    names[role] = [name]
                    parts.setdefault(role, []).append((rows, *_distinct_cells(sheet, name)))
            header |= dict.fromkeys(sheet.columns)
            lines.append(sheet.lines.astype(np.uint32))
            rows, unit = rows + len(sheet), sheet.unit
            if rows > MAX_ROWS:
                raise InputError(f"{source} has more than the limit of {MAX_ROWS:,} rows. Use a shorter span of it.")
            advance(len(sheet))
    if not rows:
        raise InputError(f"{source} has no rows.")
    columns = {role: _joined(parts.pop(role), rows) for role in list(parts)}
    table = Table(source, list(header), np.concatenate(lines), unit, columns)
    for role in given.keys() - columns.keys():
        raise no_column(source, given[role], table.header)
    return table


def _distinct_cells(sheet: Sheet, name: str) -> tuple[np.ndarray, Sheet]:
    values = sheet.table[name]
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_nested(values.type):
        raise InputError(f"{sheet.source} has lists in its column '{name}'. Give each impression its own row.")
    places, cells = factorize(values)
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(places), prepend=-1))
    return places, replace(sheet, table=pa.table({name: cells}), lines=sheet.lines[firsts])


def _joined(parts: list[tuple[int, np.ndarray, Sheet]], rows: int) -> Column:
    joined, cells = np.full(rows, -1, np.int32), 0
    for start, places, sheet in parts:
        joined[start : start + len(places)] = places + cells
        cells += len(sheet)
    name = parts[0][2].columns
    return Column(joined, join_sheets(replace(sheet, table=sheet.table.rename_columns(name)) for *_, sheet in parts))
