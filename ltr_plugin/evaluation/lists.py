"""Putting a run's hits in order, and finding their grades.

Hits go by falling score, then by `rank` where the run has one, then by falling document id, as in
trec_eval. The order of the rows has no effect.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
import polars as pl
from pandas.api.typing import SeriesGroupBy

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import model_labellers, query_names, require_columns, with_text_ids
from ltr_plugin.core.groups import GROUP_RELEVANCE, Groups
from ltr_plugin.core.metrics.judged import judged as judged_shares
from ltr_plugin.core.metrics.rankings import Hits, Rankings, ranks_in_group
from ltr_plugin.core.progress import log
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.evaluation.collapsing import GroupGrades

Run: TypeAlias = pd.DataFrame | pl.DataFrame

_MIN_QUERIES_PER_JOIN = 10_000


@dataclass(frozen=True, eq=False)
class Qrels:
    """Judgments with their queries numbered from 0. `pairs` has `query, doc_id, grade`, in `frame`'s order.

    With `by_group`, lists are graded as collapsed ones.
    """

    frame: pd.DataFrame
    query_ids: pl.Series
    pairs: pl.DataFrame
    by_group: GroupGrades | None = None

    @classmethod
    def of(cls, judgments: "pd.DataFrame | Qrels") -> "Qrels":
        """From judgments with one row a pair."""
        if isinstance(judgments, Qrels):
            return judgments
        require_columns(judgments, ("query_id", "doc_id", "relevance"), "The judgments")
        frame = judgments.dropna(subset="relevance") if judgments["relevance"].hasnans else judgments
        if frame.empty:
            raise InputError("The judgments hold no grade, so there is nothing to evaluate against.")
        frame = with_text_ids(frame, "The judgments")
        ids = pl.from_pandas(frame[["query_id", "doc_id"]])
        query_ids = ids["query_id"].unique(maintain_order=True)
        grade = pl.Series(frame["relevance"].to_numpy(np.float64))
        return cls(frame, query_ids, ids.select(_numbered(query_ids), "doc_id", grade=grade))

    def collapsed(self, groups: Groups | None) -> "Qrels":
        if groups is None:
            return self
        given = self.frame[GROUP_RELEVANCE].to_numpy(np.float64) if GROUP_RELEVANCE in self.frame.columns else None
        return replace(self, by_group=GroupGrades.of(groups, self.pairs, given))

    @property
    def collapsed_on(self) -> str | None:
        return self.by_group.groups.field if self.by_group else None

    def __len__(self) -> int:
        return len(self.query_ids)

    @cached_property
    def queries(self) -> pd.DataFrame:
        """The first row of each query, in the order of their numbers."""
        return self.frame.iloc[np.flatnonzero(self.pairs["query"].is_first_distinct().to_numpy())]

    @cached_property
    def texts(self) -> list[str]:
        """Each query's text, or its id where it has none."""
        return query_names(self.queries, ())

    @cached_property
    def unranked(self) -> Rankings:
        """Every system's rankings are made from these, and share their ideal lists."""
        ideal = self.by_group.shared.select("query", grade="best") if self.by_group else self.pairs
        return Rankings.unranked(ideal["query"].to_numpy(), ideal["grade"].to_numpy())

    def graded(self, hits: pl.DataFrame) -> pl.DataFrame:
        """Hits that have a `query, doc_id, rank`, with a `grade` that is null where unjudged."""
        if self.by_group:
            return self.by_group.graded(hits)
        rows, judgments = _matches(hits, self)
        grades = np.full(len(hits), np.nan)
        grades[rows] = self.pairs["grade"].to_numpy()[judgments]
        return hits.with_columns(grade=pl.Series(grades, nan_to_null=True))

    def with_numbers(self, run: pl.DataFrame) -> pl.DataFrame:
        """The judged queries' rows, with their `query` number in place of the `query_id`."""
        places = run["query_id"].unique().to_frame().join(self._numbers, on="query_id")
        return run.join(places, on="query_id", maintain_order="left").drop("query_id")

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        return pl.DataFrame({"query_id": self.query_ids, "query": np.arange(len(self), dtype=np.int32)})

    def numbered(self, pairs: Iterable[tuple[str, str]]) -> pl.DataFrame:
        """`query, doc_id` for the ids of queries and documents."""
        rows = pl.DataFrame(list(pairs), {"query_id": pl.String, "doc_id": pl.String}, orient="row")
        return rows.select(_numbered(self.query_ids), "doc_id")

    def cells(self, column: str) -> SeriesGroupBy:
        """A column's cells as text, grouped by query number. Blanks are missing values."""
        require_columns(self.frame, [column], "The judgments")
        text = self.frame[column].astype(object).map(str, na_action="ignore")
        return text.mask(text == "").groupby(self.pairs["query"].to_numpy())

    @cached_property
    def without_relevant(self) -> int:
        return len(self) - self.pairs.filter(pl.col("grade") > 0)["query"].n_unique()

    @property
    def labellers(self) -> tuple[str, ...]:
        return tuple(model_labellers(self.frame))


