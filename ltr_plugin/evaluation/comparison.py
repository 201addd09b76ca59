"""The result of comparing systems with a baseline, its verdict in words, and its JSON file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

import msgspec

from ltr_plugin.core.agreement import Agreement
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.files import PathLike, read_json, write_json
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.judging import Judging
from ltr_plugin.core.plurals import counted

FORMAT_VERSION = 1
MAX_COMPARISON_BYTES = 256 * 2**20

Outcome = Literal["better", "worse", "same", "too_few", "needs_ratings"]


@dataclass(frozen=True)
class UnjudgedRange:
    """A change as it would be if its unjudged `hits` had grades: on these queries, from `least` to `most`.

    The interval from `low` to `high` adds the uncertainty from the sample of queries, which alone is ± `margin`.
    `p_value` is that of the end nearest to 0. `sampled` counts the rated hits that stand for the unjudged ones; with
    none, `likely` is only a guess.
    """

    least: float
    likely: float
    most: float
    low: float
    high: float
    margin: float
    p_value: float
    hits: int
    sampled: int

    @property
    def interval_text(self) -> str:
        return f"{self.low:+.4f} to {self.high:+.4f}"


@dataclass(frozen=True)
class Correction:
    """How a change was cleared of a model's bias: by `checked` queries that people also rated, if any."""

    method: Literal["prediction_powered", "unchecked"]
    checked: int
    uncorrected: float

    @property
    def text(self) -> str:
        if self.method == "unchecked":
            return (
                "The model-labelled grades could favour one system, and people have checked too few of them. "
                "Without those grades, the change may be"
            )
        return f"Corrected by {self.checked:,} queries that people also rated, the change is"


@dataclass(frozen=True)
class Difference:
    """A system minus the baseline. `p_value` has Holm's correction; the interval from `low` to `high` has none.

    Where the test finds nothing, the outcome is `same` if the interval rules out a difference that matters,
    and otherwise `too_few`; `queries_needed` then estimates how many would tell. The figures count an unjudged hit as
    not relevant. Where such hits can move them, the outcome goes by `unjudged`, and may be `needs_ratings`.
    With a `correction`, the mean, interval and p-value are for people's grades, and allow for such hits.
    """

    outcome: Outcome
    mean: float
    low: float
    high: float
    p_value: float
    p_uncorrected: float
    wins: int
    ties: int
    losses: int
    queries_needed: int | None = None
    unjudged: UnjudgedRange | None = None
    correction: Correction | None = None

    @property
    def p_text(self) -> str:
        return "< 0.001" if self.p_value < 0.001 else f"{self.p_value:.3f}"

    @property
    def interval_text(self) -> str:
        return f"{self.low:+.4f} to {self.high:+.4f}"


@dataclass(frozen=True)
class SystemResult:
    """`value` is the mean of the tested metric. The baseline has no `difference`; only live systems have times.

    A live system's figures are its template's. `library_metrics` adds the rules that only the library applies.
    `on_judged_hits` is `value` for the lists without their unjudged hits.
    """

    name: str
    value: float
    difference: Difference | None
    judged_share: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    queries_seen_in_training: int = 0
    p50_ms: float | None = None
    p95_ms: float | None = None
    library_metrics: Mapping[str, float] | None = None
    on_judged_hits: float | None = None

    @property
    def outcome(self) -> Outcome | None:
        return self.difference.outcome if self.difference else None


@dataclass(frozen=True)
class Slice:
    """The queries that have one value in a column of the judgments."""

    value: str
    queries: int
    systems: tuple[SystemResult, ...]


