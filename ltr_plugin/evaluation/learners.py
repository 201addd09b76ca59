"""Comparing learners by their runs on the same held-out queries."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import pandas as pd

from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.metrics import Metric
from ltr_plugin.evaluation.comparing import compare_runs
from ltr_plugin.evaluation.comparison import Difference
from ltr_plugin.evaluation.lists import Qrels
from ltr_plugin.evaluation.notes import judgment_notes
from ltr_plugin.evaluation.scoring import evaluate_run
from ltr_plugin.evaluation.significance import confidence_interval

DEPTHS = (5, 10)


@dataclass(frozen=True)
class LearnerResult:
    """`intervals` are the metrics' 95% confidence intervals. `seconds` is the training time of one fold."""

    name: str
    metrics: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    seconds: float
    difference: Difference | None


@dataclass(frozen=True)
class LearnerComparison:
    """`learners` starts with the baseline, from which each other's `difference` in `metric` is taken."""

    metric: str
    folds: int
    queries: int
    learners: Sequence[LearnerResult]
    notes: Sequence[str]

    @property
    def method(self) -> str:
        return (
            f"The {self.queries:,} queries are split into {self.folds} folds, and each is scored by a model that was "
            f"trained on the other folds. Changes are from {self.learners[0].name}. Intervals are at 95%, and p-values "
            "have Holm's correction."
        )

    @property
    def columns(self) -> list[str]:
        figures = [heading for label in self.learners[0].metrics for heading in (label, "Interval")]
        return ["Learner", *figures, f"Change in {self.metric}", "Interval", "p", "Training time, s"]

    @property
    def rows(self) -> list[list[str]]:
        rows = []
        for one in self.learners:
            row = [one.name]
            for label, value in one.metrics.items():
                row += [f"{value:.4f}", "{:.3f} to {:.3f}".format(*one.intervals[label])]
            gap = one.difference
            row += [f"{gap.mean:+.4f}", gap.interval_text, gap.p_text] if gap else ["-"] * 3
            rows.append([*row, f"{one.seconds:.1f}"])
        return rows

    def to_dict(self) -> JsonObject:
        return asdict(self)


def compare_learner_runs(
    judgments: pd.DataFrame | Qrels,
    runs: Mapping[str, pd.DataFrame],
    seconds: Mapping[str, float],
    metric: Metric,
    folds: int,
    notes: Sequence[str] = (),
) -> LearnerComparison:
    judged = Qrels.of(judgments)
    labels = list(dict.fromkeys([*(Metric(metric.name, depth).label for depth in DEPTHS), metric.label]))
    tested = compare_runs(judged, runs, metric.label) if len(runs) > 1 else None
    results = []
    for name, run in runs.items():
        figures = evaluate_run(judged, run, labels)
        intervals = {label: confidence_interval(figures.per_query[label].to_numpy()) for label in labels}
        difference = tested.system(name).difference if tested else None
        results.append(LearnerResult(name, figures.metrics, intervals, seconds[name], difference))
    return LearnerComparison(metric.label, folds, len(judged), results, [*notes, *judgment_notes(judged)])
