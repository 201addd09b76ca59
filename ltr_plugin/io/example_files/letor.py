"""Examples as RankLib text: plain LETOR files, and ours, whose comments hold the other columns and the origin."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import ATTRS_KEY, FIXED_COLUMNS
from ltr_plugin.core.featureset import MAX_FEATURES
from ltr_plugin.core.files import PathLike, dump_json
from ltr_plugin.core.progress import task
from ltr_plugin.io import ranklib
from ltr_plugin.io.example_files.table import typed_columns
from ltr_plugin.io.tables import Sheet, sheet_of_records
from ltr_plugin.io.tables.cells import factorize
from ltr_plugin.io.tables.records import parse_record
from ltr_plugin.io.tables.writing import iso_dates, joined_lines

_MAX_ZEROS_PER_VALUE = 100
_CELL_ALLOWANCE = 2**25
_SPACES_TO_LINES = bytes.maketrans(b" \t", b"\n\n")


def read(path: PathLike) -> pd.DataFrame:
    comments, tables, blocks = ranklib.Comments(), [], []
    rows = values = width = 0
    with task("Reading examples", unit="rows") as advance:
        for sheet, (counts, places, numbers) in _with_pairs(ranklib.stream_ranklib(path, comments)):
            rows, values, width = rows + len(sheet), values + len(places), max(width, places.max(initial=-1) + 1)
            if rows * int(width) > max(_CELL_ALLOWANCE, _MAX_ZEROS_PER_VALUE * values):
                raise InputError(
                    f"{path} is too sparse: under 1 in {_MAX_ZEROS_PER_VALUE} of its features have values."
                )
            blocks.append(_dense(sheet, counts, places, numbers))
            tables.append(_fixed_columns(sheet, ours=comments.attrs is not None))
            advance(len(sheet))
    if not tables:
        raise InputError(f"{path} has no rows.")
    frame = pa.concat_tables(tables, promote_options="default").to_pandas()
    names, attrs = _stored(comments, path)
    first = 0 if any(has_zero for _, has_zero in blocks) else 1
    names = names or [f"f{number}" for number in range(first, width)]
    if width - first > len(names):
        raise InputError(f"{path} has a feature number that its first line does not name.")
    matrix, end = np.zeros((len(names), rows), np.float32), rows
    while blocks:  # from the end, so that each block is freed once it is copied
        block = blocks.pop()[0][first:]
        matrix[: len(block), end - block.shape[1] : end] = block
        end -= block.shape[1]
    if "query" not in frame.columns:
        ids = frame["query_id"]
        frame.insert(1, "query", ids.map(comments.texts_and_weights()[0]).fillna(ids) if comments.texts else ids)
    if frame["doc_id"].hasnans or (attrs is None and _repeats_pairs(frame)):
        del frame["doc_id"]
    frame = pd.concat([frame, pd.DataFrame(matrix.T, columns=names, copy=False)], axis=1)
    frame.attrs = {ATTRS_KEY: attrs} if attrs else {}
    return frame


def _repeats_pairs(frame: pd.DataFrame) -> bool:
    """Whether the comments are remarks, not ids: their first words recur within queries."""
    return frame[["query_id", "doc_id"]].head(10_000).duplicated().mean() > 0.2


def _stored(comments: ranklib.Comments, path: PathLike) -> tuple[list[str], str | None]:
    try:
        stored = json.loads(comments.attrs) if comments.attrs else {"features": [], "attrs": None}
        return list(stored["features"]), stored["attrs"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: its `{ranklib.ATTRS_COMMENT}` line is damaged. Log it again.") from error


def _with_pairs(sheets: Iterable[Sheet]) -> Iterator[tuple[Sheet, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """Parse each batch while the next is read."""
    with ThreadPoolExecutor(2) as pool:
        running = []
        for sheet in sheets:
            running.append((sheet, pool.submit(_pairs, sheet)))
            if len(running) > 2:
                done, pairs = running.pop(0)
                yield done, pairs.result()
        yield from ((done, pairs.result()) for done, pairs in running)


def _pairs(sheet: Sheet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many `number:value` pairs each row has, and all their numbers and values, parsed as one CSV."""
    features = sheet.table["features"].chunk(0)
    parsed = _parse(features)
    if parsed is None:
        bad = [_parse(features[row : row + 1]) is None for row in range(len(features))]
        sheet.refuse(bad, "features must be pairs of numbers like `1:0.5 2:7`.")
        raise InputError(f"{sheet.source} has features that cannot be read.")
    counts, places, numbers = parsed
    if len(places) and (places.min() < 0 or places.max() > MAX_FEATURES or np.isinf(numbers).any()):
        bad_pairs = (places < 0) | (places > MAX_FEATURES) | np.isinf(numbers)
        bad_rows = np.isin(np.arange(len(sheet)), np.repeat(np.arange(len(sheet)), counts)[bad_pairs])
        sheet.refuse(bad_rows, f"feature numbers run from 0 to the limit of {MAX_FEATURES:,}, and values are finite.")
    return parsed


