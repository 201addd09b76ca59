"""Comparing runs with a baseline, query by query."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr_plugin.core import progress
from ltr_plugin.core.agreement import agreement_of
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.metrics import Metric, parse_metrics
from ltr_plugin.core.model import Model
from ltr_plugin.evaluation.comparison import Comparison, Difference, Slice, SystemResult
from ltr_plugin.evaluation.lists import Qrels, ResultLists, Run
from ltr_plugin.evaluation.model_bias import ModelBias
from ltr_plugin.evaluation.notes import judgment_notes, seen_in_training, system_notes, unjudged_notes
from ltr_plugin.evaluation.outcomes import Changes, PairedTest
from ltr_plugin.evaluation.settling import pairs_to_rate
from ltr_plugin.evaluation.unjudged import UnjudgedEffect, judging_of, unjudged_effect

DEFAULT_METRIC = "ndcg@10"
DEFAULT_DEPTH = 10
MAX_SLICES = 200


@dataclass(frozen=True, eq=False)
class _Figures:
    """One system's, for each query. Its change is in doubt by the `effect` of unjudged hits and a model's `bias`."""

    values: np.ndarray
    on_judged_hits: np.ndarray
    judged_shares: np.ndarray
    effect: UnjudgedEffect | None = None
    bias: ModelBias | None = None

    @classmethod
    def of(cls, metric: Metric, depth: int, lists: ResultLists) -> "_Figures":
        rankings = lists.rankings
        return cls(metric(rankings), metric(rankings.condensed()), Metric("judged", depth)(rankings))

    def changes(self, baseline: "_Figures", queries: np.ndarray) -> Changes:
        # Rounding makes ties of differences that are only the noise of arithmetic.
        values = (self.values[queries] - baseline.values[queries]).round(12)
        return Changes(values, queries, self.effect, self.bias.corrected(queries) if self.bias else None)

    def pairs_to_rate(self, difference: Difference, judged: Qrels, alpha: float) -> list[tuple[str, str]]:
        if self.bias and difference.correction:
            return self.bias.pairs_to_rate()
        return pairs_to_rate(self.effect, judged, alpha) if self.effect else []


def compare_runs(
    judgments: pd.DataFrame | Qrels,
    runs: Mapping[str, Run | ResultLists],
    metric: str | Iterable[str | Metric] = DEFAULT_METRIC,
    *,
    baseline: str | None = None,
    reference: str | None = None,
    by: str | None = None,
    models: Mapping[str, Model] | None = None,
    times: Mapping[str, Sequence[float]] | None = None,
    alpha: float = 0.05,
    permutations: int = 10_000,
    seed: int = 0,
) -> Comparison:
    """Test each run against the baseline, by default the first. Of several metrics, the first is tested.

    `models` holds the model behind a run, so that a test on its training queries is pointed out. `times` holds
    a system's search times in milliseconds. A `reference` is shown only for context: it is tested apart from the
    others, so that it costs them no power, and asks for no ratings.
    """
    if len(runs) < 2:
        raise InputError("A comparison needs at least two systems.")
    if not 0 < alpha < 1:
        raise InputError(f"The level of the test must lie between 0 and 1, as 0.05 does, not {alpha:g}.")
    judged, metrics = Qrels.of(judgments), parse_metrics(metric)
    baseline = baseline or next(iter(runs))
    ordered = {baseline: choose(runs, baseline, "baseline"), **runs}
    lists = {name: ResultLists.of(judged, run, name) for name, run in ordered.items()}
    depth = metrics[0].depth or DEFAULT_DEPTH
    judging = judging_of(judged, lists.values())
    figures = {name: _Figures.of(metrics[0], depth, found) for name, found in lists.items()}
    for name in progress.each(list(lists)[1:], "Weighing the unjudged hits", "systems"):
        effect = unjudged_effect(metrics[0], depth, lists[baseline], lists[name], judging, alpha)
        bias = ModelBias.of(metrics[0], depth, (lists[baseline], lists[name]), alpha, effect)
        figures[name] = replace(figures[name], effect=effect, bias=bias)
    test = PairedTest(alpha, permutations, seed)
    systems = tuple(
        replace(
            system,
            metrics={each.label: float(each(lists[system.name].rankings).mean()) for each in metrics},
            queries_seen_in_training=seen_in_training(judged, (models or {}).get(system.name)),
            p50_ms=_percentile((times or {}).get(system.name), 50),
            p95_ms=_percentile((times or {}).get(system.name), 95),
        )
        for system in _results(figures, [np.arange(len(judged))], test, reference)[0]
    )
    groups = query_groups(judged, by) if by else {}
    split = zip(groups.items(), _results(figures, list(groups.values()), test, reference), strict=True)
    notes = [note for s in systems for note in system_notes(s.name, lists[s.name], s.queries_seen_in_training)]
    notes += dict.fromkeys(note for each in figures.values() if each.bias for note in each.bias.notes)
    return Comparison(
        metric=metrics[0].label,
        depth=depth,
        queries=len(judged),
        queries_without_relevant=judged.without_relevant,
        systems=systems,
        alpha=alpha,
        permutations=permutations,
        query_ids=judged.query_ids.to_list(),
        per_query={name: each.values.tolist() for name, each in figures.items()},
        per_query_on_judged_hits={name: each.on_judged_hits.tolist() for name, each in figures.items()},
        split_by=by,
        slices=tuple(Slice(value, len(rows), results) for (value, rows), results in split),
        model_labelled_by=judged.labellers,
        notes=(*notes, *unjudged_notes(lists, depth, judging), *judgment_notes(judged)),
        collapsed_on=judged.collapsed_on,
        judging=judging,
        pairs_to_rate={
            system.name: figures[system.name].pairs_to_rate(system.difference, judged, alpha)
            for system in systems
            if system.difference and system.outcome == "needs_ratings" and system.name != reference
        },
        agreement=agreement_of(judged.frame),
    )


def query_groups(judged: Qrels, column: str) -> dict[str, np.ndarray]:
    """The query numbers for each value of a column, largest group first. One row of a query may give its value."""
    by_query = judged.cells(column)
    if (mixed := by_query.nunique() > 1).any():
        raise InputError(
            f"Cannot split by '{column}': query '{judged.query_ids[int(mixed.idxmax())]}' has more than one value."
        )
    labels = by_query.first().fillna("(blank)")
    if (count := labels.nunique()) > MAX_SLICES:
        raise InputError(f"Cannot split by '{column}': it has {count:,} values, and the limit is {MAX_SLICES}.")
    return dict(sorted(labels.groupby(labels).indices.items(), key=lambda group: (-len(group[1]), group[0])))


def _results(
    figures: Mapping[str, _Figures], groups: Sequence[np.ndarray], test: PairedTest, reference: str | None
) -> list[tuple[SystemResult, ...]]:
    """Every system's result in each group of queries. Holm's correction covers them all, and the reference's apart."""
    baseline, *others = figures
    differences: dict[tuple[int, str], Difference] = {}
    for apart in (False, True):
        keys = [(group, name) for group in range(len(groups)) for name in others if (name == reference) == apart]
        family = [figures[name].changes(figures[baseline], groups[group]) for group, name in keys]
        differences.update(zip(keys, test.differences(family) if family else (), strict=True))
    return [
        tuple(
            SystemResult(
                name,
                float(each.values[rows].mean()),
                differences.get((group, name)),
                float(each.judged_shares[rows].mean()),
                on_judged_hits=float(each.on_judged_hits[rows].mean()),
            )
            for name, each in figures.items()
        )
        for group, rows in enumerate(groups)
    ]


def _percentile(times: Sequence[float] | None, percent: int) -> float | None:
    return float(np.percentile(times, percent)) if times is not None and len(times) else None
