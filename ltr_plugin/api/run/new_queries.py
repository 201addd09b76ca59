"""The second test of a model with click features: the held-out queries, as if nobody had typed them before."""

import pandas as pd

from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.past_fields import AS_NEW
from ltr_plugin.evaluation import Comparison
from ltr_plugin.features.click_sets import as_new
from ltr_plugin.serving.kept_search import KeptSearch
from ltr_plugin.serving.upload import Upload


def compare_as_new(
    cluster: Cluster, done: Upload, serving: KeptSearch | None, held_out: pd.DataFrame, first: Comparison
) -> Comparison | None:
    """None where neither version knows a query's earlier clicks, so that the `first` comparison is this one too."""
    models = [done.model, *([serving.model] if serving else [])]
    if not any(AS_NEW in model.served_origin.inputs.parameters for model in models):
        return None
    version, rival = done.version, first.baseline.name
    return compare(
        as_new(held_out),
        [rival, version.id],
        index=version.index,
        metrics=first.metric,
        baseline=rival,
        timed_queries=0,
        cluster=cluster,
    )
