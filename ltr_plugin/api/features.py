"""`suggest_features`, `check_features` and `pull_features`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ltr_plugin.api.arguments.inputs import featureset_from, first_pass_from, judgments_from
from ltr_plugin.api.arguments.types import ClusterLike, FeatureSetLike, FirstPassLike, JudgmentsLike
from ltr_plugin.api.connect import connect
from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.hybrid import first_pass_on
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import Query, queries_of
from ltr_plugin.features import checking, suggest
from ltr_plugin.features.checking import FeatureSetCheck
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.features.encoders import with_encoders
from ltr_plugin.features.lacking_parameters import with_lacking_parameters
from ltr_plugin.features.mapping_advice import mapping_advice
from ltr_plugin.io.featureset_files import parse_featureset, write_featureset
from ltr_plugin.serving import live, versions

_NAMES_LISTED = 30


def suggest_features(
    *,
    index: str,
    first_pass: FirstPassLike | None = None,
    judgments: JudgmentsLike | None = None,
    output: PathLike | None = None,
    max_features: int = suggest.MAX_SUGGESTED,
    encoders: Mapping[str, str] | None = None,
    context: bool = True,
    cluster: ClusterLike = None,
) -> FeatureSet:
    """Features for an index that the cluster's back end can serve. Judgments help to choose among the fields.

    `encoders` names the model that made each vector field, where the index does not record it. Without
    `context`, no feature reads the judgments' other columns.
    """
    first_pass = first_pass_from(first_pass, cluster)
    if judgments is not None:
        judgments = judgments_from(judgments, parameters=list(first_pass.parameters) if first_pass else [])
    cluster = connect(cluster)
    described = with_encoders(indices.describe(cluster, index), encoders or {})
    first_pass = first_pass_on(cluster, described, first_pass)
    if judgments is not None:
        judgments = with_lacking_parameters(cluster, index, first_pass, None, judgments)
    featureset = suggest.suggest_features(
        cluster, described, first_pass, judgments, max_features=max_features, context=context
    )
    if output:
        write_featureset(featureset, output)
    return featureset


def check_features(
    featureset: FeatureSetLike,
    *,
    index: str,
    first_pass: FirstPassLike | None = None,
    judgments: JudgmentsLike | None = None,
    queries: Sequence[str] = (),
    costs: bool = False,
    cluster: ClusterLike = None,
) -> FeatureSetCheck:
    """Try each feature on the index, with the judged queries, these `queries`, or else the documents' own words.

    With `costs`, also time each feature that runs, and tell what a change of mapping would save.
    """
    featureset, first_pass = featureset_from(featureset), first_pass_from(first_pass, cluster)
    sample = [Query(text, text) for text in queries]
    if judgments is not None:
        parameters = [*featureset.parameters, *(first_pass.parameters if first_pass else ())]
        frame = judgments_from(judgments, parameters=parameters)
        if first_pass:
            frame = with_lacking_parameters(connect(cluster), index, first_pass, featureset, frame)
        judged = queries_of(frame, parameters)
        sample = [replace(query, params=judged[0].params) for query in sample]
        sample += even_sample(judged, checking.SAMPLE_QUERIES)
    cluster = connect(cluster)
    described = indices.describe(cluster, index)
    first_pass = first_pass_on(cluster, described, first_pass)
    sample = sample or checking.queries_from_documents(cluster, described)
    result = checking.check_featureset(cluster, described, featureset, first_pass, sample)
    if costs and (sound := [check for check in result.features if check.matched is not None and not check.faults]):
        timed = checking.bind_leniently(featureset, first_pass, sample[0].params).select(check.name for check in sound)
        measured = measure_costs(cluster, described, timed, first_pass, sample)
        for check in sound:
            check.ms = measured.feature_ms[check.name]
        result = replace(result, advice=mapping_advice(cluster, described, timed, first_pass, sample))
    return result


def pull_features(name: str, *, output: PathLike | None = None, cluster: ClusterLike = None) -> FeatureSet:
    """The features of one of our models (`NAME` or `NAME@v2`), or of a feature set or model in the plugin's store."""
    cluster = connect(cluster)
    featureset = _of_our_model(cluster, name) or _of_the_store(cluster, name)
    if featureset is None:
        known = {version.name for version in versions.listed(cluster)}
        known.update(backend_of(cluster).stored_featureset_names(cluster))
        offer = f"It has: {', '.join(sorted(known)[:_NAMES_LISTED])}." if known else "It has none."
        raise InputError(f"{cluster.transport.label} has no model or feature set named '{name}'. {offer}")
    if output:
        write_featureset(featureset, output)
    return featureset


def _of_our_model(cluster: Cluster, reference: str) -> FeatureSet | None:
    if not versions.listed(cluster, reference.partition("@")[0]):
        return None
    origin = live.resolve(cluster, reference)[1].origin
    return origin.featureset if origin else None


def _of_the_store(cluster: Cluster, name: str) -> FeatureSet | None:
    stored = backend_of(cluster).stored_featureset(cluster, name) if name.strip() else None
    return parse_featureset(stored, f"The stored '{name}'", name) if stored else None
