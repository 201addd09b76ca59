"""What `run` says of the index's mapping."""

import pandas as pd

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.frames import parameter_columns, queries_of
from ltr_plugin.core.origin import Origin
from ltr_plugin.core.progress import log
from ltr_plugin.features.mapping_advice import mapping_advice


def advise_on_mapping(cluster: Cluster, index: Index, origin: Origin, judgments: pd.DataFrame) -> None:
    """For all the logged features, since a model may leave one out for its cost."""
    queries = queries_of(judgments, parameter_columns(judgments))
    for advice in mapping_advice(cluster, index, origin.featureset, origin.first_pass, queries, origin.candidates):
        log.info("%s", advice)
