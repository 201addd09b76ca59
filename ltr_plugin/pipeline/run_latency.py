"""Keeping to a latency budget: choose by estimate, then time the real version, and step down if it is over."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log, task
from ltr_plugin.core.tables import Query
from ltr_plugin.serving import versions
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.upload import Upload
from ltr_plugin.training.study import Study

_TRIES = 4
_TIMED_QUERIES = 60
# The JVM takes some thousands of searches to optimise a new script.
_TURNS, _LEAST_TURNS, _SECONDS = 60, 3, 12
_AIM = 0.9


@dataclass(frozen=True)
class Budget:
    """For a whole search in the engine: a multiple of the first pass's time, or milliseconds."""

    amount: float
    is_multiple: bool

    @classmethod
    def parse(cls, given: str | float) -> "Budget":
        parsed = re.fullmatch(r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(x|×|ms)?\s*", str(given).lower())
        if not parsed:
            raise InputError(f"Write the latency budget as a multiple, like 1.5x, or a time, like 20ms, not '{given}'.")
        budget = cls(float(parsed[1]), parsed[2] in ("x", "×"))
        if budget.amount <= budget.is_multiple:
            raise InputError(f"A latency budget of {given} leaves no time for a model: it includes the first pass.")
        return budget

    def ms(self, first_pass_ms: float) -> float:
        return self.amount * first_pass_ms if self.is_multiple else self.amount


@dataclass(frozen=True)
class Latency:
    """Mean milliseconds a search in the engine."""

    first_pass_ms: float
    model_ms: float
    budget_ms: float


def upload_within(
    cluster: Cluster, study: Study, budget: Budget, queries: Sequence[Query], upload: Callable[[Model], Upload]
) -> tuple[Upload, Latency]:
    assert study.prices
    first_pass_ms = study.prices.first_pass_ms
    allowed = budget.ms(first_pass_ms) - first_pass_ms
    quickest, candidate = study.frontier[0], study.within(first_pass_ms + allowed)
    for tries_left in reversed(range(_TRIES)):
        done = upload(study.train(candidate))
        added = _added_ms(cluster, done, queries[:: max(1, len(queries) // _TIMED_QUERIES)][:_TIMED_QUERIES])
        if added <= allowed:
            return done, Latency(first_pass_ms, first_pass_ms + added, first_pass_ms + allowed)
        # It was never live, so its number can be used again.
        versions.remove(cluster, replace(done.version, state=versions.PENDING))
        if candidate == quickest:
            break
        log.info("That model adds %.2f ms a search, and the budget allows %.2f. Trying a quicker one.", added, allowed)
        aim = first_pass_ms + ((candidate.ms or 0) - first_pass_ms) * _AIM * allowed / added
        candidate = study.within(aim) if tries_left > 1 and aim > (quickest.ms or 0) else quickest
    raise LtrError(
        f"No model fits the latency budget: it allows {allowed:.2f} ms beyond the first pass's {first_pass_ms:.2f} ms, "
        f"and the quickest model adds {added:.2f} ms. Nothing that is live has changed. Raise --latency-budget."
    )


def _added_ms(cluster: Cluster, done: Upload, queries: Sequence[Query]) -> float:
    """The two take turns on each query. Noise only adds time, so each counts with its quickest turn."""
    ranker = ranker_for(cluster, done.version.index, done.version, done.model)
    rankers, deadline = (ranker, ranker.baseline()), time.monotonic() + _SECONDS
    quickest = np.full((len(queries), 2), np.inf)
    with task("Timing the model") as advance:
        for turn in range(_TURNS):
            for place, query in enumerate(queries):
                for side in (turn % 2, 1 - turn % 2):
                    quickest[place, side] = min(quickest[place, side], rankers[side].time([query])[0])
            advance(1)
            if turn + 1 >= _LEAST_TURNS and time.monotonic() > deadline:
                break
    return max(float(np.mean(quickest[:, 0] - quickest[:, 1])), 0)
