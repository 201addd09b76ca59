"""From examples to a Model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError, UnsupportedError, choose
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.model import DEFAULT_WINDOW, Model
from ltr_plugin.core.progress import log
from ltr_plugin.training.dataset import Dataset, prepare, training_metric
from ltr_plugin.training.finishing import finish
from ltr_plugin.training.fitting import fit
from ltr_plugin.training.learners import DEFAULT_LEARNER, learner_named
from ltr_plugin.training.recipe import MOST_STAGES, Recipe, default_recipe
from ltr_plugin.training.splits import held_out

UNJUDGED_WEIGHTS = {"lowest": 1.0, "drop": 0.0}
STAGES = {"plugin": 0, "script": MOST_STAGES, "native": 0, "client": 0}
_ROUNDS_NAMES = ("rounds", "n_estimators", "num_boost_round", "num_iterations", "iterations", "epochs")
_EPOCHS, _EPOCH_PATIENCE = 200, 20


def train(
    examples: pd.DataFrame,
    *,
    learner: str = DEFAULT_LEARNER,
    backend: str | None = None,
    params: Mapping[str, Any] | None = None,
    window: int | None = None,
    metric: str = "ndcg@10",
    split: str = "query",
    seed: int = 0,
    unjudged: str | float = "auto",
    features: Sequence[str] | None = None,
    validation: pd.DataFrame | None = None,
) -> Model:
    """Fit a ranker, stopping early on the `metric` of the lists that it would serve. docs/training.md has the options.

    `backend` defaults to the one that logged the examples. `validation` holds other queries' examples, to stop on.
    """
    backend = backend_for(examples, backend)
    check_options(learner, backend, metric, seed)
    examples = examples if validation is None else _joined(examples, validation)
    data = prepare(examples, metric, features)
    recipe = starting_recipe(data, learner, backend, window_for(examples, window))
    recipe = with_params(replace(recipe, unjudged=unjudged_weight(unjudged, recipe)), dict(params or {}))
    if validation is None:
        held = held_out(data.within(recipe.window), split, recipe.folds, seed)
    else:
        held, split = [pd.Index(data.ids).isin(validation["query_id"].unique())], "given"
    fitted = fit(data, recipe, held, seed, refit=recipe.folds > 1 and validation is None)
    return finish(examples, fitted, seed, {"backend": backend, "split": split})


def check_options(learner: str, backend: str | None, metric: str, seed: int) -> None:
    """Fail before any long work."""
    learner_named(learner)
    training_metric(metric)
    if not 0 <= seed < 2**31 - MOST_STAGES:
        raise InputError(f"The seed must be from 0 to {2**31 - MOST_STAGES - 1}, not {seed}.")
    if choose(STAGES, backend or "plugin", "back end") and not learner_named(learner).boosted:
        raise UnsupportedError(
            f"The script back end serves trees only, and '{learner}' does not make trees. Choose another learner, "
            "or train with `--backend plugin` or `--backend client`."
        )


def backend_for(examples: pd.DataFrame, backend: str | None) -> str | None:
    origin = origin_of(examples)
    return backend.lower() if backend else origin.backend if origin else None


def window_for(examples: pd.DataFrame, window: int | None) -> int:
    origin = origin_of(examples)
    logged = origin.candidates if origin else 0
    if window is None:
        return logged or DEFAULT_WINDOW
    if window < 1:
        raise InputError(f"The window must hold at least 1 hit, not {window}.")
    if window > logged > 0:
        raise InputError(
            f"A window of {window} is wider than the {logged} candidates that were logged, so the model would "
            f"rescore hits unlike any that it was judged on. Log again with `--candidates {window}`."
        )
    return window


def starting_recipe(data: Dataset, learner: str, backend: str | None, window: int) -> Recipe:
    """The default recipe, on the features that this learner and back end can use."""
    boosted, stages = learner_named(learner).boosted, choose(STAGES, backend or "plugin", "back end")
    reasons = dict.fromkeys(() if boosted else data.stand_ins, "it holds the largest float, which only trees can take")
    if backend not in (None, "plugin"):
        only = [feature.name for feature in data.features or () if feature.plugin_only]
        reasons |= dict.fromkeys(only, "only the LTR plugin can compute it")
    if backend == "native":
        varying = [feature.name for feature in data.features or () if feature.varies_in_shape]
        reasons |= dict.fromkeys(varying, "the native back end takes no list or vector; --backend script does")
    for name, reason in reasons.items():
        log.warning(f"Feature '{name}' is left out: {reason}.")
    if not (names := tuple(name for name in data.names if name not in reasons)):
        raise UnsupportedError(f"No feature is left to train on. For '{data.names[0]}', {reasons[data.names[0]]}.")
    recipe = replace(default_recipe(data, window), features=names, learner=learner)
    recipe = replace(recipe, stages=min(stages, recipe.stages))
    return recipe if boosted else replace(recipe, rounds=_EPOCHS, patience=_EPOCH_PATIENCE, folds=1, prior=0.0)


def with_params(recipe: Recipe, params: dict[str, Any]) -> Recipe:
    """Take out the parameters that are training's own; the rest go to the learner's library."""
    own: dict[str, Any] = {}
    aliases = dict.fromkeys(_ROUNDS_NAMES, "rounds") | {"early_stopping_rounds": "patience"}
    for name in [name for name in params if name in (*aliases, "patience", "folds", "stages", "prior")]:
        value, least = params.pop(name), 0 if name == "prior" else 1
        if type(value) not in ((int, float) if name == "prior" else (int,)) or not least <= value < np.inf:
            raise InputError(f"The parameter {name} must be a {'whole ' * least}number from {least}, not {value!r}.")
        own[aliases.get(name, name)] = value
    if "eta" in params:
        params["learning_rate"] = params.pop("eta")
    if "stages" in own and not recipe.stages:
        raise InputError("The parameter stages belongs to the script back end. Add `--backend script`.")
    # Whoever sets the rounds wants one plain fit.
    plain: dict[str, Any] = {"folds": 1} if "rounds" in own else {}
    return replace(recipe, params=params, **plain | own)


def unjudged_weight(unjudged: str | float, recipe: Recipe) -> float:
    named = {"auto": recipe.unjudged, **UNJUDGED_WEIGHTS}
    try:
        weight = float(named.get(str(unjudged).lower(), unjudged))
    except ValueError:
        weight = np.nan
    if not 0 <= weight <= 1:
        raise InputError(f"Unjudged candidates count as auto, lowest, drop or a weight from 0 to 1, not '{unjudged}'.")
    return weight


def _joined(examples: pd.DataFrame, validation: pd.DataFrame) -> pd.DataFrame:
    if validation.empty or set(validation.columns) != set(examples.columns):
        raise InputError("The validation examples must have rows, and the same columns as the training examples.")
    if len(shared := pd.Index(examples["query_id"].unique()).intersection(validation["query_id"].unique())):
        raise InputError(f"Query '{shared[0]}' is in both the training and the validation examples.")
    joined = pd.concat([examples, validation], ignore_index=True)
    joined.attrs = examples.attrs
    return joined
