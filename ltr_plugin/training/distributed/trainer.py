"""`train` for Parquet examples that stay on Dask's workers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError, UnsupportedError, import_extra
from ltr_plugin.core.examples import feature_column, feature_names
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.metrics import gains
from ltr_plugin.core.model import Model, query_marks
from ltr_plugin.core.progress import task
from ltr_plugin.training.dataset import Dataset, prepare
from ltr_plugin.training.distributed.workers import dask_workers
from ltr_plugin.training.finishing import finish
from ltr_plugin.training.fitting import fit
from ltr_plugin.training.learners import LEARNERS, learner_named
from ltr_plugin.training.options import Options, window_for
from ltr_plugin.training.recipe import MOST_ROWS_TO_REFIT, Recipe, Size
from ltr_plugin.training.splits import held_out, teaching_queries

ROWS_A_PART = 1_000_000
SAMPLE_ROWS = 400_000
SAMPLE_SHARE = 0.3
_LEAST_QUERIES_TO_CHOOSE = 3000
# Every part has the same stand-in for the plugin's "no value", the largest float.
_STAND_IN = 1e30


@dataclass(frozen=True)
class _Preparation:
    """Lays out a part of the examples with the gains that it would have among them all."""

    metric: str
    features: Sequence[str] | None
    lowest: float
    highest: float

    def __call__(self, examples: pd.DataFrame, recipe: Recipe | None = None) -> Dataset:
        numeric = examples[list(map(feature_column, feature_names(examples)))].select_dtypes("floating")
        huge = numeric.columns[(numeric.abs() > _STAND_IN).any()]
        clipped = examples.assign(**{name: examples[name].clip(-_STAND_IN, _STAND_IN) for name in huge})
        data = prepare(clipped, self.metric, self.features)
        exponential = data.metric.name == "ndcg_exp"
        top = gains(np.array([self.highest - self.lowest]), exponential)[0] or 1
        data = replace(data, gain=(gains(data.relevance - self.lowest, exponential) / top).astype(np.float32))
        return data.within(recipe.window).on_features(recipe.features) if recipe else data


def check_cluster(scheduler: Any, options: Options) -> None:
    """Fail now if `train_on_dask` would for its learner or its cluster."""
    _xgboost_learner(options.learner)
    with dask_workers(scheduler):
        pass


def sample_on_dask(examples: PathLike, scheduler: Any, seed: int) -> pd.DataFrame:
    """Random queries with all their rows: enough of them for choices that hold for the rest."""
    with dask_workers(scheduler) as (client, _), task("Sampling the examples"):
        from ltr_plugin.training.distributed.pieces import open_pieces, survey

        pieces, header = open_pieces(examples)
        found = survey(client, pieces, header.attrs, window_for(header, None))
        ids = np.random.default_rng(seed).permutation(found.places["query_id"].unique())
        count = max(_LEAST_QUERIES_TO_CHOOSE, int(len(ids) * SAMPLE_ROWS / found.totals["all"]))
        return client.compute(found.gather([ids[:count]])[0]).result()


def train_on_dask(
    examples: PathLike,
    scheduler: Any,
    options: Options,
    chosen: Recipe | None = None,
    costs: Mapping[str, float] | None = None,
) -> Model:
    """This process holds the validation queries, a sample, and a few rows a query.

    A `chosen` recipe takes the place of the one that follows from the options.
    """
    import_extra("distributed", "dask")
    from ltr_plugin.training.distributed.boosting import Spread, SpreadFold
    from ltr_plugin.training.distributed.pieces import open_pieces, survey

    if isinstance(examples, pd.DataFrame):
        raise InputError("Training on Dask takes the path of Parquet examples that the workers can read, not a frame.")
    options = replace(options, learner=_xgboost_learner(options.learner))
    pieces, header = open_pieces(examples)
    options, validation = options.for_examples(header), options.validation
    window = chosen.window if chosen else window_for(header, options.window)
    with dask_workers(scheduler) as (client, workers):
        with task("Surveying the examples"):
            found = survey(client, pieces, header.attrs, window)
            outline, totals = prepare(found.outline, options.metric), found.totals
            size = Size(outline.queries, totals["rows"], totals["relevant"])
            folds = (chosen or options.recipe(outline, size)).folds
            held, sampled = _held_and_sampled(outline.within(window), options, folds, totals["all"])
            sample = options.with_validation(client.compute(found.gather([sampled])[0]).result())
        lowest = min(0, found.outline["relevance"].min())
        lay_out = _Preparation(options.metric, options.features, lowest, np.nanmax(outline.relevance, initial=lowest))
        data = lay_out(sample)
        recipe = replace(chosen, learner=_xgboost_learner(chosen.learner)) if chosen else options.recipe(data, size)
        groups = found.even_groups(len(workers) * math.ceil(totals["all"] / len(workers) / ROWS_A_PART))
        homes = [workers[place * len(workers) // len(groups)] for place in range(len(groups))]
        parts = found.place(client, groups, homes, partial(lay_out, recipe=recipe))
        spread = Spread(client, parts, homes, bool(totals["weighted"]) or 0 < recipe.unjudged < 1)
        refit = size.rows <= MOST_ROWS_TO_REFIT if chosen else recipe.folds > 1 and validation is None
        masks = [pd.Index(data.ids).isin(ids) for ids in held]
        fitted = fit(data, recipe, masks, options.seed, refit=refit, costs=costs, make_fold=partial(SpreadFold, spread))
    model = finish(sample, fitted, options.seed, options.notes | {"workers": len(set(homes))})
    counts = {
        "queries": outline.queries,
        "rows": totals["rows"],
        "judged": totals["judged"],
        "outside_window": totals["all"] - totals["rows"],
        "nothing_relevant": int(np.count_nonzero(outline.ideal == 0)),
    }
    record = {**model.record, "counts": model.record["counts"] | counts}
    return replace(model, record=record, seen_queries=model.seen_queries | query_marks(outline.texts))


def _xgboost_learner(name: str) -> str:
    able = {learner: own for own, learner in LEARNERS.items() if learner.library == "xgboost"}
    if learner_named(name) not in able:
        raise UnsupportedError(f"'{name}' does not train on Dask. Choose one of: {', '.join(able.values())}.")
    return able[learner_named(name)]


def _held_and_sampled(outline: Dataset, options: Options, folds: int, rows: int) -> tuple[list[Any], np.ndarray]:
    """The ids of each fold's validation queries, and of all the queries that the client fetches.

    Those are the validation queries and some others. Cross-validation uses about half of its folds.
    """
    masks = [np.zeros(outline.queries, bool)]
    if options.validation is None:
        masks = held_out(outline, options.split, folds, options.seed)[: math.ceil(folds / 2)]
    fetched = np.any(masks, axis=0)
    if len(masks) == 1:
        others = np.random.default_rng(options.seed).permutation(np.flatnonzero(teaching_queries(outline) & ~fetched))
        fetched[others[: max(1, int(outline.queries * min(SAMPLE_SHARE, SAMPLE_ROWS / rows)))]] = True
    given = None if options.validation is None else [options.validation["query_id"].unique()]
    return given or [outline.ids[mask] for mask in masks], outline.ids[fetched]
