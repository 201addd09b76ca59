"""Generated logs of experiments, and their reports without a cluster."""

import numpy as np
import pandas as pd

from ltr_plugin.clicks.experiment_log import experiment_log
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.core.experiment import AB, Experiment
from ltr_plugin.evaluation.online.result import ExperimentReport

START = np.datetime64("2026-03-01T09:00:00")
AB_TEST = Experiment("shop", 2, "products", AB, "shop@v1", "shop@v2", 0.5)


def ab_log(arms=AB_TEST.arms, chances=(0.2, 0.4), users=1000, start=START):
    """A search of two hits comes every ten minutes, and each user makes two."""
    search, rank = np.divmod(np.arange(4 * users), 2)
    arm = search % users % 2
    return pd.DataFrame(
        {
            "search_id": search,
            "timestamp": start + search * np.timedelta64(10, "m"),
            "user_id": search % users,
            "arm": np.take(arms, arm),
            "query": "kettle",
            "doc_id": np.take(["a", "b"], rank),
            "rank": rank + 1,
            "clicked": np.random.default_rng(0).random(len(arm)) < np.take(chances, arm),
        }
    )


def report_of(source, experiment=AB_TEST, end="NaT", labels=None, columns=None):
    clicks = read_clicks(source, columns, marked=True)
    span = START, np.datetime64(end, "s")
    return ExperimentReport.of(experiment, experiment_log(clicks, experiment, span, labels or {}))
