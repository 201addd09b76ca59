"""The second test of a model with click features: the held-out queries, as if nobody had typed them before."""

import pandas as pd

from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.evaluation import Comparison
from ltr_plugin.features.click_sets import as_new
from ltr_plugin.serving.version import Version


def test_as_new(cluster: Cluster, version: Version, held_out: pd.DataFrame, first: Comparison) -> Comparison:
    rival = first.baseline.name
    return compare(
        as_new(held_out),
        [rival, version.id],
        index=version.index,
        metrics=first.metric,
        baseline=rival,
        timed_queries=0,
        cluster=cluster,
    )
