"""The change between two systems as people would grade it, where a model graded some of their hits.

A model's bias need not cancel: it often grades only the new system's hits, and it may favour one system's. Where people
also rated its hits for enough queries, the change is `prediction_powered`. Until then its grades are `unchecked`, and
those that fill gaps among people's are taken as no grades. Agreement on other pairs, such as the old search's hits,
cannot vouch for them: a model may err differently on what a new system finds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import polars as pl

from ltr_plugin.core.frames import MODEL_GRADE, graded_by_model
from ltr_plugin.core.metrics import Metric
from ltr_plugin.evaluation import significance
from ltr_plugin.evaluation.collapsing import GroupGrades
from ltr_plugin.evaluation.comparison import Correction
from ltr_plugin.evaluation.lists import ResultLists
from ltr_plugin.evaluation.prediction_powered import MIN_CHECKED, Stratum, prediction_powered_mean
from ltr_plugin.evaluation.rated_sample import random_numbers
from ltr_plugin.evaluation.settling import pairs_to_rate
from ltr_plugin.evaluation.unjudged import UnjudgedEffect, judging_of, shown_hits, unjudged_effect

_STRAY_SHARE = 0.1
_SHOWN, _MODEL_ONLY = pl.col("weight").is_not_null(), pl.col("people").is_null()


@dataclass(frozen=True)
class Corrected:
    """A change that lies from `least` to `most`, each with the standard `error` of a sample of this `size`."""

    correction: Correction
    least: float
    likely: float
    most: float
    error: float
    size: int

    @property
    def doubt(self) -> float:
        """About the width of its interval."""
        return self.most - self.least + 4 * self.error

    @property
    def p_value(self) -> float:
        """Of the end nearest to 0. It is never below the chance of winning on every query."""
        return max(significance.t_test(max(self.least, -self.most, 0), self.error, self.size), 2.0 ** (1 - self.size))


@dataclass(frozen=True, eq=False)
class _Regraded:
    """Each query's change under some grades, and what the hits that are then unjudged could make of it."""

    changes: np.ndarray
    on_judged_hits: np.ndarray
    effect: UnjudgedEffect | None

    @classmethod
    def of(cls, metric: Metric, lists: Sequence[ResultLists], effect: UnjudgedEffect | None) -> "_Regraded":
        before, after = (each.rankings for each in lists)
        return cls(metric(after) - metric(before), metric(after.condensed()) - metric(before.condensed()), effect)

    def ends(self, queries: np.ndarray) -> np.ndarray:
        """Rows for the least, likely and most change."""
        found = self.effect
        return np.array((found.least, found.likely, found.most) if found else [self.changes] * 3)[:, queries]

    def sample_error(self, queries: np.ndarray) -> float:
        return self.effect.sample_error(queries) if self.effect else 0.0


