"""An experiment on real traffic: its record, which users are in it, and the marks that applications log."""

import hashlib
import math
from dataclasses import asdict, dataclass, field, fields

from ltr_plugin.core.json_types import JsonMapping, JsonObject

AB, INTERLEAVE, SWAP = "ab", "interleave", "swap"
FIRST_PASS_ARM = "first-pass"
# What a report can say of the treatment.
BETTER, WORSE, SAME, NEEDS_TRAFFIC, BROKEN_SPLIT = "better", "worse", "same", "needs_traffic", "broken_split"
DEFAULT_MARGIN = 0.01

MARKS = "ltr"
"""The key of the marks, in a reply and in a hit. A log's columns and UBI's attributes are named as the marks are."""
EXPERIMENT, ARM, FALLBACK = "experiment", "arm", "fallback"  # of a reply, and so is SWAP
TEAM, CONTESTED = "team", "contested"  # of an interleaved hit


@dataclass(frozen=True)
class Experiment:
    """An arm is a version, as `shop@v2`, or `first-pass`. With the method SWAP there are none: the live version serves.

    `share` is that of the users who get the treatment, or an interleaved list. `swap_share` is that of the searches
    in which neighbours are swapped. `live` is the version that was live at the start, and `reason` why it stopped.
    An A/B test `has_templates` unless the library rescores an arm. `metric` decides, and `margin` is its smallest
    relative change that matters. `report` sums up the latest report.
    """

    name: str
    number: int
    index: str
    method: str
    control: str | None
    treatment: str | None
    share: float
    swap_share: float = 0.0
    live: int | None = None
    started: str = ""
    stopped: str | None = None
    reason: str | None = None
    has_templates: bool = True
    metric: str | None = None
    margin: float = DEFAULT_MARGIN
    report: JsonObject | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        return f"{self.name}@e{self.number}"

    @property
    def is_running(self) -> bool:
        return self.reason is None

    @property
    def arms(self) -> tuple[str, ...]:
        """The control, then the treatment."""
        return tuple(arm for arm in (self.control, self.treatment) if arm)

    @property
    def versions(self) -> list[str]:
        return [arm for arm in self.arms if arm != FIRST_PASS_ARM]

    @property
    def winner(self) -> str | None:
        """The arm that the latest report found better."""
        return {BETTER: self.treatment, WORSE: self.control}.get(self.report["outcome"]) if self.report else None

    @property
    def latest_verdict(self) -> str:
        return f"{self.id}, as reported at {self.report['reported']}: {self.report['verdict']}" if self.report else ""

    def template(self, arm: str) -> str:
        """The id of the arm's stored template."""
        return f"{self.id}-{arm}" if arm == FIRST_PASS_ARM else arm

    def arm_named(self, label: str) -> str | None:
        """The arm that a log calls by its name, template, named query, version number or role."""
        label = label.strip().removeprefix("ltr:")
        for arm, role in zip(self.arms, ("control", "treatment"), strict=False):
            if label in (arm, self.template(arm)) or label.lower() in (role, arm.rpartition("@")[2]):
                return arm
        return None

    def is_in_share(self, user: str) -> bool:
        return lot(f"{self.id}:{user}") < self.share

    @property
    def bound(self) -> int:
        """The users in the share are those whose 8 hex digits are below this."""
        return math.ceil(self.share * 2**32)

    def arm_for(self, user: str) -> str:
        """The user's arm in an A/B test."""
        return self.arms[self.is_in_share(user)]

    @property
    def stop_message(self) -> str:
        """What to tell when it stops."""
        after = f"Applications that call its arms' templates should call '{self.name}' again." * self.has_templates
        return f"{self.id} has stopped: {self.reason}. {after}".strip()

    def to_dict(self) -> JsonObject:
        templates = {arm: self.template(arm) for arm in self.arms if self.has_templates}
        return {"id": self.id, **asdict(self), "running": self.is_running, "templates": templates}

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "Experiment":
        return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})


def lot(text: str) -> float:
    """A number from 0 up to 1 that any language can work out: the first 8 hex digits of the SHA-256, over 2^32.

    >>> lot("shop@e1:ann")
    0.6764598863665015
    """
    return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:4]) / 2**32
