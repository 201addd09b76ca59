"""Whether the units fell into the arms as planned.

The likelihood of the counts under a beta mixture of shares, over that under the planned share, is a martingale. So a
sound split ever makes it 1,000 in at most one experiment in 1,000, however often it is looked at.
"""

import math
from dataclasses import dataclass

from scipy.special import betaln

from ltr_plugin.core.experiment_sample import Sample

_FALSE_ALARMS = 0.001
_CONCENTRATION = 100  # a broken split is usually off by a few points


@dataclass(frozen=True)
class Split:
    """Counts of units, and the share that was `planned` for the treatment."""

    control: int
    treatment: int
    planned: float

    @classmethod
    def of(cls, sample: Sample, planned: float, searches: int) -> "Split":
        """After so many searches."""
        arms = sample.arm[sample.first_draws[sample.first_draws < searches]]
        return cls(int((arms == 0).sum()), int((arms == 1).sum()), planned)

    @property
    def share(self) -> float:
        return self.treatment / (self.control + self.treatment) if self.control + self.treatment else math.nan

    @property
    def p_value(self) -> float:
        a, b = _CONCENTRATION * self.planned, _CONCENTRATION * (1 - self.planned)
        mixed = betaln(a + self.treatment, b + self.control) - betaln(a, b)
        as_planned = self.treatment * math.log(self.planned) + self.control * math.log1p(-self.planned)
        return math.exp(min(as_planned - mixed, 0))

    @property
    def is_broken(self) -> bool:
        return self.p_value < _FALSE_ALARMS
