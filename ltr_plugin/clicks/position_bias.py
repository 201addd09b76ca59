"""How often each rank is examined, measured on documents that one query showed at several ranks.

Given a pair's total clicks, the share expected at rank r is shown[r] x bias[r] / sum(shown x bias), whatever the pair's
relevance. Maximising that likelihood stays unbiased however few impressions each pair has. A document that never moved
adds nothing to it, so a weak prior on each step from one rank to the next decides where the log is silent.

Where an experiment swapped hits at random, all the hits that were ranked kth count as one such pair, so no query need
come twice. Other moves may follow a change in relevance, so they count only while they agree with the swaps.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression

from ltr_plugin.clicks.fit import click_rate_by_rank
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.swapped import counts_by_own_rank, swap_patterns
from ltr_plugin.core import swaps

# The prior: this share of the fall in log click rate is due to position, and the rest to worse results lower down.
ASSUMED_POSITION_SHARE = 0.75
_PRIOR_SPREAD = 0.5
_MEASURED_VARIANCE = 0.25
_MAX_STEPS = 50
_AGREEING_ERRORS = 3
_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class PositionBias:
    """One entry a rank. `examination` is 1 at the top; `error` is the standard error of its logarithm.

    `measured` marks the ranks where the log, not the prior, decides. `moved` is the share of clicks that fell on pairs
    seen at more than one rank, and `swapped` counts the searches whose neighbours were swapped.
    """

    examination: np.ndarray
    error: np.ndarray
    measured: np.ndarray
    click_rate: np.ndarray
    shown: np.ndarray
    moved: float
    swapped: int = 0

    @property
    def separable(self) -> bool:
        """Whether most impressions below the top are at ranks whose bias is measured."""
        return bool(self.shown[1:] @ self.measured[1:] >= self.shown[1:].sum() / 2)

    def to_rows(self) -> list[dict[str, float | bool]]:
        return [
            {
                "rank": int(rank) + 1,
                "examination": float(self.examination[rank]),
                "low": float(self.examination[rank] * np.exp(-1.96 * self.error[rank])),
                "high": float(self.examination[rank] * np.exp(1.96 * self.error[rank])),
                "measured": bool(self.measured[rank]),
                "click_rate": float(self.click_rate[rank]),
                "impressions": int(self.shown[rank]),
            }
            for rank in np.flatnonzero(self.shown)
        ]


def position_bias(log: ClickLog) -> PositionBias:
    cells, clicks = log.cells, log.clicks_by_pair
    moved = (np.bincount(cells.pair, minlength=len(clicks)) > 1) & (clicks > 0)
    used = moved[cells.pair]
    places = (np.cumsum(moved)[cells.pair[used]] - 1, cells.rank[used])
    shown = sparse.csr_array((cells.shown[used], places), shape=(int(moved.sum()), log.depth))

    click_rate = click_rate_by_rank(log)
    impressions = log.by_rank(cells.rank, cells.shown)
    falling = isotonic_regression(click_rate, weights=impressions + 1, increasing=False).x
    assumed = ASSUMED_POSITION_SHARE * np.log(falling / falling[0])
    step_variance = _PRIOR_SPREAD**2 * np.diff(np.log(np.arange(1, log.depth + 1)))
    logs, variance = _maximise(
        shown, clicks[moved], log.by_rank(cells.rank[used], cells.clicks[used]), assumed, step_variance
    )
    patterns = swap_patterns(log)
    if swapped := int((patterns > 0).sum()):
        logs, variance = _with_swaps(*counts_by_own_rank(log, patterns), logs, variance, step_variance)
    return PositionBias(
        examination=np.exp(logs),
        error=np.sqrt(np.r_[0, variance]),
        measured=np.r_[True, variance < _MEASURED_VARIANCE * np.cumsum(step_variance)],
        click_rate=click_rate,
        shown=impressions,
        moved=float(clicks[moved].sum() / max(clicks.sum(), 1)),
        swapped=swapped,
    )


def _with_swaps(
    shown: np.ndarray, clicks: np.ndarray, logs: np.ndarray, variance: np.ndarray, step_variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The swaps' own fit, unless that on all moves agrees and is more exact. Deeper ranks keep that fit's steps."""
    top, seen = slice(swaps.DEPTH - 1), shown.any(axis=1)
    steps = np.clip(np.diff(variance, prepend=0), _LEAST_VARIANCE, step_variance)
    steps[top] = step_variance[top]
    own, own_variance = _maximise(sparse.csr_array(shown[seen]), clicks[seen].sum(1), clicks.sum(0), logs, steps)
    agrees = np.all((own - logs)[1:][top] ** 2 < _AGREEING_ERRORS**2 * own_variance[top])
    return (logs, variance) if agrees and variance[top].sum() < own_variance[top].sum() else (own, own_variance)


def _maximise(
    shown: sparse.csr_array,
    pair_clicks: np.ndarray,
    rank_clicks: np.ndarray,
    assumed: np.ndarray,
    step_variance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method on the log bias, which is concave. Returns it, and its variance below the top rank."""
    steps = np.diff(np.eye(len(assumed)), axis=0)
    precision = steps.T @ (steps / step_variance[:, None])

    def posterior(logs: np.ndarray) -> float:
        prior = (logs - assumed) @ precision @ (logs - assumed) / 2
        return rank_clicks @ logs - pair_clicks @ np.log(shown @ np.exp(logs)) - prior

    logs = assumed
    for _ in range(_MAX_STEPS):
        shares = shown.multiply(np.exp(logs)).multiply(1 / (shown @ np.exp(logs))[:, None]).tocsr()
        expected = shares.T @ pair_clicks
        curvature = np.diag(expected) - (shares.T @ shares.multiply(pair_clicks[:, None])).toarray() + precision
        covariance = np.linalg.inv(curvature[1:, 1:])
        step = np.r_[0, covariance @ (rank_clicks - expected - precision @ (logs - assumed))[1:]]
        step /= max(1, np.abs(step).max())
        while np.abs(step).max() > 1e-6 and posterior(logs + step) < posterior(logs):
            step /= 2
        logs = logs + step
        if np.abs(step).max() <= 1e-6:
            break
    return logs, np.diag(covariance)