@dataclass(frozen=True, eq=False)
class ResultLists:
    """A run's hits for the judged queries: `query, doc_id, rank`. Those of `of_parts` are not all there.

    `ignored` counts the run's queries that have no judgments. `repeated` counts judged documents listed again
    for one query: a repeat takes up its place and earns nothing. In a collapsed list, so does a group's second hit.
    """

    judged: Qrels
    hits: pl.DataFrame
    rankings: Rankings
    ignored: int
    repeated: int

    @classmethod
    def of(cls, judged: Qrels, run: "Run | ResultLists", what: str = "The run") -> "ResultLists":
        if isinstance(run, ResultLists):
            return run
        rows = run if isinstance(run, pl.DataFrame) else _checked(run, what)
        rows = rows.with_columns(_numbered(judged.query_ids))
        ignored = _unjudged_queries(rows)
        if len(ignored) and (numbers := _respelled(ignored, judged, by_text=rows["query"].null_count() == len(rows))):
            rows = _renumbered(rows, numbers)
            ignored = _unjudged_queries(rows)
        if len(ignored) and rows["query"].null_count() == len(rows):
            raise InputError(
                f"{what} and the judgments have no query in common. Its query ids look like '{ignored[0]}', "
                f"and theirs like '{judged.query_ids[0]}'."
            )
        hits = _ranked(rows.drop("query_id").drop_nulls("query"), what)
        return cls._of_hits(judged, hits, np.bincount(hits["query"].to_numpy(), minlength=len(judged)), len(ignored))

    @classmethod
    def of_parts(cls, judged: Qrels, parts: Iterable[pl.DataFrame], depth: int) -> "ResultLists":
        """From `graded` lists, some at a time. Below `depth`, only the hits that a grade bears on are kept."""
        counts = pl.col("grade").is_not_null()
        counts = counts.any().over("query", "group") if judged.by_group else counts
        kept, lengths = [], np.zeros(len(judged), np.int64)
        for part in parts:
            lengths += np.bincount(part["query"].to_numpy(), minlength=len(judged))
            hits = part.filter((pl.col("rank") <= depth) | counts)
            # A filtered column of text still holds all of its long ids, so it is copied.
            kept.append(
                hits.select("query", pl.Series("doc_id", hits["doc_id"].to_arrow()), pl.col("rank").cast(pl.Int32))
            )
        return cls._of_hits(judged, pl.concat(kept, rechunk=True), lengths)

    def regraded(self, judged: Qrels) -> "ResultLists":
        """By other grades for some of the same pairs."""
        return self._of_hits(judged, self.hits.select("query", "doc_id", "rank"), self.rankings.lengths)

    @classmethod
    def _of_hits(cls, judged: Qrels, hits: pl.DataFrame, lengths: np.ndarray, ignored: int = 0) -> "ResultLists":
        if judged.by_group:
            hits = judged.graded(hits)
            graded = hits.drop_nulls("grade")
            columns = graded.filter(~pl.col("repeats")).select("query", "rank", "grade")
            found, repeated = Hits(*(column.to_numpy() for column in columns)), int(graded["repeats"].sum())
        else:
            found, repeated = _judged_hits(hits, judged)
        return cls(judged, hits, judged.unranked.with_hits(found, lengths), ignored, repeated)

    @property
    def without_hits(self) -> int:
        return int((self.rankings.lengths == 0).sum())

    def judged_share(self, depth: int) -> float | None:
        """Of the top `depth`. Only queries with hits count, since an empty list has nothing to grade."""
        shares = judged_shares(self.rankings, depth)[self.rankings.lengths > 0]
        return float(shares.mean()) if len(shares) else None

    def top(self, depth: int, among: pl.Expr | bool = True) -> pl.DataFrame:
        """The first hits of each query in order, with a `grade` that is null where unjudged. `among` picks queries."""
        top = self.hits.filter(pl.col("rank") <= depth, among)
        return top if self.judged.by_group else self.judged.graded(top).sort("query", "rank")


