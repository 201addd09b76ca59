"""A long file of judgments as parts of whole queries, kept on disk so that only one is ever in memory.

Rows are partitioned by a hash of their query, so they need not be sorted. Each part is a fair sample of the
file, and shows how its numbers and dates are spelled.
"""

import itertools
import shutil
import tempfile
import weakref
import zlib
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.core.files import PathLike
from ltr_plugin.core.progress import Advance, task
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.io.tables import Sheet
from ltr_plugin.io.tables.cells import factorize
from ltr_plugin.io.tables.reading import join_sheets, whole_sheet
from ltr_plugin.judgments.cleaning import grades_of
from ltr_plugin.judgments.reading import BLANK, Cleaner, ReadOptions, stream_judgments

WHOLE_UP_TO_ROWS = 500_000
_ROWS_A_PART = 250_000
_BUCKET_BITS = 6


class StoredParts:
    """Frames that can be iterated again and again. Their files go when this object does."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="ltr-plugin-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self._attrs: list[dict[Hashable, object]] = []

    def add(self, frame: pd.DataFrame) -> None:
        frame.to_feather(self.folder / f"part-{len(self._attrs)}")
        self._attrs.append(frame.attrs)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for number, attrs in enumerate(self._attrs):
            frame = pd.read_feather(self.folder / f"part-{number}")
            frame.attrs = attrs
            yield frame


def read_parts(path: PathLike, **options: Unpack[ReadOptions]) -> Iterable[pd.DataFrame]:
    """What `read_judgments` gives, in one frame or several. The whole file is checked before this returns."""
    batches, head = stream_judgments(path, options.get("columns")), []
    for batch in batches:
        head.append(batch)
        if sum(map(len, head)) > WHOLE_UP_TO_ROWS:
            break
    else:
        sheet = whole_sheet(path, head)
        return [Cleaner(sheet, path, **options)(sheet)]
    cleaner, parts = Cleaner(join_sheets(head), path, **options), StoredParts()
    layout = replace(head[-1], table=head[-1].table.schema.empty_table(), lines=np.zeros(0, np.int64))
    with task(f"Sorting {path} by query", unit="rows") as advance:
        # Free the batches that were read ahead as they are used.
        rest = itertools.chain((head.pop(0) for _ in range(len(head))), batches)
        buckets, blank, graded = _partition(rest, layout, cleaner, parts.folder, advance)
    with task(f"Checking {path}", graded, "rows") as advance:
        for sheet in _joined(buckets, layout):
            frame = cleaner(sheet)
            frame.attrs["dropped"] = dict(Counter({BLANK: blank}) + Counter(frame.attrs["dropped"]))
            parts.add(frame)
            blank = 0
            advance(len(sheet))
    return parts


def _partition(
    batches: Iterable[Sheet], layout: Sheet, cleaner: Cleaner, folder: Path, advance: Advance
) -> tuple[list[Path], int, int]:
    """Files of the graded rows, with their line numbers last; and how many rows had no grade, and how many had."""
    buckets, blank, key = [folder / f"bucket-{number}" for number in range(2**_BUCKET_BITS)], 0, ""
    schema, graded = layout.table.schema.append(pa.field("", pa.int64())), 0
    with ExitStack() as stack:
        writers = [stack.enter_context(pa.ipc.new_stream(bucket, schema)) for bucket in buckets]
        for batch in batches:
            sheet = batch.filter(~np.isnan(grades_of(batch, cleaner.columns, cleaner.words)).all(axis=1))
            blank, graded = blank + len(batch) - len(sheet), graded + len(sheet)
            advance(len(batch))
            if not len(sheet):
                continue
            key = key or cleaner.columns.query_column(sheet)
            codes, names = factorize(sheet.text(key).fill_null("") if key else pa.array([""] * len(sheet)))
            hashes = np.array([zlib.crc32(normalize_query(name, "search").encode()) for name in names.to_pylist()])
            bucket = (hashes >> 32 - _BUCKET_BITS).astype(np.uint8)[codes]
            rows = sheet.table.append_column("", pa.array(sheet.lines)).take(np.argsort(bucket, kind="stable"))
            sizes = np.bincount(bucket, minlength=len(buckets))
            for writer, end, size in zip(writers, sizes.cumsum(), sizes, strict=True):
                writer.write_table(rows.slice(end - size, size))
    return buckets, blank, graded


def _joined(buckets: Sequence[Path], layout: Sheet) -> Iterator[Sheet]:
    """Buckets joined into parts. If there is no row at all, that is one part."""
    waiting, given = [layout], False
    for bucket in buckets:
        with pa.OSFile(str(bucket)) as stream:
            rows = pa.ipc.open_stream(stream).read_all()
        bucket.unlink()
        waiting.append(replace(layout, table=rows.drop_columns(""), lines=rows[""].to_numpy()))
        size = sum(map(len, waiting))
        if size >= _ROWS_A_PART or (bucket == buckets[-1] and (size or not given)):
            yield join_sheets(waiting)
            waiting, given = [layout], True
