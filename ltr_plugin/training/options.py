"""What a user may ask of training, and the configuration that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr_plugin.backends import backend_named
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.judging import Judging, Kind
from ltr_plugin.core.model import DEFAULT_WINDOW
from ltr_plugin.core.progress import log
from ltr_plugin.training.config import MAX_STAGES, DataSize, TrainingConfig, default_config, default_folds
from ltr_plugin.training.dataset import Dataset, training_metric
from ltr_plugin.training.learners import DEFAULT_LEARNER, learner_named
from ltr_plugin.training.shallow import trusted_window

_ROUNDS_NAMES = ("rounds", "n_estimators", "num_boost_round", "num_iterations", "iterations", "epochs")
_OWN_PARAMS = dict.fromkeys(_ROUNDS_NAMES, "rounds") | {"early_stopping_rounds": "patience"}
_OWN_PARAMS |= {name: name for name in ("patience", "folds", "stages", "prior")}
_EPOCHS, _EPOCH_PATIENCE = 200, 20


@dataclass(frozen=True, eq=False)
class Options:
    """The options of `train`. They are checked here, before any long work.

    Besides the learner's own, `params` takes `rounds`, `patience`, `folds`, `stages` and `prior`: see TrainingConfig.
    """

    learner: str | None = None
    backend: str | None = None
    params: JsonMapping | None = None
    window: int | None = None
    metric: str = "ndcg@10"
    split: str = "query"
    seed: int = 0
    unjudged: str | float = "auto"
    features: Sequence[str] | None = None
    validation: pd.DataFrame | None = None
    judged_only: bool = False  # validate on the judged hits, whatever the weight of the others

    def __post_init__(self) -> None:
        boosted = self.boosted
        training_metric(self.metric)
        _unjudged_weight(self.unjudged)
        if not 0 <= self.seed < 2**31 - MAX_STAGES:
            raise InputError(f"The seed must be from 0 to {2**31 - MAX_STAGES - 1}, not {self.seed}.")
        if (backend := backend_named(self.backend)).staging and not boosted:
            raise UnsupportedError(
                f"The {backend.name} back end serves trees only, and '{self.learner}' does not make trees. Choose "
                "another learner, or give `--backend client`, or `--backend plugin` if the cluster has the LTR "
                "plugin."
            )

    @property
    def boosted(self) -> bool:
        return learner_named(self.learner or DEFAULT_LEARNER).boosted

    def for_examples(self, examples: pd.DataFrame) -> "Options":
        """With the back end that they were logged with, where none is given."""
        origin = origin_of(examples)
        backend = self.backend.lower() if self.backend else origin.backend if origin else None
        if origin:
            backend_named(backend).check_first_pass(origin.first_pass)
        return replace(self, backend=backend)

    def widest_window(self, examples: pd.DataFrame, judging: Judging | None) -> int:
        """The one given, or else all the candidates that a model of these judgments can be trusted with."""
        window = window_for(examples, self.window)
        if self.window or not judging or self._kind(judging) != "shallow":
            return window
        return trusted_window(examples, judging, window)

    def _kind(self, judging: Judging | None) -> Kind | None:
        """Whoever gives the unjudged their full weight says that nothing relevant was missed."""
        return judging.kind if judging and _unjudged_weight(self.unjudged) != 1 else None

    def with_validation(self, examples: pd.DataFrame) -> pd.DataFrame:
        """The examples, followed by the validation examples if there are any."""
        if (validation := self.validation) is None:
            return examples
        if validation.empty or set(validation.columns) != set(examples.columns):
            raise InputError("The validation examples must have rows, and the same columns as the training examples.")
        if len(shared := pd.Index(examples["query_id"].unique()).intersection(validation["query_id"].unique())):
            raise InputError(f"Query '{shared[0]}' is in both the training and the validation examples.")
        joined = pd.concat([examples, validation], ignore_index=True)
        joined.attrs = examples.attrs
        return joined

    def folds(self, size: DataSize) -> int:
        own = _split_params(self.params or {})[0]
        # Whoever sets the rounds wants one plain fit.
        single = "rounds" in own or not self.boosted
        return own.get("folds", 1 if single else default_folds(size))

    def config(self, data: Dataset, size: DataSize, window: int, judging: Judging | None) -> TrainingConfig:
        """`size` and `judging` are those of all the examples, of which `data` may be a sample."""
        kind, weight = self._kind(judging), _unjudged_weight(self.unjudged)
        if kind == "shallow" and not np.isnan(data.relevance[data.rescored(window)]).any():
            kind = None
        config, staging = default_config(data, window, size, kind, self.learner), backend_named(self.backend).staging
        own, params = _split_params(self.params or {})
        if "stages" in own and not staging:
            raise InputError("The parameter stages belongs to the script back end. Add `--backend script`.")
        if not self.boosted:
            config = replace(config, rounds=_EPOCHS, patience=_EPOCH_PATIENCE, prior=0.0)
        config = replace(
            config,
            features=self._usable_features(data),
            params=params,
            unjudged=config.unjudged if weight is None else weight,
            judged_only=config.judged_only or self.judged_only or weight == 0,
            stages=config.stages if staging else 0,
            staging=staging,
            folds=self.folds(size),
        )
        if kind == "shallow" and not self.window and backend_named(self.backend).rescores_in_engine:
            config = replace(config, shards=data.shards)
        return replace(config, **own)

    def _usable_features(self, data: Dataset) -> tuple[str, ...]:
        too_large = () if self.boosted else data.clipped_features
        reasons = dict.fromkeys(too_large, "it holds the largest float, which only trees can take")
        backend = backend_named(self.backend)
        for feature in data.features or ():
            if obstacle := backend.feature_obstacle(feature):
                reasons[feature.name] = f"on the {backend.name} back end, {obstacle}"
        for name, reason in reasons.items():
            log.warning(f"Feature '{name}' is left out: {reason}.")
        if not (names := tuple(name for name in data.names if name not in reasons)):
            raise UnsupportedError(f"No feature is left to train on. For '{data.names[0]}', {reasons[data.names[0]]}.")
        return names


def window_for(examples: pd.DataFrame, window: int | None) -> int:
    origin = origin_of(examples)
    logged = origin.candidates if origin else 0
    if window is None:
        return logged or DEFAULT_WINDOW
    if window < 1:
        raise InputError(f"The window must hold at least 1 hit, not {window}.")
    if window > logged > 0:
        raise InputError(
            f"A window of {window} is wider than the {logged} candidates that were logged, so the model would rescore "
            f"hits unlike any that it was tested on. Use a --window of at most {logged}, or train on examples from "
            f"`log-features --candidates {window}`."
        )
    return window


def _split_params(params: JsonMapping) -> tuple[JsonObject, JsonObject]:
    """The parameters that are fields of TrainingConfig, and those for the learner's library."""
    own, others = {}, {name: value for name, value in params.items() if name not in _OWN_PARAMS}
    for name, value in params.items():
        if name in _OWN_PARAMS:
            minimum, types = (0, (int, float)) if name == "prior" else (1, (int,))
            if type(value) not in types or not minimum <= value < np.inf:
                kind = "a whole number" if minimum else "a number"
                raise InputError(f"The parameter {name} must be {kind} from {minimum}, not {value!r}.")
            own[_OWN_PARAMS[name]] = value
    if "eta" in others:
        others["learning_rate"] = others.pop("eta")
    return own, others


def _unjudged_weight(unjudged: str | float) -> float | None:
    """None for `auto`."""
    if str(unjudged).lower() == "auto":
        return None
    named = {"lowest": 1.0, "drop": 0.0}
    try:
        weight = float(named.get(str(unjudged).lower(), unjudged))
    except ValueError:
        weight = np.nan
    if not 0 <= weight <= 1:
        raise InputError(f"Unjudged candidates count as auto, lowest, drop or a weight from 0 to 1, not '{unjudged}'.")
    return weight
