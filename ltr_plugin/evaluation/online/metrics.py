"""What an experiment measures. A metric is a mean over searches, or over those with a click."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# An action counts a hit's steps: a click, a cart, a purchase.
_CART, _PURCHASE = 2, 3


@dataclass(frozen=True)
class Clicks:
    """One entry a clicked hit, ordered by search and then by rank, which counts from 0."""

    searches: int
    search: np.ndarray
    rank: np.ndarray
    action: np.ndarray

    def __getitem__(self, hits: np.ndarray) -> "Clicks":
        return Clicks(self.searches, self.search[hits], self.rank[hits], self.action[hits])

    def count(self, action: int = 1) -> np.ndarray:
        return np.bincount(self.search[self.action >= action], minlength=self.searches)

    def first(self, values: np.ndarray) -> np.ndarray:
        """The value of each search's highest click, or 0."""
        highest = np.diff(self.search, prepend=-1) > 0
        return np.bincount(self.search[highest], values[highest], self.searches)


@dataclass(frozen=True)
class Metric:
    """`value` gives a number for each search. One that `needs_click` leaves out the searches that have none."""

    label: str
    value: Callable[[Clicks], np.ndarray]
    needs_click: bool = False
    lower_is_better: bool = False


METRICS = {
    "click_through": Metric("click-through", lambda clicks: clicks.count() > 0),
    "clicks": Metric("clicks a search", Clicks.count),
    "first_click": Metric("rank of the first click", lambda clicks: clicks.first(clicks.rank + 1), True, True),
    "reciprocal_rank": Metric("reciprocal rank of the first click", lambda clicks: clicks.first(1 / (clicks.rank + 1))),
    "carts": Metric("carts a search", lambda clicks: clicks.count(_CART)),
    "purchases": Metric("purchases a search", lambda clicks: clicks.count(_PURCHASE)),
}
