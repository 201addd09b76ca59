"""How `run` chooses its model: it times the features, makes trials, and fits the best that the budget allows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import FittingOptions, SchedulerLike
from ltr_plugin.api.log_features import LogSummary
from ltr_plugin.api.run.latency import Budget, Latency, upload_within
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.examples import example_queries
from ltr_plugin.core.judging import has_click_grades
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.io.example_files import read_examples
from ltr_plugin.serving.upload import Upload
from ltr_plugin.training.cost_model import CostModel
from ltr_plugin.training.distributed.trainer import check_cluster, sample_on_dask, train_on_dask
from ltr_plugin.training.options import Options
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.study import explore

_NARROW_WINDOW = 20
_ROWS_A_SECOND = 8000
_SECONDS = (8, 90)


class ModelSelector:
    """With a Dask `scheduler`, the trials see only a sample of the examples."""

    def __init__(self, cluster: Cluster, setup: Setup, scheduler: SchedulerLike) -> None:
        """It checks its options, so as to fail before the logging and not after it."""
        self.cluster, self.setup, self.scheduler = cluster, setup, scheduler
        self.budget = Budget.of(setup.latency_budget)
        self._options = Options(backend=cluster.backend, **part_of(vars(setup), FittingOptions))
        if scheduler is not None:
            check_cluster(scheduler, self._options)

    def upload_best(
        self, file: Path, logged: LogSummary, upload: Callable[[Model], Upload]
    ) -> tuple[Upload, Latency | None]:
        cluster, budget, origin, scheduler = self.cluster, self.budget, logged.origin, self.scheduler
        examples = read_examples(file) if scheduler is None else sample_on_dask(file, scheduler, self._options.seed)
        if (seconds := self.setup.time_budget) is None:
            seconds = float(np.clip(logged.rows / _ROWS_A_SECOND, *_SECONDS))
        queries, described = example_queries(examples), indices.describe(cluster, origin.index)
        windows = {origin.candidates, min(origin.candidates, _NARROW_WINDOW)} if budget else {origin.candidates}
        timing = np.clip(seconds / 8, 5 if budget else 2, 15)
        # Slow sources would drown the features' times, and only a budget needs theirs.
        first_pass = origin.first_pass if budget else origin.first_pass.unwidened
        costs = [
            measure_costs(cluster, described, origin.featureset, first_pass, queries, window, timing)
            for window in sorted(windows)
        ]
        log.info("Choosing among %d features on %s queries.", len(origin.featureset), f"{len(queries):,}")
        budget_ms = budget.ms(CostModel(costs).first_pass_ms) if budget else None
        study = explore(LocalSource(examples, self._options), seconds, costs, budget_ms)
        # Sources were given their shares of this window. Clicks know only what was shown, so they favour a narrow one.
        if origin.first_pass.sources or has_click_grades(examples):
            study = replace(study, best=replace(study.best, window=study.config.window))
        if scheduler is not None:
            study = replace(study, train_model=partial(train_on_dask, file, scheduler, self._options))
        return upload_within(cluster, study, budget, queries, upload) if budget else (upload(study.train()), None)
