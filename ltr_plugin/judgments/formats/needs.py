"""What a format needs of the judgments that are written to it."""

from collections.abc import Iterator

import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import Query, queries_of
from ltr_plugin.io.tables.cells import abbreviate


def whole_grades(judgments: pd.DataFrame, tool: str) -> pd.DataFrame:
    grades = judgments["relevance"]
    if len(fractions := grades[grades % 1 != 0]):
        raise InputError(
            f"{tool} takes whole grades, not {fractions.iloc[0]:g}. Give `judgments convert` --scale 1 to round them, "
            "or --scale 10 to multiply them first."
        )
    return judgments.assign(relevance=grades.astype("int64"))


def one_word_ids(judgments: pd.DataFrame, tool: str) -> None:
    ids = judgments["doc_id"]
    if len(spaced := ids[ids.str.contains(r"\s")]):
        raise InputError(f"{tool} cannot hold the id '{abbreviate(spaced.iloc[0])}', which has a space. Write CSV.")


def numbered(judgments: pd.DataFrame, allowed: str) -> pd.DataFrame:
    """The queries numbered from 1, unless all their ids match the pattern."""
    codes, ids = pd.factorize(judgments["query_id"])
    return judgments if ids.str.fullmatch(allowed).all() else judgments.assign(query_id=(codes + 1).astype(str))


def texts_by_id(judgments: pd.DataFrame) -> dict[str, str]:
    firsts = judgments.dropna(subset="query").drop_duplicates("query_id")
    return dict(zip(firsts["query_id"].tolist(), firsts["query"].tolist(), strict=True))


def by_query(judgments: pd.DataFrame) -> Iterator[tuple[Query, list[tuple[str, float]]]]:
    """Each query, which must have a text, with its documents and their grades."""
    pairs = list(zip(judgments["doc_id"].tolist(), judgments["relevance"].tolist(), strict=True))
    rows = judgments.groupby("query_id", sort=False).indices
    for query in queries_of(judgments):
        yield query, [pairs[row] for row in rows[query.id]]


def distinct_texts(judgments: pd.DataFrame, tool: str) -> None:
    """A format that knows a query by its text alone would join two queries with one text."""
    texts = pd.Series([query.text for query in queries_of(judgments)])
    if len(twice := texts[texts.duplicated()]):
        raise InputError(
            f"{tool} has no query ids, and two queries have the text '{abbreviate(twice.iloc[0])}'. Write CSV."
        )
