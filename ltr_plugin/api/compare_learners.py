"""The `compare_learners` verb."""

import importlib
import importlib.util
import os
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ltr_plugin.api.arguments.inputs import examples_from
from ltr_plugin.api.arguments.types import ExamplesLike
from ltr_plugin.backends import Backend, backend_named
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import feature_names
from ltr_plugin.core.files import PathLike, write_text
from ltr_plugin.core.metrics import Metric
from ltr_plugin.core.progress import task
from ltr_plugin.evaluation import Qrels, example_groups, judgments_in, served_run
from ltr_plugin.evaluation.learners import LearnerComparison, compare_learner_runs
from ltr_plugin.training import trainer
from ltr_plugin.training.dataset import prepare
from ltr_plugin.training.learners import LEARNERS, learner_named
from ltr_plugin.training.options import Options
from ltr_plugin.training.splits import validation_splits

DEFAULT_FOLDS = 5


def compare_learners(
    examples: ExamplesLike | Sequence[ExamplesLike],
    *,
    learners: Sequence[str] | None = None,
    folds: int | None = None,
    metric: str = "ndcg@10",
    backend: str | None = None,
    report: PathLike | None = None,
    seed: int = 0,
) -> LearnerComparison:
    """Test every query once for each learner, with a model that `train` fitted on the other folds.

    One set of examples is cut into `folds` by query; of several, each is a fold.
    """
    sources: Sequence[ExamplesLike] = [examples] if isinstance(examples, pd.DataFrame | str | os.PathLike) else examples
    target = backend_named(backend)
    names, notes = _chosen(learners, target)
    frame, masks = _cut(sources[0], folds, metric, seed) if len(sources) == 1 else _given(sources, folds)
    runs: dict[str, list[pd.DataFrame]] = {name: [] for name in names}
    seconds = dict.fromkeys(names, 0.0)
    with task("Comparing learners", len(names) * len(masks), "models") as advance:
        for tested in masks:
            training, held = frame[~tested], frame[tested]
            for name in names:
                importlib.import_module(learner_named(name).library)  # Loading it is no part of the time.
                started = time.perf_counter()
                model = trainer.train(training, Options(name, target.name, metric=metric, seed=seed))
                seconds[name] += (time.perf_counter() - started) / len(masks)
                runs[name].append(served_run(held, model))
                advance(1)
    joined = {name: pd.concat(parts, ignore_index=True) for name, parts in runs.items()}
    judged = Qrels.of(judgments_in(frame)).collapsed(example_groups(frame))
    result = compare_learner_runs(judged, joined, seconds, Metric.parse(metric), len(masks), notes)
    if report is not None:
        from ltr_plugin.report.learners import learners_page

        write_text(report, learners_page(result))
    return result


def _chosen(learners: Sequence[str] | None, backend: Backend) -> tuple[list[str], list[str]]:
    """The learners to compare, and a note on any that are left out."""
    names = list(dict.fromkeys([learners] if isinstance(learners, str) else learners or LEARNERS))
    reasons = {}
    for name in names:
        learner = learner_named(name)
        if backend.staging and not learner.boosted:
            reasons[name] = f"the {backend.name} back end serves trees only"
        elif not importlib.util.find_spec(learner.library):
            reasons[name] = f"it needs the '{learner.library.replace('jax', 'neural')}' extra"
    if learners and reasons:
        raise InputError("Cannot compare {}: {}.".format(*next(iter(reasons.items()))))
    return [name for name in names if name not in reasons], [f"Left out {a}: {b}." for a, b in reasons.items()]


def _cut(source: ExamplesLike, folds: int | None, metric: str, seed: int) -> tuple[pd.DataFrame, list[np.ndarray]]:
    if folds is not None and folds < 2:
        raise InputError(f"A comparison needs at least 2 folds, not {folds}.")
    frame = examples_from(source)
    data = prepare(frame, metric, feature_names(frame)[:1])
    held = validation_splits(data, folds=folds or DEFAULT_FOLDS, seed=seed)
    return frame, [frame["query_id"].isin(data.ids[queries]).to_numpy() for queries in held]


def _given(sources: Sequence[ExamplesLike], folds: int | None) -> tuple[pd.DataFrame, list[np.ndarray]]:
    if not sources or folds not in (None, len(sources)):
        raise InputError("Give one file of examples to cut into --folds, or one file for each fold.")
    parts = [examples_from(source) for source in sources]
    for number, part in enumerate(parts[1:], 2):
        if odd := set(feature_names(part)) ^ set(feature_names(parts[0])):
            raise InputError(f"Folds 1 and {number} differ in their features: only one has '{min(odd)}'.")
    ids = pd.concat([part["query_id"].drop_duplicates() for part in parts])
    if (repeated := ids.duplicated()).any():
        raise InputError(f"Query '{ids[repeated].iloc[0]}' is in two folds, so it would be both learnt and tested.")
    frame = pd.concat(parts, ignore_index=True)
    frame.attrs = parts[0].attrs
    fold = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return frame, [fold == number for number in range(len(parts))]
