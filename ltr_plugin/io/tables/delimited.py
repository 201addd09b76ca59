"""CSV with any common separator. Regular blocks go through Arrow, and the others through `csv`."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.io.tables.cells import ESCAPED_FORMULA, decimal_mark
from ltr_plugin.io.tables.header import SAMPLE_ROWS, column_names, header_place
from ltr_plugin.io.tables.sheet import MAX_COLUMNS, Sheet, check_density
from ltr_plugin.io.text import MAX_LINE, Text, open_text

SEPARATORS = ",\t;|"
_SAMPLE = 2**17
_FENCE = "```"


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    header_end: int
    decimal_mark: str | None = None


def stream_delimited(path: PathLike, known: Collection[str], names: list[str] | None = None) -> Iterator[Sheet]:
    """`names` are for a file that has no header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path, newline="") as text:
        layout = _layout(text.block(_SAMPLE), known, str(path))
    if names:
        layout = _Layout(layout.separator, names, 0)
    with open_text(path, newline="") as text:
        for _ in range(layout.header_end):
            text.line()
        line = layout.header_end + 1
        sheet = partial(Sheet, str(path), escaped=True, decimal_mark=layout.decimal_mark)
        yield sheet(table_of_rows([], layout.names), np.zeros(0, np.int64))
        while block := text.block():
            table = parse_regular(block, layout.separator, layout.names, quoted=True)
            if table is not None and not _has_empty_row(table):
                numbers, line = np.arange(line, line + len(table)), line + len(table)
            else:
                table, numbers, line = _parse_rows(block, text, layout, line)
            yield sheet(table, numbers)


def _layout(sample: str, known: Collection[str], source: str) -> _Layout:
    """The separator whose header has the most known names, and then whose rows are most alike."""
    hint = re.match(r'"?sep=(.)"?[\r\n]', sample, re.IGNORECASE)
    candidates = []
    for separator in hint[1] if hint else SEPARATORS:
        reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
        filled = ((row, reader.line_num) for row in reader if "".join(row).strip() and reader.line_num > bool(hint))
        try:
            rows = list(itertools.islice(filled, SAMPLE_ROWS))
        except csv.Error as error:
            raise InputError(f"{source}, line {reader.line_num}: {error}.") from error
        if not rows:
            raise InputError(f"{source} is empty.")
        place, found = header_place([row[: MAX_COLUMNS + 1] for row, _ in rows], known)
        header, end = rows[place]
        alike = Counter(len(row) for row, _ in rows[place:])[len(header)] / len(rows)
        candidates.append(((found, len(header) > 1, alike, len(header)), separator, header, end, rows[place + 1 :]))
    _, separator, header, end, body = max(candidates, key=lambda candidate: candidate[0])
    names = [re.sub(ESCAPED_FORMULA, r"\1", name) for name in column_names(header, source)]
    mark = decimal_mark([cell.strip() for row, _ in body for cell in row[: len(names)]])
    # A decimal comma is trusted only in files separated by semicolons. In others, 1,2 may be a list.
    return _Layout(separator, names, end, mark if mark == "." or separator == ";" else None)


def parse_regular(block: str, separator: str, names: Sequence[str], *, quoted: bool) -> pa.Table | None:
    """The block's rows, if each is one line with a cell for every name and nothing odd about its quotes."""
    quoted = quoted and '"' in block
    if (quoted and not _plainly_quoted(block, separator)) or block.startswith("\ufeff") or not separator.isascii():
        return None
    places = [str(place) for place in range(len(names))]
    try:
        table = pyarrow.csv.read_csv(
            # Arrow's own memory: a thread of its that frees Python's while the process exits would abort it.
            pa.scalar(block, pa.large_string()).as_buffer(),
            pyarrow.csv.ReadOptions(column_names=places),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(places, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.rename_columns(names)


def _plainly_quoted(block: str, separator: str) -> bool:
    mark = f"\\x{{{ord(separator):x}}}"
    cell = rf'(?:"(?:[^"\r\n]|"")*"| *(?:[^" \r\n{mark}][^\r\n{mark}]*)?)'
    return pc.match_substring_regex(pa.scalar(block), rf"^{cell}(?:[\r\n{mark}]{cell})*$").as_py()


def _has_empty_row(table: pa.Table) -> bool:
    empty = None
    for column in table.columns:
        blank = pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return False
    return True


def _parse_rows(block: str, text: Text, layout: _Layout, first: int) -> tuple[pa.Table, np.ndarray, int]:
    """Row by row, reading on past the block while a quoted cell is open. Also gives the next line's number."""
    lines = io.StringIO(block, newline="").readlines()
    source = itertools.chain(lines, iter(text.line, ""))
    separator, width = layout.separator, len(layout.names)
    mark = re.escape(separator)
    # A cell with text after its closing quote, such as `"red lamp" cheap`, was never quoted for CSV.
    cell = re.compile(rf' *"((?:[^"]++|"")*+)" *(?={mark}|\Z)|( *"(?:[^"]++|"")*+\Z)|([^{mark}]*)')
    rows, numbers, number = [], [], first
    while number < first + len(lines):
        start, line = number, next(source)
        number += 1
        row = line.rstrip("\r\n").split(separator) if '"' not in line else _quoted_row(line, cell)
        if row is None and separator == "\t" and line.count("\t") == width - 1:
            # Tab-separated text is often written with no quoting at all; then the next line is a whole row too.
            if number == first + len(lines) and (following := text.line()):
                lines.append(following)
            if all(after.count("\t") == width - 1 for after in lines[number - first : number - first + 1]):
                row = line.rstrip("\r\n").split("\t")
        parts, size, closed = [line], len(line), 0
        while row is None:
            parts.append(next(source, ""))
            number, size = number + 1, size + len(parts[-1])
            if not parts[-1] or size > MAX_LINE or closed > width:
                raise InputError(f'{text.path}, line {start}: a quote (") opens a cell and is never closed.')
            if '"' in parts[-1].replace('""', ""):
                closed += 1
                row = _quoted_row("".join(parts), cell, several_lines=f"{text.path}, line {start}")
        if not "".join(row).strip() or line.strip() == _FENCE:
            continue
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"{text.path}, line {start}: {len(row)} cells under a header of {width}. Put quotes around a cell "
                f"that holds the separator ({separator!r})."
            )
        rows.append(row)
        numbers.append(start)
    check_density(text.path, len(rows) * width, sum(map(len, rows)))
    return table_of_rows(rows, layout.names), np.array(numbers, np.int64), number


def _quoted_row(record: str, cell: re.Pattern[str], several_lines: str = "") -> list[str] | None:
    """The cells of a record, or None while its last quote is open."""
    record, row, position = record.rstrip("\r\n"), [], 0
    while position <= len(record):
        match = cell.match(record, position)
        assert match
        quoted, unclosed, bare = match.groups()
        if unclosed is not None:
            return None
        if bare and ("\n" in bare or "\r" in bare or several_lines and bare.lstrip().startswith('"')):
            raise InputError(f'{several_lines}: a quote (") opens a cell and is never closed.')
        row.append(bare if quoted is None else quoted.replace('""', '"'))
        position = match.end() + 1
    return row


def table_of_rows(rows: Sequence[Sequence[str]], names: Sequence[str]) -> pa.Table:
    """Rows of text as a table; short rows end in blanks."""
    columns = itertools.chain(itertools.zip_longest(*rows, fillvalue=""), itertools.repeat([""] * len(rows)))
    arrays = [pa.array(column, pa.large_string()) for column in itertools.islice(columns, len(names))]
    return pa.table(arrays, names=list(names))
