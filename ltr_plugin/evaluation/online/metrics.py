"""What an experiment measures. A metric is a mean over searches, or over those with a click."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.experiment_sample import Clicks, Sample


@dataclass(frozen=True)
class Metric:
    """`value` gives a number for each search. One that `needs_click` leaves out the searches that have none."""

    label: str
    value: Callable[[Clicks], np.ndarray]
    needs_click: bool = False

    def observe(self, sample: Sample) -> np.ndarray:
        """Four rows of a number a search: the control's value, the treatment's, and whether it counts for each.

        An interleaved search counts for both sides, and so does a click on a hit that they agreed on.
        """
        if sample.sides is not None:
            values = [self.value(sample.clicks[sample.sides != other]) for other in (1, 0)]
            return np.vstack([values, np.ones((2, len(sample)))])
        value = self.value(sample.clicks)
        counted = (sample.arm == np.arange(2)[:, None]) & (value > 0 if self.needs_click else True)
        return np.vstack([value * counted, counted]).astype(float)


METRICS = {
    "click_through": Metric("click-through", lambda clicks: clicks.count() > 0),
    "clicks": Metric("clicks per search", Clicks.count),
    "first_click": Metric("rank of the first click", lambda clicks: clicks.first(clicks.rank + 1), needs_click=True),
    "reciprocal_rank": Metric("reciprocal rank of the first click", lambda clicks: clicks.first(1 / (clicks.rank + 1))),
    "carts": Metric("carts per search", lambda clicks: clicks.count(2)),
    "purchases": Metric("purchases per search", lambda clicks: clicks.count(3)),
}


def primary_metric(name: str | None, is_interleaved: bool) -> str:
    """The name of the metric that decides."""
    if name is None:
        return "clicks" if is_interleaved else "click_through"
    if choose(METRICS, name, "metric").needs_click:
        raise InputError(
            f"{name} cannot decide, since a ranker that loses its lower clicks would win. Use reciprocal_rank, "
            "which also counts the searches with no click."
        )
    return name
