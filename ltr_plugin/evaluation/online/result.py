"""What an experiment shows: each metric, the primary one's interval over time, and the verdict in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

import numpy as np

from ltr_plugin.core.experiment import BETTER, BROKEN_SPLIT, INTERLEAVE, NEEDS_TRAFFIC, SAME, WORSE, Experiment
from ltr_plugin.core.experiment_sample import NEITHER, ExperimentLog
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.plurals import counted
from ltr_plugin.evaluation.online.metrics import METRICS, primary_metric
from ltr_plugin.evaluation.online.outcomes import more_searches, outcome_of
from ltr_plugin.evaluation.online.sequence import ALPHA, HEAVY, MIN_UNITS, Estimate, estimates
from ltr_plugin.evaluation.online.split import Split

_LOOKS = 60
# Some users change arms with their device. If so many of those who come back do, the split is not by user.
_MOST_CROSSING = 0.2
_MANY_FALLBACKS = 0.01
_PLURALS = {"search": "searches", "session": "sessions", "query": "queries"}


class Row(NamedTuple):
    """A metric in a table."""

    label: str
    control: float
    treatment: float
    change: str
    interval: str
    decides: bool


@dataclass(frozen=True)
class ExperimentReport:
    """`path` is the primary metric at evenly spaced looks, the last of which decides. `recorded` is in the cluster."""

    experiment: Experiment
    log: ExperimentLog
    metric: str
    metrics: Mapping[str, Estimate]
    path: Sequence[Estimate]
    split: Split
    recorded: bool = False

    @classmethod
    def of(cls, experiment: Experiment, log: ExperimentLog) -> "ExperimentReport":
        sample, metrics = log.sample, {}
        primary = primary_metric(experiment.metric, sample.is_interleaved)
        looks = np.unique(np.ceil(np.arange(1, _LOOKS + 1) * len(sample) / _LOOKS).astype(int))
        path = list(estimates(sample, METRICS[primary], looks))
        for name, metric in METRICS.items():
            if not (metric.needs_click and sample.is_interleaved):
                [metrics[name]] = path[-1:] if name == primary else estimates(sample, metric, [len(sample)])
        seen = {name: e for name, e in metrics.items() if name == primary or e.control > 0 or e.treatment > 0}
        planned = 0.5 if sample.is_interleaved else experiment.share
        return cls(experiment, log, primary, seen, path, Split.of(sample, planned, len(sample)))

    @property
    def unit(self) -> str:
        """In the plural."""
        return "users" if self.log.unnamed < len(self.log.sample) else _PLURALS[self.log.stand_in]

    @property
    def outcome(self) -> str:
        return BROKEN_SPLIT if self._fault else outcome_of(self.path[-1], self.experiment.margin)

    @property
    def more_searches(self) -> int | None:
        return more_searches(self.path[-1], self.experiment.margin) if self.outcome == NEEDS_TRAFFIC else None

    @property
    def more_days(self) -> int | None:
        """At the rate of traffic so far, once there is a day of it."""
        if not self.more_searches or self.log.times is None:
            return None
        days = (np.fmax.reduce(self.log.times) - self.log.times[0]) / np.timedelta64(1, "D")
        return math.ceil(days * self.more_searches / len(self.log.sample)) if days >= 1 else None

    @property
    def finding(self) -> str:
        control, treatment = self.experiment.arms
        return {
            BETTER: f"{treatment} is better than {control}.",
            WORSE: f"{treatment} is worse than {control}.",
            SAME: f"There is no difference that matters between {treatment} and {control}.",
            NEEDS_TRAFFIC: f"More traffic is needed to tell {treatment} from {control}.",
            BROKEN_SPLIT: f"There is no verdict on {treatment} and {control}: the split is broken.",
        }[self.outcome]

    @property
    def evidence(self) -> str:
        estimate, label = self.path[-1], METRICS[self.metric].label
        if fault := self._fault:
            return fault
        if not estimate.interval:
            return (
                f"The log is still too small to estimate {label}. That takes {MIN_UNITS} {self.unit} in each arm. "
                f"It also takes {MIN_UNITS} for which the metric is above zero, and some must be in the control."
            )
        said = (
            f"The change in {label} is {estimate.change:+.1%} ({1 - ALPHA:.0%} interval {estimate.interval_text}) "
            f"over {estimate.searches:,} searches."
        )
        if self.outcome == SAME:
            return f"{said} That is within {100 * self.experiment.margin:g}% either way."
        if more := self.more_searches:
            days = f", or {counted(self.more_days, 'day')}" if self.more_days else ""
            return f"{said} If the change holds, a verdict takes about {more:,} more searches{days}."
        return said

    @property
    def verdict(self) -> str:
        return f"{self.finding} {self.evidence}"

    @property
    def account(self) -> list[str]:
        """What was counted, and what was not."""
        split, searches = self.split, len(self.log.sample)
        ends = [time[:16].replace("T", " ") for time in (self._time(1), self._time(searches)) if time]
        span = f" from {' to '.join(ends)} UTC" if ends else ""
        heavy = f"{self.heavy:,} of the {self.unit} had over {HEAVY} searches. Each weighs only as much as {HEAVY} do."
        drawn = "The first pick went to" if self.log.sample.is_interleaved else "The split chose"
        return [
            f"{self.experiment.id} has {counted(searches, 'search', 'searches')}{span}.",
            f"{drawn} the control for {split.control:,} of the {self.unit}, and the treatment for {split.treatment:,}.",
            *([heavy] if self.heavy else []),
            *(f"Left out: {count:,} {reason}." for reason, count in self.log.left_out.items()),
        ]

    @property
    def notes(self) -> list[str]:
        log, sample, found = self.log, self.log.sample, []
        for name, estimate in self.metrics.items():
            if self.outcome in (BETTER, SAME) and not METRICS[name].needs_click and outcome_of(estimate, 0) == WORSE:
                found.append(
                    f"{self.experiment.treatment} is lower in {METRICS[name].label}, but the verdict goes by "
                    f"{METRICS[self.metric].label}."
                )
        if log.unnamed:
            found.append(
                f"{counted(log.unnamed, 'search names', 'searches name')} no user, so each {log.stand_in} there "
                "counts as one. If the same people keep coming back, the interval may be too narrow: log user_id."
            )
        if sample.sides is not None and (sample.sides == NEITHER).all():
            found.append(
                "No click was on a hit on which the rankers disagreed. Either they rank alike, or `contested` is "
                "logged wrongly."
            )
        if log.crossed and not self._fault:
            found.append(f"{log.crossed:,} of the {self.unit} met both arms. Each counts for the arm it met first.")
        if log.fallbacks:
            fate = "are left out" if sample.is_interleaved else "count for their own arm"
            many = ", and may hide a model that fails" * (log.fallbacks > _MANY_FALLBACKS * len(sample))
            searches = counted(log.fallbacks, "search", "searches")
            found.append(f"An arm failed on {searches}, which fell back. Such searches {fate}{many}.")
        return found

    @property
    def heavy(self) -> int:
        return int((self.log.sample.sizes > HEAVY).sum())

    @property
    def _fault(self) -> str | None:
        split, log = self.split, self.log
        returning = int((log.sample.sizes > 1).sum())
        if log.crossed > max(MIN_UNITS, _MOST_CROSSING * returning):
            return (
                f"Of {returning:,} {self.unit} with several searches, {log.crossed:,} were seen in both arms. Give "
                "each user one arm, or name the id that you split by with --column user_id=NAME."
            )
        if not split.is_broken:
            return None
        drew = "had the better places for" if self.experiment.method == INTERLEAVE else "got"
        advice = "check how arms are assigned and logged" if self.unit == "users" else "check the arms, and log user_id"
        return (
            f"The treatment {drew} {split.share:.1%} of {split.control + split.treatment:,} {self.unit}, and "
            f"{100 * split.planned:g}% were planned. That is beyond chance, so {advice}."
        )

    def summary(self) -> JsonObject:
        """What the cluster keeps."""
        figures = {"metric": self.metric, "margin": self.experiment.margin, **self.path[-1].to_dict()}
        span = {"first_search": self._time(1), "last_search": self._time(len(self.log.sample))}
        return {"outcome": self.outcome, "verdict": self.verdict, **figures, **span}

    def to_dict(self) -> JsonObject:
        log, split = self.log, self.split
        return {
            "experiment": replace(self.experiment, report=None).to_dict(),
            **self.summary(),
            "more_searches": self.more_searches,
            "more_days": self.more_days,
            "unit": self.unit,
            "units": len(log.sample.sizes),
            "split": asdict(split) | {"p_value": split.p_value, "broken": self.outcome == BROKEN_SPLIT},
            "metrics": {name: estimate.to_dict() for name, estimate in self.metrics.items()},
            "path": [{"time": self._time(each.searches), **each.to_dict()} for each in self.path],
            "in_both_arms": log.crossed,
            "heavy_units": self.heavy,
            "fallbacks": log.fallbacks,
            "left_out": log.left_out,
            "notes": self.notes,
            "recorded": self.recorded,
        }

    def rows(self) -> list[Row]:
        sound = self.outcome != BROKEN_SPLIT
        return [
            Row(
                METRICS[name].label,
                each.control,
                each.treatment,
                f"{each.change:+.1%}" if sound and math.isfinite(each.change) else "-",
                each.interval_text if sound else "-",
                name == self.metric,
            )
            for name, each in self.metrics.items()
        ]

    def _time(self, searches: int) -> str | None:
        """That of the latest of the first so many searches."""
        times = self.log.times
        return None if times is None else f"{np.datetime_as_string(np.fmax.reduce(times[:searches]), 's')}Z"
