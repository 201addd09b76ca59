"""The frames that flow between stages, checked on entry.

Judgments: `query_id, query, doc_id, relevance`, one row a pair. Optional: `weight` (confidence), `date`,
and `labelled_by` (`model:NAME` for a model's grades). Where a model also rated a pair that people did, theirs is
the `relevance`, and its own stands in `model_relevance` and `model_labelled_by`.
Any other column is a parameter of its query.
A category page is a query whose text is empty.
Run: `query_id, doc_id, score`, and `rank` from 1 where the order is known.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json, JsonMapping

if TYPE_CHECKING:  # a search needs no frame, and pandas takes long to import
    import pandas as pd

JUDGMENT_COLUMNS = ("query_id", "query", "doc_id", "relevance")
OPTIONAL_COLUMNS = ("weight", "date", "labelled_by")
MODEL_COLUMNS = MODEL_GRADE, MODEL_NAME = "model_relevance", "model_labelled_by"
MODEL_LABEL = "model:"
INFERRED = "inferred"
"""The key in judgments' `attrs` that names the parameter columns which the user did not give."""


@dataclass(frozen=True)
class Query:
    id: str
    text: str
    params: JsonMapping = field(default_factory=dict)


def require_columns(frame: pd.DataFrame, columns: Iterable[str], what: str) -> None:
    if missing := [column for column in columns if column not in frame.columns]:
        found = ", ".join(map(str, frame.columns[:30]))
        raise InputError(f"{what}: no column {', '.join(map(repr, missing))}. The columns are: {found}.")


def with_text_ids(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """The frame with `query_id` and `doc_id` as strings."""
    import pandas as pd

    for column in ("query_id", "doc_id"):
        values = frame[column]
        if values.hasnans:
            raise InputError(f"{what}: row {int(np.argmax(values.isna())) + 1} has no {column}.")
        if not isinstance(values.dtype, pd.StringDtype):
            whole = values.dtype.kind == "f" and (values % 1 == 0).all()
            frame = frame.assign(**{column: (values.astype("int64") if whole else values).astype("str")})
    return frame


def parameter_columns(judgments: pd.DataFrame) -> list[str]:
    fixed = JUDGMENT_COLUMNS + OPTIONAL_COLUMNS + MODEL_COLUMNS
    return [column for column in judgments.columns if column not in fixed]


def graded_by_model(judgments: pd.DataFrame) -> np.ndarray:
    """For each row, whether its `relevance` is a model's."""
    if "labelled_by" not in judgments.columns:
        return np.zeros(len(judgments), bool)
    return judgments["labelled_by"].astype("string").str.startswith(MODEL_LABEL, na=False).to_numpy(bool)


def model_labellers(frame: pd.DataFrame) -> list[str]:
    """The models whose grades are in these judgments or examples; figures from them must say so."""
    if "labelled_by" not in frame.columns:
        return []
    sources = map(str, frame["labelled_by"].dropna().unique())
    return sorted(source.removeprefix(MODEL_LABEL) for source in sources if source.startswith(MODEL_LABEL))


def queries_of(judgments: pd.DataFrame, parameters: Collection[str] = ()) -> list[Query]:
    """The distinct queries in order of appearance, with the values of these parameter columns."""
    if "query" not in judgments.columns or judgments["query"].hasnans:
        raise InputError(
            "The judgments give no text for some queries, so they cannot be searched. Add a `query` column, "
            "or name a file of ids and texts with --queries."
        )
    names = [column for column in parameter_columns(judgments) if column in parameters]
    cells = judgments[["query_id", "query"]].assign(**{name: judgments[name].map(_cell) for name in names})
    if not names and len(cells):  # most rows repeat the one above
        ids, texts = (cells[column].array for column in cells)
        cells = cells[
            np.append(True, np.asarray(ids[1:] != ids[:-1], bool) | np.asarray(texts[1:] != texts[:-1], bool))
        ]
    distinct = cells.groupby("query_id", sort=False).first()
    for column in ("query", *names):
        if len(rows := cells[["query_id", column]].dropna().drop_duplicates()) > distinct[column].count():
            query_id = rows["query_id"][rows["query_id"].duplicated()].iloc[0]
            raise InputError(
                f"Query '{query_id}' has more than one value of '{column}'. Give each variant its own query_id."
            )
    columns = [[parameter_value(cell) for cell in distinct[name].tolist()] for name in names]
    return [
        Query(query_id, str(text), dict(zip(names, values, strict=True)))
        for query_id, text, *values in zip(distinct.index.tolist(), distinct["query"].tolist(), *columns, strict=True)
    ]


def page_name(params: JsonMapping) -> str:
    """What a query with no text goes by. It is hashed in a model's `seen_queries`, so it may not change.

    >>> page_name({"shop": 7, "category": "tea", "brand": None})
    'category=tea | shop=7'
    """
    values = ((name, parameter_value(_cell(params[name]))) for name in sorted(params))
    texts = ((name, int(value) if isinstance(value, float) and value % 1 == 0 else value) for name, value in values)
    return " | ".join(f"{name}={text}" for name, text in texts if text not in (None, []))


def page_parameters(judgments: pd.DataFrame, parameters: Collection[str]) -> tuple[str, ...]:
    """Those of a first pass's parameters that tell these judgments' pages apart."""
    given = (name for name in parameter_columns(judgments) if name not in judgments.attrs.get(INFERRED, ()))
    return tuple(name for name in given if name in parameters) if judgments["query"].eq("").any() else ()


def query_names(queries: pd.DataFrame, parameters: Collection[str]) -> list[str]:
    """For a row of judgments or examples each: its text; else its page's name by these parameters; else its id."""
    names = queries["query"].tolist() if "query" in queries.columns else [""] * len(queries)
    blank = [place for place, text in enumerate(names) if not (isinstance(text, str) and text.strip())]
    rows = queries.iloc[blank].filter(["query_id", "params", *parameters]).to_dict("records")
    for place, row in zip(blank, rows, strict=True):
        params = json.loads(row["params"]) if parameters and "params" in row else row
        names[place] = page_name({name: params.get(name) for name in parameters}) or str(row["query_id"])
    return names


def _cell(value: object) -> Json:
    """Lists and objects as JSON text, so that cells can be compared."""
    import pandas as pd

    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    return None if pd.isna(value) or value == "" else value


def parameter_value(cell: Json) -> Json:
    """A cell as a parameter: a JSON list or object is parsed, and other text stays as typed."""
    import pandas as pd

    if pd.isna(cell):
        return None
    if isinstance(cell, str) and cell.lstrip()[:1] in ("[", "{"):
        try:
            return json.loads(cell)
        except ValueError:
            return cell
    return cell.isoformat() if isinstance(cell, pd.Timestamp) else cell
