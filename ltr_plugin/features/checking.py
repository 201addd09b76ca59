"""Trying each feature on an index: whether it runs, whether its fields exist, and what values it gives."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from ltr_plugin.backends import Backend, backend_of
from ltr_plugin.backends.feature_logger import LogRequest
from ltr_plugin.cluster import indices, sampling
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.features.failures import absent_fields, describe_absent, try_features
from ltr_plugin.features.fallbacks import Fallbacks
from ltr_plugin.features.mapping_advice import MappingAdvice
from ltr_plugin.features.references import fields_in

SAMPLE_QUERIES = 30
_HITS = 20
_WORDS_PER_QUERY = 3
_MAX_FIELDS_PROBED = 100
_HUGE = 1e38
_EDGE_CASE_TEXTS = ("", "the", 'qzxqzx "3.5\\" {{x}}')
_SIGNED_TYPES = ("long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float")


@dataclass
class FeatureCheck:
    """`matched` is the share of the sampled hits with a value above 0. It is None for a feature that did not run.

    `fell_back` counts the documents that it could not score as it is written, and which got 0.
    """

    name: str
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    absent_fields: list[str] = field(default_factory=list)
    matched: float | None = None
    minimum: float | None = None
    maximum: float | None = None
    ms: float | None = None
    fell_back: int = 0


@dataclass(frozen=True)
class FeatureSetCheck:
    backend: str
    index: str
    queries: int
    hits: int
    features: Sequence[FeatureCheck]
    advice: Sequence[MappingAdvice] = ()

    @property
    def faulty(self) -> list[str]:
        return [feature.name for feature in self.features if feature.faults]

    def to_dict(self) -> JsonObject:
        return {"ok": not self.faulty, "faulty": self.faulty, **asdict(self)}


def check_featureset(
    cluster: Cluster, index: Index, featureset: FeatureSet, first_pass: FirstPass, queries: Sequence[Query]
) -> FeatureSetCheck:
    """Try the features on these queries' top hits, then on awkward queries and documents."""
    index = index.searched_by(first_pass)
    backend = backend_of(cluster)
    checks = {feature.name: _read(feature, index, backend) for feature in featureset.features}
    featureset = bind_leniently(featureset, first_pass, {name for query in queries for name in query.params})
    runnable = _runnable(featureset, queries, checks, backend)
    hits = 0
    if runnable:
        selected = featureset.select(runnable)
        with progress.task("Trying features"):
            usual, edge_cases = _log_requests(cluster, index, selected, first_pass, queries)
            trial = try_features(cluster, index, selected, first_pass, usual + edge_cases)
        hits = _rows(usual)
        for name, reason in trial.refusals.items():
            checks[name].faults.append(f"the engine refused it: {reason}")
        for name, values in trial.values.items():
            _describe(checks[name], values[:hits], values)
        if ran := [name for name in trial.values if not checks[name].faults]:
            fallbacks = Fallbacks(cluster, index, selected.select(ran), first_pass)
            _describe_fallbacks([checks[name] for name in ran], fallbacks, usual, edge_cases)
    return FeatureSetCheck(cluster.backend, index.name, len(queries), hits, list(checks.values()))


def bind_leniently(featureset: FeatureSet, first_pass: FirstPass, columns: Collection[str]) -> FeatureSet:
    """Where logging would refuse a parameter with no value, leave it open; the most read one is the query text."""
    known = {*featureset.text_params, *featureset.defaults, *featureset.encoders, *columns}
    known |= first_pass.parameters.keys() - set(first_pass.bound_inputs(featureset, columns).texts)
    read = Counter(name for feature in featureset.features for name in feature.parameters if name not in known)
    text = [name for name, _ in read.most_common(1) if name not in featureset.numeric_params]
    if KEYWORDS in read or featureset.text_params:
        text = ["query"] if "query" in read else []
    featureset = replace(featureset, text_params=(*featureset.text_params, *text))
    return first_pass.bind(featureset, {*columns, *featureset.parameters})


def queries_from_documents(cluster: Cluster, index: Index) -> list[Query]:
    """Stand-in queries: the first words of sampled documents, from each text field in turn."""
    sources = list(dict.fromkeys(index.fields[name].source for name in index.text_fields))
    texts = []
    for place, document in enumerate(sampling.sample_documents(cluster, index, SAMPLE_QUERIES)):
        held = [text for source in sources if (text := indices.text_at(document, source))]
        texts += [" ".join(held[place % len(held)].split()[:_WORDS_PER_QUERY])] if held else []
    if not texts:
        raise InputError(f"Index '{index.name}' gave no words to try the features on. Give --query or --judgments.")
    return [Query(text, text) for text in dict.fromkeys(texts)]


