"""How `run` chooses its model: it times the features, makes trials, and fits the one that is worth its search time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import msgspec
import numpy as np

from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import FittingOptions, SchedulerLike
from ltr_plugin.api.log_features import LogSummary
from ltr_plugin.api.run.examples import RunExamples
from ltr_plugin.api.run.latency import Budget, Latency, asks_for_knee, upload_within
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.examples import example_queries
from ltr_plugin.core.frames import Query
from ltr_plugin.core.model import Model
from ltr_plugin.core.plurals import counted
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.features.costs import Costs, measure_costs
from ltr_plugin.features.log_cache import LogCache, checksum
from ltr_plugin.io.example_files import read_examples
from ltr_plugin.serving.upload import Upload
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.cost_model import CostModel
from ltr_plugin.training.distributed.trainer import check_cluster, train_on_dask
from ltr_plugin.training.options import Options
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.study import explore
from ltr_plugin.training.trainer import train_model
from ltr_plugin.training.trials import Effort

_NARROW_WINDOW = 20
_ROWS_A_TIMED_SECOND = 30_000
_TIMED_SECONDS, _TIMED_SECONDS_FOR_A_BUDGET = (2, 10), (5, 15)


class ModelSelector:
    """With a Dask `scheduler`, the trials run in this process and the model is fitted there."""

    def __init__(self, cluster: Cluster, setup: Setup, scheduler: SchedulerLike) -> None:
        """It checks its options, so as to fail before the logging and not after it."""
        self.cluster, self.setup, self.scheduler = cluster, setup, scheduler
        self.budget = Budget.of(setup.latency_budget)
        # Where hits that were never shown count as irrelevant, no model beats a copy of the order that was shown.
        fitting = part_of(vars(setup), FittingOptions)
        self._options = Options(backend=cluster.backend, judged_only=setup.from_clicks, **fitting)
        if scheduler is not None:
            check_cluster(scheduler, self._options)

    def upload_best(self, examples: RunExamples, upload: Callable[[Model], Upload]) -> tuple[Upload, Latency | None]:
        setup, budget, source = self.setup, self.budget, LocalSource(read_examples(examples.file), self._options)
        queries = example_queries(source.frame)
        costs = self._costs(examples.summary, queries)
        log.info(f"Choosing among {counted(len(source.outline.names), 'feature')} on {len(queries):,} queries.")
        budget_ms = budget.ms(CostModel(costs).first_pass_ms) if budget else None
        effort = Effort(setup.trials, setup.time_budget)
        study = explore(source, effort, costs, budget_ms, asks_for_knee(setup.latency_budget))
        study = replace(study, train_model=partial(self._train, examples, source))
        return upload_within(self.cluster, study, budget, queries, upload) if budget else (upload(study.train()), None)

    def _train(
        self, examples: RunExamples, tried: LocalSource, config: TrainingConfig, costs: Mapping[str, float] | None
    ) -> Model:
        has_more = examples.complete(config.features)
        if self.scheduler is not None:
            return train_on_dask(examples.file, self.scheduler, self._options, config, costs)
        source = LocalSource(read_examples(examples.file), self._options) if has_more else tried
        return train_model(source, config, costs)

    def _costs(self, logged: LogSummary, queries: Sequence[Query]) -> list[Costs]:
        """They are kept for as long as the index stays as it is, so that the same run makes the same choices."""
        cluster, budget, origin = self.cluster, self.budget, logged.origin
        windows = {origin.candidates, min(origin.candidates, _NARROW_WINDOW)} if budget else {origin.candidates}
        # Slow sources would drown the features' times, and only a budget needs theirs.
        first_pass = origin.first_pass if budget else origin.first_pass.unwidened
        cache = LogCache(checksum("costs", cluster.transport.label, origin.index), origin.index_state)
        features = [(feature.name, feature.digest) for feature in origin.featureset.features]
        key = checksum(cluster.backend, origin.engine_version, first_pass.to_dict(), features, sorted(windows))
        if kept := cache.read(key):
            return msgspec.json.decode(kept, type=list[Costs])
        limits = _TIMED_SECONDS_FOR_A_BUDGET if budget else _TIMED_SECONDS
        seconds = float(np.clip(logged.rows / _ROWS_A_TIMED_SECOND, *limits))
        index = indices.describe(cluster, origin.index)
        costs = [
            measure_costs(cluster, index, origin.featureset, first_pass, queries, window, seconds)
            for window in sorted(windows)
        ]
        cache.write(key, msgspec.json.encode(costs))
        return costs
