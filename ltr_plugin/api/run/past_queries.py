"""`run --past-queries`: the queries that a run learns from go into the index, and stay only if the run finishes.

Each run writes a set of its own, and a version reads only that set. The cluster keeps a copy of each set for as long
as a version reads it, so `features restore` needs no file.
"""

from contextlib import ExitStack, suppress
from dataclasses import replace

import pandas as pd

from ltr_plugin.cluster import updates
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import documents_of_groups
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.past_fields import with_folds
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.features import past_statistics
from ltr_plugin.features.past_queries import PastQueries, Values, past_queries_of, with_features
from ltr_plugin.serving import versions
from ltr_plugin.serving.past_sets import current_versions, keys_of


class RunPastQueries(ExitStack):
    """Use it in a `with` block. `written` are the past queries, once they are in the index."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._cluster = cluster
        self.written: PastQueries | None = None

    def write(
        self, setup: Setup, index: Index, learning: pd.DataFrame, held_out: pd.DataFrame
    ) -> tuple[Setup, pd.DataFrame]:
        """The set-up with the features that read them, and the judgments with each query's fold."""
        assert setup.featureset and setup.first_pass
        cluster, past = self._cluster, None
        if setup.past_queries:
            updates.check_updatable(index)
            groups = documents_of_groups(cluster, index, setup.first_pass, learning["doc_id"].unique().tolist())
            doc_ids = [groups.get(name) or name for name in learning["doc_id"]]
            past = past_queries_of(learning.assign(doc_id=doc_ids).explode("doc_id"), held_out, setup.featureset)
        setup = replace(setup, featureset=with_features(setup.featureset, past))
        if past is None:
            return setup, learning
        self.written = past
        updated = self.store(index, past.key, past.values)
        log.info(f"Wrote {past.queries:,} past queries, as hashes, to {updated:,} documents of '{index.name}'.")
        return setup, with_folds(learning)

    def store(self, index: Index, key: int, values: Values) -> int:
        """Write a set, with the copy that restores it, and give the number of its documents."""
        cluster = self._cluster
        self.callback(self._end, key)
        past_statistics.begin_copy(cluster, key, values)
        kept = past_statistics.in_running_use(cluster) | keys_of(current_versions(cluster))
        return self.enter_context(past_statistics.sets_written(cluster, index, {key: values}, kept)).updated

    def _end(self, key: int) -> None:
        with suppress(LtrError), self._cluster.pacer.without_retries():
            past_statistics.end_copy(self._cluster, key)
            past_statistics.delete_copies(self._cluster, keys_of(versions.listed(self._cluster)))
