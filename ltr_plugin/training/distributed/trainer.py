"""Training on a Dask cluster. Dask is imported only once these are called, since it is an extra."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ltr_plugin.core.errors import InputError, UnsupportedError, import_extra
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import task
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.distributed.workers import Scheduler, dask_workers
from ltr_plugin.training.learners import DEFAULT_LEARNER, LEARNERS, learner_named
from ltr_plugin.training.options import Options
from ltr_plugin.training.trainer import train_model


def check_cluster(scheduler: Scheduler, options: Options) -> None:
    """Fail now if `train_on_dask` would for its learner or its cluster."""
    _xgboost_learner(options.learner or DEFAULT_LEARNER)
    with dask_workers(scheduler):
        pass


def train_on_dask(
    examples: pd.DataFrame | PathLike,
    scheduler: Scheduler,
    options: Options,
    selected: TrainingConfig | None = None,
    costs: Mapping[str, float] | None = None,
) -> Model:
    """`train_model` on Parquet examples that the workers read."""
    import_extra("distributed", "dask")
    from ltr_plugin.training.distributed.row_groups import ParquetExamples
    from ltr_plugin.training.distributed.source import DaskSource

    if isinstance(examples, pd.DataFrame):
        raise InputError("Training on Dask takes the path of Parquet examples that the workers can read, not a frame.")
    window = selected.window if selected else options.window
    options = replace(options, learner=options.learner and _xgboost_learner(options.learner), window=window)
    selected = selected and replace(selected, learner=_xgboost_learner(selected.learner))
    parquet = ParquetExamples.open(examples)
    options = options.for_examples(parquet.header)
    with dask_workers(scheduler) as (client, addresses):
        with task("Scanning the examples"):
            source = DaskSource(client, addresses, parquet, options)
        return train_model(source, selected, costs)


def _xgboost_learner(name: str) -> str:
    """The learner's main name."""
    names = {learner: main_name for main_name, learner in LEARNERS.items() if learner.library == "xgboost"}
    if learner_named(name) not in names:
        raise UnsupportedError(f"'{name}' does not train on Dask. Choose one of: {', '.join(names.values())}.")
    return names[learner_named(name)]
