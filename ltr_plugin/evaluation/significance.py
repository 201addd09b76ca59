"""Paired significance tests, confidence intervals and sample sizes."""

from collections.abc import Sequence

import numpy as np

_SIGNS = 1.0 - 2.0 * np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)
_OCTETS_AT_ONCE = 16


def randomisation_test(differences: np.ndarray, permutations: int = 10_000, seed: int = 0) -> float:
    """The two-sided p-value of the sum, when each difference is as likely to have had the other sign.

    It is exact where `permutations` covers every choice of signs, and otherwise never 0.
    """
    changed = np.sort(differences[differences != 0])
    observed = abs(changed.sum()) - 1e-9 * np.abs(changed).sum()
    if len(changed) <= np.log2(permutations):
        sums = np.zeros(1)
        for difference in changed:
            sums = np.concatenate((sums + difference, sums - difference))
        return float((np.abs(sums) >= observed).mean())
    # One random byte picks the signs of eight differences, from a table of their 256 signed sums.
    octets = np.pad(changed, (0, -len(changed) % 8)).reshape(-1, 8)
    random, sums = np.random.default_rng(seed), np.zeros(permutations)
    for start in range(0, len(octets), _OCTETS_AT_ONCE):
        tables = octets[start : start + _OCTETS_AT_ONCE] @ _SIGNS
        picks = random.integers(256, size=(len(tables), permutations), dtype=np.uint8)
        for table, pick in zip(tables, picks, strict=True):
            sums += table.take(pick)
    return float((np.count_nonzero(np.abs(sums) >= observed) + 1) / (permutations + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """The Holm-Bonferroni correction, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def critical_value(count: float, alpha: float) -> float:
    """The standard errors on each side of Student's interval for the mean of `count` values."""
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, 1 - alpha / 2))


def t_test(mean: float, error: float, count: int) -> float:
    """The two-sided p-value of a mean of `count` values that has this standard error."""
    from scipy.special import stdtr

    return float(2 * stdtr(count - 1, -abs(mean) / max(error, 1e-12)))


def confidence_interval(differences: np.ndarray, alpha: float = 0.05) -> tuple[float, float]:
    """Student's interval for the mean of differences that lie between -1 and 1."""
    if (count := len(differences)) < 2:
        return -1.0, 1.0
    margin = critical_value(count, alpha) * standard_error(differences)
    return max(float(differences.mean() - margin), -1.0), min(float(differences.mean() + margin), 1.0)


def queries_needed(differences: np.ndarray, effect: float, alpha: float = 0.05, power: float = 0.8) -> int:
    """The sample size at which a paired test with this variance detects a true difference of `effect`."""
    from scipy.special import ndtri

    spread = differences.std(ddof=1) if len(differences) > 1 else 0.0
    return int(np.ceil(((ndtri(1 - alpha / 2) + ndtri(power)) * spread / effect) ** 2))
