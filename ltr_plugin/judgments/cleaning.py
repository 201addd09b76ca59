"""Turning the rows of a table into checked ratings."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import MODEL_GRADE, MODEL_LABEL, MODEL_NAME
from ltr_plugin.core.progress import log
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.io.tables import Sheet
from ltr_plugin.io.tables.cells import abbreviate, factorize, is_text, to_text
from ltr_plugin.judgments.columns import Columns
from ltr_plugin.judgments.pages import page_columns, page_names

_GRADE_HINT = "Give words their grades, as in --grade Exact=3 --grade Partial=1."
_FEW_QUERIES = 20
_BINARY_WORDS = [
    {"true": 1.0, "false": 0.0},
    {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0},
    {"relevant": 1.0, "irrelevant": 0.0, "not relevant": 0.0},
]


def ratings_of(
    sheet: Sheet,
    columns: Columns,
    words: Mapping[str, float],
    texts: Mapping[str, str] | None,
    parameters: Collection[str],
) -> tuple[pd.DataFrame, np.ndarray, int]:
    """One row for each rating, the number of each row's query, and how many rows had no rating."""
    grades = grades_of(sheet, columns, words)
    rated = ~np.isnan(grades)
    blank = int(len(sheet) - rated.any(axis=1).sum())
    if blank == len(sheet):
        raise InputError(f"{sheet.source} has no judgments" + (": every grade is blank." if blank else "."))
    if rated.shape[1] > 1 or blank:
        rows = np.nonzero(rated)[0]
        sheet = replace(sheet, table=sheet.table.take(rows), lines=sheet.lines[rows])
    roles = columns.roles
    others = {name: _kept(sheet, column) for column, name in columns.others.items()}
    query_ids, queries, codes = _searches(sheet, columns, texts, others, parameters)
    found = {"query_id": query_ids, "query": queries, "doc_id": sheet.ids(roles["doc_id"]), "relevance": grades[rated]}
    _warn_of_float_ids(found["doc_id"], sheet.source)
    if "weight" in roles:
        found["weight"] = np.nan_to_num(sheet.numbers(roles["weight"]), nan=1.0)
        sheet.refuse(found["weight"] < 0, "the weight is negative.")
    if "date" in roles:
        found["date"] = _dates(sheet, roles["date"])
    if "labelled_by" in roles:
        found["labelled_by"] = sheet.text(roles["labelled_by"])
    if MODEL_GRADE in roles:
        of_model = np.nonzero(rated)[1] == len(columns.grades)
        found["labelled_by"] = pc.if_else(of_model, _model_labels(sheet, columns), found.get("labelled_by"))
    return pa.table(found | others).to_pandas(types_mapper=_whole_numbers, use_threads=False), codes, blank


def grades_of(sheet: Sheet, columns: Columns, words: Mapping[str, float]) -> np.ndarray:
    """A column for each rater, with NaN where blank. A model's that stands beside them comes last."""
    raters = [*columns.grades, *filter(None, [columns.roles.get(MODEL_GRADE)])]
    return np.column_stack([_grades(sheet, column, words) for column in raters])


def _model_labels(sheet: Sheet, columns: Columns) -> pa.Array:
    column = columns.roles.get(MODEL_NAME)
    names = sheet.text(column).to_pylist() if column else [None] * len(sheet)
    return pa.array([MODEL_LABEL + (name or "unnamed").removeprefix(MODEL_LABEL) for name in names], pa.large_string())


def _warn_of_float_ids(doc_ids: pa.ChunkedArray, source: str) -> None:
    if pc.all(pc.match_substring_regex(doc_ids[:1000], r"^\d+\.0$")).as_py():
        log.warning(f"The ids in {source} look like {doc_ids[0]}, as if saved as decimals. They are kept as typed.")


def _whole_numbers(kind: pa.DataType) -> pd.Int64Dtype | None:
    """Keep a parameter's whole numbers whole beside blanks."""
    return pd.Int64Dtype() if kind == pa.int64() else None


def _grades(sheet: Sheet, column: str, words: Mapping[str, float]) -> np.ndarray:
    if not words and is_text(sheet.table[column].type):
        first = next(iter(to_text(sheet.table[column][:1000]).drop_null().to_pylist()), "").lower()
        words = next((binary for binary in _BINARY_WORDS if first in binary), {})
    return sheet.numbers(column, words, _GRADE_HINT)


def _dates(sheet: Sheet, column: str) -> pa.ChunkedArray:
    try:
        return sheet.dates(column)
    except InputError as error:
        raise InputError(f"{error} To do without dates, add --column date=") from None


def _kept(sheet: Sheet, column: str) -> pa.ChunkedArray:
    values = sheet.table[column]
    return sheet.text(column) if is_text(values.type) or pa.types.is_dictionary(values.type) else values


