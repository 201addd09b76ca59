"""What the knee gives up on few queries, against `--latency-budget none`. It is offline, and reads only `train`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, some_queries
from ltr_plugin.cluster.indices import describe
from ltr_plugin.core.examples import example_queries, origin_of
from ltr_plugin.evaluation.significance import standard_error
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.training import options as training
from ltr_plugin.training.dataset import prepare
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.study import explore
from ltr_plugin.training.trials import Effort

_FOLDS, _MSRD_LEARNED, _MSRD_TESTED = 5, 150, 1200
_MSRD_SPENT = 2400  # these queries served to set the rule for few queries


def measure(options: Options) -> Iterator[Figure]:
    """Five sets of 150 MSRD queries are tested on 1,200 others. The small collections are cross-validated."""
    for collection in ("msrd", "cranfield", "scifact"):
        judgments = ltr_plugin.read_judgments(options.data / collection / "train.tsv.gz")
        if collection == "msrd":
            others = judgments.drop(some_queries(judgments, _MSRD_SPENT).index)
            judgments = some_queries(others, _FOLDS * _MSRD_LEARNED + _MSRD_TESTED)
        ids = np.random.default_rng(0).permutation(judgments["query_id"].unique())
        if collection == "msrd":
            splits = [(own, ids[:_MSRD_TESTED]) for own in np.array_split(ids[_MSRD_TESTED:], _FOLDS)]
        else:
            splits = [(np.setdiff1d(ids, own), own) for own in np.array_split(ids, _FOLDS)]
        yield from _trade(options, collection, judgments, splits)


def _trade(
    options: Options, collection: str, judgments: pd.DataFrame, splits: list[tuple[np.ndarray, np.ndarray]]
) -> Iterator[Figure]:
    cluster, index = ltr_plugin.connect(), collection_index(options, collection)
    first_pass = path if (path := options.data / collection / "first-pass.json").exists() else None
    features = ltr_plugin.suggest_features(index=index, judgments=judgments, first_pass=first_pass)
    examples = ltr_plugin.log_features(judgments, index=index, featureset=features, first_pass=first_pass)
    origin, queries = origin_of(examples), example_queries(examples)
    costs = measure_costs(cluster, describe(cluster, index), origin.featureset, origin.first_pass, queries, seconds=5)
    losses, times = [], []
    for learned, tested in splits:
        source = LocalSource(examples[examples["query_id"].isin(learned)], training.Options())
        study = explore(source, Effort(), [costs], at_knee=True)
        knee, best, test = study.train(), study.train(study.best), examples[examples["query_id"].isin(tested)]
        losses.append(_ndcg(best, test) - _ndcg(knee, test))
        times.append([knee.record.estimated_ms, best.record.estimated_ms])
    loss = np.mean(losses, axis=0) if collection == "msrd" else np.concatenate(losses)
    what = f"{collection}: the knee's loss, with a standard error of {standard_error(loss):.4f}"
    yield Figure(what, float(loss.mean()), "ndcg@10", target="about 0.005 at most")
    knee_ms, best_ms = np.mean(times, axis=0).tolist()
    yield Figure(f"{collection}: its estimated search time", knee_ms, "ms", best_ms, "the best model")


def _ndcg(model: ltr_plugin.Model, examples: pd.DataFrame) -> np.ndarray:
    data = prepare(examples).on_features(model.features)
    return data.evaluator(np.ones(data.queries, bool), model.window)(model.scorer.predict(data.matrix))