@dataclass(frozen=True)
class Comparison:
    """`systems` starts with the baseline. `per_query` holds each system's values in the order of `query_ids`.

    For each system that `needs_ratings`, `pairs_to_rate` has the ids of the queries and documents that should settle
    it. `to_rate` is their sheet, if one was written.
    """

    metric: str
    depth: int
    queries: int
    queries_without_relevant: int
    systems: tuple[SystemResult, ...]
    alpha: float
    permutations: int
    query_ids: Sequence[str] = field(repr=False)
    per_query: Mapping[str, Sequence[float]] = field(repr=False)
    split_by: str | None = None
    slices: tuple[Slice, ...] = ()
    model_labelled_by: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    backend: str | None = None
    collapsed_on: str | None = None
    judging: Judging | None = None
    pairs_to_rate: Mapping[str, Sequence[tuple[str, str]]] = field(default_factory=dict, repr=False)
    to_rate: str | None = None
    agreement: Agreement | None = None
    per_query_on_judged_hits: Mapping[str, Sequence[float]] = field(default_factory=dict, repr=False)

    @property
    def baseline(self) -> SystemResult:
        return self.systems[0]

    @property
    def challengers(self) -> tuple[SystemResult, ...]:
        return self.systems[1:]

    @property
    def confidence(self) -> str:
        return f"{(1 - self.alpha) * 100:g}%"

    @property
    def verdict(self) -> str:
        """One line for each system but the baseline."""
        lines = (f"{self.finding(each)} {self.evidence(each)} {self.cost(each)}" for each in self.challengers)
        return "\n".join(map(str.rstrip, lines))

    @property
    def how_to_rate(self) -> str:
        """Empty unless a sheet was written."""
        if not self.to_rate:
            return ""
        return (
            f"The pairs to rate are in {self.to_rate}. Fill it in, or use the page beside it, and add the grades "
            "with `ltr-plugin judgments merge`."
        )

    def system(self, name: str) -> SystemResult:
        return choose({system.name: system for system in self.systems}, name, "system")

    def finding(self, system: SystemResult) -> str:
        name, baseline = system.name, self.baseline.name
        if system.outcome == "needs_ratings":
            pairs = len(self.pairs_to_rate.get(name, ()))
            ask = {0: "", 1: ": rate this pair"}.get(pairs, f": rate these {pairs:,} pairs")
            return f"More ratings are needed to tell whether {name} differs from {baseline}{ask}."
        if system.outcome == "too_few":
            return f"Too few queries to tell whether {name} differs from {baseline}."
        if system.outcome == "same":
            return f"{name} is no better and no worse than {baseline}."
        caveat = ", but it was trained on queries of this test" if system.queries_seen_in_training else ""
        return f"{name} is {system.outcome} than {baseline}{caveat}."

    def evidence(self, system: SystemResult) -> str:
        assert system.difference
        difference = system.difference
        labelled = " with model-labelled judgments" if self.model_labelled_by else ""
        p_value = difference.p_text if difference.p_text.startswith("<") else f"= {difference.p_text}"
        needed, metric = difference.queries_needed, self.metric + " of the collapsed list" * bool(self.collapsed_on)
        change = f"({difference.mean:+.4f}; "
        if found := difference.correction:
            change = f"({found.uncorrected:+.4f}). {found.text} {difference.mean:+.4f} ("
        plain = (
            f"On {counted(self.queries, 'query')}{labelled}, {metric} goes from {self.baseline.value:.4f} to "
            f"{system.value:.4f} {change}{self.confidence} interval {difference.interval_text}; p {p_value})."
        )
        return self._with_unjudged(system, plain) + (f" About {needed:,} queries would be needed." if needed else "")

    def added_ms(self, system: SystemResult) -> float | None:
        """The change in the median search time, if both were timed. It is that of the times as they are shown."""
        if system.p50_ms is None or self.baseline.p50_ms is None:
            return None
        return round(system.p50_ms, 1) - round(self.baseline.p50_ms, 1)

    def cost(self, system: SystemResult) -> str:
        """A sentence on the search time, or nothing where it was not measured."""
        if (added := self.added_ms(system)) is None:
            return ""
        if not added:
            return f"{system.name} adds no search time: the median stays at {system.p50_ms:.1f} ms."
        return (
            f"{system.name} {'adds' if added > 0 else 'saves'} {abs(added):.1f} ms of search time: the median goes "
            f"from {self.baseline.p50_ms:.1f} to {system.p50_ms:.1f} ms."
        )

    def _with_unjudged(self, system: SystemResult, plain: str) -> str:
        """A rated sample's estimate comes first, since the plain figure can point the other way."""
        if not (found := system.difference and system.difference.unjudged):
            return plain
        hits = counted(found.hits, "unjudged hit")
        interval = f"{self.confidence} interval {found.interval_text}"
        judged = (
            f"On judged hits alone, it goes from {self.baseline.on_judged_hits:.4f} to {system.on_judged_hits:.4f}."
        )
        if found.sampled:
            return (
                f"Going by a rated sample of the {hits} in which the lists differ, the change is {found.likely:+.4f} "
                f"({interval}). The next figures count such hits as not relevant. {plain} {judged}"
            )
        return (
            f"{plain} {judged} The lists differ in {hits}. With those rated, the change could be anywhere from "
            f"{found.least:+.4f} to {found.most:+.4f} ({interval})."
        )

    def to_dict(self, *, per_query: bool = False) -> JsonObject:
        data = vars(self) | {key: list(map(asdict, getattr(self, key))) for key in ("systems", "slices")}
        data |= {key: asdict(part) for key in ("judging", "agreement") if (part := getattr(self, key))}
        if not per_query:
            del data["query_ids"], data["per_query"], data["per_query_on_judged_hits"], data["pairs_to_rate"]
        return {"format": FORMAT_VERSION, "verdict": self.verdict, "baseline": self.baseline.name, **data}

    @classmethod
    def from_dict(cls, data: Json, where: str = "The comparison") -> "Comparison":
        try:
            if data["format"] > FORMAT_VERSION:
                raise InputError(f"{where} has format {data['format']}, from a later ltr-plugin. Upgrade it.")
            return msgspec.convert({"query_ids": [], "per_query": {}} | data, cls)
        except (KeyError, TypeError, msgspec.ValidationError) as error:
            raise InputError(f"{where} is not an ltr-plugin comparison ({type(error).__name__}: {error}).") from error

    def save(self, path: PathLike) -> None:
        write_json(path, self.to_dict(per_query=True))

    @classmethod
    def load(cls, path: PathLike) -> "Comparison":
        return cls.from_dict(read_json(path, MAX_COMPARISON_BYTES), str(path))