def query_ranges(first: int, last: int) -> Iterator[pl.Expr]:
    """Filters for some of these queries at a time, which keeps the tables of a join small."""
    step = max((last - first) // 8 + 1, _MIN_QUERIES_PER_JOIN)
    return (pl.col("query").is_between(low, min(low + step - 1, last)) for low in range(first, last + 1, step))


def _numbered(query_ids: pl.Series) -> pl.Expr:
    """Each row's query number; null for a query that is not among these."""
    return pl.col("query_id").cast(pl.Enum(query_ids), strict=False).to_physical().cast(pl.Int32).alias("query")


def _unjudged_queries(rows: pl.DataFrame) -> pl.Series:
    return rows["query_id"].filter(rows["query"].is_null()).unique(maintain_order=True)


def _respelled(ids: pl.Series, judged: Qrels, by_text: bool) -> dict[str, int]:
    """Match ids to judged queries after normalising both. With `by_text`, try the queries' texts if no id matches."""
    keys = {query_id: normalize_query(query_id, "lookup") for query_id in ids}

    def among(names: Iterable[str]) -> dict[str, int]:
        known = [normalize_query(name, "lookup") for name in names]
        counts = Counter(known)
        numbers = {key: number for number, key in enumerate(known) if counts[key] == 1}
        return {query_id: numbers[key] for query_id, key in keys.items() if key in numbers}

    found = among(judged.query_ids)
    if by_text and not found and 2 * len(texts := among(judged.texts)) > min(len(ids), len(judged)):
        return texts
    return found


def _renumbered(rows: pl.DataFrame, numbers: dict[str, int]) -> pl.DataFrame:
    """Merge the spellings of a query. A document listed under several is kept once, from the exact one if possible."""
    respelled = pl.col("query_id").replace_strict(numbers, default=None, return_dtype=pl.Int32)
    rows = rows.sort(pl.col("query").is_null(), maintain_order=True).with_columns(pl.col("query").fill_null(respelled))
    first_spelling = pl.col("query_id") == pl.col("query_id").first().over("query", "doc_id")
    return rows.filter(pl.col("query").is_null() | first_spelling)


def _checked(run: pd.DataFrame, what: str) -> pl.DataFrame:
    orders = [column for column in ("score", "rank") if column in run.columns]
    require_columns(run, ["query_id", "doc_id", *(orders or ["score"])], what)
    rows = pl.from_pandas(with_text_ids(run, what)[["query_id", "doc_id"]])
    for column in orders:
        numbers = pd.to_numeric(run[column], errors="coerce")
        if numbers.hasnans:
            row = int(np.argmax(numbers.isna()))
            raise InputError(f"{what}: the {column} in row {row + 1} is not a number ('{run[column].iloc[row]}').")
        rows = rows.with_columns(pl.Series(column, numbers.to_numpy(np.float64)))
    return rows


def _ranked(rows: pl.DataFrame, what: str) -> pl.DataFrame:
    """`query, doc_id, rank`. Only the numbers are sorted: the rows stay where they are."""
    query = rows["query"].to_numpy()
    score = rows["score"].to_numpy() if "score" in rows.columns else -rows["rank"].to_numpy()
    same_query = query[1:] == query[:-1]
    grouped = np.bincount(np.append(query[:1], query[1:][~same_query])).max(initial=0) <= 1
    if grouped and not (same_query & (score[1:] > score[:-1])).any():
        order = np.arange(len(query), dtype=np.uint32)
    else:
        by_query = pl.DataFrame({"query": query, "score": score}).with_row_index().group_by("query")
        groups = by_query.agg(pl.col("index").sort_by("score", descending=True))
        order = groups["index"].explode().to_numpy(writable=True)
        query, score = query[order], score[order]
        same_query = query[1:] == query[:-1]
    _break_ties(rows, order, same_query & (score[1:] == score[:-1]))
    if "rank" in rows.columns and (same_query & (np.diff(rows["rank"].to_numpy()[order]) < 0)).any():
        log.warning(f"{what} has ranks that disagree with its scores. The scores decide, as in trec_eval.")
    rank = np.empty(len(order), np.int32)
    rank[order] = ranks_in_group(query)
    return rows.select("query", "doc_id", rank=pl.Series(rank))


def _break_ties(rows: pl.DataFrame, order: np.ndarray, ties_with_next: np.ndarray) -> None:
    """Rearrange each stretch of equal scores in `order`."""
    if not ties_with_next.any():
        return
    follows = np.insert(ties_with_next, 0, False)
    tied = np.flatnonzero(follows | np.append(ties_with_next, False))
    keys = [column for column in ("rank", "doc_id") if column in rows.columns]
    stretches = rows.select(keys)[order[tied]].with_columns(
        stretch=pl.Series(np.cumsum(~follows[tied])), row=pl.Series(order[tied])
    )
    order[tied] = stretches.sort("stretch", *keys, descending=[False] * len(keys) + [True])["row"].to_numpy()


def _matches(hits: pl.DataFrame, qrels: Qrels) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the judged hits, and those of their judgments."""
    # Joining on a 64-bit hash of the pair is several times quicker than on the id's text.
    pair = (pl.col("doc_id").hash() + pl.col("query").cast(pl.UInt64)).alias("pair")
    tables = hits.with_row_index("row").lazy(), qrels.pairs.with_row_index("row").lazy()
    query, parts = hits["query"].to_numpy(), []
    for in_range in query_ranges(int(query.min()), int(query.max())) if len(query) else [pl.lit(False)]:
        left, right = (table.filter(in_range).select(pair, "row") for table in tables)
        parts.append(left.join(right, on="pair").drop("pair").collect(engine="streaming"))
    rows, judgments = pl.concat(parts)
    return rows.to_numpy(), judgments.to_numpy()


def _judged_hits(hits: pl.DataFrame, qrels: Qrels) -> tuple[Hits, int]:
    """Each at its first rank only, and the number of repeats."""
    rows, judgment = _matches(hits, qrels)
    query, rank = hits["query"].to_numpy()[rows], hits["rank"].to_numpy()[rows]
    order = np.argsort(query.astype(np.int64) << 32 | rank, kind="stable")
    judgment = judgment[order]
    found = Hits(query[order], rank[order], qrels.pairs["grade"].to_numpy()[judgment])
    repeated = len(order) - np.count_nonzero(np.bincount(judgment))
    return found.where(pl.Series(judgment).is_first_distinct().to_numpy()) if repeated else found, int(repeated)
