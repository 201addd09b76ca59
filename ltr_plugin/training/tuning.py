"""Choosing the objective, the trees' shape and how unjudged candidates count, with Optuna."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np
import optuna

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.progress import task
from ltr_plugin.training.job import TreeShape
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.recipe import Recipe
from ltr_plugin.training.trials import Trials

OBJECTIVES = ("lambdamart", "pairwise", "pointwise")
MOST_TRIALS = 40


@dataclass(frozen=True)
class Tuning:
    """`gain` is the recipe's NDCG over the default's, in the trials; 0 where the default was kept."""

    recipe: Recipe
    trials: int
    gain: float


def tune(trials: Trials, default: Recipe, deadline: float, *, any_objective: bool = True) -> Tuning:
    """The best recipe found by the deadline, if it beats the default by more than luck would.

    The best of n equally good trials leads by about sqrt(2 ln n) standard errors of one trial's noise, which is
    sqrt(ln n) of the paired difference's. On few queries that bar is high, and the default stays.
    """
    if not learner_named(default.learner).boosted or time.monotonic() >= deadline:
        return Tuning(default, 0, 0.0)
    learners = tuple(dict.fromkeys([default.learner, *OBJECTIVES * any_objective]))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=6, seed=trials.seed)
        )
        tried = _search(study, trials, default, learners, deadline)
    finally:
        optuna.logging.set_verbosity(verbosity)
    recipe, ndcg = max(tried, key=lambda trial: trial[1].mean())
    lead = ndcg - tried[0][1]
    luck = math.sqrt(1 + math.log(len(tried))) * lead.std() / math.sqrt(len(lead))
    return Tuning(recipe, len(tried), float(lead.mean())) if lead.mean() > luck else Tuning(default, len(tried), 0.0)


def _search(
    study: optuna.Study, trials: Trials, default: Recipe, learners: tuple[str, ...], deadline: float
) -> list[tuple[Recipe, np.ndarray]]:
    """Each recipe tried, with each validation query's NDCG. The default is first, then one change at a time."""
    start = {**vars(default.shape), "learner": default.learner, "unjudged": default.unjudged, "prior": default.prior}
    for name in learners:
        study.enqueue_trial(start | {"learner": name})
    study.enqueue_trial(start | {"max_depth": default.shape.max_depth + 1})
    tried, longest = list[tuple[Recipe, np.ndarray]](), 0.0
    with task("Tuning", MOST_TRIALS) as advance:
        while not tried or (len(study.trials) < MOST_TRIALS and time.monotonic() + longest < deadline):
            trial, started = study.ask(), time.monotonic()
            recipe = _suggested(trial, trials, default, learners)
            try:
                tried.append((recipe, trials.fit(recipe).ndcg))
                study.tell(trial, float(tried[-1][1].mean()))
            except InputError:  # such as no row left to learn from, once the unjudged are dropped
                if not tried:
                    raise
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            longest = max(longest, time.monotonic() - started)
            advance(1)
    return tried


def _suggested(trial: optuna.Trial, trials: Trials, default: Recipe, learners: tuple[str, ...]) -> Recipe:
    data, usual = trials.data, default.shape

    def around(name: str, factor: float) -> float:
        return trial.suggest_float(name, getattr(usual, name) / factor, getattr(usual, name) * factor, log=True)

    # A sample cannot tell the right rate for all the queries, nor that they would not bear deeper trees.
    shape = TreeShape(
        trial.suggest_int("max_depth", usual.max_depth if trials.sampled else 1, usual.max_depth + 2),
        usual.learning_rate if trials.sampled else around("learning_rate", 3),
        trial.suggest_float("subsample", 0.5, 1),
        trial.suggest_float("colsample_bynode", 0.2, 1),
        around("min_child_weight", 10),
        around("reg_lambda", 10),
        usual.max_bin,
    )
    recipe = replace(default, shape=shape, learner=trial.suggest_categorical("learner", learners))
    unjudged = np.isnan(data.relevance)
    # With positives alone, the unjudged are the only negatives. Clicks would vote for the ranking that they saw.
    if unjudged.any() and not data.from_clicks and np.ptp(data.gain[~unjudged]):
        recipe = replace(recipe, unjudged=trial.suggest_categorical("unjudged", (1.0, 0.3, 0.0)))
    if data.on_features(default.features).first_pass_column is not None:
        recipe = replace(recipe, prior=trial.suggest_categorical("prior", (0.0, 0.5, 1.0)))
    return recipe
