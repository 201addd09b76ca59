"""From examples to a Model: prepare, split, fit and finish, the same for every source of examples."""

from collections.abc import Mapping

import pandas as pd

from ltr_plugin.core.model import Model
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.finishing import finish
from ltr_plugin.training.fitting import fit
from ltr_plugin.training.options import Options
from ltr_plugin.training.sources import ExampleSource, LocalSource, SplitExamples
from ltr_plugin.training.splits import validation_splits

MAX_ROWS_TO_REFIT = 2_000_000


def train(examples: pd.DataFrame, options: Options) -> Model:
    """`train_model` in this process."""
    return train_model(LocalSource(examples, options))


def train_model(
    source: ExampleSource, selected: TrainingConfig | None = None, costs: Mapping[str, float] | None = None
) -> Model:
    """Fit a ranker, stopping early on the metric of the lists that it would serve.

    The configuration follows from the source's options, unless a study has `selected` one. `costs` are the features'.
    """
    options, examples = source.options, split(source, selected)
    config = selected or source.config(examples.data)
    refit = _refits(source, config, selected is not None)
    fitted = fit(examples.data, config, examples.validation, options.seed, refit, costs, source.fold_factory(config))
    return finish(source, examples.frame, fitted)


def split(source: ExampleSource, config: TrainingConfig | None = None) -> SplitExamples:
    """Choose each fold's validation queries, and load them with what else this process needs."""
    options, outline = source.options, source.outline
    if options.validation is not None:
        return source.load([options.validation["query_id"].unique()])
    folds = config.folds if config else options.folds(source.size)
    masks = validation_splits(outline.within(source.window), options.split, folds, options.seed)
    return source.load([outline.ids[mask] for mask in masks])


def _refits(source: ExampleSource, config: TrainingConfig, selected: bool) -> bool:
    """Whether trees are fitted again on all queries, once validation has chosen the number of rounds.

    They are unless one validation set is the model's only measure, which must then be that of the saved model.
    Cross-validation measures no single model, and `run` tests the one that it selects on other queries.
    """
    if source.options.validation is not None:
        return False
    return config.folds > 1 or (selected and source.count_rows(config.window).in_window <= MAX_ROWS_TO_REFIT)
