"""Combining several ratings of one query-document pair."""

import re

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import choose
from ltr_plugin.core.frames import MODEL_COLUMNS, MODEL_GRADE, MODEL_NAME, graded_by_model, parameter_columns
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.io.tables import name_key
from ltr_plugin.io.tables.cells import cell_text

RULES = dict.fromkeys(("mean", "median", "max", "min", "last"))

_ABOUT_A_RATING = re.compile(r"judge|rater|rating|user|annotator|assessor|worker|name|email|note|comment|time|at$|id$")
_HASH_FROM_ROWS = 1_000_000
_SHOWN_CONFLICTS = 10


def combine_repeats(ratings: pd.DataFrame, queries: np.ndarray, rule: str) -> tuple[pd.DataFrame, JsonObject]:
    """One row a pair, where the pair first came, and an account of the pairs whose ratings disagreed.

    A model's rating counts only where no other exists, and is otherwise kept beside it. The mean is weighted by
    `weight`; the pair keeps its highest weight and its latest date.
    """
    choose(RULES, rule, "rule for --combine")
    keys = _pair_keys(ratings["doc_id"], queries, exact=len(ratings) < _HASH_FROM_ROWS)
    if np.diff(np.sort(keys)).all():
        return ratings, {}
    repeats = ratings[pd.Series(keys).duplicated(keep=False).to_numpy()]
    pair = pd.Series(_pair_keys(repeats["doc_id"], queries[repeats.index], exact=True), repeats.index)
    places = pair.drop_duplicates()
    _warn_of_variants(repeats, pair)
    beside = _outranked(repeats, pair)
    counted = repeats[~beside]
    groups = counted.groupby(pair[counted.index], sort=False)
    lowest, highest = groups["relevance"].min(), groups["relevance"].max()
    merged = groups.first().assign(relevance=groups["relevance"].agg(rule))
    if beside.any():
        models = repeats[beside].groupby(pair[beside])
        merged[MODEL_GRADE], merged[MODEL_NAME] = models["relevance"].agg(rule), models["labelled_by"].last()
    if "weight" in counted.columns:
        merged["weight"] = groups["weight"].max()
        if rule == "mean":
            sums = (counted["relevance"] * counted["weight"]).groupby(pair[counted.index], sort=False).sum()
            merged["relevance"] = (sums / groups["weight"].sum()).fillna(merged["relevance"])
    if "date" in counted.columns:
        merged["date"] = groups["date"].max()
    merged["relevance"] = merged["relevance"].clip(lowest, highest)
    conflicts = _conflicts(merged.assign(lowest=lowest, highest=highest)[lowest < highest])
    merged = merged.loc[places.to_numpy()].set_axis(places.index)
    return pd.concat([ratings.drop(repeats.index), merged]).sort_index().reset_index(drop=True), conflicts


def latest_ratings(rows: pd.DataFrame) -> pd.DataFrame:
    """Each pair's last row, where a model's grade never replaces people's but goes beside it."""
    pair = rows.groupby(["query_id", "doc_id"], sort=False).ngroup()
    beside = _outranked(rows, pair)
    kept = rows[~beside][~pair[~beside].duplicated(keep="last")]
    models = rows.reindex(columns=MODEL_COLUMNS).astype({MODEL_GRADE: float, MODEL_NAME: object})
    if beside.any():
        models.loc[beside] = rows.loc[beside, ["relevance", "labelled_by"]].set_axis(MODEL_COLUMNS, axis=1)
    if models[MODEL_GRADE].isna().all():
        return kept
    return kept.assign(**models.groupby(pair).transform("last"))


def _outranked(ratings: pd.DataFrame, pair: pd.Series) -> pd.Series:
    """Which ratings are a model's, of a pair that people rated too."""
    by_model = pd.Series(graded_by_model(ratings), ratings.index)
    return by_model & ~by_model.groupby(pair).transform("all")


def _pair_keys(doc_ids: pd.Series, queries: np.ndarray, *, exact: bool) -> np.ndarray:
    """A number for each pair. Unless exact, two pairs may very rarely share one."""
    if exact:
        return queries.astype(np.int64) << 32 | pd.factorize(doc_ids)[0]
    import polars as pl

    return pl.Series(doc_ids).hash().to_numpy() + queries.astype(np.uint64)


def _conflicts(pairs: pd.DataFrame) -> JsonObject:
    widest = pairs.loc[(pairs["highest"] - pairs["lowest"]).nlargest(_SHOWN_CONFLICTS).index]
    shown = widest[["query_id", "doc_id", "lowest", "highest"]].to_dict("records")
    return {"count": len(pairs), "widest": shown} if len(pairs) else {}


def _warn_of_variants(repeats: pd.DataFrame, pair: pd.Series) -> None:
    for column in parameter_columns(repeats):
        values = repeats[column].map(cell_text) if repeats[column].dtype == object else repeats[column]
        if not _ABOUT_A_RATING.search(name_key(column)) and (values.groupby(pair).nunique() > 1).any():
            log.warning(
                f"Ratings of one pair that differ in '{column}' were combined. If they belong to different "
                "searches, give each its own query_id."
            )