class ModelBias:
    """`pairs` has each judgment's grade by `people` and by the `model`, and its `weight` if a system shows it."""

    def __init__(
        self, metric: Metric, depth: int, lists: Sequence[ResultLists], alpha: float, effect: UnjudgedEffect | None
    ) -> None:
        self._metric, self._depth, self._lists, self._alpha = metric, depth, lists, alpha
        self._judged, self._as_given = lists[0].judged, _Regraded.of(metric, lists, effect)
        self._pairs = _with_places(lists, depth)
        self._pending = self._count(_SHOWN & _MODEL_ONLY) > 0
        self._mixed = self._pending & (self._count(~_MODEL_ONLY) > 0)
        filled = self._pairs.select(_MODEL_ONLY & (pl.col("weight").fill_null(0) != 0)).to_series().to_numpy()
        self._filled = filled & self._mixed[self._pairs["query"].to_numpy()]

    @classmethod
    def of(
        cls, metric: Metric, depth: int, lists: Sequence[ResultLists], alpha: float, effect: UnjudgedEffect | None
    ) -> "ModelBias | None":
        """`lists` are the baseline's and the challenger's, with this `effect`. None without both kinds of grade."""
        by_model = graded_by_model(lists[0].judged.frame)
        return cls(metric, depth, lists, alpha, effect) if 0 < by_model.mean() < 1 and metric.name != "judged" else None

    def corrected(self, queries: np.ndarray) -> Corrected | None:
        """None if these queries need no correction, or allow none."""
        if len(queries) < 2 or not self._pending[queries].any():
            return None
        plain = float(self._as_given.changes[queries].mean())
        if not np.isin(self._pairs["query"].to_numpy()[self._filled], queries).any():
            return self._prediction_powered(queries, plain)
        ends = self._unchecked.ends(queries)
        least, likely, most = ends.mean(axis=1).tolist()
        if not self._unchecked.sample_error(queries):
            likely = float(np.clip(self._unchecked.on_judged_hits[queries].mean(), least, most))
        error = math.hypot(max(map(significance.standard_error, ends)), self._unchecked.sample_error(queries))
        unchecked = Corrected(Correction("unchecked", 0, plain), least, likely, most, error, len(queries))
        # A sample that the model rated would pass its bias on to every unjudged hit, which no checked query shows.
        if self._as_given.sample_error(queries) or not (found := self._prediction_powered(queries, plain)):
            return unchecked
        # People's ratings of scattered hits can tell more than the few queries that they happen to complete.
        scattered = self._unchecked.sample_error(queries) and (self._mixed == self._pending)[queries].all()
        return unchecked if scattered and unchecked.doubt < found.doubt else found

    @property
    def notes(self) -> list[str]:
        found = self.corrected(np.arange(len(self._judged)))
        if not self._pending.any() or (found and found.correction.checked):
            return []
        return [
            "The bias of the model-labelled grades can be corrected once people have also rated the hits of "
            f"{MIN_CHECKED} or more randomly chosen queries."
        ]

    def pairs_to_rate(self) -> list[tuple[str, str]]:
        """For people: the model's hits of more queries drawn by lot, unless unjudged hits are the greater doubt."""
        found = self.corrected(np.arange(len(self._judged)))
        assert found
        if found.correction.method == "unchecked" and self._unchecked.effect:
            return pairs_to_rate(self._unchecked.effect, self._judged, self._alpha)
        if 2 * (found.most - found.least) > found.doubt and self._as_given.effect:
            return pairs_to_rate(self._as_given.effect, self._judged, self._alpha)
        ids = self._judged.query_ids.to_pandas()
        order = np.argsort(random_numbers(ids, ids))
        drawn = order[self._pending[order]][: max(MIN_CHECKED, found.correction.checked)]
        hits = pl.DataFrame({"query": drawn.astype(np.int32)}).join(
            self._pairs.filter(_SHOWN & _MODEL_ONLY), on="query", maintain_order="left"
        )
        return list(zip(self._judged.query_ids.gather(hits["query"]), hits["hit"], strict=True))

    def _prediction_powered(self, queries: np.ndarray, plain: float) -> Corrected | None:
        for strata in self._strata:
            if found := prediction_powered_mean(self._by_people[queries], [each.of(queries) for each in strata]):
                least, likely, most = (found.mean - plain + self._as_given.ends(queries).mean(axis=1)).tolist()
                error = math.hypot(found.error, self._as_given.sample_error(queries))
                correction = Correction("prediction_powered", found.checked, plain)
                return Corrected(correction, least, likely, most, error, found.size)
        return None

    @cached_property
    def _strata(self) -> list[list[Stratum]]:
        """Queries that people rated in part, and the others: apart if the sample serves for both, else as one."""
        kinds = [kind for kind in (self._mixed, self._pending & ~self._mixed) if kind.any()]
        apart = list(map(self._stratum, kinds))
        if len(kinds) == 1:
            return [apart]
        choices = [apart, [self._stratum(self._pending)]]
        if self._mixed.sum() <= _STRAY_SHARE * (~self._pending).sum():
            return choices
        # People mostly rate a query in part, so a whole one may only be one in which no system found anything new.
        return [[replace(each, checked=each.checked & apart[0].checked) for each in strata] for strata in choices]

    def _stratum(self, pending: np.ndarray) -> Stratum:
        """A checked query is regraded as the pending ones are graded, so that it shows the same bias.

        Where people rated the old search's hits for those, its own keep people's grades too. A query counts as
        checked only if the model graded about as many of its other hits as it did for those.
        """
        is_pending = pl.lit(pl.Series(pending)).gather(pl.col("query"))
        pairs = self._pairs.with_columns(is_pending=is_pending)
        models_place = (_MODEL_ONLY.filter("is_pending").mean().over("place") >= 0.5).fill_null(False)
        pairs = pairs.with_columns(due=models_place | _MODEL_ONLY)
        # Where people's grades lie scattered among the model's, queries are complete by chance, and are no fair sample.
        open_hits = pairs.filter(_SHOWN & models_place & pl.col("is_pending"))
        is_fair = open_hits["people"].count() <= _STRAY_SHARE * len(open_hits)
        used = pl.col("due") & pl.col("model").is_not_null()
        counts, due = (self._count(_SHOWN & each, pairs) for each in (used, pl.col("due")))
        shares = counts / np.maximum(due, 1)
        changes = self._changes(pairs.select(pl.when(used).then("model").otherwise("people")).to_series())
        # The bias grows with the weight of the model's hits, which is less in queries that were quick to rate.
        weights = self._count(used * pl.col("weight").fill_null(0).abs(), pairs)
        checked = ~self._pending & (shares >= 0.7 * shares[pending].mean()) & is_fair
        return Stratum(np.column_stack([changes, weights]), checked, pending)

    @cached_property
    def _by_people(self) -> np.ndarray:
        return self._changes(self._pairs["people"])

    @cached_property
    def _unchecked(self) -> _Regraded:
        """People's grades alone, in the queries that have any."""
        grades = pl.when(_MODEL_ONLY.all().over("query")).then("grade").otherwise("people")
        lists = before, after = self._with(self._pairs.select(grades).to_series())
        effect = unjudged_effect(
            self._metric, self._depth, before, after, judging_of(before.judged, lists), self._alpha
        )
        return _Regraded.of(self._metric, lists, effect)

    def _count(self, values: pl.Expr, pairs: pl.DataFrame | None = None) -> np.ndarray:
        """The sum for each query."""
        pairs = self._pairs if pairs is None else pairs
        return np.bincount(pairs["query"], pairs.select(values).to_series().to_numpy(), len(self._judged))

    def _changes(self, grades: pl.Series) -> np.ndarray:
        before, after = (self._metric(lists.rankings) for lists in self._with(grades))
        return after - before

    def _with(self, grades: pl.Series) -> list[ResultLists]:
        """The two systems' lists, with other grades for the judged pairs. Queries keep their numbers."""
        judged, kept = self._judged, grades.is_not_null()
        pairs = judged.pairs.with_columns(grade=grades).filter(kept)
        by_group = judged.by_group and GroupGrades.of(judged.by_group.groups, pairs)
        judged = replace(judged, frame=judged.frame[kept.to_numpy()], pairs=pairs, by_group=by_group)
        return [each.regraded(judged) for each in self._lists]


