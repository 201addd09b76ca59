"""`run --widen`: measuring the sources that the index offers, and adding those that help."""

import random
import string
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from ltr_plugin.api.run.candidates import SourceSearch
from ltr_plugin.api.run.latency import Budget
from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.facets import ALL
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query, parameter_columns, queries_of
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.core.sources import Source
from ltr_plugin.core.user_filters import split_first_pass
from ltr_plugin.evaluation.ceiling import Offer
from ltr_plugin.features.collapsing import default_candidates
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.features.encoders import with_encoders
from ltr_plugin.features.past_queries import PastQueries
from ltr_plugin.features.suggest.vectors import PARAMETER
from ltr_plugin.features.widening.offers import Offers, ProposedSource
from ltr_plugin.features.widening.sharing import Sampled, choose_sources, score_at
from ltr_plugin.features.widening.unrated import with_pairs_to_rate
from ltr_plugin.features.window_shares import with_shares

_VALIDATION_QUERIES = 500
_PAST_THE_WINDOW = 200
_NOISE_QUERIES = 20
# The most of the index that nonsense is near to or, with no encoder to embed any, that a real query is.
_NONSENSE_SHARE, _USUAL_SHARE = 0.005, 0.05


def check_can_widen(first_pass: FirstPass, declared: FeatureSet, judgments: pd.DataFrame) -> None:
    """Refuses, before anything is written, a first pass whose filters could not bind other sources."""
    split_first_pass(first_pass, first_pass.bound_inputs(declared, parameter_columns(judgments)).texts)


def widen(
    setup: Setup, cluster: Cluster, index: Index, judgments: pd.DataFrame, past: PastQueries | None
) -> tuple[Setup, list[Offer]]:
    """The set-up with the sources that help on these judgments, and with features for them. Save it before this."""
    assert setup.first_pass and setup.featureset
    own, judgments = setup.first_pass.unwidened, judgments[judgments["query"] != ""]
    if judgments.empty:
        return setup, [Offer("every source", False, "no judged query has text")]
    featureset = own.bind(setup.featureset, parameter_columns(judgments))
    window = setup.candidates or default_candidates(cluster, index, own, featureset, judgments)
    own = with_shares(cluster, index.name, own, featureset, judgments, window)
    queries = even_sample(queries_of(judgments, [*own.inputs(featureset).parameters, PARAMETER]), _VALIDATION_QUERIES)
    budget = ClauseBudget(cluster, with_encoders(index, setup.encoders), [query.text for query in queries])
    documents = cluster.search(index.name, {"size": 0, "track_total_hits": True})["hits"]["total"]["value"]
    has_vectors = all(query.params.get(PARAMETER) for query in queries)
    offers = Offers(budget, own, featureset, window, documents, has_vectors)
    search = SourceSearch(cluster, index.name, own, featureset)
    depth = min(window + _PAST_THE_WINDOW, index.window_limit)

    log.info("Measuring sources of candidates on %s queries.", f"{len(queries):,}")
    offered = list(offers.all(past))
    tried = [
        _sampled(search, offers, each, queries, depth) if isinstance(each, ProposedSource) else each for each in offered
    ]
    sampled, own_hits = [each for each in tried if isinstance(each, Sampled)], search.hits(own, queries, depth)
    relevant = search.relevant_docs(judgments, setup.metric, queries, [own_hits, *(each.hits for each in sampled)])
    kept, measured = choose_sources(own_hits, sampled, relevant, window)
    windows = [(query.id, dict(islice(hits.items(), window))) for query, hits in zip(queries, own_hits, strict=True)]
    measured = with_pairs_to_rate(measured, sampled, windows, judgments)
    if kept and (limit := Budget.of(setup.latency_budget)):
        kept = _affordable(offers, kept, queries, limit)

    names, slow = {source.name for source in kept}, "it takes too much of the latency budget"
    measured = [
        replace(each, kept=False, reason=slow) if each.kept and each.source not in names else each for each in measured
    ]
    for each in offered:
        if isinstance(each, ProposedSource) and each.source.name in names:
            featureset = _with_feature(featureset, each)
    widened = replace(setup, first_pass=own.widened(kept, offers.bounds), featureset=featureset)
    return widened if kept else setup, [*measured, *(each for each in tried if isinstance(each, Offer))]


def _sampled(
    search: SourceSearch, offers: Offers, proposed: ProposedSource, queries: Sequence[Query], depth: int
) -> Sampled | Offer:
    source, noise = proposed.source, 0.0
    # A similarity is cut at a floor by a script, so this also tries whether the cluster runs one.
    trial = replace(source, shift=1e-9) if proposed.similarity else source
    try:
        hits = search.hits(search.alone(trial, offers.bounds), queries, depth)
    except ClusterError as error:
        if error.status != 400:
            raise
        return Offer(source.name, False, f"the cluster refuses its query ({error})")
    if proposed.similarity:
        usual, share = even_sample(queries, _NOISE_QUERIES), _NONSENSE_SHARE if source.encoders else _USUAL_SHARE
        rank = int(np.clip(offers.documents * share, 1, offers.window))
        found = search.hits(search.alone(source, ()), _nonsense(usual, source) if source.encoders else usual, rank)
        noise = float(np.median([score_at(list(each.values()), rank) for each in found]))
    return Sampled(source, hits, proposed.similarity, noise)


def _affordable(offers: Offers, sources: Sequence[Source], queries: Sequence[Query], budget: Budget) -> list[Source]:
    """Those, in order, that leave the model half of the time that the budget allows beyond the user's search."""
    nothing, kept = replace(offers.featureset, features=(Feature("nothing", ALL),)), list[Source]()

    def ms(added: Sequence[Source]) -> float:
        first_pass, on = offers.first_pass.widened(added, offers.bounds), offers.budget
        return measure_costs(on.cluster, on.index, nothing, first_pass, queries, offers.window, 2).first_pass_ms

    own_ms = ms(())
    for source in sources:
        if ms([*kept, source]) <= (own_ms + budget.ms(own_ms)) / 2:
            kept.append(source)
    return kept


def _nonsense(queries: Sequence[Query], source: Source) -> list[Query]:
    """Random letters, with the parameters of real queries."""
    letters, made = random.Random(0), []
    for query in queries:
        words = ("".join(letters.choices(string.ascii_lowercase, k=6)) for _ in range(letters.randint(1, 3)))
        params = {name: value for name, value in query.params.items() if name not in source.encoders}
        made.append(Query(query.id, " ".join(words), params))
    return made


def _with_feature(featureset: FeatureSet, proposed: ProposedSource) -> FeatureSet:
    if not (feature := proposed.feature) or feature.name in featureset.names:
        return featureset
    encoders = {**proposed.source.encoders, **featureset.encoders}
    return replace(featureset, features=(*featureset.features, feature), encoders=encoders)
