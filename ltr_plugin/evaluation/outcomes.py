"""From each query's change to an outcome: what the sample of queries can tell, and what unjudged hits leave of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.evaluation import significance
from ltr_plugin.evaluation.comparison import Difference, Outcome, UnjudgedRange
from ltr_plugin.evaluation.model_bias import Corrected
from ltr_plugin.evaluation.unjudged import UnjudgedEffect

NEGLIGIBLE = 0.01
MAX_PERMUTATIONS = 10_000_000
# In standard errors: unjudged hits that can move a change by less than this are not worth rating.
_NEGLIGIBLE_RANGE = 0.25


@dataclass(frozen=True, eq=False)
class Changes:
    """One system's change on each of some `queries`, and the `effect` of unjudged hits on all queries.

    Where a model gave some of the grades, the outcome goes by their mean as `corrected`.
    """

    values: np.ndarray
    queries: np.ndarray
    effect: UnjudgedEffect | None = None
    corrected: Corrected | None = None


@dataclass(frozen=True)
class PairedTest:
    alpha: float
    permutations: int
    seed: int

    def differences(self, family: Sequence[Changes]) -> list[Difference]:
        """Holm's correction covers the family."""
        least = int(len(family) / self.alpha)
        if not least <= self.permutations <= MAX_PERMUTATIONS:
            raise InputError(f"These tests need from {least:,} to {MAX_PERMUTATIONS:,} permutations.")
        raw = [
            significance.randomisation_test(changes.values, self.permutations, self.seed)
            for changes in progress.each(family, "Testing differences", "tests")
        ]
        plain = list(map(self._difference, (each.values for each in family), significance.holm(raw), raw))
        ranges = [self._range(each, p_value) for each, p_value in zip(family, raw, strict=True)]
        deciding = [
            changes.corrected.p_value if changes.corrected else found.p_value if found else p_value
            for changes, found, p_value in zip(family, ranges, raw, strict=True)
        ]
        for n, p_value in enumerate(significance.holm(deciding)):
            if corrected := family[n].corrected:
                plain[n] = self._with_correction(plain[n], corrected, p_value)
            elif found := ranges[n]:
                plain[n] = self._with_range(plain[n], replace(found, p_value=p_value))
        return plain

    def _difference(self, sample: np.ndarray, p_value: float, raw: float) -> Difference:
        mean, (low, high) = float(sample.mean()), significance.confidence_interval(sample, self.alpha)
        outcome: Outcome = "too_few"
        needed = None
        if p_value <= self.alpha:
            outcome = "better" if mean > 0 else "worse"
        elif max(-low, high) < NEGLIGIBLE and self._can_tell(len(sample)):
            outcome = "same"
        else:
            estimate = int(float(f"{significance.queries_needed(sample, max(abs(mean), NEGLIGIBLE), self.alpha):.2g}"))
            needed = estimate if estimate > len(sample) else None
        wins, ties, losses = (int(side.sum()) for side in (sample > 0, sample == 0, sample < 0))
        return Difference(outcome, mean, low, high, p_value, raw, wins, ties, losses, needed)

    def _can_tell(self, queries: int) -> bool:
        """Whether winning on every query would be significant."""
        return 2.0 ** (1 - queries) <= self.alpha

    def _range(self, changes: Changes, plain_p: float) -> UnjudgedRange | None:
        """Its p-value is that of the end nearest to 0, and has no correction yet."""
        effect, queries, count = changes.effect, changes.queries, len(changes.queries)
        if not effect or not self._can_tell(count):
            return None
        ends, critical = (effect.least[queries], effect.most[queries]), significance.critical_value(count, self.alpha)
        least, most = (float(end.mean()) for end in ends)
        query_errors, sample_error = [significance.standard_error(end) for end in ends], effect.sample_error(queries)
        if not sample_error and most - least <= _NEGLIGIBLE_RANGE * min(query_errors):
            return None
        errors = np.hypot(query_errors, sample_error)
        p_value = significance.t_test(max(least, -most, 0), errors[0 if least > 0 else 1], count)
        return UnjudgedRange(
            least=least - critical * sample_error,
            likely=float(effect.likely[queries].mean()),
            most=most + critical * sample_error,
            low=max(float(least - critical * errors[0]), -1.0),
            high=min(float(most + critical * errors[1]), 1.0),
            margin=critical * max(query_errors),
            p_value=p_value if sample_error else max(p_value, plain_p),
            hits=int(effect.hits["query"].is_in(queries).sum()),
            sampled=round(effect.sampled),
        )

    def _with_correction(self, plain: Difference, found: Corrected, p_value: float) -> Difference:
        margin = significance.critical_value(found.size, self.alpha) * found.error
        low, high = max(found.least - margin, -1.0), min(found.most + margin, 1.0)
        outcome: Outcome = "too_few"
        if p_value <= self.alpha:
            outcome = "better" if low + high > 0 else "worse"
        elif max(-low, high) < NEGLIGIBLE:
            outcome = "same"
        elif max(-found.least, found.most) > (plain.high - plain.low) / 2 or plain.outcome != "too_few":
            outcome = "needs_ratings"
        counts = plain.wins, plain.ties, plain.losses
        return Difference(
            outcome, found.likely, low, high, p_value, found.p_value, *counts, correction=found.correction
        )

    def _with_range(self, plain: Difference, found: UnjudgedRange) -> Difference:
        outcome: Outcome = "too_few"
        if found.p_value <= self.alpha:
            outcome = "better" if found.low + found.high > 0 else "worse"
        elif max(-found.low, found.high) < NEGLIGIBLE and plain.outcome not in ("better", "worse"):
            outcome = "same"
        elif max(-found.least, found.most) > found.margin or plain.outcome != "too_few":
            outcome = "needs_ratings"
        needed = plain.queries_needed if outcome == "too_few" and not found.sampled else None
        return replace(plain, outcome=outcome, queries_needed=needed, unjudged=found)
