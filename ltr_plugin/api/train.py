"""The `train` verb."""

from typing import Unpack

from ltr_plugin.api.arguments.inputs import examples_from
from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import (
    ExamplesLike,
    FittingOptions,
    TrainOptions,
)
from ltr_plugin.core.model import Model
from ltr_plugin.training import trainer
from ltr_plugin.training.distributed.trainer import train_on_dask
from ltr_plugin.training.options import Options


def train(examples: ExamplesLike, *, backend: str | None = None, **options: Unpack[TrainOptions]) -> Model:
    """Fit a Model on examples, and save it if `output` is given. The options are those of `ltr-plugin train`.

    With a Dask `scheduler`, Parquet examples stay on its workers.
    """
    validation = None if (given := options.get("validation")) is None else examples_from(given)
    fitting = Options(backend=backend, validation=validation, **part_of(options, FittingOptions))
    if (scheduler := options.get("scheduler")) is None:
        model = trainer.train(examples_from(examples), fitting)
    else:
        model = train_on_dask(examples, scheduler, fitting)
    if (output := options.get("output")) is not None:
        model.save(output)
    return model
