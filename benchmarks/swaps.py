"""Position bias from generated clicks, with and without the swaps that an experiment makes."""

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.generated_clicks import Candidates, generate_log, generated_candidates, known_bias
from benchmarks.harness import Figure, Options
from ltr_plugin.clicks.position_bias import position_bias
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.core.swaps import ORDERS

SEARCHES, QUERIES, SHARE, LOGS = 200_000, 100_000, 0.05, 5


def measure(options: Options) -> Iterator[Figure]:
    """A query always has the same order, and most are searched once or twice. Each figure is a mean over the logs."""
    candidates, searches = generated_candidates(int(QUERIES * options.scale)), int(SEARCHES * options.scale)
    for severity in (0.5, 1.0):
        truth = known_bias(severity)
        for share in (0.0, SHARE):
            logs = (
                generate_log(candidates, searches, noise=0, severity=severity, skew=0.5, swap=share, seed=seed)
                for seed in range(LOGS if share else 1)
            )
            fits = [position_bias(read_clicks(log)) for log in logs]
            errors = np.array([fit.examination / truth for fit in fits])[:, 1:]
            what = f"Bias rank^-{severity:g}, swaps in {share:.0%} of searches"
            yield Figure(f"{what}: mean error at ranks 2 to 10", 100 * np.abs(errors - 1).mean(), "%")
            yield Figure(f"{what}: largest error", 100 * np.abs(errors - 1).max(axis=1).mean(), "%")
            if share:
                covered = np.abs(np.log(errors)) < 1.96 * np.array([fit.error[1:] for fit in fits])
                yield Figure(f"{what}: 95% intervals that hold the truth", 100 * covered.mean(), "%")
                cost = _clicks(candidates, truth, ORDERS[1:]) / _clicks(candidates, truth, ORDERS[:1])
                yield Figure(f"{what}: expected clicks lost", 100 * share * (1 - cost), "%")


def _clicks(candidates: Candidates, bias: np.ndarray, orders: Sequence[Sequence[int]]) -> float:
    """The expected clicks on a page, in any of these orders."""
    ranked = np.take_along_axis(candidates.attractiveness, np.argsort(-candidates.score), axis=1).mean(axis=0)
    return float((ranked[np.array(orders)] @ bias).mean())
