"""How well each click model predicts searches that it was not fitted on."""

from dataclasses import dataclass

import numpy as np

from ltr_plugin.clicks.fit import MAX_PROBABILITY, Fit, RankFit, click_rate_by_rank
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import MODELS
from ltr_plugin.core.progress import task

BASELINE = "rank only"
HELD_OUT_SHARE = 0.2
MIN_SEARCHES = 10


@dataclass(frozen=True)
class Score:
    """`log_likelihood` is the mean for an impression, given the clicks above it; higher is better.

    `perplexity` is that of each rank's click, not given the others, averaged over ranks by their impressions.
    1 is perfect and 2 is a coin toss.
    """

    model: str
    log_likelihood: float
    perplexity: float


def split_searches(log: ClickLog) -> tuple[ClickLog, ClickLog]:
    """Hold out the latest fifth of the searches, or a fixed random fifth where the log has no times."""
    order = np.random.default_rng(0).permutation(len(log.starts))
    if (times := log.search_times) is not None:
        order = order[np.argsort(times[order], kind="stable")]
    held = np.zeros(len(order), bool)
    held[order[-round(len(order) * HELD_OUT_SHARE) :]] = True
    return log.only(~held), log.only(held)


def compare_models(log: ClickLog) -> list[Score]:
    """The baseline's score and every model's; none for a log too small to split."""
    if len(log.starts) < MIN_SEARCHES:
        return []
    fitted_on, held_out = split_searches(log)
    alike = np.ones(len(log.pairs))
    scores = [score(BASELINE, RankFit(alike, alike, click_rate_by_rank(fitted_on)), held_out)]
    with task("Comparing click models", len(MODELS), "models") as advance:
        for name, fit in MODELS.items():
            scores.append(score(name, fit(fitted_on), held_out))
            advance(1)
    return scores


def score(name: str, fit: Fit, log: ClickLog) -> Score:
    likelihood, by_rank = 0.0, np.zeros(log.depth)
    for row, (chance, given_clicks) in zip(log.rows, fit.predict(log), strict=True):
        likelihood += row.repeats @ _log_chance(row.clicked, given_clicks)
        by_rank += log.by_rank(row.rank, row.repeats * _log_chance(row.clicked, chance))
    shown = log.by_rank(log.cells.rank, log.cells.shown)
    perplexity = np.average(np.exp(-by_rank / np.maximum(shown, 1)), weights=shown)
    return Score(name, float(likelihood / len(log)), float(perplexity))


def _log_chance(clicked: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Kept off 0, or one click that a model rules out would decide its score."""
    return np.log(np.clip(np.where(clicked, chance, 1 - chance), 1 - MAX_PROBABILITY, MAX_PROBABILITY))