def _read(feature: Feature, index: Index, backend: Backend) -> FeatureCheck:
    check = FeatureCheck(feature.name, absent_fields=absent_fields(feature, index))
    if check.absent_fields:
        check.faults.append(describe_absent(check.absent_fields, index))
    if obstacle := backend.feature_obstacle(feature):
        check.faults.append(obstacle)
    if feature.volatile and not feature.reads_clock:
        check.warnings.append("its scores can change when a node restarts; add `fuzzy_rewrite: top_terms_50`")
    return check


def _runnable(
    featureset: FeatureSet, queries: Sequence[Query], checks: dict[str, FeatureCheck], backend: Backend
) -> list[str]:
    given = {name for name in featureset.parameters if all(query.params.get(name) is not None for query in queries)}
    given |= {KEYWORDS, *featureset.text_params, *featureset.defaults, *featureset.encoders}
    names = []
    for feature in featureset.features:
        needs = featureset.select([feature.name])
        if lacking := [name for name in needs.parameters if name not in given]:
            checks[feature.name].warnings.append(
                f"not run, since nothing gives a value for {', '.join(map(repr, lacking))}; pass --judgments with "
                "that column, or add it under `defaults`"
            )
        elif backend.can_log(feature):
            names.append(feature.name)
    return names


def _log_requests(
    cluster: Cluster, index: Index, featureset: FeatureSet, first_pass: FirstPass, queries: Sequence[Query]
) -> tuple[list[LogRequest], list[LogRequest]]:
    """The queries with their hits; and odd texts with documents that lack a field or hold a negative number."""
    inputs, size = first_pass.inputs(featureset), min(_HITS, index.window_limit)
    values = values_for(inputs, queries)
    tops = sampling.first_pass_ids(cluster, index.name, first_pass, values, size)
    names = dict.fromkeys(name for feature in featureset.features for name in fields_in(feature.template))
    fields = [index.fields[name] for name in names if name in index.fields][:_MAX_FIELDS_PROBED]
    probes: list[JsonObject] = [{"match_all": {}}]
    for own in (own for own in fields if own.mapping.get("index", True) and own.type != "rank_feature"):
        probes += [{"bool": {"must_not": {"exists": {"field": own.name}}}}] if own.type != "rank_features" else []
        probes += [{"range": {own.name: {"lt": 0}}}] if own.type in _SIGNED_TYPES else []
    found = sampling.top_ids(cluster, index.name, probes, 1)
    odd_ids = list(dict.fromkeys(doc_id for ids in [*found, tops[0]] for doc_id in ids))
    odd_queries = [replace(queries[0], text=text) for text in (queries[0].text, *_EDGE_CASE_TEXTS)]
    usual = [LogRequest(own, list(dict.fromkeys(top))) for own, top in zip(values, tops, strict=True)]
    return usual, [LogRequest(own, odd_ids) for own in values_for(inputs, odd_queries)]


def _rows(requests: Sequence[LogRequest]) -> int:
    return sum(len(request.doc_ids) for request in requests)


def _describe(check: FeatureCheck, usual: np.ndarray, every: np.ndarray) -> None:
    if not np.isfinite(every).all() or (every < 0).any():
        check.faults.append("it gives a negative or undefined value, which an engine does not take as a score")
    elif (every > _HUGE).any():
        check.warnings.append("it gives the largest float for some queries, as a minimum over no known words does")
    if not len(usual):
        check.warnings.append("the first pass found nothing to try it on")
    elif np.isfinite(usual).all():
        check.matched, check.minimum, check.maximum = float((usual > 0).mean()), float(usual.min()), float(usual.max())
        if check.minimum == check.maximum and not check.faults:
            check.warnings.append("it has one value on every sampled hit" if check.matched else "it matched no hit")


def _describe_fallbacks(
    checks: Sequence[FeatureCheck], fallbacks: Fallbacks, usual: Sequence[LogRequest], edge_cases: Sequence[LogRequest]
) -> None:
    """Falling back on some documents is a warning, and on all of them a fault."""
    requests, features = [*usual, *edge_cases], {feature.name: feature for feature in fallbacks.featureset.features}
    fallen, tried = fallbacks.among(requests), len({doc_id for request in requests for doc_id in request.doc_ids})
    for check in checks:
        feature, own = features[check.name], fallen.get(check.name, [])
        check.fell_back = len({doc_id for request in own for doc_id in request.doc_ids})
        if check.fell_back == tried > 0 and _rows(own) >= _rows(usual):
            reason = fallbacks.reason(feature, own[:1]) or "its script throws, or gives a negative number"
            check.faults.append(f"as written, it fails on all {tried:,} documents tried: {reason}")
        elif check.matched == 0 and (refusal := fallbacks.reason(feature, usual)):
            check.faults.append(f"as written, the engine refused it: {refusal}")
        elif own:
            reason = fallbacks.reason(feature, own[:1]) or "it cannot score them"
            check.warnings.append(f"{check.fell_back:,} of {tried:,} documents tried fell back to 0: {reason}")
