"""How judgments were gathered, which tells what it means that a hit has no grade."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:  # a search reads a model's record, and pandas takes long to import
    import pandas as pd

Kind = Literal["shallow", "deep", "positives", "clicks"]
# How `labelled_by` begins in judgments that were made from clicks.
CLICK_LABEL = "clicks:"

# How many of a list's first hits `judged_share` is about.
TOP = 10
_DEEP_FROM = 20
# Lists of relevant documents hold a few that were turned down: Cranfield has 12%.
_FEW_NOT_RELEVANT = 0.2
_MOSTLY_JUDGED = 0.7
# Raters go about equally deep for each query, whereas the number of relevant documents varies widely.
_EVEN_VARIATION, _SMALLEST_POOL = 0.35, 3
_MOST_QUERIES, _ENOUGH_QUERIES = 0.8, 10
_POSITIVES = "The judgments list the relevant documents, so an unjudged hit counts as not relevant."


@dataclass(frozen=True)
class Judging:
    """`finding` says in a sentence what was found. `depth` is the median number of judged hits a query, in a pool.

    | `kind` | What was judged | An unjudged hit is |
    |---|---|---|
    | `shallow` | the first hits of one search or a few | unknown: it may well be relevant |
    | `deep` | many hits of each query | seldom relevant |
    | `positives` | the relevant documents | not relevant |
    | `clicks` | what users were shown | unknown: it was never shown |
    """

    kind: Kind
    finding: str
    depth: int = 0

    @property
    def is_partial(self) -> bool:
        """Whether much that is relevant may never have been judged."""
        return self.kind in ("shallow", "clicks")


def has_click_grades(frame: pd.DataFrame) -> bool:
    """Whether any grade of these judgments or examples comes from clicks."""
    sources = frame["labelled_by"].unique() if "labelled_by" in frame.columns else ()
    return any(str(source).startswith(CLICK_LABEL) for source in sources)


def infer_judging(
    query: np.ndarray, grades: np.ndarray, judged_share: float | None = None, from_clicks: bool = False
) -> Judging:
    """Work it out from each judgment's query number and grade. A grade of NaN is no judgment.

    `judged_share` is the judged share of the top 10 of the best-judged list at hand. A low one does not rule out a
    pool, since the search that was pooled may be another.

    >>> infer_judging(np.repeat([0, 1], 10), np.tile([3, 0], 10), judged_share=1.0).finding
    'The judgments are a shallow pool of about 10 hits a query, so an unjudged hit may well be relevant.'
    """
    if from_clicks:
        return Judging("clicks", "The judgments come from clicks, so an unjudged hit is one that was seldom shown.")
    judged = ~np.isnan(grades)
    grades, (_, query, counts) = grades[judged], np.unique(query[judged], return_inverse=True, return_counts=True)
    if not len(grades) or not np.ptp(grades) or _lists_relevant_documents(grades, counts, judged_share or 0):
        return Judging("positives", _POSITIVES)
    low, depth = np.quantile(counts, [0.25, 0.5], method="lower").tolist()
    # Where depths are mixed the shallow queries decide, as taking them for deep is the costlier mistake.
    if low >= _DEEP_FROM:
        pool = f"a deep pool of about {depth} hits a query"
        return Judging("deep", f"The judgments are {pool}, so an unjudged hit is taken to be not relevant.", depth)
    if _has_drawn_negatives(np.bincount(query, grades <= 0).astype(np.int64), counts):
        return Judging("positives", _POSITIVES)
    size = f"about {depth} hits a query" if depth < _DEEP_FROM else f"{low} hits or fewer for many queries"
    finding = f"The judgments are a shallow pool of {size}, so an unjudged hit may well be relevant."
    return Judging("shallow", finding, depth)


def judging_in(judgments: pd.DataFrame, judged_share: float | None = None) -> Judging:
    """`infer_judging` for a frame of judgments or examples."""
    grades = judgments["relevance"].to_numpy(float, na_value=np.nan)
    return infer_judging(judgments["query_id"].factorize()[0], grades, judged_share, has_click_grades(judgments))


def _lists_relevant_documents(grades: np.ndarray, counts: np.ndarray, judged_share: float) -> bool:
    """A good search's first page is mostly relevant too, and on a scale from 1 no grade is 0. Those are pools."""
    even = np.median(counts) >= _SMALLEST_POOL and counts.std() < _EVEN_VARIATION * counts.mean()
    return bool((grades <= 0).mean() < _FEW_NOT_RELEVANT and judged_share < _MOSTLY_JUDGED and not even)


def _has_drawn_negatives(negatives: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a fixed number of irrelevant documents was added to lists of relevant ones. A pool fixes the total."""
    if len(counts) < _ENOUGH_QUERIES or not (drawn := np.bincount(negatives).argmax()):
        return False
    return bool((negatives == drawn).mean() >= _MOST_QUERIES > np.bincount(counts).max() / len(counts))
