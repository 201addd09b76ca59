"""Examples: judged pairs and first-pass candidates with their feature values.

Rows of one query are adjacent. Columns: `query_id, query, doc_id`; `relevance` (NaN where unjudged);
`judged`; `rank` (from 1) and `score` in the first pass, both 0 for a row that is not among the logged
candidates; `params` (the query's parameters as JSON, where it has any); the
judgments' `weight`, `date` and `labelled_by`, where they had them; `collapse_group` and
`group_relevance`, where the first pass collapses (see groups.py); then one float32 column a feature.
`frame.attrs` carries their Origin as JSON text, which pandas keeps through slicing and Parquet.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import JUDGMENT_COLUMNS, OPTIONAL_COLUMNS, Query, require_columns
from ltr_plugin.core.groups import GROUP, GROUP_RELEVANCE, NO_GROUP, collapse_field
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.origin import Origin
from ltr_plugin.core.sources import OWN_SCORE

if TYPE_CHECKING:  # a search needs no frame, and pandas takes long to import
    import pandas as pd

ATTRS_KEY = "ltr_plugin"
FORMAT_VERSION = 1
FIXED_COLUMNS: tuple[str, ...] = (*JUDGMENT_COLUMNS, *OPTIONAL_COLUMNS, "judged", "rank", "score", "params")
FIXED_COLUMNS += (GROUP, GROUP_RELEVANCE, OWN_SCORE)


@dataclass(frozen=True)
class Dropped:
    """Judgments that gave no example: the count for each reason, and the ids behind it."""

    counts: Mapping[str, int] = field(default_factory=dict)
    ids: Mapping[str, Sequence[str]] = field(default_factory=dict)


def feature_column(name: str) -> str:
    """A feature's column: its name, set apart where a fixed column already has that name."""
    return f"feature:{name}" if name in FIXED_COLUMNS else name


def feature_names(examples: pd.DataFrame) -> list[str]:
    """The features of the set that the frame still has; without an origin, every other column."""
    if origin := origin_of(examples):
        return [name for name in origin.featureset.names if feature_column(name) in examples.columns]
    return [str(column).removeprefix("feature:") for column in examples.columns if column not in FIXED_COLUMNS]


def feature_matrix(examples: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    """Float32 rows with the features in this order. No value counts as 0, as it does in the engine."""
    columns = [feature_column(name) for name in names]
    require_columns(examples, columns, "The examples")
    matrix = np.empty((len(examples), len(columns)), np.float32, order="F")
    for index, column in enumerate(columns):
        try:
            matrix[:, index] = examples[column].to_numpy(np.float32, na_value=0)
        except (TypeError, ValueError) as error:
            raise InputError(f"The examples' feature '{column}' is not all numbers: {error}.") from error
    return matrix


def example_queries(examples: pd.DataFrame) -> list[Query]:
    firsts = examples.drop_duplicates("query_id")
    params = firsts["params"].tolist() if "params" in firsts.columns else ["{}"] * len(firsts)
    return [
        Query(query_id, text, json.loads(values))
        for query_id, text, values in zip(firsts["query_id"].tolist(), firsts["query"].tolist(), params, strict=True)
    ]


def collapsed_on(examples: pd.DataFrame) -> str | None:
    """The field that the first pass collapses on, where the examples have groups."""
    origin = origin_of(examples)
    field = origin and collapse_field(origin.first_pass)
    if field and GROUP not in examples.columns:
        raise InputError(f"The first pass collapses on '{field}', but the examples have lost their column '{GROUP}'.")
    return field or (GROUP if GROUP in examples.columns else None)


def group_names(examples: pd.DataFrame) -> pd.Series:
    return examples[GROUP].astype("str").fillna(NO_GROUP)


def with_origin(examples: pd.DataFrame, origin: Origin, dropped: Dropped | None = None) -> pd.DataFrame:
    labelled = examples.copy(deep=False)
    labelled.attrs[ATTRS_KEY] = json.dumps(
        {"format": FORMAT_VERSION, "origin": origin.to_dict(), "dropped": vars(dropped or Dropped())}
    )
    return labelled


def origin_of(examples: pd.DataFrame) -> Origin | None:
    """Where the examples were logged; None for a plain LETOR file, whose model cannot be served."""
    return _parse(examples.attrs[ATTRS_KEY]) if ATTRS_KEY in examples.attrs else None


@lru_cache(maxsize=8)
def _parse(text: str) -> Origin:
    data: JsonObject = json.loads(text)
    if data["format"] > FORMAT_VERSION:
        raise InputError(f"These examples have format {data['format']}, from a later ltr-plugin. Upgrade it.")
    return Origin.from_dict(data["origin"])


def numbers_in(examples: pd.DataFrame, column: str, default: float, what: str = "The examples") -> np.ndarray:
    """A column's finite numbers, with `default` where it or a cell is missing."""
    if column not in examples.columns:
        return np.full(len(examples), default, np.float64)
    try:
        values = examples[column].to_numpy(np.float64, na_value=default)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what}: '{column}' is not all numbers ({error}).") from error
    if np.isinf(values).any():
        raise InputError(f"{what}: row {int(np.argmax(np.isinf(values))) + 1} has an infinite {column}.")
    return values
