"""Generated examples: the grade follows `signal` and `bonus`, and the first pass sees only a blur of `signal`."""

import numpy as np
import pandas as pd

from ltr_plugin.core.examples import with_origin
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.origin import Origin

QUICK = {"rounds": 40, "learning_rate": 0.3, "colsample_bynode": 1.0}


def origin(names, backend="plugin", candidates=20):
    features = [Feature(name, {"match": {name: "{{keywords}}"}}) if isinstance(name, str) else name for name in names]
    first_pass = FirstPass.over(["title"])
    return Origin(FeatureSet(features), first_pass, "shop", backend, "opensearch", "3.5.0", candidates, top_score=20)


def examples(queries=60, docs=20, seed=0, backend="plugin", noise=1):
    random, size = np.random.default_rng(seed), queries * docs
    signal, bonus = random.random((2, size), np.float32)
    query = np.repeat(np.arange(queries), docs)
    frame = pd.DataFrame(
        {
            "query_id": [f"q{seed}-{number}" for number in query],
            "query": [f"text {seed} {number}" for number in query],
            "doc_id": [f"d{number}" for number in range(size)],
            "relevance": np.digitize(signal + bonus, [1.1, 1.4, 1.7]).astype(float),
            "judged": True,
            "score": (1 + 3 * signal + 3 * random.random(size)).astype(np.float32),
        }
    )
    frame["rank"] = frame.groupby("query_id")["score"].rank(ascending=False, method="first").astype(int)
    values = {"signal": signal, "bonus": bonus, "first": frame["score"], "flat": np.ones(size, np.float32)}
    values |= {f"noise{place}": random.random(size, np.float32) for place in range(noise)}
    return with_origin(frame.assign(**values), origin(values, backend, docs))


def top_judged(frame, depth=10):
    return frame.assign(relevance=frame["relevance"].where(frame["rank"] <= depth), judged=frame["rank"] <= depth)


def ndcg(model, frame):
    """NDCG@10 of the served order, worked out apart from the product's metrics."""
    ranked = frame.assign(served=model.served(model.predict(frame), frame["score"]), gain=frame["relevance"].fillna(0))

    def dcg(column):
        top = ranked.sort_values([column, "score"], ascending=False).groupby("query_id").head(10)
        return (top["gain"] / np.log2(top.groupby("query_id").cumcount() + 2)).groupby(top["query_id"]).sum()

    return (dcg("served") / dcg("gain")).fillna(0).mean()
