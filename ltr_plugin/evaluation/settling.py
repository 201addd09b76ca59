"""The fewest unjudged hits whose grades should settle a comparison."""

import numpy as np
import polars as pl

from ltr_plugin.evaluation import significance
from ltr_plugin.evaluation.lists import Qrels
from ltr_plugin.evaluation.rated_sample import CAUTION, MIN_SAMPLE
from ltr_plugin.evaluation.unjudged import UnjudgedEffect

# Standard errors to spare, so that one round of rating is usually enough.
_MARGIN = 0.6
_SMALLEST_GUESS = 0.03
_FEWEST, _ONE_SITTING, _LONGEST_SHEET = 10, 100, 10_000
_FIRST_SHARE = 0.25


def pairs_to_rate(effect: UnjudgedEffect, judged: Qrels, alpha: float) -> list[tuple[str, str]]:
    """Ids of queries and documents: the hits that weigh most, or a random sample, whichever needs fewer."""
    queries = len(effect.likely)
    errors = significance.critical_value(queries, alpha) + _MARGIN
    query_error = significance.standard_error(effect.likely)
    heaviest, sample = _heaviest(effect, errors * query_error), _sample(effect, errors, query_error)
    order = [-pl.col("weight")] if heaviest <= sample else []
    hits = effect.hits.lazy().sort(*order, "number").head(min(heaviest, sample, _LONGEST_SHEET)).collect()
    return list(zip(judged.query_ids.gather(hits["query"]), hits["doc_id"], strict=True))


def _heaviest(effect: UnjudgedEffect, needed: float) -> int:
    """Enough for the result to stand whatever the other hits are. Each grade moves the far end to the likely one."""
    hits, likely = effect.hits, float(effect.likely.mean())
    far_end = float(effect.least.mean() if likely > 0 else -effect.most.mean())
    if effect.sampled or abs(likely) <= max(needed, far_end):
        return len(hits)
    share = (needed - far_end) / (abs(likely) - far_end)
    weights = hits["weight"].sort(descending=True).to_numpy().cumsum()
    return min(max(_FEWEST, int(np.searchsorted(weights, share * weights[-1])) + 1), len(hits))


def _sample(effect: UnjudgedEffect, errors: float, query_error: float) -> int:
    """Enough to estimate the rest. The need is a guess, so a long sheet comes in rounds, each twice the last."""
    hits = effect.hits
    change = max(abs(float(effect.likely.mean())), 0 if effect.sampled else _SMALLEST_GUESS)
    room = max((change / errors) ** 2 - query_error**2, 0)
    # A sample of the share f adds the variance `noise` * (1 - f) / f.
    spread = CAUTION * effect.spread
    noise = sum((spread * side.slope().mean() / side.hits.sum()) ** 2 * side.own for side in effect.sides)
    count = int((hits["number"] < noise / (noise + room)).sum()) if room else len(hits)
    longest = len(hits) if len(hits) <= _ONE_SITTING else max(_FIRST_SHARE * len(hits), effect.sampled)
    return int(np.clip(count, 2 * MIN_SAMPLE, max(longest, 2 * MIN_SAMPLE)))
