"""`compare`: test systems against a baseline, and write the report."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import polars as pl

from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import (
    JudgmentsLike,
    RulesLike,
)
from ltr_plugin.api.evaluation.rule_costs import library_notes, with_rule_variants
from ltr_plugin.api.evaluation.systems import (
    FIRST_PASS,
    WHOLE_LIST_DEPTH,
    Searcher,
    SourceOptions,
    SystemLike,
    Systems,
    named,
    search_depth,
)
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.metrics import parse_metrics
from ltr_plugin.core.model import SCORED_ABOVE, Model
from ltr_plugin.core.reliability import BINS, Reliability, bin_totals
from ltr_plugin.evaluation import Comparison, compare_runs
from ltr_plugin.evaluation.ceiling import Candidates
from ltr_plugin.evaluation.comparing import DEFAULT_DEPTH, DEFAULT_METRIC, query_groups
from ltr_plugin.io.rule_files import rules_from

TIMED_QUERIES = 200


class SignificanceOptions(TypedDict, total=False):
    alpha: float
    permutations: int
    seed: int


class CompareOptions(SourceOptions, SignificanceOptions, total=False):
    timed_queries: int
    candidates: Candidates | None
    conclusion: Callable[[Comparison], str] | None


def compare(
    judgments: JudgmentsLike | None,
    systems: Systems,
    *,
    metrics: str | Iterable[str] | None = None,
    baseline: str | None = None,
    by: str | None = None,
    report: PathLike | None = None,
    output: PathLike | None = None,
    to_rate: PathLike | None = None,
    rules: RulesLike | None = None,
    depth: int | None = None,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """A system is `first-pass`, a live `NAME` or `NAME@v2`, a run (file or frame), or a model when given `examples`.

    `systems` lists them, or maps a name to each. One system alone is compared with the first pass. The baseline
    is the first pass if it is there, else the first system. Of several `metrics`, the first is tested.
    With `rules`, each live model is also compared with each rule alone, and with all. By default the randomisation
    test has an `alpha` of 0.05, 10,000 `permutations` and the `seed` 0. If a system `needs_ratings`, the pairs that
    should settle it go to the sheet `to_rate`. Live systems are timed on 200 `timed_queries`. The report
    also shows a run's `candidates`, and leads with its `conclusion`, where that goes by more than the comparison.
    """
    chosen, given = parse_metrics(metrics or DEFAULT_METRIC), named(systems)
    if baseline:
        baseline, given = _with_baseline(baseline, given)
    rules = rules_from(rules)
    if len(given) == 1 and not rules and (options.get("index") or options.get("examples") is not None):
        given.setdefault(FIRST_PASS, FIRST_PASS)
    if len(given) < 2 and not rules:
        raise InputError(
            f"Name at least two systems: run files, live models, versions (NAME@v2) or {FIRST_PASS}. With --index, "
            "one model is compared with the first pass."
        )
    searcher = Searcher(judgments, **part_of(options, SourceOptions))
    opened = searcher.open(given)
    if rules:
        opened = searcher.open(with_rule_variants(opened, rules))
    if by:
        query_groups(searcher.judged, by)  # a wrong column fails before the searches
    models = {name: system.model for name, system in opened.items() if system.model}
    ruled = {name for name, system in opened.items() if system.ranker and system.ranker.rules}
    calibrated = {name: model for name, model in models.items() if report and model.calibration and name not in ruled}
    if not depth and all(metric.depth for metric in chosen):
        # The figure on judged hits and the report read further down, which changes no metric that has a depth.
        depth = max(search_depth(chosen), WHOLE_LIST_DEPTH, *(model.window for model in calibrated.values()))
    depth = depth or search_depth(chosen)
    totals = {name: np.zeros((3, BINS)) for name in calibrated}
    watchers = {name: partial(_add_reliability, totals[name], model) for name, model in calibrated.items()}
    top = chosen[0].depth or DEFAULT_DEPTH
    lists = {name: searcher.lists(name, system, depth, top, watchers.get(name)) for name, system in opened.items()}
    comparison = compare_runs(
        searcher.judged,
        lists,
        chosen,
        baseline=baseline or (FIRST_PASS if FIRST_PASS in lists else None),
        reference=FIRST_PASS if len(lists) > 2 else None,
        by=by,
        models=models,
        times=searcher.times(opened, options.get("timed_queries", TIMED_QUERIES)),
        **part_of(options, SignificanceOptions),
    )
    results = tuple(
        replace(each, library_metrics=searcher.library_metrics(opened[each.name], chosen, depth))
        for each in comparison.systems
    )
    in_library = [note for each in results for note in library_notes(each.name, each.metrics, each.library_metrics)]
    notes = (*comparison.notes, *searcher.notes(opened), *in_library)
    comparison = replace(comparison, systems=results, backend=searcher.backend(opened), notes=notes)
    if to_rate and comparison.pairs_to_rate:
        from ltr_plugin.api.evaluation.rating import write_rating_sheet

        write_rating_sheet(searcher, searcher.judged.numbered(chain(*comparison.pairs_to_rate.values())), to_rate)
        comparison = replace(comparison, to_rate=str(to_rate))
    conclusion = conclude(comparison) if (conclude := options.get("conclusion")) else None
    if report:
        from ltr_plugin.report.comparison_page import write_report

        write_report(
            report,
            comparison,
            lists,
            models=models,
            reliabilities={name: Reliability.of(each) for name, each in totals.items()},
            titles=searcher.titles,
            candidates=options.get("candidates"),
            conclusion=conclusion,
        )
    if output:
        comparison.save(output)
    return comparison


def _with_baseline(baseline: str, given: dict[str, SystemLike]) -> tuple[str, dict[str, SystemLike]]:
    """The baseline's name among the systems, which gain it if they lack it."""
    for name, system in given.items():
        if baseline == name or (isinstance(system, str) and baseline == system):
            return name, given
    name = baseline if Path(baseline).name in given else Path(baseline).name
    return name, {name: baseline, **given}


def _add_reliability(totals: np.ndarray, model: Model, hits: pl.DataFrame) -> None:
    """Of the hits that the model scored. A collapsed window has fewer than its size."""
    assert model.calibration
    scored = hits.filter(pl.col("rank") <= model.window, pl.col("score") > SCORED_ABOVE)
    scores, grades = (scored[name].cast(pl.Float64).to_numpy() for name in ("score", "grade"))
    totals += bin_totals(model.calibration(scores), grades, model.calibration.relevant_from)