def _searches(
    sheet: Sheet,
    columns: Columns,
    texts: Mapping[str, str] | None,
    others: Mapping[str, pa.ChunkedArray],
    parameters: Collection[str],
) -> tuple[pa.ChunkedArray, pa.Array, np.ndarray]:
    """As `_queries`, where a row with no text but with a parameter is a page. Its text is empty."""
    given = {name: others[name] for name in others if name in parameters}
    of_pages = {name: others[name] for name in page_columns(others, parameters)}
    column = columns.query_column(sheet)
    if column == columns.roles.get("query_id") or (column and texts is not None):
        ids, queries, codes = _queries(sheet, columns, texts, given)
        if queries.null_count and texts is None:
            pages = page_names(np.asarray(queries.is_null()), of_pages) != ""
            queries = pc.if_else(np.isin(codes, codes[pages]), pa.scalar("", queries.type), queries)
        return ids, queries, codes
    names = page_names(np.asarray(sheet.text(column).is_null()) if column else np.ones(len(sheet), bool), of_pages)
    worded, found = names == "", np.full(len(sheet), "", object)
    if not column:
        sheet.refuse(worded, f"it has no query, and no {' or '.join(map(repr, of_pages))}. Fill it in or delete it.")
    if worded.all():
        return _queries(sheet, columns, texts, given)
    if worded.any():
        own = _queries(sheet.filter(worded), columns, texts, {name: given[name].filter(worded) for name in given})
        names[worded], found[worded] = own[0].to_pylist(), own[1].to_pylist()
    ids = pa.array(names, pa.large_string())
    return ids, pa.array(found, pa.large_string()), factorize(ids)[0]


def _queries(
    sheet: Sheet, columns: Columns, texts: Mapping[str, str] | None, parameters: Mapping[str, pa.ChunkedArray]
) -> tuple[pa.ChunkedArray, pa.Array, np.ndarray]:
    """Each row's query id, text and number. With no id column, the text and its parameters are the id."""
    roles = columns.roles
    if columns.query_column(sheet) == roles.get("query_id") or texts is not None:
        ids = sheet.ids(roles.get("query_id") or roles["query"])
        codes, distinct_ids = factorize(ids)
        own = roles.get("query") if "query_id" in roles else None
        found = _own_texts(sheet, own, codes, distinct_ids)
        if texts is not None:
            found = _given_texts(distinct_ids.to_pylist(), found, texts, sheet.source)
        return ids, pa.array(found, pa.large_string()).take(codes), codes
    codes, spellings = factorize(sheet.ids(roles.get("query") or roles["query_id"]))
    normalized = [normalize_query(text, "search") for text in spellings.to_pylist()]
    merged, tidy = factorize(pa.array(normalized, pa.large_string()))
    codes = merged[codes]
    ids = queries = tidy.take(codes)
    for name, values in parameters.items():
        cells = to_text(values)
        variants = pd.DataFrame({"query": codes, "value": cells.to_pandas()}).dropna().drop_duplicates()
        if variants["query"].duplicated().any():
            label, nothing = (pa.scalar(text, pa.large_string()) for text in (f" | {name}=", ""))
            ids = pc.binary_join_element_wise(ids, label, pc.fill_null(cells, ""), nothing)
            codes, searches = factorize(ids)
            if len(searches) > max(_FEW_QUERIES, 0.8 * len(sheet)):
                raise InputError(
                    f"{sheet.source}: '{name}' is read as a parameter of the query, but differs from row to row. "
                    "Rename the column, or add a query_id column."
                )
    return ids, queries, codes


def _own_texts(sheet: Sheet, column: str | None, codes: np.ndarray, ids: pa.Array) -> list[str | None]:
    found: list[str | None] = [None] * len(ids)
    if not column or sheet.table[column].null_count == len(sheet):
        return found
    cells = sheet.text(column)
    filled = pc.fill_null(cells, "")
    changes = (np.diff(codes) != 0) | np.asarray(pc.not_equal(filled[1:], filled[:-1]), bool)
    rows = np.flatnonzero(np.concatenate([[True], changes]))
    spellings, _ = factorize(cells.take(rows))
    rows = rows[np.sort(np.unique(codes[rows].astype(np.int64) << 32 | spellings, return_index=True)[1])]
    for row, code, text in zip(rows.tolist(), codes[rows].tolist(), cells.take(rows).to_pylist(), strict=True):
        text, earlier = text and normalize_query(text, "search"), found[code]
        if earlier is None:
            found[code] = text
        elif text is not None and normalize_query(text, "split") != normalize_query(earlier, "split"):
            raise InputError(
                f"{sheet.where(row)}: the query '{ids[code]}' is '{abbreviate(text)}' here and "
                f"'{abbreviate(earlier)}' above. Give each text its own id."
            )
    return found


def _given_texts(ids: list[str], own: list[str | None], texts: Mapping[str, str], source: str) -> list[str | None]:
    # TREC's topic 051 is 51 in its qrels.
    unpadded = {query_id.lstrip("0"): text for query_id, text in texts.items() if query_id.isdigit()}
    given = [texts.get(query_id) or unpadded.get(query_id, "") for query_id in ids]
    found = [normalize_query(text, "search") or own_text for text, own_text in zip(given, own, strict=True)]
    absent = [query_id for query_id, text in zip(ids, found, strict=True) if text is None]
    if len(absent) == len(ids):
        raise InputError(f"The queries file has none of the query ids of {source}, such as '{abbreviate(ids[0])}'.")
    if absent:
        log.warning(
            f"The queries file has no text for {len(absent):,} of the queries, such as '{abbreviate(absent[0])}'."
        )
    return found
