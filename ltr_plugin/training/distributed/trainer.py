"""`train` for Parquet examples that stay on Dask's workers."""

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
from ltr_plugin.training import trainer
from ltr_plugin.training.dataset import Dataset, prepare
from ltr_plugin.training.distributed.workers import dask_workers
from ltr_plugin.training.finishing import finish
from ltr_plugin.training.fitting import fit
from ltr_plugin.training.learners import DEFAULT_LEARNER, LEARNERS, learner_named
from ltr_plugin.training.recipe import Recipe
from ltr_plugin.training.splits import held_out, teaching_queries

ROWS_A_PART = 1_000_000
SAMPLE_ROWS = 400_000
SAMPLE_SHARE = 0.3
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


def train_on_dask(
    examples: PathLike,
    scheduler: Any,
    *,
    learner: str = DEFAULT_LEARNER,
    backend: str | None = None,
    params: Mapping[str, Any] | None = None,
    window: int | None = None,
    metric: str = "ndcg@10",
    split: str = "query",
    seed: int = 0,
    unjudged: str | float = "auto",
    features: Sequence[str] | None = None,
    validation: pd.DataFrame | None = None,
) -> Model:
    """The options are `train`'s. This process holds the validation queries, a sample, and a few rows a query."""
    import_extra("distributed", "dask")
    from ltr_plugin.training.distributed.boosting import Spread, SpreadFold
    from ltr_plugin.training.distributed.pieces import open_pieces, survey

    able = {one: name for name, one in LEARNERS.items() if one.library == "xgboost"}
    if learner_named(learner) not in able:
        raise UnsupportedError(f"'{learner}' does not train on Dask. Choose one of: {', '.join(able.values())}.")
    if isinstance(examples, pd.DataFrame):
        raise InputError("Training on Dask takes the path of Parquet examples that the workers can read, not a frame.")
    pieces, header = open_pieces(examples)
    backend, window = trainer.backend_for(header, backend), trainer.window_for(header, window)
    with dask_workers(scheduler) as (client, workers):
        with task("Surveying the examples"):
            found = survey(client, pieces, header.attrs, window)
            outline = prepare(found.outline, metric)
            inside = outline.within(window)
            held = held_out(inside, split, 1, seed)[0] if validation is None else np.zeros(outline.queries, bool)
            ids = outline.ids[held | _sampled(teaching_queries(inside) & ~held, found.totals["all"], seed)]
            sample = client.compute(found.gather([ids])[0]).result()
        held_ids = outline.ids[held]
        if validation is not None:
            sample, held_ids, split = trainer._joined(sample, validation), validation["query_id"].unique(), "given"
        lowest = min(0, found.outline["relevance"].min())
        lay_out = _Preparation(metric, features, lowest, np.nanmax(outline.relevance, initial=lowest))
        data = lay_out(sample)
        # The defaults follow the numbers of all the queries and relevant rows.
        whole = replace(data, ids=outline.ids, gain=np.broadcast_to(1, int(found.totals["relevant"])))
        recipe = trainer.starting_recipe(whole, able[learner_named(learner)], backend, window)
        recipe = trainer.with_params(
            replace(recipe, unjudged=trainer.unjudged_weight(unjudged, recipe)), dict(params or {})
        )
        groups = found.even_groups(len(workers) * int(np.ceil(found.totals["all"] / len(workers) / ROWS_A_PART)))
        homes = [workers[place * len(workers) // len(groups)] for place in range(len(groups))]
        parts = found.place(client, groups, homes, partial(lay_out, recipe=recipe))
        spread = Spread(client, parts, homes, bool(found.totals["weighted"]) or 0 < recipe.unjudged < 1)
        refit = recipe.folds > 1 and validation is None
        masks, recipe = [pd.Index(data.ids).isin(held_ids)], replace(recipe, folds=1)
        fitted = fit(data, recipe, masks, seed, refit=refit, make_fold=partial(SpreadFold, spread))
    model = finish(sample, fitted, seed, {"backend": backend, "split": split, "workers": len(set(homes))})
    counts = {
        "queries": outline.queries,
        "rows": int(found.totals["rows"]),
        "judged": int(found.totals["judged"]),
        "outside_window": int(found.totals["all"] - found.totals["rows"]),
        "nothing_relevant": int(np.count_nonzero(outline.ideal == 0)),
    }
    record = {**model.record, "counts": model.record["counts"] | counts}
    return replace(model, record=record, seen_queries=model.seen_queries | query_marks(outline.texts))


def _sampled(among: np.ndarray, rows: int, seed: int) -> np.ndarray:
    """A mask of some of these queries."""
    count = max(1, int(len(among) * min(SAMPLE_SHARE, SAMPLE_ROWS / rows)))
    return np.isin(np.arange(len(among)), np.random.default_rng(seed).permutation(np.flatnonzero(among))[:count])
