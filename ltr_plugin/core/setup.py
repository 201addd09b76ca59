"""All that decides what `run` makes, apart from the cluster that it runs on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.rules import Rule

MAX_TRIALS = 10_000


@dataclass(frozen=True)
class Setup:
    """A ranker's set-up. Its fields are `run`'s keywords and the keys of ranker.yaml: see io/setup_file.py.

    A first pass, feature set or rules of None are left to `run`, which fills them in before it logs anything.
    It then moves `defaults` and `optional` into the first pass. `suggested` says that `run` chose the features.
    """

    name: str
    index: str
    judgments: Path | pd.DataFrame | None = None
    clicks: Path | None = None
    ubi: bool | Sequence[str] = False
    span: str | int | None = None
    click_model: str | None = None
    click_features: bool = True
    actions: Mapping[str, str] | None = None
    worth: Mapping[str, float] | None = None
    queries: Path | Mapping[str, str] | pd.DataFrame | None = None
    columns: Mapping[str, str] | None = None
    grades: Mapping[str, float] | None = None
    combine: str | None = None
    first_pass: FirstPass | None = None
    defaults: JsonMapping | None = None
    optional: Sequence[str] | None = None
    rules: tuple[Rule, ...] | None = None
    latency_budget: str | float | None = None
    trials: int | None = None
    time_budget: float | None = None
    learner: str | None = None
    unjudged: str | float = "auto"
    candidates: int | None = None
    widen: bool = False
    past_queries: bool = False
    metric: str = "ndcg@10"
    split: str = "query"
    seed: int = 0
    promote: bool = True
    encoders: Mapping[str, str] = field(default_factory=dict)
    context: bool = True
    suggested: bool = False
    featureset: FeatureSet | None = None

    @property
    def from_clicks(self) -> bool:
        return bool(self.clicks or self.ubi)

    def __post_init__(self) -> None:
        if (self.judgments is not None) + bool(self.clicks) + bool(self.ubi) != 1:
            raise InputError("`run` learns from one of --judgments, --clicks and --ubi. Give one, and no more.")
        if self.candidates is not None and self.candidates < 1:
            raise InputError("`run` needs at least 1 candidate a query.")
        if not 0 <= (self.trials or 0) <= MAX_TRIALS:
            raise InputError(f"The number of trials must be from 0 to {MAX_TRIALS:,}.")
        if not 0 <= (self.time_budget or 0) < float("inf"):
            raise InputError("The time budget must be 0 seconds or more.")
