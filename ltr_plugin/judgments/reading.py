"""Reading judgments in any format, which is detected from the content."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TypedDict, Unpack

import pandas as pd

from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import MODEL_GRADE
from ltr_plugin.io.ranklib import is_ranklib
from ltr_plugin.io.tables import Sheet, read_sheet, sheet_of_frame, stream_sheets
from ltr_plugin.io.tables.reading import table_format, whole_sheet
from ltr_plugin.judgments.cleaning import ratings_of
from ltr_plugin.judgments.columns import KNOWN, NAMES, find_columns
from ltr_plugin.judgments.formats import exports, ranklib, trec
from ltr_plugin.judgments.query_texts import Queries, queries_beside, read_query_texts
from ltr_plugin.judgments.repeats import combine_repeats

BLANK = "blank rating"
REPEATED = "repeated pair, combined"


class ReadOptions(TypedDict, total=False):
    queries: Queries | None
    columns: Mapping[str, str] | None
    grades: Mapping[str, float] | None
    combine: str
    parameters: Collection[str]


def read_judgments(
    path: PathLike,
    *,
    queries: Queries | None = None,
    columns: Mapping[str, str] | None = None,
    grades: Mapping[str, float] | None = None,
    combine: str = "mean",
    parameters: Collection[str] = (),
) -> pd.DataFrame:
    """One row a pair: `query_id, query, doc_id, relevance`, then any other columns.

    `queries` gives texts for ids. `columns` names unusual columns, as {"doc_id": "Article"}. `grades` gives
    words their grades. `combine` is the rule for a pair that is rated several times. `parameters` names the
    columns that features read. `attrs["dropped"]` counts the rows left out, by reason.
    """
    sheet = whole_sheet(path, stream_judgments(path, columns))
    return Cleaner(sheet, path, queries, columns, grades, combine, parameters)(sheet)


def clean_judgments(table: pd.DataFrame, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """As `read_judgments`, for a frame."""
    sheet = sheet_of_frame(table, "The judgments")
    judgments = Cleaner(sheet, None, **options)(sheet)
    dropped = Counter(table.attrs.get("dropped")) + Counter(judgments.attrs["dropped"])
    judgments.attrs = {**table.attrs, **judgments.attrs, "dropped": dict(dropped)}
    return judgments


class Cleaner:
    """Works out how to read a table from `sample`. Call it on all the rows, or on those of some queries."""

    def __init__(
        self,
        sample: Sheet,
        path: PathLike | None,
        queries: Queries | None = None,
        columns: Mapping[str, str] | None = None,
        grades: Mapping[str, float] | None = None,
        combine: str = "mean",
        parameters: Collection[str] = (),
    ) -> None:
        if path and queries is None and not sample.find(*NAMES["query"]):
            queries = queries_beside(path)
        self.texts = None if queries is None else read_query_texts(queries)
        self.columns = find_columns(sample, columns or {}, parameters)
        self.words, self.combine, self.parameters = grades or {}, combine, parameters

    def __call__(self, sheet: Sheet) -> pd.DataFrame:
        ratings, query_numbers, blank = ratings_of(sheet, self.columns, self.words, self.texts, self.parameters)
        judgments, conflicts = combine_repeats(ratings, query_numbers, self.combine)
        kept = len(judgments) + (int(judgments[MODEL_GRADE].count()) if MODEL_GRADE in judgments.columns else 0)
        dropped = +Counter({BLANK: blank, REPEATED: len(ratings) - kept})
        judgments.attrs = {"dropped": dict(dropped)} | ({"conflicts": conflicts} if conflicts else {})
        return judgments


def stream_judgments(path: PathLike, columns: Mapping[str, str] | None) -> Iterator[Sheet]:
    """The file's rows as they stand, in batches that have the same columns."""
    form, known = table_format(path), [*KNOWN, *(columns or {}).values()]
    if form == "json":
        yield exports.read(path)
    elif Path(path).is_dir():
        yield read_sheet(path, known)
    elif form == "delimited" and is_ranklib(path):
        yield ranklib.read(path)
    elif form == "delimited" and (fields := trec.fields_of(path, known)):
        yield from trec.stream(path, fields)
    else:
        yield from stream_sheets(path, known)
