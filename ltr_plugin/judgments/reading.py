"""Reading judgments in any format, told from the content."""

from collections import Counter
from collections.abc import Collection, Mapping

import pandas as pd

from ltr_plugin.core.files import PathLike
from ltr_plugin.core.ranklib import is_ranklib
from ltr_plugin.core.sheets import Sheet, read_sheet, sheet_of_frame
from ltr_plugin.core.sheets.reading import table_format
from ltr_plugin.judgments.cleaning import ratings_of
from ltr_plugin.judgments.columns import KNOWN, NAMES, find_columns
from ltr_plugin.judgments.formats import exports, ranklib, trec
from ltr_plugin.judgments.query_texts import Queries, queries_beside, read_query_texts
from ltr_plugin.judgments.repeats import combine_repeats

BLANK = "blank rating"
REPEATED = "repeated pair, combined"


def read_judgments(
    path: PathLike,
    *,
    queries: Queries | None = None,
    columns: Mapping[str, str] | None = None,
    grades: Mapping[str, float] | None = None,
    combine: str = "mean",
    parameters: Collection[str] = (),
) -> pd.DataFrame:
    """Read a file of judgments; the options and the result are those of `clean_judgments`."""
    sheet = _sheet_of_file(path, [*KNOWN, *(columns or {}).values()])
    if queries is None and not sheet.find(*NAMES["query"]):
        queries = queries_beside(path)
    return clean_judgments(
        sheet, queries=queries, columns=columns, grades=grades, combine=combine, parameters=parameters
    )


def clean_judgments(
    table: pd.DataFrame | Sheet,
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
    earlier = table.attrs if isinstance(table, pd.DataFrame) else {}
    sheet = sheet_of_frame(table, "The judgments") if isinstance(table, pd.DataFrame) else table
    texts = None if queries is None else read_query_texts(queries)
    found = find_columns(sheet, columns or {}, parameters)
    ratings, query_numbers, blank = ratings_of(sheet, found, grades or {}, texts, parameters)
    judgments, conflicts = combine_repeats(ratings, query_numbers, combine)
    dropped = Counter(earlier.get("dropped")) + Counter({BLANK: blank, REPEATED: len(ratings) - len(judgments)})
    judgments.attrs = {**earlier, "dropped": dict(dropped)} | ({"conflicts": conflicts} if conflicts else {})
    return judgments


def _sheet_of_file(path: PathLike, known: Collection[str]) -> Sheet:
    form = table_format(path)
    if form == "json":
        return exports.read(path)
    if form == "delimited" and is_ranklib(path):
        return ranklib.read(path)
    if form == "delimited" and (fields := trec.fields_of(path, known)):
        return trec.read(path, fields)
    return read_sheet(path, known)
