"""Searching with each source of candidates alone, to tell how much of what is relevant it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ltr_plugin.api.evaluation.systems import FIRST_PASS, WHOLE_LIST_DEPTH, System, SystemLike, search_depth
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import groups_in
from ltr_plugin.core.facets import NONE
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query, queries_of
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.metrics import Metric
from ltr_plugin.core.model import Model
from ltr_plugin.core.sources import OWN_SEARCH, Source
from ltr_plugin.evaluation.ceiling import Candidates, Offer, RelevantDocs, mean_reach, relevant_docs_in
from ltr_plugin.features.widening.sharing import Hits
from ltr_plugin.serving.ranker import Ranker


@dataclass(frozen=True)
class SourceSearch:
    """`featureset` declares the parameters."""

    cluster: Cluster
    index: str
    first_pass: FirstPass
    featureset: FeatureSet

    def hits(self, first_pass: FirstPass, queries: Sequence[Query], size: int) -> list[Hits]:
        """Each query's top hits as a window holds them: not collapsed."""
        return _by_query(self.ranker(first_pass).run(queries, size), queries)

    def ranker(self, first_pass: FirstPass) -> Ranker:
        return Ranker.first_pass_only(self.cluster, self.index, first_pass.unarranged, self.featureset)

    def alone(self, source: Source, bounds: Sequence[Json]) -> FirstPass:
        return replace(self.first_pass, query=NONE, plain=self.first_pass.body, sources=(source,), bounds=bounds)

    def relevant_docs(
        self, judgments: pd.DataFrame, metric: str, queries: Sequence[Query], lists: Sequence[Sequence[Hits]]
    ) -> list[RelevantDocs]:
        groups = groups_in(self.cluster, self.index, self.first_pass)
        found = {doc_id for each in lists for hits in each for doc_id in hits} if groups else ()
        relevant = relevant_docs_in(judgments, Metric.parse(metric), groups, list(found))
        return [relevant[query.id] for query in queries]


def measure_candidates(
    cluster: Cluster, index: str, model: Model, judgments: pd.DataFrame, metric: str, offers: Sequence[Offer] = ()
) -> tuple[Candidates, SystemLike]:
    """The recall and the ceiling of the model's window, and of as many hits from each of its sources.

    With them comes the first pass for `compare`, already searched if that would send the same requests.
    """
    origin = model.served_origin
    first_pass, queries = origin.first_pass, queries_of(judgments, origin.inputs.parameters)
    search = SourceSearch(cluster, index, first_pass, origin.featureset)
    own = search.ranker(first_pass.unwidened)
    own_run = own.run(queries, model.window)
    parts = {source.name: search.alone(source, first_pass.bounds) for source in first_pass.sources}
    parts |= {"": first_pass} if first_pass.added else {}
    lists = [_by_query(own_run, queries), *(search.hits(each, queries, model.window) for each in parts.values())]
    relevant = search.relevant_docs(judgments, metric, queries, lists)
    reaches = [
        mean_reach(name, relevant, map(list, each)) for name, each in zip([OWN_SEARCH, *parts], lists, strict=True)
    ]
    served, sources = reaches[-1 if first_pass.added else 0], [each for each in reaches if each.source]
    chosen = Metric.parse(metric)
    same = own.first_pass == first_pass.as_it_was and model.window == max(search_depth([chosen]), WHOLE_LIST_DEPTH)
    candidates = Candidates(model.window, chosen.label, served.recall, served.ceiling, sources, offers)
    return candidates, System(own_run, own) if same and not first_pass.hybrid else FIRST_PASS


def _by_query(run: pd.DataFrame, queries: Sequence[Query]) -> list[Hits]:
    found: dict[str, dict[str, float]] = {query.id: {} for query in queries}
    for query_id, doc_id, score in zip(*(run[key].tolist() for key in ("query_id", "doc_id", "score")), strict=True):
        found[query_id].setdefault(doc_id, score)
    return list(found.values())
