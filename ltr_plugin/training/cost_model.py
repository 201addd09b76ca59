"""What a model would add to a search, from the measured costs of its parts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ltr_plugin.backends import backend_named

# With one window measured, this share of a cost is taken to be the same for any window.
_FIXED_SHARE = 0.75
_INLINED_SHARE = 0.35


class MeasuredCosts(Protocol):
    """Milliseconds a search at one window: the first pass, rescoring as such, and each feature once."""

    @property
    def window(self) -> int: ...
    @property
    def first_pass_ms(self) -> float: ...
    @property
    def rescore_ms(self) -> float: ...
    @property
    def feature_ms(self) -> Mapping[str, float]: ...


@dataclass(frozen=True)
class CostModel:
    """Costs at one or more windows; other windows lie on the line through them.

    `inlined` features were timed with a script of their own, which they do not need in a model.
    """

    measured: Sequence[MeasuredCosts]
    backend: str | None = None
    inlined: Collection[str] = ()

    @property
    def first_pass_ms(self) -> float:
        return float(np.mean([costs.first_pass_ms for costs in self.measured]))

    def feature_ms(self, window: int) -> dict[str, float]:
        names = self.measured[0].feature_ms
        return {
            name: self._interpolate(window, [self._feature_cost(costs, name) for costs in self.measured])
            for name in names
        }

    def search_ms(self, reads: Iterable[str], window: int, total_depth: int) -> float:
        """A whole search. `reads` names a feature each time it is computed; `total_depth` sums the trees' depths."""
        names = list(reads)
        totals = [costs.rescore_ms + sum(self._feature_cost(costs, name) for name in names) for costs in self.measured]
        trees = total_depth * window * backend_named(self.backend).step_ms
        return self.first_pass_ms + self._interpolate(window, totals) + trees

    def _feature_cost(self, costs: MeasuredCosts, name: str) -> float:
        return costs.feature_ms[name] * (_INLINED_SHARE if name in self.inlined else 1)

    def _interpolate(self, window: int, values: Sequence[float]) -> float:
        windows = [costs.window for costs in self.measured]
        if len(set(windows)) == 1:
            return max(float(np.mean(values)), 0) * (_FIXED_SHARE + (1 - _FIXED_SHARE) * window / windows[0])
        slope = max(float(np.polyfit(windows, values, 1)[0]), 0)
        return max(float(np.mean(values) + slope * (window - np.mean(windows))), 0)
