"""What an interval says of the treatment, and how much more traffic it needs if it says nothing yet."""

import math

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import BETTER, NEEDS_TRAFFIC, SAME, WORSE
from ltr_plugin.evaluation.online.sequence import Estimate

_LEAST_MARGIN = 0.0001


def checked_margin(margin: float) -> float:
    if not _LEAST_MARGIN <= margin < 1:
        raise InputError(
            f"--margin is a relative change from {_LEAST_MARGIN:g} up to 1, such as 0.02 for 2%, not {margin:g}."
        )
    return margin


def outcome_of(estimate: Estimate, margin: float) -> str:
    """`margin` is the smallest relative change that matters."""
    low, high = estimate.interval or (-math.inf, math.inf)
    if low > 0 or high < 0:
        return BETTER if low > 0 else WORSE
    return SAME if -margin < low and high < margin else NEEDS_TRAFFIC


def more_searches(estimate: Estimate, margin: float) -> int | None:
    """Until the interval leaves zero or fits the margin, if the change stays as it is. Rounded up to two digits."""
    if not estimate.interval:
        return None
    size = abs(estimate.change)
    more = max(math.ceil(estimate.searches_for(max(size, margin - size))) - estimate.searches, 1)
    step = 10 ** max(len(str(more)) - 2, 0)
    return math.ceil(more / step) * step
