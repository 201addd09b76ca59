"""What `run` logs: every feature on enough queries to choose among them, and only the chosen ones on the rest."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ltr_plugin.api.log_features import LogSummary, log_features_to
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.setup import Setup

TRIAL_QUERIES = 3000


class RunExamples:
    """`file` holds what was last logged, which `summary` describes. At first that is the trials' examples."""

    def __init__(self, cluster: Cluster, setup: Setup, judgments: pd.DataFrame, file: Path) -> None:
        assert setup.featureset
        self.cluster, self.setup, self.file = cluster, setup, file
        self._judgments = sample = judgments
        self._is_sample = judgments["query_id"].nunique() > 1.2 * TRIAL_QUERIES
        if self._is_sample:
            # In an order that follows from the texts, with the sample first, so that the cache gives its values again.
            lots = pd.util.hash_pandas_object(judgments[["query", "query_id"]], index=False).to_numpy()
            self._judgments = judgments.take(np.argsort(lots, kind="stable")).reset_index(drop=True)
            sample = self._judgments[pd.factorize(self._judgments["query_id"])[0] < TRIAL_QUERIES]
        self.summary = self._log(sample, setup.featureset, setup.candidates)
        self._tried, self._chosen = self.summary.origin, set[str]()

    def complete(self, names: Iterable[str]) -> bool:
        """Have the file hold these features on all the queries. True if it is no longer the trials' own."""
        if self._is_sample and not self._chosen.issuperset(names):
            self._chosen.update(names)
            featureset = self._tried.featureset.select(self._chosen)
            self.summary = self._log(self._judgments, featureset, self._tried.candidates)
        return self._is_sample

    def _log(self, judgments: pd.DataFrame, featureset: FeatureSet, candidates: int | None) -> LogSummary:
        return log_features_to(
            self.file,
            judgments,
            index=self.setup.index,
            featureset=featureset,
            first_pass=self.setup.first_pass,
            candidates=candidates,
            cluster=self.cluster,
        )
