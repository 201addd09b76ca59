"""Whether judgments can train a model, and what would make them better."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import pandas as pd

from ltr_plugin.core.agreement import Agreement, agreement_of
from ltr_plugin.core.frames import model_labellers
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.judging import TOP, Judging, judging_in

MIN_QUERIES = 2
ENOUGH_QUERIES = 50
_LISTED = 20
_MAX_GRADES_LISTED = 12
_ROUNDED_ID = r"\d(\.\d+)?E\+\d\d"


@dataclass(frozen=True)
class JudgmentReport:
    """`grades` counts the pairs of each grade. `flat_queries` have one grade throughout, and of those the
    `positive_only` can still be learned from, beside unjudged candidates. The last four need an index.
    """

    pairs: int
    queries: int
    documents: int
    median_pairs: float
    grades: dict[str, int]
    dropped: dict[str, int]
    conflicts: int
    widest_conflicts: list[JsonObject]
    flat_queries: int
    flat_query_ids: list[str]
    positive_only: int
    without_text: int
    rounded_ids: int
    model_labellers: list[str]
    judging: Judging
    agreement: Agreement | None
    absent_ids: list[str] | None = field(default=None, repr=False)
    absent_pairs: int | None = None
    judged_share: float | None = None
    backend: str | None = None

    @property
    def useful_queries(self) -> int:
        return self.queries - self.flat_queries + self.positive_only

    @property
    def problems(self) -> list[str]:
        """What stops training."""
        found = []
        if self.absent_pairs == self.pairs:
            found.append("None of the judged ids is in the index. Check --index, and that the ids are its `_id`s.")
        elif self.useful_queries < MIN_QUERIES:
            found.append(
                f"Training needs {MIN_QUERIES} queries with something to learn, and there are {self.useful_queries}. "
                "Judge more queries, with both good and bad documents for each."
            )
        if self.without_text:
            found.append(f"{self.without_text:,} queries have no text, so they cannot be searched. Add --queries.")
        return found

    @property
    def warnings(self) -> list[str]:
        found = []
        if MIN_QUERIES <= self.useful_queries < ENOUGH_QUERIES:
            found.append(f"Only {self.useful_queries} queries have something to learn, so expect noisy figures.")
        if self.positive_only and self.judging.kind != "shallow":
            found.append(
                f"{self.positive_only:,} queries list only relevant documents. They teach something only beside "
                "unjudged candidates, so do not log with --candidates 0."
            )
        if 0 < (self.absent_pairs or 0) < self.pairs:
            found.append(f"{self.absent_pairs:,} judgments name documents that the index lacks, and will be dropped.")
        if self.judged_share is not None and self.judged_share < 0.5 and self.absent_pairs != self.pairs:
            effect = (
                "a model will learn little about it" if self.judging.is_partial else "it will count as not relevant"
            )
            found.append(
                f"Most of the first pass's top {TOP} is unjudged, so {effect}. `judgments pool` lists the hits to rate."
            )
        if self.rounded_ids:
            found.append(f"{self.rounded_ids:,} ids look like 1.23E+12: a spreadsheet has rounded them.")
        if self.model_labellers:
            found.append(f"Some grades are model-labelled ({', '.join(self.model_labellers)}).")
        return found

    @property
    def can_train(self) -> bool:
        return not self.problems

    def to_dict(self) -> JsonObject:
        return {"can_train": self.can_train, "problems": self.problems, "warnings": self.warnings} | asdict(self)


def inspect_judgments(judgments: pd.DataFrame, present: Collection[str] | None = None) -> JudgmentReport:
    """`present` holds the judged ids that the index has; the others cannot be trained on."""
    known = judgments["doc_id"].isin(present) if present is not None else np.ones(len(judgments), bool)
    ranges = judgments["relevance"].where(known).groupby(judgments["query_id"], sort=False).agg(["min", "max", "size"])
    flat = ranges[~(ranges["min"] < ranges["max"])]
    conflicts = judgments.attrs.get("conflicts", {})
    report = JudgmentReport(
        pairs=len(judgments),
        queries=len(ranges),
        documents=judgments["doc_id"].nunique(),
        median_pairs=float(ranges["size"].median()),
        grades=_grade_counts(judgments["relevance"].to_numpy()),
        dropped=judgments.attrs.get("dropped", {}),
        conflicts=conflicts.get("count", 0),
        widest_conflicts=conflicts.get("widest", []),
        flat_queries=len(flat),
        flat_query_ids=flat.index[:_LISTED].tolist(),
        positive_only=int((flat["min"] > 0).sum()),
        without_text=judgments["query_id"][judgments["query"].isna()].nunique(),
        rounded_ids=int(judgments["doc_id"].str.fullmatch(_ROUNDED_ID).sum()),
        model_labellers=model_labellers(judgments),
        judging=judging_in(judgments),
        agreement=agreement_of(judgments),
    )
    if present is None:
        return report
    return replace(report, absent_ids=judgments["doc_id"][~known].unique().tolist(), absent_pairs=int((~known).sum()))


def judged_share(judgments: pd.DataFrame, run: pd.DataFrame) -> float:
    """The share of all the run's hits that have a grade."""
    pair = ["query_id", "doc_id"]
    return len(run[pair].astype("str").merge(judgments[pair])) / len(run) if len(run) else 0.0


def _grade_counts(grades: np.ndarray) -> dict[str, int]:
    values, counts = np.unique(grades, return_counts=True)
    if len(values) <= _MAX_GRADES_LISTED:
        return {f"{value:.10g}": int(count) for value, count in zip(values, counts, strict=True)}
    counts, edges = np.histogram(grades, 10)
    return {f"{low:.4g} to {high:.4g}": int(n) for low, high, n in zip(edges, edges[1:], counts, strict=False)}
