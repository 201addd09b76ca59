"""Keeping to a latency budget: choose by estimate, then time the real version, and correct the choice."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.frames import Query
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log, task
from ltr_plugin.query.parameters import IDS_ONLY
from ltr_plugin.query.request import Request
from ltr_plugin.query.template import search_template
from ltr_plugin.serving import versions
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.upload import Upload
from ltr_plugin.training.selection import Candidate
from ltr_plugin.training.study import Study

_AT_KNEE, _NO_BUDGET = "auto", "none"
_TRIES = 5
_TIMED_QUERIES, _BATCH = 96, 8
# The JVM takes some thousands of searches to optimise a new script.
_TURNS, _LEAST_TURNS, _SECONDS = 100, 3, 10
_AIM, _MOST_STRETCH = 0.95, 2


@dataclass(frozen=True)
class Budget:
    """For a whole search in the engine: a multiple of the first pass's time, or milliseconds."""

    amount: float
    is_multiple: bool

    @classmethod
    def parse(cls, given: str | float) -> "Budget":
        parsed = re.fullmatch(r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(x|×|ms)?\s*", str(given).lower())
        if not parsed:
            raise InputError(f"Write the latency budget like 1.5x or 20ms, or as auto or none, not '{given}'.")
        budget = cls(float(parsed[1]), parsed[2] in ("x", "×"))
        if budget.amount <= budget.is_multiple:
            raise InputError(f"A latency budget of {given} leaves no time for a model: it includes the first pass.")
        return budget

    @classmethod
    def of(cls, given: str | float | None) -> "Budget | None":
        return None if asks_for_knee(given) or str(given).strip().lower() == _NO_BUDGET else cls.parse(str(given))

    def ms(self, first_pass_ms: float) -> float:
        return self.amount * first_pass_ms if self.is_multiple else self.amount


def asks_for_knee(given: str | float | None) -> bool:
    return given is None or str(given).strip().lower() == _AT_KNEE


@dataclass(frozen=True)
class Latency:
    """Mean milliseconds a search in the engine."""

    first_pass_ms: float
    model_ms: float
    budget_ms: float


def upload_within(
    cluster: Cluster, study: Study, budget: Budget, queries: Sequence[Query], upload: Callable[[Model], Upload]
) -> tuple[Upload, Latency]:
    """Estimates only say where to look: each try is timed, and the next aims higher or lower by what that showed."""
    assert study.cost_model
    baseline_ms, quickest_ms = study.cost_model.first_pass_ms, study.frontier[0].ms or 0
    aim, too_slow = budget.ms(baseline_ms), np.inf
    best: tuple[Candidate, Model, Latency] | None = None
    for tries_left in reversed(range(_TRIES)):
        candidate = study.within(max(aim, quickest_ms) if best or tries_left else quickest_ms)
        estimate = candidate.ms or 0
        if estimate >= too_slow or (best and candidate.ndcg <= best[0].ndcg):
            break
        done = upload(study.train(candidate))
        try:
            first_pass_ms, model_ms = _timed(cluster, done, queries[:: max(1, len(queries) // _TIMED_QUERIES)])
        finally:
            # It was never live, so its number can be used again.
            versions.remove(cluster, replace(done.version, state=versions.PENDING))
        latency = Latency(first_pass_ms, model_ms, budget.ms(first_pass_ms))
        shape = f"{len(done.model.features)} features on {done.model.window} hits"
        log.info("A model of %s takes %.2f ms, of a budget of %.2f.", shape, model_ms, latency.budget_ms)
        if model_ms <= latency.budget_ms:
            best = candidate, done.model, latency
        else:
            too_slow = estimate
        share = min(_AIM * (latency.budget_ms - first_pass_ms) / max(model_ms - first_pass_ms, 1e-9), _MOST_STRETCH)
        aim = baseline_ms + min((estimate - baseline_ms) * share, (too_slow - baseline_ms) * _AIM)
    if best is None:
        raise LtrError(
            f"No model fits the latency budget of {latency.budget_ms:.2f} ms. The first pass takes {first_pass_ms:.2f} "
            f"ms, and the quickest model {model_ms:.2f}. Nothing that is live has changed. Raise --latency-budget."
        )
    return upload(best[1]), best[2]


def _timed(cluster: Cluster, done: Upload, queries: Sequence[Query]) -> tuple[float, float]:
    """Milliseconds a search without the model and with it.

    The two take turns on each batch. Noise only adds time, so a batch counts with its quickest turn.
    """
    queries, deadline = queries[:_TIMED_QUERIES], time.monotonic() + _SECONDS
    batches = [_senders(cluster, done, queries[start : start + _BATCH]) for start in range(0, len(queries), _BATCH)]
    quickest = np.full((len(batches), 2), np.inf)
    with task("Timing the model", _TURNS, "turns", at_most=True) as advance:
        for turn in range(_TURNS):
            for place, senders in enumerate(batches):
                for side in (turn % 2, 1 - turn % 2):
                    started = time.perf_counter()
                    senders[side]()
                    quickest[place, side] = min(quickest[place, side], time.perf_counter() - started)
            advance(1)
            if turn + 1 >= _LEAST_TURNS and time.monotonic() > deadline:
                break
    first_pass_ms, model_ms = (quickest.sum(axis=0) * 1000 / len(queries)).tolist()
    return first_pass_ms, model_ms


def _senders(cluster: Cluster, done: Upload, queries: Sequence[Query]) -> list[Callable[[], object]]:
    """For the first pass and the model, a call that runs the queries one after another, in one request if it can."""
    version, ranker = done.version, ranker_for(cluster, done.version.index, done.version, done.model)
    if not version.template:
        return [partial(each.time, queries) for each in (ranker.baseline(), ranker)]
    # Inner hits cost more with a model than without, so they count. The other decorations do not.
    values = [
        {**each, IDS_ONLY: "inner_hits" not in (ranker.first_pass.collapse or ())} for each in ranker.values(queries)
    ]
    searches = [
        [Search(mustache.render(template, each)) for each in values]
        for template in (search_template(Request.of(ranker.first_pass.unwidened), ranker.inputs), version.template)
    ]
    return [partial(cluster.msearch, version.index, each, {"max_concurrent_searches": "1"}) for each in searches]
