"""The page on which a person grades a sheet's pairs, one at a time."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ltr_plugin.core.files import dump_json
from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.io.tables import sheet_of_frame
from ltr_plugin.io.tables.cells import abbreviate, cell_text, to_text
from ltr_plugin.io.tables.writing import delimited_header, delimited_rows
from ltr_plugin.report.page import render

MOST_PAIRS = 2000
_PAIRS_A_ROUND = 100
_LONGEST_PARAMETER = 300
_KEYS = "0123456789xyz"
_MARK = b"<title>Rate search results: "


def is_rating_page(path: Path) -> bool:
    with path.open("rb") as stream:
        return _MARK in stream.read(1000)


def rating_page(
    name: str, sheet: pd.DataFrame, documents: Mapping[str, Mapping[str, str]], scale: Sequence[float]
) -> str:
    """The first `MOST_PAIRS` of a sheet that has only the columns which its download is to have."""
    rows = _shuffled(sheet.iloc[:MOST_PAIRS]).drop(columns="relevance")
    table = sheet_of_frame(rows, name).table
    cells = {column: to_text(table[column]).to_pylist() for column in table.column_names}
    parameters = parameter_columns(rows)
    texts = cells.get("query", [None] * len(rows))
    pairs = [
        {
            "query": texts[row] or query_id,
            "parameters": [
                (each, abbreviate(cells[each][row], _LONGEST_PARAMETER)) for each in parameters if cells[each][row]
            ],
            "id": doc_id,
            "line": delimited_rows(table.slice(row, 1)).decode().removesuffix("\n"),
        }
        for row, (query_id, doc_id) in enumerate(zip(rows["query_id"], rows["doc_id"], strict=True))
    ]
    data = {
        # The browser keeps progress under this, so it is shared only by pages that ask the very same.
        "digest": hashlib.sha256(dump_json([name, pairs, list(scale)])).hexdigest()[:24],
        "file": f"{name}-rated.csv",
        "header": delimited_header([*table.column_names, "relevance"]).decode(),
        "pairs": pairs,
        "documents": [(doc_id, list(documents.get(doc_id, {}).items())) for doc_id in rows["doc_id"].unique()],
    }
    own_digits = all(grade in range(len(_KEYS)) for grade in scale)
    grades = [(cell_text(grade), _KEYS[int(grade) if own_digits else place]) for place, grade in enumerate(scale)]
    return render("rating.html", script="rating.js", name=name, data=data, grades=grades, in_sheet=len(sheet))


def _shuffled(sheet: pd.DataFrame) -> pd.DataFrame:
    """In rounds, so that whoever stops early has rated the top of the sheet. In each, a query's pairs come together.

    Their order follows from their ids alone, and so tells nothing of their ranks.
    """
    keys = pd.DataFrame(
        {
            "round": pd.RangeIndex(len(sheet)) // _PAIRS_A_ROUND,
            "query": pd.util.hash_pandas_object(sheet["query_id"], index=False).to_numpy(),
            "pair": pd.util.hash_pandas_object(sheet[["query_id", "doc_id"]], index=False).to_numpy(),
        }
    )
    return sheet.iloc[keys.sort_values(list(keys)).index].reset_index(drop=True)
