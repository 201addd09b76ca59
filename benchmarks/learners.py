"""Every learner on the same folds: MQ2008's own five, and two cut from MSRD's training queries."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Figure, Options, collection_index, main
from ltr_plugin.evaluation.learners import LearnerComparison
from ltr_plugin.pipeline.compare_learners import compare_learners
from ltr_plugin.pipeline.inputs import judgments_from
from ltr_plugin.pipeline.log_features import log_features
from ltr_plugin.training.learners import LEARNERS

POINTWISE_FIRST = ["pointwise", *LEARNERS]
MSRD_QUERIES = 4200


def measure(options: Options) -> Iterator[Figure]:
    yield from mq2008(options)
    yield from msrd(options)


def mq2008(options: Options) -> Iterator[Figure]:
    folds = sorted((options.data / "mq2008").glob("S?.txt.gz"))
    yield from _figures("MQ2008", compare_learners(folds, learners=POINTWISE_FIRST, metric="ndcg_exp@10"))


def msrd(options: Options) -> Iterator[Figure]:
    examples = msrd_examples(options, int(MSRD_QUERIES * options.scale))
    yield from _figures("MSRD", compare_learners(examples, learners=POINTWISE_FIRST, folds=2))


def msrd_examples(options: Options, queries: int) -> pd.DataFrame:
    """The tutorial's five features on the top 100 candidates of some training queries."""
    folder = options.data / "msrd"
    judgments = judgments_from(folder / "train.tsv.gz")
    chosen = np.random.default_rng(0).permutation(judgments["query_id"].unique().tolist())[:queries]
    return log_features(
        judgments[judgments["query_id"].isin(chosen)],
        index=collection_index(options, "msrd"),
        featureset=folder / "five-features.json",
        first_pass=folder / "first-pass.json",
        cluster=options.url,
    )


def _figures(data: str, result: LearnerComparison) -> Iterator[Figure]:
    for one in result.learners:
        for label, value in one.metrics.items():
            yield Figure(f"{data}, {one.name}: {label}", value)
        if gap := one.difference:
            yield Figure(f"{data}, {one.name} less pointwise ({gap.interval_text}; p {gap.p_text})", gap.mean)
        yield Figure(f"{data}, {one.name}: training a fold", one.seconds, "s")


if __name__ == "__main__":
    main(measure)
