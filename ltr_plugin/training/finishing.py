"""Making a Model of a fit: its scale, its features, its probes and its training record."""

import importlib
import importlib.metadata
import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr_plugin.core.examples import collapsed_on, origin_of
from ltr_plugin.core.frames import model_labellers
from ltr_plugin.core.model import Model, query_hashes
from ltr_plugin.core.probes import sample_probes
from ltr_plugin.core.progress import log
from ltr_plugin.core.training_record import Counts, LearningCurve, TrainingRecord, Validation
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.calibration import fit_calibration
from ltr_plugin.training.fitting import Fit
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.sources import ExampleSource


def finish(source: ExampleSource, examples: pd.DataFrame, fit: Fit) -> Model:
    """`examples` are those that the source loaded."""
    data, scorer, scores = fit.data, fit.scorer, fit.scores
    if isinstance(scorer, Trees):
        factor = _scale(scorer)
        scorer, scores = scorer.scaled(factor), scores * np.float32(factor)
    if not scorer.columns:
        log.warning(
            "No feature helped, so the model keeps the first pass's order. Judge more queries, or add features."
        )
    columns = scorer.columns or [0]
    names, origin = tuple(data.names[column] for column in columns), origin_of(examples)
    origin = origin and replace(origin, featureset=origin.featureset.select(names), shards=1)
    model = Model(scorer.on_columns(columns), names, origin, fit.config.window)
    scores = scores + np.float32(model.scorer.bias - scorer.bias)
    rows, ndcg = fit.validation_queries[data.query], data.evaluator(fit.validation_queries, model.window)
    validation = Validation(
        metric=data.metric.label,
        model=float(ndcg(model.served(scores, data.score[rows])).mean()),
        first_pass=float(data.first_pass_ndcg(fit.validation_queries).mean()) if data.score.any() else None,
        queries=int(fit.validation_queries.sum()),
        lists=("judged_hits" if data.judged_only else "candidates") if data.has_candidates else "judged",
        collapsed_on=collapsed_on(examples),
    )
    labels = pd.DataFrame({"relevance": data.relevance[rows], "rank": data.rank[rows] * data.has_candidates})
    return replace(
        model,
        window=fit.config.served_window,
        probes=sample_probes(examples, origin.featureset.names, source.options.seed) if origin else (),
        calibration=fit_calibration(scores, labels, model.window, data.judged_only),
        seen_queries=query_hashes({*data.texts, *source.outline.texts}),
        record=_record(source, examples, fit, validation),
    )


def _scale(trees: Trees) -> float:
    """The power of two that makes the scores span 1 to 2, where float32 still keeps the first pass's tie-break."""
    low, high = trees.bounds
    return 2.0 ** -math.ceil(math.log2((high - low) / 2)) if high > low else 1.0


def _record(source: ExampleSource, examples: pd.DataFrame, fit: Fit, validation: Validation) -> TrainingRecord:
    options, config, learner = source.options, fit.config, learner_named(fit.config.learner)
    trees, rows = fit.scorer.trees if isinstance(fit.scorer, Trees) else (), source.count_rows(config.window)
    own_params = {name: getattr(config, name) for name in ("rounds", "patience", "folds", "prior", "unjudged")}
    if config.rising and learner.library == "xgboost":
        own_params["rising"] = [name for name in config.features if name in config.rising]
    return TrainingRecord(
        learner=config.learner,
        params=(vars(config.tree_params) if learner.boosted else {}) | own_params | dict(config.params),
        seed=options.seed,
        versions={
            "ltr-plugin": importlib.metadata.version("ltr-plugin"),
            learner.library: importlib.import_module(learner.library).__version__,
        },
        counts=Counts(
            queries=source.outline.queries,
            rows=rows.in_window,
            judged=rows.judged,
            outside_window=rows.total - rows.in_window,
            nothing_relevant=int(np.count_nonzero(source.outline.ideal_dcg == 0)),
            features=len(fit.data.names),
            trees=len(trees),
        ),
        stages=tuple(fit.stages) if config.stages else (),
        curve=LearningCurve(validation.metric, tuple(round(ndcg, 6) for ndcg in fit.curve), fit.best_round),
        importance=fit.gain_shares,
        model_labellers=tuple(model_labellers(examples)),
        judging=source.judging,
        validation=validation,
        backend=options.backend,
        split=options.split if options.validation is None else "given",
        workers=source.workers,
    )