def _parse(features: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    import polars as pl

    together = pa.LargeListArray.from_arrays([0, len(features)], features)
    text = pc.binary_join(together, pa.scalar(" ", pa.large_string()))[0].as_buffer()
    lines = b"".join([b"place:value\n", text]).translate(_SPACES_TO_LINES)
    try:
        pairs = pl.read_csv(lines, separator=":", quote_char=None, schema={"place": pl.Int32, "value": pl.Float32})
    except pl.exceptions.PolarsError:
        return None
    colons = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(":"))
    if any(len(pairs) - column.null_count() != len(colons) for column in pairs.iter_columns()):
        return None
    pairs = pairs.drop_nulls() if len(pairs) > len(colons) else pairs
    if len(pairs) != len(colons):
        return None
    ends = np.cumsum(pc.binary_length(features).to_numpy() + 1)
    return np.diff(np.searchsorted(colons, ends), prepend=0), pairs["place"].to_numpy(), pairs["value"].to_numpy()


def _dense(sheet: Sheet, counts: np.ndarray, places: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, bool]:
    """A row for each feature number from 0, and whether that number is used. An absent feature is 0."""
    block = np.zeros((places.max(initial=0) + 1, len(sheet)), np.float32)
    pattern = places[: counts[0]]
    rectangular = (counts == counts[0]).all() and (np.diff(pattern) > 0).all()
    if rectangular and (places.reshape(len(sheet), -1) == pattern).all():
        block[pattern] = numbers.reshape(len(sheet), -1).T
    else:
        rows = np.repeat(np.arange(len(sheet)), counts)
        cells = np.sort(rows * len(block) + places)
        twice = cells[1:][np.diff(cells) == 0] // len(block)
        sheet.refuse(np.isin(np.arange(len(sheet)), twice), "a feature number comes twice.")
        block[places, rows] = numbers
    return block, bool((places == 0).any())


def _fixed_columns(sheet: Sheet, *, ours: bool) -> pa.Table:
    ids, rests = ranklib.split_comments(sheet.table["comment"])
    grades = sheet.numbers("grade")
    if not ours:
        doc_ids = pc.if_else(pc.equal(ids, ""), None, ids)
        return pa.table({"query_id": sheet.ids("qid"), "doc_id": doc_ids, "relevance": grades})
    try:
        details = [parse_record(text or "") for text in rests.to_pylist()]
    except ValueError as error:
        raise InputError(f"{sheet.where(0)} or below: a row's comment is damaged, {error}.") from error
    table = typed_columns(sheet_of_records(details, sheet.source, sheet.lines.tolist(), "line"))
    if "judged" in table.column_names:
        grades[~table["judged"].to_numpy()] = np.nan
    return table.add_column(min(3, table.num_columns), "relevance", pa.array(grades))


@contextmanager
def writer(stream: IO[bytes], schema: pa.Schema, folder: Path, attrs: Callable[[], str | None]) -> Iterator[Callable]:
    """Rows wait in a temporary file, since the comments that list the queries go above them."""
    features = [name for name in schema.names if name not in FIXED_COLUMNS]
    qids: dict[str, str] = {}
    texts: dict[str, str] = {}

    def write(rows: pa.Table) -> None:
        codes, ids = factorize(rows["query_id"])
        # Other tools need the queries numbered from 1.
        numbers = [qids.setdefault(query_id, str(len(qids) + 1)) for query_id in ids.to_pylist()]
        if "query" in rows.column_names:
            firsts = rows["query"].take(np.unique(codes, return_index=True)[1]).to_pylist()
            texts.update((number, text) for number, text in zip(numbers, firsts, strict=True) if text)
        body.write(_lines(rows, pa.array(numbers).take(codes), features))

    with tempfile.TemporaryFile(dir=folder) as body:
        yield write
        stored = json.dumps({"features": features, "attrs": attrs()})
        stream.write(f"{ranklib.ATTRS_COMMENT}{stored}\n{ranklib.query_lines(texts)}".encode())
        body.seek(0)
        shutil.copyfileobj(body, stream)


def _lines(rows: pa.Table, qids: pa.Array, features: list[str]) -> bytes:
    """An unjudged row has the grade 0. Each row's comment holds its id, then its fixed columns as JSON."""
    details = {name: iso_dates(rows[name]) for name in FIXED_COLUMNS if name in rows.column_names}
    details.setdefault("judged", details.pop("relevance").is_valid())
    parts = [pc.fill_null(rows["relevance"], 0), " qid:", qids]
    for number, name in enumerate(features, 1):
        parts += [f" {number}:", pc.fill_null(rows[name].cast(pa.float32(), safe=False), 0)]
    parts += [" # ", pc.replace_substring_regex(rows["doc_id"].cast(pa.string()), r"\s", "_"), "\t"]
    parts.append(pa.array([dump_json(record) for record in pa.table(details).to_pylist()]))
    texts = [part if isinstance(part, str) else part.cast(pa.string()) for part in parts]
    return joined_lines(pc.binary_join_element_wise(*texts, ""))
