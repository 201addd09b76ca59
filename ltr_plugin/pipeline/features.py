"""`suggest_features`, `check_features` and `pull_features`."""

from typing import Any

from ltr_plugin.cluster import indices
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.features import suggest
from ltr_plugin.features.files import write_featureset
from ltr_plugin.pipeline.connecting import connect
from ltr_plugin.pipeline.inputs import first_pass_from, judgments_from


def suggest_features(
    *,
    index: str,
    first_pass: Any = None,
    judgments: Any = None,
    output: PathLike | None = None,
    max_features: int = suggest.MAX_SUGGESTED,
    cluster: Any = None,
) -> FeatureSet:
    """Features for an index that the cluster's back end can serve. Judgments help to choose among the fields."""
    first_pass = first_pass_from(first_pass)
    if judgments is not None:
        judgments = judgments_from(judgments, parameters=list(first_pass.parameters) if first_pass else [])
    cluster = connect(cluster)
    described = indices.describe(cluster, index)
    first_pass = first_pass or indices.default_first_pass(cluster, described)
    featureset = suggest.suggest_features(cluster, described, first_pass, judgments, max_features=max_features)
    if output:
        write_featureset(featureset, output)
    return featureset