def _with_places(lists: Sequence[ResultLists], depth: int) -> pl.DataFrame:
    """The judged pairs in order. `place` tells which of the two systems show one, and `hit` is the document to rate."""
    judged, item = lists[0].judged, pl.col("doc_id")
    by_model, grades = graded_by_model(judged.frame), judged.pairs["grade"].to_numpy()
    beside = judged.frame.get(MODEL_GRADE, pd.Series(np.nan, judged.frame.index)).to_numpy(float, na_value=np.nan)
    if judged.by_group:
        item = item.replace(judged.by_group.groups.of(judged.pairs["doc_id"].unique().to_list()))
    pairs = judged.pairs.with_columns(
        item=item,
        people=pl.Series(np.where(by_model, np.nan, grades), nan_to_null=True),
        model=pl.Series(np.where(by_model, grades, beside), nan_to_null=True),
    )
    shown = shown_hits(lists[0], lists[1], depth).select(
        "query", "item", "baseline", "challenger", "weight", hit="doc_id"
    )
    return pairs.join(shown, on=["query", "item"], how="left", maintain_order="left").with_columns(
        place=pl.col("baseline").is_null() + 2 * pl.col("challenger").is_null(),
        hit=pl.when(pl.col("doc_id") == pl.col("item")).then("hit").otherwise("doc_id"),
    )
