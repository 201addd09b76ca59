"""The searches of an experiment, and their clicks, as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

NEITHER = -1


@dataclass(frozen=True)
class Clicks:
    """One entry a clicked hit, ordered by search and then by rank, which counts from 0.

    `action` counts the steps taken: 1 for a click, 2 for a cart, 3 for a purchase.
    """

    searches: int
    search: np.ndarray
    rank: np.ndarray
    action: np.ndarray

    def __getitem__(self, hits: np.ndarray) -> "Clicks":
        return Clicks(self.searches, self.search[hits], self.rank[hits], self.action[hits])

    def count(self, action: int = 1) -> np.ndarray:
        """For each search, the hits that got at least so far."""
        return np.bincount(self.search[self.action >= action], minlength=self.searches)

    def first(self, values: np.ndarray) -> np.ndarray:
        """The value of each search's highest click, or 0."""
        highest = np.diff(self.search, prepend=-1) > 0
        return np.bincount(self.search[highest], values[highest], self.searches)


@dataclass(frozen=True)
class Sample:
    """One entry a search, in order of time. An arm is 0 for the control and 1 for the treatment.

    `unit` numbers the users, or what stands in for them, in order of arrival. In an A/B test `arm` is the user's.
    With interleaving it is the side that the draft gave the better places, and `sides` has the side that each click
    counts for. Both may be NEITHER.
    """

    unit: np.ndarray
    arm: np.ndarray
    clicks: Clicks
    sides: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def is_interleaved(self) -> bool:
        return self.sides is not None

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each unit's number of searches."""
        return np.bincount(self.unit)

    @cached_property
    def first_draws(self) -> np.ndarray:
        """The search in which each unit first drew an arm."""
        drawn = np.flatnonzero(self.arm != NEITHER)
        return drawn[np.unique(self.unit[drawn], return_index=True)[1]]


@dataclass(frozen=True)
class ExperimentLog:
    """`times` are those of the sample's searches, if the log has any.

    `unnamed` searches have no user, and their unit is the `stand_in`. `crossed` units were seen in both arms.
    `fallbacks` counts the searches that their own ranker did not answer.
    """

    sample: Sample
    times: np.ndarray | None
    unnamed: int
    stand_in: str
    crossed: int
    fallbacks: int
    left_out: Mapping[str, int]


def favoured_side(search: np.ndarray, rank: np.ndarray, side: np.ndarray, searches: int) -> np.ndarray:
    """For each search, the side whose hits have the larger sum of reciprocal ranks. A fair draft tosses for it."""
    lead = np.bincount(search, np.where(side == NEITHER, 0, 2 * side - 1) / (rank + 1), searches)
    return np.where(np.isclose(lead, 0), NEITHER, lead > 0)
