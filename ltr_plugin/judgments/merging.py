"""Fitting new grades to the judgments that they are added to."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.core.progress import log
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.io.tables.cells import cell_text
from ltr_plugin.judgments.repeats import latest_ratings


def naming_parameters(sheet: pd.DataFrame) -> list[str]:
    """Those that its query ids were made from, as in `lamp | country=de`, since the judgments had no ids."""
    ids = " | " + sheet["query_id"].drop_duplicates()
    return [name for name in parameter_columns(sheet) if ids.str.contains(f" | {name}=", regex=False).any()]


def merged(first: pd.DataFrame, sheets: Sequence[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """One row a pair. Each sheet comes with its name."""
    rows = first
    for name, sheet in sheets:
        _warn_of_other_scale(first, sheet, name)
        sheet = sheet.assign(query_id=_known_ids(rows, sheet, name))
        rows = pd.concat([rows, _fitted(rows, sheet, name)], ignore_index=True)
    kept = latest_ratings(rows)
    if "date" in rows.columns:  # a query keeps its place in time, even if all its grades are replaced
        undated = kept["date"].groupby(kept["query_id"]).transform("count") == 0
        dates = rows["date"].groupby(rows["query_id"]).transform("max")
        kept = kept.assign(date=kept["date"].mask(undated, dates))
    return kept


def _known_ids(known: pd.DataFrame, sheet: pd.DataFrame, name: str) -> pd.Series:
    """The sheet's query ids. Where either file had none, a query is found by its text and parameters."""
    shared = [column for column in parameter_columns(sheet) if column in known.columns and _by_query(known, column)]
    theirs, ours = (_queries(frame, shared) for frame in (known, sheet))
    by_text, found = defaultdict(list), {}
    for query_id, (text, _, _) in theirs.items():
        by_text[text].append(query_id)
    for query_id, (text, made_up, values) in ours.items():
        same = [
            other
            for other in (by_text[text] if text is not None and query_id not in theirs else ())
            if (made_up or theirs[other][1]) and _agree(values, theirs[other][2], needed=not text)
        ]
        if len(same) > 1:
            raise InputError(
                f"{name}: the query '{query_id}' could be '{same[0]}' or '{same[1]}' of the judgments. "
                "Give it one of those ids in a query_id column."
            )
        found[query_id] = same[0] if same else query_id
    return sheet["query_id"].map(found)


def _queries(frame: pd.DataFrame, parameters: list[str]) -> dict[str, tuple[str | None, bool, list[str | None]]]:
    """For each id: the text, whether the id was made from that or from parameters, and the parameters' values."""
    first = frame[["query_id", "query", *parameters]].groupby("query_id", sort=False).first().astype(object)
    return {
        query_id: (
            text and normalize_query(text, "lookup"),
            query_id == text or query_id.startswith(f"{text} | ") or (text == "" and "=" in query_id),
            list(map(cell_text, values)),
        )
        for query_id, text, *values in first.where(first.notna(), None).itertuples()
    }


def _agree(ours: list[str | None], theirs: list[str | None], needed: bool) -> bool:
    """Whether the values that both give are equal. A page has no text, so for it some are `needed`."""
    equal = [one == other for one, other in zip(ours, theirs, strict=True) if None not in (one, other)]
    return all(equal) and bool(equal or not needed)


def _by_query(frame: pd.DataFrame, column: str) -> bool:
    """Whether it has one value for each query."""
    values = frame[column].map(cell_text, na_action="ignore") if frame[column].dtype == object else frame[column]
    return values.groupby(frame["query_id"]).nunique().max() <= 1


def _fitted(known: pd.DataFrame, sheet: pd.DataFrame, name: str) -> pd.DataFrame:
    """New grades for known queries leave those queries as they are: the same parameters, and the same weight."""
    is_known = sheet["query_id"].isin(known["query_id"].unique())  # pandas converts each given value by itself
    if is_known.all() and (extra := [column for column in parameter_columns(sheet) if column not in known.columns]):
        log.info(f"Columns of {name} left out, since the judgments lack them: {', '.join(extra)}.")
        sheet = sheet.drop(columns=extra)
    # With one row a query, nothing tells a query's columns from a document's.
    own = [*parameter_columns(known), *{"weight"} - {*sheet.columns}] if known["query_id"].duplicated().any() else []
    own = [column for column in own if column in known.columns and _by_query(known, column)]
    given = known.groupby("query_id")[["query", *own]].first().reindex(sheet["query_id"]).set_axis(sheet.index)
    if not is_known.all():
        given = given.astype(object).where(is_known, sheet.reindex(columns=given.columns), axis=0)
    return sheet.assign(**{column: given[column] for column in own}, query=sheet["query"].fillna(given["query"]))


def _warn_of_other_scale(first: pd.DataFrame, sheet: pd.DataFrame, name: str) -> None:
    top, highest = first["relevance"].max(), sheet["relevance"].max()
    if highest > top:
        log.warning(f"{name} has grades up to {highest:g}, and the judgments up to {top:g}. Is it on their scale?")
