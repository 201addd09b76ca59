"""The `import_model` verb: a Model from one that was made with XGBoost, LightGBM or RankLib, or for the LTR plugin."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from ltr_plugin.api.arguments.inputs import examples_from, featureset_from
from ltr_plugin.api.arguments.types import ClusterLike, ExamplesLike, FeatureSetLike, FirstPassLike, ForeignModel
from ltr_plugin.api.connect import connect
from ltr_plugin.api.log_features import log_features
from ltr_plugin.cluster import indices
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import feature_matrix, feature_names, origin_of
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.model import Model
from ltr_plugin.core.probes import PROBE_DOCS, PROBE_QUERIES, sample_probes
from ltr_plugin.core.training_record import Counts, TrainingRecord
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.importance import importance
from ltr_plugin.training.imports import bind, read_foreign, with_span
from ltr_plugin.training.options import window_for

_WORDS_A_QUERY = 3


def import_model(
    source: ForeignModel,
    *,
    examples: ExamplesLike | None = None,
    featureset: FeatureSetLike | None = None,
    index: str | None = None,
    first_pass: FirstPassLike | None = None,
    window: int | None = None,
    cluster: ClusterLike = None,
    no_match: str | None = None,
    true_zeros: Collection[str] = (),
    count_from: int | str | None = None,
    output: PathLike | None = None,
) -> Model:
    """`source` is a saved model, dump or upload body, a Booster, or a fitted estimator. See docs/training.md.

    Give the `examples` that it was trained on, or a `featureset` and an `index`. The Model's score is the
    source's prediction plus `record.shift`, which keeps it above 0.
    """
    foreign = read_foreign(source)
    options = no_match, true_zeros, count_from
    if examples is not None:
        if featureset is not None or first_pass is not None:
            raise InputError("The examples carry their feature set and first pass. Give the examples alone.")
        frame = examples_from(examples)
        origin, window = origin_of(frame), window_for(frame, window)
        logged = feature_names(frame)
        scorer, names = bind(foreign, logged, _signed(origin.featureset) if origin else logged, *options)
    elif foreign.featureset and index is None:
        raise InputError("The model carries its features, but not its index. Give --index, or --examples.")
    elif (featureset is None and not foreign.featureset) or index is None:
        raise InputError(
            f"A model from {foreign.library} does not say what its features are. Give the examples that it was "
            "trained on with --examples, or give --featureset and --index."
        )
    else:
        features = featureset_from(foreign.featureset or {} if featureset is None else featureset)
        scorer, names = bind(foreign, features.names, _signed(features), *options)
        frame = _sample_examples(features.select(names), index, first_pass, cluster)
        # These few hits only check the engine, and say nothing of the window that the model was made for.
        origin, window = origin_of(frame), window_for(pd.DataFrame(), window)
        origin = origin and replace(origin, candidates=0)
    origin = origin and replace(origin, featureset=origin.featureset.select(names), index=index or origin.index)
    if not isinstance(scorer, Trees):
        scorer = with_span(scorer, feature_matrix(frame, names))
    trees = scorer.trees if isinstance(scorer, Trees) else ()
    model = Model(scorer, names, origin, window, sample_probes(frame, origin.featureset.names) if origin else ())
    record = TrainingRecord(
        learner=f"imported from {foreign.library}",
        shift=model.scorer.bias - scorer.bias,
        counts=Counts(trees=len(trees)),
        importance=importance(trees, names),
    )
    model = replace(model, record=record)
    if output is not None:
        model.save(output)
    return model


def _signed(featureset: FeatureSet) -> list[str]:
    """The features that can be negative, as a query's score cannot."""
    return [feature.name for feature in featureset.features if feature.plugin_only]


def _sample_examples(
    featureset: FeatureSet, index: str, first_pass: FirstPassLike | None, cluster: ClusterLike
) -> pd.DataFrame:
    """Rows to check the engine with, for queries made of the first words of some documents' titles."""
    cluster = connect(cluster)
    shuffled = {"function_score": {"random_score": {"seed": 0, "field": "_seq_no"}}}
    hits = cluster.search(index, {"size": PROBE_QUERIES, "_source": False, "query": shuffled})["hits"]["hits"]
    titles = indices.titles(cluster, index, [hit["_id"] for hit in hits])
    rows = [(doc, " ".join(title.split()[:_WORDS_A_QUERY]), doc, 1) for doc, title in titles.items() if title.strip()]
    if not rows:
        raise InputError(f"Index '{index}' has no text to make check queries from. Give --examples instead.")
    judgments = pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance"])
    return log_features(
        judgments, index=index, featureset=featureset, first_pass=first_pass, candidates=PROBE_DOCS, cluster=cluster
    )
