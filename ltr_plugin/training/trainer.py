"""From examples to a Model."""

from typing import Any

import pandas as pd

from ltr_plugin.core.model import Model
from ltr_plugin.training.dataset import prepare
from ltr_plugin.training.finishing import finish
from ltr_plugin.training.fitting import fit
from ltr_plugin.training.options import Options
from ltr_plugin.training.splits import held_out


def train(examples: pd.DataFrame, **given: Any) -> Model:
    """Fit a ranker, stopping early on the metric of the lists that it would serve. The options are `Options`."""
    options = Options(**given).for_examples(examples)
    examples, validation = options.with_validation(examples), options.validation
    data = prepare(examples, options.metric, options.features)
    recipe = options.recipe(data)
    if validation is None:
        held = held_out(data.within(recipe.window), options.split, recipe.folds, options.seed)
    else:
        held = [pd.Index(data.ids).isin(validation["query_id"].unique())]
    fitted = fit(data, recipe, held, options.seed, refit=recipe.folds > 1 and validation is None)
    return finish(examples, fitted, options.seed, options.notes)
