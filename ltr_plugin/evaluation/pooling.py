"""Choosing which unjudged documents to grade next."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.evaluation.lists import Qrels, ResultLists

SHEET_COLUMNS = ("query_id", "query", "doc_id", "title", "relevance", "ranked_by")
READING_AIDS = ("title", "ranked_by")


def unjudged_pool(judged: Qrels, lists: Mapping[str, ResultLists], depth: int) -> pd.DataFrame:
    """The unjudged hits in the systems' top `depth` as judgments with no grade, the most valuable first.

    A hit weighs 1 / log2(rank + 1) in a system's DCG, and 0 where the system does not show it. A grade's value
    is the mean of these weights, which is how far it moves the figures, plus their range, which is how far
    it moves the difference between the systems. Of collapsed lists, a group is listed once, by its best-ranked hit.
    """
    item = "group" if judged.by_group else "doc_id"
    hits = pl.concat(
        found.top(depth)
        .filter(pl.col("grade").is_null())
        .unique(["query", item], keep="first", maintain_order=True)
        .with_columns(system=pl.lit(name))
        for name, found in lists.items()
    )
    weight = 1 / (pl.col("rank") + 1).log(2)
    least = pl.when(pl.len() == len(lists)).then(weight.min()).otherwise(0)
    pool = (
        hits.group_by("query", item=item)
        .agg(
            pl.col("doc_id").get(pl.col("rank").arg_min()),
            value=(weight.sum() / len(lists) + weight.max() - least).round(9),
            ranked_by=pl.format("{} #{}", "system", "rank").str.join(", "),
        )
        .sort("value", "query", "doc_id", descending=[True, False, False])
    )
    return blank_sheet(judged, pool)


def blank_sheet(judged: Qrels, pairs: pl.DataFrame) -> pd.DataFrame:
    """Pairs of `query` number and `doc_id` as judgments with no grade, each with its query's parameters."""
    others = [column for column in parameter_columns(judged.frame) if column not in SHEET_COLUMNS]
    parameters = [column for column in others if judged.cells(column).nunique().max() <= 1]
    described = [column for column in ("query_id", "query", *parameters) if column in judged.frame.columns]
    queries = judged.frame[described].groupby(judged.pairs["query"].to_numpy()).first()
    sheet = queries.iloc[pairs["query"].to_numpy()].reset_index(drop=True)
    sheet = sheet.assign(doc_id=pairs["doc_id"].to_pandas(), title="", relevance=float("nan"))
    if "ranked_by" in pairs.columns:
        sheet["ranked_by"] = pairs["ranked_by"].to_pandas()
    return sheet[[column for column in (*SHEET_COLUMNS, *parameters) if column in sheet.columns]]
