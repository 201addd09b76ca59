"""Choosing which unjudged documents to grade next."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from ltr_plugin.core.frames import INFERRED, parameter_columns
from ltr_plugin.core.groups import NO_GROUP
from ltr_plugin.evaluation.lists import Qrels, ResultLists

SHEET_COLUMNS = ("query_id", "query", "doc_id", "title", "relevance", "ranked_by")
READING_AIDS = ("title", "ranked_by")
PAGE, DEEPEST = 10, 50


def unjudged_pool(judged: Qrels, lists: Mapping[str, ResultLists], depth: int) -> pl.DataFrame:
    """The unjudged hits in the systems' top `depth`, as `query, doc_id, rank, ranked_by`. `rank` is a hit's best.

    Those on a system's first page lead, since the figures need them too. A hit teaches the more, the greater the
    ratio of its worst rank to its best. Past the page, a ratio below 2 counts as agreement, and ties are drawn by
    lot: the next few ranks are much like the page, and teach less. Of collapsed lists, a group is listed once.
    """
    item = "group" if judged.by_group else "doc_id"
    hits = pl.concat(
        found.top(depth)
        .filter(pl.col("grade").is_null())
        .unique(["query", item], keep="first", maintain_order=True)
        .with_columns(system=pl.lit(name))
        for name, found in lists.items()
    )
    rank = pl.col("rank")
    pool = hits.group_by("query", item=item, maintain_order=True).agg(
        pl.col("doc_id").get(rank.arg_min()),
        rank.min(),
        ratio=pl.when(pl.len() == len(lists)).then(rank.max()).otherwise(depth + 1) / rank.min(),
        ranked_by=pl.format("{} #{}", "system", "rank").str.join(", "),
    )
    ratio = pl.when(rank > PAGE).then(pl.col("ratio").floor()).otherwise("ratio")
    lot = pl.int_range(pl.len()).shuffle(seed=0)
    order = [rank > PAGE, -ratio, rank.clip(upper_bound=PAGE), lot]
    return pool.sort(order).select("query", "doc_id", "rank", "ranked_by")


def blank_sheet(judged: Qrels, pairs: pl.DataFrame) -> pd.DataFrame:
    """Pairs of `query` number and `doc_id` as judgments with no grade, each with its query's parameters."""
    left_out = (*SHEET_COLUMNS, *judged.frame.attrs.get(INFERRED, ()))
    others = [column for column in parameter_columns(judged.frame) if column not in left_out]
    parameters = [column for column in others if judged.cells(column).nunique().max() <= 1]
    described = [column for column in ("query_id", "query", *parameters) if column in judged.frame.columns]
    queries = judged.frame[described].groupby(judged.pairs["query"].to_numpy()).first()
    sheet = queries.iloc[pairs["query"].to_numpy()].reset_index(drop=True)
    sheet = sheet.assign(doc_id=_judged_ids(judged, pairs["doc_id"]).to_pandas(), title="", relevance=float("nan"))
    if "ranked_by" in pairs.columns:
        sheet["ranked_by"] = pairs["ranked_by"].to_pandas()
    return sheet[[column for column in (*SHEET_COLUMNS, *parameters) if column in sheet.columns]]


def _judged_ids(judged: Qrels, doc_ids: pl.Series) -> pl.Series:
    """Where the judgments name groups, so do new ones: among them, a document's id could be read as a group's."""
    if not judged.by_group or 2 * len(judged.by_group.own) >= len(judged.pairs):
        return doc_ids
    groups = judged.by_group.groups.of(doc_ids.unique().to_list())
    return doc_ids.replace({doc_id: group for doc_id, group in groups.items() if group != NO_GROUP})
