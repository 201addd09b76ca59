"""What candidates allow: their recall, and their ceiling, which is the NDCG of the best order of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.core.groups import Groups
from ltr_plugin.core.judging import Judging
from ltr_plugin.core.metrics import Metric, gains, ideal_dcg
from ltr_plugin.core.metrics.rankings import safe_divide


@dataclass(frozen=True)
class Reach:
    """Means over queries. `recall` is the share of the documents with a grade above 0, where a query has any."""

    source: str
    recall: float
    ceiling: float


@dataclass(frozen=True)
class RelevantDocs:
    """One query's relevant documents, or groups of them: the place of each in `gains`, which has the best first."""

    places: Mapping[str, int]
    gains: np.ndarray
    depth: int | None

    def among(self, doc_ids: Sequence[str]) -> np.ndarray:
        """Each document's place, or -1 if it is not relevant."""
        return np.array([self.places.get(doc_id, -1) for doc_id in doc_ids], np.int64)


def reaches(relevant: Sequence[RelevantDocs], places: Iterable[np.ndarray]) -> np.ndarray:
    """For each query, a row with the recall and the ceiling of the candidates at these places."""
    found = [each.gains[np.unique(own[own >= 0])] for each, own in zip(relevant, places, strict=True)]
    lists = found, [each.gains for each in relevant]
    counts, totals = (np.array(list(map(len, each))) for each in lists)
    dcg, ideal = (
        ideal_dcg(np.repeat(np.arange(len(relevant)), sizes), np.concatenate(each), len(relevant), relevant[0].depth)
        for sizes, each in zip((counts, totals), lists, strict=True)
    )
    return np.column_stack([np.where(totals > 0, safe_divide(counts, totals), np.nan), safe_divide(dcg, ideal)])


def relevant_docs_in(
    judgments: pd.DataFrame, metric: Metric, groups: Groups | None, found: Sequence[str]
) -> dict[str, RelevantDocs]:
    """By query id. Where hits are collapsed, any of the `found` documents stands for its group, at its best grade."""
    relevant = judgments[judgments["relevance"] > 0]
    group_of: dict[str, str] = {}
    if groups:
        judged = relevant["doc_id"].unique().tolist()
        group_of = groups.of([*judged, *found]) | {name: each.group for name, each in groups.named_in(judged).items()}
    members: dict[str, list[str]] = {}
    for doc_id, group in group_of.items():
        members.setdefault(group or doc_id, []).append(doc_id)
    best: dict[str, dict[str, float]] = {query_id: {} for query_id in judgments["query_id"].unique()}
    ordered = relevant.sort_values("relevance", ascending=False, kind="stable")
    for query_id, doc_id, grade in zip(ordered["query_id"], ordered["doc_id"], ordered["relevance"], strict=True):
        best[query_id].setdefault(group_of.get(doc_id) or doc_id, grade)
    return {
        query_id: RelevantDocs(
            {doc_id: place for place, name in enumerate(grades) for doc_id in members.get(name, [name])},
            gains(np.array(list(grades.values())), metric.name == "ndcg_exp"),
            metric.depth,
        )
        for query_id, grades in best.items()
    }


def mean_reach(source: str, relevant: Sequence[RelevantDocs], doc_ids: Iterable[Sequence[str]]) -> Reach:
    """Of these candidates for each query."""
    recalls, ceilings = reaches(relevant, map(RelevantDocs.among, relevant, doc_ids)).T
    recalls = recalls[~np.isnan(recalls)]
    return Reach(source, float(recalls.mean()) if len(recalls) else 0.0, float(ceilings.mean()))


@dataclass(frozen=True)
class Offer:
    """A source that `--widen` considered. `recall` and `gain`, which it adds to the ceiling, are on validation.

    `to_rate` has the query and document ids of hits whose grades would tell whether it helps.
    """

    source: str
    kept: bool
    reason: str
    recall: float | None = None
    gain: float | None = None
    to_rate: Sequence[tuple[str, str]] = ()

    @property
    def sentence(self) -> str:
        return f"{'Added' if self.kept else 'Left out'} {self.source}: {self.reason}."


@dataclass(frozen=True)
class Candidates:
    """`recall` and `ceiling` are those of the served window. `sources` has the same for each source's own top hits."""

    window: int
    metric: str
    recall: float
    ceiling: float
    sources: Sequence[Reach]
    offers: Sequence[Offer] = ()

    @property
    def rows(self) -> list[Reach]:
        return [*self.sources, *[Reach("together", self.recall, self.ceiling)] * any(each.kept for each in self.offers)]

    def advice(self, value: float, judging: Judging | None) -> str:
        """For a model with this value of the metric."""
        if judging and judging.is_partial:
            return "Only hits that a search showed were judged, so these figures cannot tell what the window misses."
        ranking, retrieval = max(self.ceiling - value, 0), 1 - self.ceiling
        return (
            f"A better order of these candidates could add {ranking:.3f} to {self.metric}. More candidates could add "
            f"at most {retrieval:.3f}."
        )
