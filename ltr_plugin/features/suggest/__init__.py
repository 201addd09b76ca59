"""Features for an index, from its mapping, a sample of its documents and, if given, judged queries."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices, sampling
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import parameter_columns, queries_of
from ltr_plugin.features.behaviour import behaviour_features
from ltr_plugin.features.references import resolved_fields
from ltr_plugin.features.suggest.categories import category_features
from ltr_plugin.features.suggest.choosing import bounded_on_ngrams, choose_features
from ltr_plugin.features.suggest.combined import combined_features
from ltr_plugin.features.suggest.context import context_features
from ltr_plugin.features.suggest.corpus import Corpus, Suggestion
from ltr_plugin.features.suggest.coverage import coverage_features
from ltr_plugin.features.suggest.dates import date_features
from ltr_plugin.features.suggest.fillers import filler_words
from ltr_plugin.features.suggest.first_pass_score import first_pass_features
from ltr_plugin.features.suggest.graded_sample import GradedSample, sample_graded
from ltr_plugin.features.suggest.matches import match_features
from ltr_plugin.features.suggest.numbers import number_features
from ltr_plugin.features.suggest.profiles import FieldProfile, flattened, profiles_of
from ltr_plugin.features.suggest.query_shape import query_features
from ltr_plugin.features.suggest.refusals import refused_features
from ltr_plugin.features.suggest.term_statistics import statistic_features
from ltr_plugin.features.suggest.trigrams import trigram_features
from ltr_plugin.features.suggest.vectors import vector_features

MAX_SUGGESTED = 40
_SAMPLE_SIZE = 500
_MIN_SHARE = 0.02
_STRONG_CORRELATION = 0.3


def _behaviour(corpus: Corpus) -> Iterator[Suggestion]:
    offered = [behaviour_features(member["mappings"], corpus.judgments) for member in corpus.index.members.values()]
    return (Suggestion(feature, 2) for feature in min(offered, key=len))


# Each kind of feature, in the order of the file. A new kind is one module and one line here.
KINDS: dict[str, Callable[[Corpus], Iterable[Suggestion]]] = {
    "first pass": first_pass_features,
    "combined": combined_features,
    "matches": match_features,
    "coverage": coverage_features,
    "trigrams": trigram_features,
    "term statistics": statistic_features,
    "query": query_features,
    "numbers": number_features,
    "dates": date_features,
    "categories": category_features,
    "behaviour": _behaviour,
    "meaning": vector_features,
    "context": context_features,
}


def suggest_features(
    cluster: Cluster,
    index: Index,
    first_pass: FirstPass,
    judgments: pd.DataFrame | None = None,
    *,
    max_features: int = MAX_SUGGESTED,
    context: bool = True,
    inputs: FeatureSet | None = None,
) -> FeatureSet:
    """Features that this cluster's back end can serve, the first pass's own score first.

    The judgments' grades help to choose among fields, so leave out queries that are held out for testing.
    With `context`, their other columns may become parameters. `inputs` declares the first pass's parameters.
    """
    if max_features < 1:
        raise InputError(f"--max-features must be 1 or more, not {max_features}.")
    inputs = first_pass.bound_inputs(inputs, [] if judgments is None else parameter_columns(judgments))
    with progress.task("Suggesting features"):
        corpus = profile_corpus(cluster, index, first_pass, inputs, judgments)
        kinds = [kind for kind in KINDS.values() if context or kind is not context_features]
        suggestions = [suggestion for kind in kinds for suggestion in kind(corpus)]
        if corpus.query_texts and not any(corpus.query_texts):
            suggestions = [each for each in suggestions if each.priority == math.inf or not _reads_text(each)]
        budget = ClauseBudget(cluster, index, corpus.query_texts)
        suggestions = list(bounded_on_ngrams(suggestions, budget, resolved_fields(first_pass.query, index)))
        while True:
            chosen = choose_features(suggestions, max_features, budget)
            if not chosen:
                raise InputError(
                    f"No feature can be suggested for '{index.name}'. Write a feature set of your own, and give it to "
                    "`run` or `log-features` as --featureset."
                )
            if not (refused := refused_features(corpus, featureset := _featureset(chosen, inputs, first_pass))):
                return featureset
            digests = {each.feature.digest for each in chosen if each.feature.name in refused}
            suggestions = [each for each in suggestions if each.feature.digest not in digests]


def _reads_text(suggestion: Suggestion) -> bool:
    return KEYWORDS in suggestion.feature.parameters or bool(suggestion.encoders)


def _featureset(chosen: Sequence[Suggestion], inputs: FeatureSet, first_pass: FirstPass) -> FeatureSet:
    """No suggestion gives a default to a parameter of the first pass, which would then filter by it."""
    defaults = {
        name: value for each in chosen for name, value in each.defaults.items() if name not in inputs.parameters
    }
    own = {*first_pass.defaults, *first_pass.paging}
    return FeatureSet(
        tuple(suggestion.feature for suggestion in chosen),
        "suggested",
        inputs.text_params,
        defaults | {name: value for name, value in inputs.defaults.items() if name not in own},
        {name: encoder for each in chosen for name, encoder in each.encoders.items()} | dict(inputs.encoders),
    )


def profile_corpus(
    cluster: Cluster, index: Index, first_pass: FirstPass, inputs: FeatureSet, judgments: pd.DataFrame | None
) -> Corpus:
    sample = list(map(flattened, sampling.sample_documents(cluster, index, _SAMPLE_SIZE)))
    if not sample:
        raise InputError(f"Index '{index.name}' has no documents to suggest features from. Load it first.")
    searched = resolved_fields(first_pass.query, index)
    profiles = _filled(cluster, index, profiles_of(index, sample), searched)
    graded, texts = None, []
    if judgments is not None and len(judgments):
        queries = queries_of(judgments, inputs.parameters)
        texts = [query.text for query in queries]
        if index.has_source:
            graded = sample_graded(cluster, index, first_pass, inputs, queries, judgments)
    _weigh(profiles, index, searched, graded)
    profiles.sort(key=lambda profile: -profile.weight)
    numeric = [
        profile
        for profile in profiles
        if profile.kind == "number" and profile.has_doc_values and profile.field.type != "rank_feature"
    ][: 2 * MAX_SUGGESTED]
    minimums = sampling.minimums(cluster, index.name, [profile.name for profile in numeric])
    for profile in numeric:
        profile.minimum = minimums[profile.name]
    allows_scripts = backend_of(cluster).rescores_in_engine and sampling.allows_scripts(cluster, index.name)
    costly = allows_scripts or sampling.accepts(cluster, index.name, {"fuzzy": {_any_text(profiles): "word"}})
    if not costly:
        profiles = [profile for profile in profiles if profile.indexed and not profile.field.nested]
    corpus = Corpus(cluster, index, first_pass, inputs, judgments, profiles, texts, allows_scripts, costly)
    return replace(corpus, fillers=" ".join(filler_words(corpus))) if allows_scripts else corpus


def _any_text(profiles: Sequence[FieldProfile]) -> str:
    return next((profile.name for profile in profiles if profile.kind == "text"), "text")


def _filled(cluster: Cluster, index: Index, profiles: list[FieldProfile], searched: set[str]) -> list[FieldProfile]:
    """The fields that enough documents have, and that vary. The index is asked about those that `_source` hides."""
    hides = any(member["mappings"].get("_source") for member in index.members.values())
    if unseen := [profile for profile in profiles if not profile.share and (hides or profile.name in searched)]:
        counts = indices.field_counts(cluster, index.name, [profile.name for profile in unseen])
        for profile in unseen:
            profile.share = counts[profile.name] / max(1, *counts.values())
    return [
        profile
        for profile in profiles
        if profile.share >= _MIN_SHARE or (profile.share and profile.name in searched)
        if len(profile.counts) != 1 or profile.share < 1 or len(profile.sample) == 1
    ]


def _weigh(profiles: Sequence[FieldProfile], index: Index, searched: set[str], graded: GradedSample | None) -> None:
    """Start from a prior for the kind of field, and average it with the field's correlation with the grades."""
    title = index.title_field
    for profile in profiles:
        usual = 1.0 if profile.field.source == title else 0.6 if profile.name in searched else 0.45
        profile.weight = usual * profile.share**0.25
        if graded and profile.present:
            shown = min(graded.strength(profile) / _STRONG_CORRELATION, 1.5)
            profile.weight = 0.5 * profile.weight + 0.5 * shown
        if profile.is_multi_field:
            profile.weight *= 0.9
