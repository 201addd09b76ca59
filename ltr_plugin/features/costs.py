"""What each feature adds to the time of a search, measured in the engine.

Every variant runs the same batches of queries, in shuffled turns. Noise only adds time, so a batch counts with its
quickest turn. A search repeats its rescorer, which lifts a small feature's time above the noise of the first pass.
"""

import math
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import partial

from ltr_plugin.backends import backend_of
from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.query.request import NO_FIELDS, NO_SOURCE, Request
from ltr_plugin.query.rescorers import Rescorer
from ltr_plugin.query.words import count_words

SendBatch = Callable[[Sequence[JsonMapping]], object]

LEAST_MS = 0.001
_QUERIES_A_BATCH = 8
_TURNS = 3
_MAX_BATCHES = 12
_RESCORERS = 4
# Noise hardly shows in a variant that takes this many times the median, so it gets one turn.
_SLOW = 6
_FIRST_PASS, _RESCORED = "(first pass)", "(rescored)"
_NOTHING = Feature("(nothing)", {"match_all": {}})
_PAGE_SIZE = 10
_NO_FETCH = {**NO_FIELDS, "track_total_hits": False}
_ONE_BY_ONE = {"max_concurrent_searches": "1"}


@dataclass(frozen=True)
class Costs:
    """Mean milliseconds a search. `rescore_ms` is the fixed cost of rescoring the window. Trees are not included."""

    backend: str
    window: int
    queries: int
    first_pass_ms: float
    rescore_ms: float
    feature_ms: Mapping[str, float]

    def search_ms(self, names: Iterable[str]) -> float:
        """A search that computes these features. Name one again for each stage that reads it."""
        return self.first_pass_ms + self.rescore_ms + sum(self.feature_ms[name] for name in names)

    def to_dict(self) -> JsonObject:
        return asdict(self)


def measure_costs(
    cluster: Cluster,
    index: Index,
    featureset: FeatureSet,
    first_pass: FirstPass,
    queries: Sequence[Query],
    window: int = 100,
    seconds: float = 20,
) -> Costs:
    """Time each feature on a sample of the queries, for about `seconds`, but for at least one batch."""
    if not queries:
        raise InputError("There are no queries to time the features on.")
    budget = ClauseBudget(cluster, index, [query.text for query in queries[:_QUERIES_A_BATCH]])
    backend = backend_of(cluster)
    featureset = backend.safe_features(cluster, index, featureset)
    longest = min(filter(None, (budget.most_words([each.text]) for each in featureset.features)), default=math.inf)
    queries = [query for query in queries if count_words(query.text) <= longest] or queries
    drawn = random.Random(0).sample(list(queries), min(len(queries), _QUERIES_A_BATCH * _MAX_BATCHES))
    values = values_for(first_pass.inputs(featureset), drawn)
    batches = [values[start : start + _QUERIES_A_BATCH] for start in range(0, len(values), _QUERIES_A_BATCH)]
    with ExitStack() as stack, progress.task("Timing features", int(seconds), "seconds", at_most=True) as advance:
        searches = _Searches(cluster, index, first_pass, window, stack)
        variants, repeats = (searches.rescoring if backend.rescores_in_engine else searches.fetching)(featureset)
        timed, ms = _mean_ms({_FIRST_PASS: searches.whole_page(), **variants}, batches, seconds, advance)
    added: dict[str, float] = {}
    for feature in featureset.features:
        inputs = sum(added.get(name, 0) for name in featureset.select([feature.name]).names)
        added[feature.name] = max((ms[feature.name] - ms[_NOTHING.name]) / repeats - inputs, LEAST_MS)
    return Costs(cluster.backend, window, timed, ms[_FIRST_PASS], max(ms[_RESCORED] - ms[_FIRST_PASS], 0.0), added)


@dataclass(frozen=True)
class _Searches:
    """Makes a variant for each feature, one with no feature to subtract, and one that shows the fixed cost."""

    cluster: Cluster
    index: Index
    first_pass: FirstPass
    window: int
    stack: ExitStack

    def whole_page(self, *rescore_queries: Json) -> SendBatch:
        return self._sending(NO_SOURCE, _PAGE_SIZE, rescore_queries)

    def _sending(self, decorations: JsonMapping, size: int, rescore_queries: Sequence[Json]) -> SendBatch:
        rescorers = (Rescorer(self.window, query) for query in rescore_queries)
        request = Request.top_hits(self.first_pass, decorations).rescored(*rescorers)
        return lambda batch: self.cluster.msearch(
            self.index.name, [Search(request.render(values, size)) for values in batch], _ONE_BY_ONE
        )

    def rescoring(self, featureset: FeatureSet) -> tuple[dict[str, SendBatch], int]:
        queries_for = partial(backend_of(self.cluster).timing_queries, self.cluster, self.index, stack=self.stack)
        queries = queries_for(replace(featureset, features=(*featureset.features, _NOTHING)))
        variants = {name: self._sending(_NO_FETCH, 1, [query] * _RESCORERS) for name, query in queries.items()}
        alone = queries_for(FeatureSet((_NOTHING,)))[_NOTHING.name]
        return variants | {_RESCORED: self.whole_page(alone)}, _RESCORERS

    def fetching(self, featureset: FeatureSet) -> tuple[dict[str, SendBatch], int]:
        """Where the library rescores, it fetches the whole window, with its feature values."""

        def variant(feature: Feature) -> SendBatch:
            logger = FeatureLogger(self.cluster, self.index, FeatureSet((feature,)), self.first_pass, as_written=True)
            self.stack.enter_context(logger)
            return lambda batch: logger.log([LogRequest(values, top=self.window) for values in batch])

        variants = {feature.name: variant(feature) for feature in (*featureset.features, _NOTHING)}
        return variants | {_RESCORED: variants[_NOTHING.name]}, 1


def _mean_ms(
    variants: Mapping[str, SendBatch],
    batches: Sequence[Sequence[JsonMapping]],
    seconds: float,
    advance: progress.Advance,
) -> tuple[int, dict[str, float]]:
    """The number of queries timed, and each variant's milliseconds a query."""
    shuffler, start, shown = random.Random(0), time.perf_counter(), 0
    # What the others are measured against runs more often, since its error would be in every figure.
    order = [*variants, *[_NOTHING.name, _FIRST_PASS, _RESCORED] * min(2, len(variants) // 10)]
    totals, timed = defaultdict[str, float](float), 0
    for send in variants.values():
        send(batches[0][:2])
    for batch in batches:
        began, quickest = time.perf_counter(), dict.fromkeys(variants, float("inf"))
        for turn in range(_TURNS):
            slow = _SLOW * statistics.median(quickest.values())
            for name in shuffler.sample(order, len(order)):
                if turn and quickest[name] > slow:
                    continue
                before = time.perf_counter()
                variants[name](batch)
                quickest[name] = min(quickest[name], time.perf_counter() - before)
        timed += len(batch)
        for name, taken in quickest.items():
            totals[name] += taken
        now = time.perf_counter()
        advance((spent := int(min(now - start, seconds))) - shown)
        shown = spent
        if (now - start) + (now - began) / 2 > seconds:
            break
    return timed, {name: 1000 * total / timed for name, total in totals.items()}
