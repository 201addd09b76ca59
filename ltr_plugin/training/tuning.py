"""Choosing the objective, the trees' hyperparameters and how unjudged candidates count, with Optuna."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import optuna

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.progress import task
from ltr_plugin.core.training_record import TuningSummary
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.learners.arguments import TreeParams
from ltr_plugin.training.trials import Effort, Trials

OBJECTIVES = ("lambdamart", "pairwise", "pointwise")
# Without a time budget, the trials are the three objectives and deeper trees.
_USUAL_TRIALS, _TRIALS_WITH_SECONDS = 4, 40


def tune(
    trials: Trials, default: TrainingConfig, effort: Effort, tune_objective: bool = True, tune_weight: bool = True
) -> tuple[TrainingConfig, TuningSummary]:
    """The best configuration found with this effort, if it beats the default by more than chance would.

    The best of n equally good trials leads by about sqrt(2 ln n) standard errors of one trial's noise, which is
    sqrt(ln n) of the paired difference's. On few queries that threshold is high, and the default stays.
    """
    usual = _USUAL_TRIALS if effort.seconds is None else _TRIALS_WITH_SECONDS
    count = usual if effort.trials is None else effort.trials
    if not learner_named(default.learner).boosted or not count or effort.seconds_left() <= 0:
        return default, TuningSummary(0, 0.0)
    learners = tuple(dict.fromkeys([default.learner, *OBJECTIVES * tune_objective]))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=trials.seed)
        )
        suggest = partial(_suggested, trials=trials, default=default, learners=learners, tune_weight=tune_weight)
        _enqueue_plain_changes(study, default, learners)
        tried = _search(study, trials, suggest, count, effort)
    finally:
        optuna.logging.set_verbosity(verbosity)
    config, ndcg = max(tried, key=lambda trial: trial[1].mean())
    lead = ndcg - tried[0][1]
    noise = math.sqrt(1 + math.log(len(tried))) * lead.std() / math.sqrt(len(lead))
    if lead.mean() > noise:
        return config, TuningSummary(len(tried), float(lead.mean()))
    return default, TuningSummary(len(tried), 0.0)


def _enqueue_plain_changes(study: optuna.Study, default: TrainingConfig, learners: tuple[str, ...]) -> None:
    """The default comes first, and then one change at a time."""
    start = vars(default.tree_params) | {name: getattr(default, name) for name in ("learner", "unjudged", "prior")}
    for name in learners:
        study.enqueue_trial(start | {"learner": name})
    study.enqueue_trial(start | {"max_depth": default.tree_params.max_depth + 1})


def _search(
    study: optuna.Study, trials: Trials, suggest: Callable[[optuna.Trial], TrainingConfig], count: int, effort: Effort
) -> list[tuple[TrainingConfig, np.ndarray]]:
    """Each configuration tried, with each validation query's NDCG."""
    tried, longest = list[tuple[TrainingConfig, np.ndarray]](), 0.0
    with task("Tuning", count, "trials", at_most=effort.seconds is not None) as advance:
        for _ in range(count):
            if tried and longest > effort.seconds_left():
                break
            trial, started = study.ask(), time.monotonic()
            config = suggest(trial)
            try:
                tried.append((config, trials.ndcg(config)))
                study.tell(trial, float(tried[-1][1].mean()))
            except InputError:  # such as no row left to learn from, once the unjudged are dropped
                if not tried:
                    raise
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            longest = max(longest, time.monotonic() - started)
            advance(1)
    return tried


def _suggested(
    trial: optuna.Trial, trials: Trials, default: TrainingConfig, learners: tuple[str, ...], tune_weight: bool
) -> TrainingConfig:
    data, defaults = trials.data, default.tree_params

    def around(name: str, factor: float) -> float:
        return trial.suggest_float(name, getattr(defaults, name) / factor, getattr(defaults, name) * factor, log=True)

    # A sample cannot tell the right rate for all the queries, nor that they would not bear deeper trees.
    tree_params = TreeParams(
        trial.suggest_int("max_depth", defaults.max_depth if trials.sampled else 1, defaults.max_depth + 2),
        defaults.learning_rate if trials.sampled else around("learning_rate", 3),
        trial.suggest_float("subsample", 0.5, 1),
        trial.suggest_float("colsample_bynode", 0.2, 1),
        around("min_child_weight", 10),
        around("reg_lambda", 10),
        defaults.max_bin,
    )
    config = replace(default, tree_params=tree_params, learner=trial.suggest_categorical("learner", learners))
    unjudged = np.isnan(data.relevance)
    # With positives alone, the unjudged are the only negatives.
    if tune_weight and unjudged.any() and np.ptp(data.gain[~unjudged]):
        config = replace(config, unjudged=trial.suggest_categorical("unjudged", (1.0, 0.3, 0.0)))
    if not default.judged_only and data.on_features(default.features).first_pass_column is not None:
        config = replace(config, prior=trial.suggest_categorical("prior", (0.0, 0.5, 1.0)))
    return config
