"""How far unjudged hits could move the change from a baseline to a challenger.

An unjudged hit counts for the system that ranks it higher. Each system's unjudged hits may be anything from irrelevant
to somewhat better than the judged documents, until a rated random sample of them says how good they are.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl

from ltr_plugin.core.judging import TOP, Judging, has_click_grades, infer_judging
from ltr_plugin.core.metrics import Metric, gains
from ltr_plugin.evaluation import significance
from ltr_plugin.evaluation.imputation import Imputation
from ltr_plugin.evaluation.lists import Qrels, ResultLists, query_ranges
from ltr_plugin.evaluation.rated_sample import SampleMean, random_numbers, unjudged_mean

# A new system can find better documents than the one whose hits were rated: up to halfway to the top grade.
_BEST_LEVEL = 1.5
_LIKELY_SHARE_OF_BEST = 0.7


@dataclass(frozen=True, eq=False)
class Side:
    """The unjudged hits that one system ranks higher. `slope` gives each query's change for a unit of their mean gain.

    `sample` is what a rated sample says of that mean. `own` counts the hits that only this system shows.
    """

    hits: np.ndarray
    own: int
    slope: Callable[[], np.ndarray]
    sample: SampleMean | None


@dataclass(frozen=True, eq=False)
class UnjudgedEffect:
    """Each query's `least`, `likely` and `most` change. The baseline's side is the first.

    `hits` has the unjudged ones: `query`, `doc_id`, a random `number`, and the `weight` of a grade in the change.
    `spread` is the standard deviation of a judged hit's gain.
    """

    least: np.ndarray
    likely: np.ndarray
    most: np.ndarray
    sides: tuple[Side, ...]
    hits: pl.DataFrame
    spread: float

    @property
    def sampled(self) -> float:
        """About how many rated hits stand for the unjudged ones."""
        return sum(side.sample.size for side in self.sides if side.sample)

    def sample_error(self, queries: np.ndarray) -> float:
        """The standard error that the samples add to these queries' mean change."""
        errors = [side.slope()[queries].mean() * side.sample.error for side in self.sides if side.sample]
        return float(np.linalg.norm(errors))


def judging_of(judged: Qrels, lists: Iterable[ResultLists]) -> Judging:
    share = max(found.judged_share(TOP) or 0 for found in lists)
    query, grades = judged.pairs["query"].to_numpy(), judged.pairs["grade"].to_numpy()
    return infer_judging(query, grades, share, has_click_grades(judged.frame))


def unjudged_effect(
    metric: Metric, depth: int, baseline: ResultLists, challenger: ResultLists, judging: Judging, alpha: float
) -> UnjudgedEffect | None:
    """None if the two systems' top `depth` differ in no unjudged hit, or if such a hit is known not to be relevant."""
    all_judged = all(lists.judged_share(depth) in (None, 1) for lists in (baseline, challenger))
    if all_judged or judging.kind == "positives" or metric.name == "judged":
        return None
    shown = shown_hits(baseline, challenger, depth).drop("item")
    known, top = gains(shown["grade"].drop_nulls().to_numpy()), float(gains(baseline.rankings.judged_grade).max())
    own_hits = [_own_hits(shown, other, top) for other in ("challenger", "baseline")]
    unjudged = shown.drop("grade").filter(shown["grade"].is_null(), pl.col("weight") != 0)
    del shown  # on many queries, it would be held at the peak of memory
    if unjudged.is_empty():
        return None
    imputation = Imputation(metric, baseline.rankings, challenger.rankings, unjudged)
    levels, found = np.zeros((3, 2)), []
    side_of_hit = (unjudged["weight"] > 0).cast(pl.UInt8).to_numpy()
    for side, (sign, (own, sample)) in enumerate(zip((-1, 1), own_hits, strict=True)):
        if not (hits := side_of_hit == side).any():
            continue
        best = imputation.mean_gain(hits, _BEST_LEVEL)
        best = min(best, _mean_of_the_rest(baseline, known)) if judging.kind == "deep" else best
        if sample and 2 * significance.critical_value(sample.size, alpha) * sample.error > best:
            sample = None
        means = (sample.mean,) * 3 if sample else (0, _LIKELY_SHARE_OF_BEST * best, best)[::sign]
        levels[:, side] = [imputation.level(hits, mean) for mean in means]
        found.append((hits, own, sample, means[1]))
    listed = unjudged.select("query", "doc_id", "number", pl.col("weight").abs())
    del unjudged
    least, likely, most = (imputation.changes(row[side_of_hit]) for row in levels)

    def slope(hits: np.ndarray, mean: float) -> np.ndarray:
        step = top / 4 * (1 if mean < top / 2 else -1)
        moved = np.where(hits, imputation.level(hits, mean + step), levels[1, side_of_hit])
        return (imputation.changes(moved) - likely) / step

    sides = (Side(hits, count, cache(partial(slope, hits, mean)), sample) for hits, count, sample, mean in found)
    return UnjudgedEffect(least, likely, most, tuple(sides), listed, float(known.std()) if len(known) else 0.0)


def _own_hits(shown: pl.DataFrame, other: str, top: float) -> tuple[int, SampleMean | None]:
    """How many hits the `other` system lacks, and what a rated sample says of the unjudged among them."""
    columns = pl.col("number"), pl.col("grade").clip(0), pl.col("weight").abs()
    own = shown.select(column.filter(pl.col(other).is_null()) for column in columns)
    numbers, grades, weights = (column.to_numpy() for column in own)
    return len(own), unjudged_mean(numbers, grades, weights, top)


def shown_hits(baseline: ResultLists, challenger: ResultLists, depth: int) -> pl.DataFrame:
    """The hits of either top, or their groups if collapsed. `weight` is positive if the challenger ranks one higher."""
    parts = [_shown(baseline, challenger, depth, among) for among in query_ranges(0, len(baseline.judged) - 1)]
    # The baseline's hits come first, however many parts there are, since imputed grades are drawn in this order.
    ends = [part["baseline"].count() for part in parts]
    return pl.concat([*map(pl.DataFrame.head, parts, ends), *map(pl.DataFrame.slice, parts, ends)])


def _shown(baseline: ResultLists, challenger: ResultLists, depth: int, among: pl.Expr) -> pl.DataFrame:
    judged = baseline.judged
    item = pl.col("group" if judged.by_group else "doc_id").alias("item")
    left, right = (
        lists.top(depth, among)
        .select("query", item, "doc_id", "grade", pl.col("rank").alias(side))
        .unique(["query", "item"], keep="first", maintain_order=True)
        for side, lists in (("baseline", baseline), ("challenger", challenger))
    )
    before, after = ((1 / (pl.col(side) + 1).log(2)).fill_null(0) for side in ("baseline", "challenger"))
    both = left.join(right, on=["query", "item"], how="full", coalesce=True, maintain_order="left_right")
    # A category is hashed once, and as its text is.
    queries = judged.query_ids.gather(both["query"]).to_arrow().dictionary_encode().to_pandas()
    numbers = random_numbers(queries, both["item"].to_pandas())
    merged = (pl.coalesce(name, f"{name}_right") for name in ("doc_id", "grade"))
    return both.select(
        "query", "item", "baseline", "challenger", *merged, weight=after - before, number=pl.Series(numbers)
    )


def _mean_of_the_rest(lists: ResultLists, shown: np.ndarray) -> float:
    """The mean gain of the judged documents that neither system shows. What a deep pool missed is no better."""
    everything = gains(lists.rankings.judged_grade)
    return max(float(everything.sum() - shown.sum()), 0) / max(len(everything) - len(shown), 1)
