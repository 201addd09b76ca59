"""Searching with a model, or with the first pass alone. Every live figure comes from here."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import chunks, in_order
from ltr_plugin.cluster.connection import Cluster, Reply
from ltr_plugin.cluster.hit_ids import HitIds
from ltr_plugin.cluster.hybrid import with_graphs_of
from ltr_plugin.core import progress, sorts
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import MARKS
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.hybrid import DEFAULT_SIZE, Fit
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.metrics.rankings import ranks_in_group
from ltr_plugin.core.model import SCORED_ABOVE, Model
from ltr_plugin.core.rules import Rule
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.query.application_parts import given_parts
from ltr_plugin.query.parameters import SORT
from ltr_plugin.query.request import Request
from ltr_plugin.query.template import parts_taken
from ltr_plugin.serving.fetching import Fetch, InlineTemplate, Page, StoredTemplate, hits_of
from ltr_plugin.serving.replies import Hit, Hits
from ltr_plugin.serving.steps import ByNumber, FromTheTop, Step
from ltr_plugin.serving.version import Version

if TYPE_CHECKING:  # a search needs no frame, and pandas takes long to import
    import pandas as pd
    import pyarrow as pa

_QUERIES_A_REQUEST = 50
_MANY_HITS = 5000


@dataclass(frozen=True, eq=False, repr=False)
class Ranker:
    """A fetch, and the steps that its replies go through in order. Safe to share between threads.

    `tie_weight` is the first pass's weight in a served score. `own_request` replaces the one that the first pass and
    the version make.
    """

    cluster: Cluster
    index: str
    first_pass: FirstPass
    inputs: FeatureSet
    fetch: StoredTemplate | InlineTemplate
    steps: Sequence[Step] = ()
    version: Version | None = None
    model: Model | None = None
    rules: Sequence[Rule] = ()
    tie_weight: float = 1.0
    own_request: Request | None = None

    @staticmethod
    def first_pass_only(
        cluster: Cluster, index: str, first_pass: FirstPass | None, featureset: FeatureSet | None = None
    ) -> Ranker:
        """`featureset` gives the defaults and names of parameters, where the first pass is a model's."""
        first_pass = first_pass or indices.default_first_pass(cluster, indices.describe(cluster, index))
        inputs = first_pass.inputs(featureset, alone=True)
        return Ranker(cluster, index, first_pass, inputs, InlineTemplate(cluster, index, inputs))

    @staticmethod
    def as_it_was(
        cluster: Cluster, index: str, first_pass: FirstPass | None, featureset: FeatureSet | None = None
    ) -> Ranker:
        """The user's own request. A hybrid one fuses at least as many hits as its page has, whatever is asked for."""
        if not (first_pass and first_pass.hybrid):
            return Ranker.first_pass_only(cluster, index, first_pass and first_pass.unwidened, featureset)
        if first_pass.fit == Fit() and (described := indices.describe_if_permitted(cluster, index)):
            first_pass = with_graphs_of(described, first_pass)
        ranker = Ranker.first_pass_only(cluster, index, first_pass.as_it_was, featureset)
        return replace(ranker, steps=[FromTheTop(first_pass.body.get("size", DEFAULT_SIZE))])

    @property
    def parameters(self) -> list[str]:
        return list(self.inputs.parameters)

    @cached_property
    def parts(self) -> list[str]:
        """The parts of a search body that it takes as parameters."""
        return parts_taken(self.inputs)

    def baseline(self) -> Ranker:
        """The user's search as it was, without the model or added sources."""
        return Ranker.as_it_was(self.cluster, self.index, self.first_pass, self.inputs)

    def search(
        self,
        text: str,
        params: JsonMapping | None = None,
        size: int = 10,
        start: int = 0,
        source: bool = True,
        then: Sequence[Step] = (),
    ) -> Hits:
        """`params` can hold an application's own parts, as a template's do. `then` are more steps, for this search."""
        [reply] = _through(then, self.replies)([self.page(text, params, size, start, source)])
        hits = [_as_hit(hit, rank) for rank, hit in enumerate(hits_of(reply), start + 1)]
        if self.model and (calibration := self.model.calibration):
            probabilities = calibration(np.array([hit.score - hit.added_by_rules for hit in hits])).tolist()
            for hit, probability in zip(hits, probabilities, strict=True):
                hit.probability = probability if self.rescored(hit) and not hit.team else None
        named_scores = self._request.decorations.get("include_named_queries_score") is True
        return Hits(hits, reply, self.version.id if self.version else None, named_scores)

    def page(
        self, text: str, params: JsonMapping | None = None, size: int = 10, start: int = 0, source: bool = True
    ) -> Page:
        if size < 0 or start < 0:
            raise InputError("The size and the start of a page cannot be negative.")
        source &= self._request.decorations.get("stored_fields") not in ("_none_", ["_none_"])  # that drops the ids too
        return self._pages([Query("", text, params or {})], size, start, source)[0]

    def replies(self, pages: Sequence[Page]) -> list[Reply]:
        """The whole ranker as a fetch, for further steps."""
        return _through(self.steps, self.fetch)(pages)

    def is_by_relevance(self, text: str, params: JsonMapping | None) -> bool:
        """Whether neither the application's `sort` nor the first pass's own asks for another order."""
        if sorts.depends_on_request(self._request.sort):
            return sorts.by_relevance(self._inline.describe(self.page(text, params))["body"].get(SORT))
        return sorts.by_relevance(given_parts(params or {}, self.parts).get(SORT))

    def rescored(self, hit: Hit) -> bool:
        """Whether the hit was in the window: past it, scores are far below any that a model gives."""
        if self.model is None:
            return False
        share = 2 * self.model.tie_share if hit.rank > self.model.window else 0
        return hit.score - hit.added_by_rules > max(SCORED_ABOVE, share)

    def request(self, text: str, params: JsonMapping | None = None, size: int = 10, start: int = 0) -> JsonObject:
        """The route and body of the request that `search` sends."""
        sent: list[Page] = []

        def find_nothing(pages: Sequence[Page]) -> list[Reply]:
            sent.extend(pages)
            return [{"hits": {"hits": []}} for _ in pages]

        _through(self.steps, find_nothing)(self._pages([Query("", text, params or {})], size, start, source=True))
        return self.fetch.describe(sent[0])

    def run(self, queries: Sequence[Query], size: int = 10) -> pd.DataFrame:
        """The top `size` of each query, as a Run."""
        import pyarrow as pa

        return pa.concat_tables([_as_run([], []), *self.run_in_parts(queries, size)]).to_pandas()

    def run_in_parts(self, queries: Sequence[Query], size: int) -> Iterator[pa.Table]:
        """The same, some queries at a time."""
        # A join's inner hits need the stored fields that a search by number leaves out.
        joins = any("inner_hits" in feature.text for feature in self.inputs.features)
        many = len(queries) * size >= _MANY_HITS and not joins
        described = indices.describe_if_permitted(self.cluster, self.index) if many else None
        ids = HitIds(self.cluster, described) if described else None
        batches = list(chunks(queries, _QUERIES_A_REQUEST))
        name = self.version.id if self.version else "the first pass"
        with progress.task(f"Searching with {name}", len(queries), "queries") as advance:
            found = in_order(lambda batch: self.pages(batch, size, ids), batches, self.cluster.concurrency)
            for batch, pages in zip(batches, found, strict=True):
                yield _as_run(batch, pages)
                advance(len(batch))

    def pages(self, queries: Sequence[Query], size: int, ids: HitIds | None = None) -> list[list[JsonObject]]:
        """The engine's hits for a few queries, from the replicas that logging uses for them."""
        steps: Sequence[Step] = [ByNumber(ids), *self.steps] if ids else self.steps
        return list(map(hits_of, _through(steps, self.fetch)(self._pages(queries, size, batched=True))))

    def time(self, queries: Sequence[Query], size: int = 10) -> np.ndarray:
        """The milliseconds that each search takes, one at a time, as its caller waits."""
        milliseconds = np.empty(len(queries))
        for place, query in enumerate(queries):
            started = time.perf_counter()
            self.search(query.text, query.params, size, source=False)
            milliseconds[place] = (time.perf_counter() - started) * 1000
        return milliseconds

    def values(self, queries: Sequence[Query]) -> list[JsonObject]:
        return values_for(self.inputs, queries)

    @cached_property
    def _inline(self) -> InlineTemplate:
        return InlineTemplate(self.cluster, self.index, self.inputs)

    @cached_property
    def _request(self) -> Request:
        if self.own_request:
            return self.own_request
        return self.version.request(self.first_pass) if self.version else Request.of(self.first_pass)

    def _pages(
        self, queries: Sequence[Query], size: int, start: int = 0, source: bool = False, batched: bool = False
    ) -> list[Page]:
        """With the parameters that an application would send: the text under `keywords` alone."""
        names = [KEYWORDS, *(name for name in self.inputs.parameters if name not in self.inputs.texts)]
        return [
            Page(
                self._request,
                {name: values[name] for name in names if values[name] is not None},
                start,
                size,
                not source,
                batched,
                parts={} if batched else given_parts(query.params, self.parts),
            )
            for query, values in zip(queries, self.values(queries), strict=True)
        ]


def _through(steps: Sequence[Step], fetch: Fetch) -> Fetch:
    for step in steps:
        fetch = partial(step, fetch)
    return fetch


def _as_hit(hit: JsonObject, rank: int) -> Hit:
    rules, added = tuple(hit.get("_rules", ())), hit.get("_added", 0.0)
    score, source = hit["_score"] or 0.0, hit.get("_source", {})
    return Hit(hit["_id"], rank, score, source, rules=rules, added_by_rules=added, **hit.get(MARKS, {}))


def _as_run(queries: Sequence[Query], pages: Sequence[list[JsonObject]]) -> pa.Table:
    import pyarrow as pa

    hits = [hit for page in pages for hit in page]
    owners = np.repeat(np.arange(len(pages)), np.fromiter(map(len, pages), int))
    return pa.table(
        {
            "query_id": pa.array([query.id for query in queries], pa.large_string()).take(owners),
            "query": pa.array([query.text for query in queries], pa.large_string()).take(owners),
            "doc_id": pa.array([hit["_id"] for hit in hits], pa.large_string()),
            "rank": pa.array(ranks_in_group(owners), pa.int64()),
            "score": pa.array([hit["_score"] for hit in hits], pa.float64()),
        }
    )
