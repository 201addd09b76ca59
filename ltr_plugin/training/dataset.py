"""Examples as arrays: the rows that a model would rescore, and the NDCG of the lists that it would serve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import collapsed_on, feature_matrix, feature_names, group_names, numbers_in, origin_of
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.frames import query_names, require_columns
from ltr_plugin.core.groups import GROUP_RELEVANCE, NO_GROUP, group_grades
from ltr_plugin.core.metrics import GroupedNdcg, Metric, gains, ideal_dcg
from ltr_plugin.core.metrics.collapsed import CollapsedNdcg
from ltr_plugin.core.metrics.rankings import ranks_in_group
from ltr_plugin.core.sources import OWN_SCORE
from ltr_plugin.training.learners.arguments import RankingData, offsets_of

# Beyond this a number is no measurement: the plugin gives the largest float for a word that it has not seen.
_CLIP_FROM = 1e37
_PAST_WINDOW = np.float32(-3e38)
_BY_ROW = ("query", "matrix", "relevance", "gain", "weight", "rank", "score", "own_score")
# From the scores of some queries' rows to each query's metric.
Evaluator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Rows are grouped by query, and ordered within it by a hash of their ids.

    By row: `query` (its number), `matrix`, `relevance` (NaN where unjudged), `gain` (0 to 1), `weight`, and the
    first pass's `rank` and `score`. By query: `ids`, `texts`, `dates` and the `ideal_dcg` of all its judgments.
    `own_score` is that of the user's search, and is NaN for a row that only a widened one finds.
    `has_candidates` tells that the rows are the first pass's hits. `clipped_features` held the largest float.
    Where the lists are collapsed, `group` numbers each query's groups. A row that only has its group's grade counts
    in the metric, but has no weight: a model learns neither that it is irrelevant, nor that all variants are alike.
    With `judged_only`, the metric leaves out the rows that have no grade of their own.
    """

    names: tuple[str, ...]
    features: tuple[Feature, ...] | None
    metric: Metric
    has_candidates: bool
    clipped_features: tuple[str, ...]
    query: np.ndarray
    matrix: np.ndarray
    relevance: np.ndarray
    gain: np.ndarray
    weight: np.ndarray
    rank: np.ndarray
    score: np.ndarray
    own_score: np.ndarray
    ids: np.ndarray
    texts: np.ndarray
    dates: pd.Series | None
    ideal_dcg: np.ndarray
    group: np.ndarray | None = None
    judged_only: bool = False
    shards: int = 1

    def __len__(self) -> int:
        return len(self.query)

    @property
    def queries(self) -> int:
        return len(self.ids)

    @cached_property
    def judged(self) -> np.ndarray:
        """Whether each row has a grade to learn from."""
        return ~np.isnan(self.relevance) & (self.weight > 0)

    @cached_property
    def first_pass_column(self) -> int | None:
        """The feature that is the first pass's own score, if one is."""
        if not self.has_candidates or not self.score.any():
            return None
        step = max(1, len(self) // 5000)
        equal = np.isclose(self.matrix[::step], np.nan_to_num(self.own_score[::step, None]), rtol=1e-4).mean(axis=0)
        return int(equal.argmax()) if equal.max() > 0.99 else None

    @property
    def has_pairs(self) -> np.ndarray:
        """Whether each query has rows that differ in gain, without which a ranking loss learns nothing from it."""
        differs = (np.diff(self.gain) != 0) & (np.diff(self.query) == 0)
        return np.bincount(self.query[1:][differs], minlength=self.queries) > 0

    def where(self, kept: np.ndarray) -> "Dataset":
        """Some rows. Queries keep their numbers."""
        if kept.all():
            return self
        group = None if self.group is None else self.group[kept]
        return replace(self, group=group, **{name: getattr(self, name)[kept] for name in _BY_ROW})

    def of_queries(self, numbers: np.ndarray) -> "Dataset":
        """These queries alone, numbered anew."""
        chosen = np.isin(np.arange(self.queries), numbers)
        part = self.where(chosen[self.query])
        by_query = {name: getattr(self, name)[chosen] for name in ("ids", "texts", "ideal_dcg")}
        dates = None if self.dates is None else self.dates[chosen]
        return replace(part, query=(np.cumsum(chosen) - 1)[part.query], dates=dates, **by_query)

    def on_features(self, names: Sequence[str]) -> "Dataset":
        if tuple(names) == self.names:
            return self
        columns = [self.names.index(name) for name in names]
        features = self.features and tuple(self.features[column] for column in columns)
        return replace(self, names=tuple(names), features=features, matrix=self.matrix.take(columns, axis=1))

    def within(self, window: int) -> "Dataset":
        return self.where(self.evaluated(window))

    def evaluated(self, window: int) -> np.ndarray:
        """The rows that the metric can reach when this many hits are rescored."""
        depth = self.metric.depth or np.inf
        if self.group is None:
            return self.rescored(max(window, depth))
        by_rank = np.lexsort((self.rank, self.query))
        shown = by_rank[np.sort(np.unique(self.group[by_rank], return_index=True)[1])]
        reached = self.rescored(window)
        reached[shown[ranks_in_group(self.query[shown]) <= depth]] = True
        return reached

    def rescored(self, window: float) -> np.ndarray:
        return self.rank <= window if self.has_candidates else np.ones(len(self), bool)

    def row_weights(self, kept: np.ndarray, unjudged: float) -> np.ndarray:
        """The kept rows' weights, times `unjudged` where they have no grade."""
        return self.weight[kept] * np.where(np.isnan(self.relevance[kept]), np.float32(unjudged), np.float32(1))

    def ranking_data(
        self, kept: np.ndarray, matrix: np.ndarray, base_margin: np.ndarray | None, unjudged: float = 1
    ) -> RankingData:
        """The kept rows for a learner. `matrix` and `base_margin` follow all the rows."""
        weights, sizes = self.row_weights(kept, unjudged), np.bincount(self.query[kept])
        return RankingData(
            matrix[kept],
            self.gain[kept],
            offsets_of(sizes[sizes > 0]),
            weights / weights.mean() if len(weights) and np.ptp(weights) else None,
            None if base_margin is None else base_margin[kept],
        )

    def evaluator(self, queries: np.ndarray, window: int) -> Evaluator:
        """A function from the scores of these queries' rows to the NDCG of each one's served list."""
        kept = queries[self.query]
        ndcg, rescored = self._ndcg(queries, kept), self.rescored(window)[kept]
        return ndcg if rescored.all() else lambda scores: ndcg(np.where(rescored, scores, _PAST_WINDOW))

    def first_pass_ndcg(self, queries: np.ndarray) -> np.ndarray:
        """That of the user's search, for each of these queries."""
        own = replace(self, relevance=np.where(np.isnan(self.own_score), np.nan, self.relevance))
        kept = queries[self.query]
        return own._ndcg(queries, kept)(np.nan_to_num(self.own_score[kept], nan=-1))

    def _ndcg(self, queries: np.ndarray, kept: np.ndarray) -> Evaluator:
        if self.judged_only and (judged := self.judged[kept]).any() and not judged.all():
            ndcg = self._ndcg(queries, kept & self.judged)
            return lambda scores: ndcg(scores[judged])
        grades, rank, ideal = self.relevance[kept], self.rank[kept], self.ideal_dcg[queries]
        depth, exponential = self.metric.depth, self.metric.name == "ndcg_exp"
        if self.group is not None:
            query = (np.cumsum(queries) - 1)[self.query[kept]]
            return CollapsedNdcg(gains(grades, exponential), query, self.group[kept], rank, ideal, depth)
        offsets = offsets_of(np.bincount(self.query[kept], minlength=self.queries)[queries])
        return GroupedNdcg(grades, offsets, depth=depth, exponential=exponential, ideal=ideal, first_pass_rank=rank)


def prepare(examples: pd.DataFrame, metric: str | Metric = "ndcg@10", names: Sequence[str] | None = None) -> Dataset:
    """Check the examples and turn them into arrays. The result does not depend on the order of their rows.

    Where candidates were logged, a judged document outside them counts only toward the ideal list: such rows are
    mostly relevant, so a model that saw them would learn to like what the first pass scores low.
    """
    metric, names = training_metric(metric), _chosen_features(examples, names)
    require_columns(examples, ["query_id", "doc_id", "relevance"], "The examples")
    if examples.empty or examples["query_id"].hasnans:
        raise InputError("The examples have no rows." if examples.empty else "Some examples have no query_id.")
    query, ids = pd.factorize(examples["query_id"], sort=True)
    relevance, weight = numbers_in(examples, "relevance", np.nan), numbers_in(examples, "weight", 1)
    rank, score = numbers_in(examples, "rank", 0).astype(np.int32), numbers_in(examples, "score", 0).astype(np.float32)
    if (weight < 0).any():
        raise InputError(f"The examples' row {int(np.argmax(weight < 0)) + 1} has a negative weight.")
    origin, exponential = origin_of(examples), metric.name == "ndcg_exp"
    candidates = bool(rank.any()) and (origin is None or origin.candidates > 0)
    order = _hashed_order(query, examples["doc_id"])
    if candidates:
        order = order[rank[order] > 0]
    else:
        rank = _ranks_by_score(query, score, order)
    group, ideal_rows = None, (query, relevance)
    if collapsed_on(examples):
        group, shared, ideal_rows = _groups(examples, query, relevance)
        inherits = np.isnan(relevance) & ~np.isnan(shared)
        relevance, weight = np.where(inherits, shared, relevance), weight * ~inherits
    lowest = min(0, np.nanmin(relevance, initial=0))
    gain = gains(relevance[order] - lowest, exponential)
    matrix, clipped = _clip_huge_values(np.ascontiguousarray(feature_matrix(examples, names).T.take(order, axis=1).T))
    by_name = {feature.name: feature for feature in origin.featureset.features} if origin else {}
    return Dataset(
        names=names,
        features=tuple(by_name[name] for name in names) if origin else None,
        metric=metric,
        has_candidates=candidates,
        clipped_features=tuple(names[column] for column in clipped),
        query=query[order],
        matrix=matrix,
        relevance=relevance[order],
        gain=(gain / (gain.max(initial=0) or 1)).astype(np.float32),
        weight=weight[order].astype(np.float32),
        rank=rank[order],
        score=score[order],
        own_score=(numbers_in(examples, OWN_SCORE, np.nan) if OWN_SCORE in examples else score)[order].astype(
            np.float32
        ),
        ids=np.asarray(ids, object),
        texts=_texts(examples, query, ids),
        dates=examples["date"].groupby(query).max() if "date" in examples.columns else None,
        ideal_dcg=ideal_dcg(*ideal_rows, len(ids), metric.depth, exponential),
        group=None if group is None else group[order],
        shards=origin.shards if origin else 1,
    )


def training_metric(label: str | Metric) -> Metric:
    metric = Metric.parse(label)
    if metric.name not in ("ndcg", "ndcg_exp"):
        raise InputError(f"Training is judged by ndcg@K or ndcg_exp@K, not {metric.label}.")
    return metric


def _chosen_features(examples: pd.DataFrame, names: Sequence[str] | None) -> tuple[str, ...]:
    logged = feature_names(examples)
    if unknown := [name for name in names or () if name not in logged]:
        raise InputError(f"The examples have no feature '{unknown[0]}'. They have: {', '.join(logged[:50])}.")
    if not logged:
        raise InputError("The examples have no features. Make them with `ltr-plugin log-features`.")
    return tuple(name for name in logged if not names or name in names)


def _groups(
    examples: pd.DataFrame, query: np.ndarray, relevance: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Each row's group and the grade that it shares; then each group's query and its grade in the ideal list."""
    names = group_names(examples)
    numbers, distinct = pd.factorize(names)
    group, pairs = pd.factorize(query * len(distinct) + numbers)
    shared, best = group_grades(group, relevance, numbers_in(examples, GROUP_RELEVANCE, np.nan))
    return group, np.where(names == NO_GROUP, np.nan, shared[group]), (pairs // len(distinct), best)


def _hashed_order(query: np.ndarray, doc_ids: pd.Series) -> np.ndarray:
    """Learners break tied scores by position, so position must say nothing of the grade."""
    docs, distinct = pd.factorize(doc_ids, use_na_sentinel=False)
    numbers = query.astype(np.uint64)
    hashes = pd.util.hash_array(pd.util.hash_array(np.asarray(distinct, object), categorize=False)[docs] + numbers)
    return np.argsort(numbers << np.uint64(36) | hashes >> np.uint64(28))


def _ranks_by_score(query: np.ndarray, score: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Ranks for breaking ties as the engine does; 0 where the first pass does not match."""
    rank = np.zeros(len(query), np.int32)
    if score.any():
        by_score = order[np.lexsort((-score[order], query[order]))]
        rank[by_score] = ranks_in_group(query[by_score])
    return rank * (score > 0)


def _clip_huge_values(matrix: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The matrix with huge values clipped to just beyond their column's others, and the columns that had any.

    A tree can then set those rows apart, and the engine's own huge value takes the same side of every split.
    """
    if not matrix.size or max(matrix.max(), -matrix.min()) < _CLIP_FROM:
        return matrix, []
    huge = np.abs(matrix) >= _CLIP_FROM
    columns = np.flatnonzero(huge.any(axis=0)).tolist()
    for column in columns:
        limit = 2 * np.abs(matrix[~huge[:, column], column]).max(initial=0) + 1
        matrix[:, column] = matrix[:, column].clip(-limit, limit)
    return matrix, columns


def _texts(examples: pd.DataFrame, query: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Each query's text or, where it has none, what it goes by."""
    any_row, origin = np.empty(len(ids), np.int64), origin_of(examples)
    any_row[query] = np.arange(len(query))
    firsts = examples[examples.columns.intersection(["query", "params"])].iloc[any_row].assign(query_id=ids)
    return np.array(query_names(firsts, origin.page_parameters if origin else ()), object)
