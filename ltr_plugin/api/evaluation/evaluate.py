"""`evaluate`: the figures of a run, of a model on examples, or of a live name beside its first pass."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import pandas as pd

from ltr_plugin import evaluation
from ltr_plugin.api.arguments.inputs import model_from
from ltr_plugin.api.arguments.types import JudgmentsLike, RulesLike
from ltr_plugin.api.evaluation.rule_costs import library_notes, with_rule_variants
from ltr_plugin.api.evaluation.systems import FIRST_PASS, Searcher, SourceOptions, System, SystemLike, search_depth
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, format_suffix
from ltr_plugin.core.metrics import parse_metrics
from ltr_plugin.core.model import Model
from ltr_plugin.evaluation import Evaluation
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.io.tables import write_sheet


def evaluate(
    judgments: JudgmentsLike | None = None,
    run: pd.DataFrame | PathLike | None = None,
    *,
    model: Model | PathLike | None = None,
    metrics: str | Iterable[str] | None = None,
    rules: RulesLike | None = None,
    depth: int | None = None,
    per_query: PathLike | None = None,
    **sources: Unpack[SourceOptions],
) -> Evaluation:
    """Give judgments and a `run`; or judgments, an `index` and a live `model` name; or `examples` and a `model`.

    An index with no model evaluates the first pass. `depth` is how many hits a live search returns: by default
    as many as the metrics read, or 100. `per_query` names a table to write each query's values to.
    """
    chosen = parse_metrics(metrics)
    _check_sources(run, sources.get("examples"), sources.get("index"), model)
    searcher = Searcher(judgments, **sources)
    given: dict[str, SystemLike]
    if run is not None:
        given = {_name(run, "The run"): run if isinstance(run, pd.DataFrame) else System(evaluation.read_run(run))}
        lists = "run"
    elif searcher.examples is not None:
        given = {_name(model, "The model"): model_from(model)} if model else {}
        if not model or evaluation.knows_first_pass(searcher.examples):
            given[FIRST_PASS] = FIRST_PASS
        lists = "candidates" if evaluation.has_candidates(searcher.examples) else "judged"
    else:
        given = {str(model): searcher.open_live(str(model))} if model else {}
        given[FIRST_PASS] = FIRST_PASS
        lists = "live"
    systems = searcher.open(given)
    if rules := rules_from(rules):
        systems = searcher.open(with_rule_variants(systems, rules))
    depth = depth or search_depth(chosen)
    results = [
        evaluation.evaluate_run(
            searcher.judged,
            searcher.lists(name, system, depth, top=1),
            chosen,
            name=name,
            model=system.model,
        )
        for name, system in systems.items()
    ]
    beside = results.pop() if len(results) > 1 else None
    result, plain = results[-1], results[0].metrics
    in_library = {each.name: searcher.library_metrics(systems[each.name], chosen, depth) for each in results}
    applied = {each.name.removeprefix(f"{model} + "): in_library[each.name] or each.metrics for each in results[1:]}
    costs = {rule: {label: metrics[label] - plain[label] for label in plain} for rule, metrics in applied.items()}
    if per_query:
        write_sheet(result.per_query, per_query)
    return replace(
        result,
        lists=lists,
        first_pass=beside.metrics if beside else None,
        rule_changes=costs,
        backend=searcher.backend(systems),
        library_metrics=in_library[result.name],
        notes=(
            *result.notes,
            *searcher.notes(systems),
            *library_notes(result.name, result.metrics, in_library[result.name]),
        ),
    )


def _check_sources(run: object, examples: object, index: str | None, model: Model | PathLike | None) -> None:
    if model and run is None and examples is None and index is None:
        raise InputError("Add --index to search with a live model, or --examples to rank them with a model file.")
    if sum(source is not None for source in (run, examples, index)) != 1:
        raise InputError("Say what to evaluate with one of --run FILE, --index INDEX or --examples FILE.")
    if run is not None and model:
        raise InputError("A run is already ranked, so it takes no --model. Use --index or --examples with a model.")
    if index and model and (isinstance(model, Model) or format_suffix(model) == ".json"):
        raise InputError("With --index, --model is a live name. `upload` the model first, or use --examples.")


def _name(given: object, otherwise: str) -> str:
    return Path(given).name if isinstance(given, str | os.PathLike) else otherwise
