"""One model on every back end that the cluster offers: live NDCG@10 on MSRD's test queries."""

import uuid
from collections.abc import Iterator

import pandas as pd

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, main
from ltr_plugin.cluster.detection import offered_backends

TRAINING_QUERIES = 2000


def _some_queries(judgments: pd.DataFrame, count: float) -> pd.DataFrame:
    ids = judgments["query_id"].drop_duplicates()
    return judgments[judgments["query_id"].isin(ids.sample(min(len(ids), int(count)), random_state=0))]


def measure(options: Options) -> Iterator[Figure]:
    folder, index = options.data / "msrd", collection_index(options, "msrd")
    train, test = (ltr_plugin.read_judgments(folder / f"{part}.tsv.gz") for part in ("train", "test"))
    test = _some_queries(test, test["query_id"].nunique() * options.scale)
    backends = offered_backends(ltr_plugin.connect(options.url))
    examples = ltr_plugin.log_features(
        _some_queries(train, TRAINING_QUERIES * options.scale), index=index, cluster=options.url,
        featureset=folder / "five-features.json", first_pass=folder / "first-pass.json",
    )  # fmt: skip
    model = ltr_plugin.train(examples, backend="script" if "script" in backends else backends[0])
    values = {}
    for backend in backends:
        cluster, name = ltr_plugin.connect(options.url, backend=backend), f"benchmark-{uuid.uuid4().hex[:8]}"
        ltr_plugin.upload(model, name, cluster=cluster)
        try:
            evaluation = ltr_plugin.evaluate(test, index=index, model=name, metrics="ndcg@10", cluster=cluster)
        finally:
            ltr_plugin.delete_model(name, everything=True, cluster=cluster)
        values[backend] = evaluation.metrics["ndcg@10"]
        yield Figure(f"MSRD, live NDCG@10, {backend}, {test['query_id'].nunique():,} queries", values[backend])
    difference = abs(values["client"] - values[backends[0]])
    yield Figure(f"MSRD, NDCG@10 of client against {backends[0]}", difference, target="within 0.003")


if __name__ == "__main__":
    main(measure)
