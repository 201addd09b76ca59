"""How a model was made, and how it scored on validation queries."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace

import msgspec
from msgspec import UNSET, UnsetType

from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.judging import Judging


@dataclass(frozen=True)
class Validation:
    """The mean `metric` of the model and of the first pass, on queries that the trees were not fitted on.

    `lists` says what was ranked: the first pass's `candidates`, with the unjudged as not relevant; the `judged_hits`
    among them; or, where no candidates were logged, the `judged` documents.
    `collapsed_on` is the field by which they were collapsed, if they were.
    """

    metric: str
    model: float
    first_pass: float | None
    queries: int
    lists: str
    collapsed_on: str | None = None

    @property
    def gain(self) -> float:
        """The model's lead over the first pass."""
        return self.model - (self.first_pass or 0)


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The size of the examples and of the model. An imported model knows only its `trees`."""

    queries: int | None = None
    rows: int | None = None
    judged: int | None = None
    outside_window: int | None = None
    nothing_relevant: int | None = None
    features: int | None = None
    trees: int


@dataclass(frozen=True)
class LearningCurve:
    """The metric after each round. The first `best` rounds were kept."""

    metric: str
    validation: tuple[float, ...]
    best: int | None = None
    train: tuple[float, ...] | None = None


@dataclass(frozen=True)
class TuningSummary:
    """`gain` is the chosen hyperparameters' NDCG less that of the defaults, in the trials."""

    trials: int
    gain: float


@dataclass(frozen=True)
class TradeoffPoint:
    """A candidate model's estimated search time and validation NDCG."""

    label: str
    ms: float | None
    quality: float
    chosen: bool


@dataclass(frozen=True)
class Trade:
    """What the knee gave up, in the trials: `loss` of NDCG, for a search of about `ms` in place of `best_ms`."""

    loss: float
    ms: float
    best_ms: float
    best_features: int
    best_window: int


@dataclass(frozen=True, eq=False)
class TrainingRecord(Mapping[str, Json]):
    """A field is at its default, and absent from the JSON, where it does not apply.

    Only `run` writes `tuning`, `estimated_ms`, `tradeoff` (the models that it considered) and `trade` (what the knee
    gave up). An imported model has `shift`, and one that was trained on Dask has `workers`.

    As a mapping it is that JSON. `stored` is the JSON that it was read from, with any keys that have no field.

    >>> record = TrainingRecord.from_dict({"counts": {"trees": 3, "leaves": 24}})
    >>> record.counts.trees, record["counts"]
    (3, {'trees': 3, 'leaves': 24})
    """

    learner: str | None = None
    shift: float | None = None
    params: JsonObject | None = None
    seed: int | None = None
    versions: dict[str, str] | None = None
    counts: Counts | None = None
    stages: tuple[int, ...] | None = None
    curve: LearningCurve | None = None
    importance: dict[str, float] | None = None
    model_labellers: tuple[str, ...] | None = None
    judging: Judging | None = None
    validation: Validation | None = None
    backend: str | None | UnsetType = UNSET
    split: str | None = None
    workers: int | None = None
    tuning: TuningSummary | None = None
    estimated_ms: float | None | UnsetType = UNSET
    first_pass_ms: float | None = None
    tradeoff: tuple[TradeoffPoint, ...] | None = None
    trade: Trade | None = None
    stored: JsonMapping = field(default_factory=dict, repr=False)

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "TrainingRecord":
        """A value of an unexpected type is kept in `stored` alone: no record keeps its model from being served."""
        values: JsonObject = {}
        for own in fields(cls):
            with suppress(KeyError, msgspec.ValidationError):
                values[own.name] = msgspec.convert(data[own.name], own.type)
        return replace(cls(**values), stored=dict(data))

    def to_dict(self) -> JsonObject:
        """What was stored, with the fields that have been set since."""
        read = vars(self.from_dict(self.stored))
        return _as_json({**self.stored, **{name: value for name, value in vars(self).items() if value != read[name]}})

    def summary(self) -> JsonObject:
        """The JSON without the learning curve, which is long."""
        return {key: value for key, value in self.to_dict().items() if key != "curve"}

    def __getitem__(self, key: str) -> Json:
        return self.to_dict()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_dict())


def _as_json(value: object) -> Json:
    """A copy in plain lists and dicts, without the fields of a dataclass that are at their defaults."""
    if is_dataclass(value):
        value = {own.name: part for own in fields(value) if (part := getattr(value, own.name)) is not own.default}
    if isinstance(value, dict):
        return {key: _as_json(part) for key, part in value.items()}
    return [_as_json(part) for part in value] if isinstance(value, list | tuple) else value
