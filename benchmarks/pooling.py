"""What 200 more ratings teach a model, by how they are chosen, after 100 queries were rated on their top 10."""

from collections.abc import Iterator

import pandas as pd

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, index_name, some_queries
from ltr_plugin.core.model import Model
from ltr_plugin.evaluation import served_run
from ltr_plugin.local import shop

QUERIES, RATINGS, CANDIDATES, DRAWS = 100, 200, 50, 5
PAIR = ["query_id", "doc_id"]


def measure(options: Options) -> Iterator[Figure]:
    yield from generated_shop(options)
    yield from msrd(options)


def generated_shop(options: Options) -> Iterator[Figure]:
    """Its judgments list every relevant product, so any other hit is rated 0."""
    with index_name() as index:
        ltr_plugin.index_documents(shop.products(), index, mapping=shop.MAPPING)
        examples = ltr_plugin.log_features(
            shop.judgments(), index=index, featureset=shop.FEATURES, first_pass=shop.FIRST_PASS, candidates=CANDIDATES
        )
    yield from _figures("the generated shop", examples.fillna({"relevance": 0}).assign(judged=True))


def msrd(options: Options) -> Iterator[Figure]:
    """Only hits that people judged can be rated, so the lists hold no others."""
    folder, index = options.data / "msrd", collection_index(options, "msrd")
    judgments = some_queries(folder / "train.tsv.gz", 900)
    search = {"index": index, "first_pass": folder / "first-pass.json", "featureset": folder / "five-features.json"}
    examples = ltr_plugin.log_features(judgments, candidates=CANDIDATES, **search)
    yield from _figures("MSRD train", examples[examples["judged"]])


def _figures(name: str, examples: pd.DataFrame) -> Iterator[Figure]:
    draws = pd.DataFrame([_draw(examples[examples["rank"] > 0], seed) for seed in range(DRAWS)])
    for choice, values in draws.items():
        yield Figure(f"NDCG@10 on other queries, {name}, {choice} (standard error {values.sem():.4f})", values.mean())


def _draw(examples: pd.DataFrame, seed: int) -> dict[str, float]:
    learns = examples["query_id"].isin(examples["query_id"].drop_duplicates().sample(QUERIES, random_state=seed))
    learning, test = examples[learns], examples[~learns]
    rated, unrated = learning[learning["rank"] <= 10], learning[learning["rank"] > 10].sample(frac=1, random_state=seed)

    def fit(pairs: pd.DataFrame) -> Model:
        more = learning.set_index(PAIR).index.isin(pairs.set_index(PAIR).index)
        return ltr_plugin.train(learning[more | (learning["rank"] <= 10)], params={"rounds": 100}, seed=seed)

    def pooled(**systems: pd.DataFrame) -> pd.DataFrame:
        return ltr_plugin.pool(rated[[*PAIR, "query", "relevance"]], systems, limit=RATINGS).sheet

    first_pass = learning[[*PAIR, "rank"]]
    choices = {
        "no more ratings": rated,
        "the next ranks": unrated.nsmallest(RATINGS, "rank"),
        "random hits": unrated.head(RATINGS),
        "pool": pooled(first_pass=first_pass, model=served_run(learning, fit(rated))),
    }
    return {
        choice: ltr_plugin.evaluate(examples=test, model=fit(pairs)).metrics["ndcg@10"]
        for choice, pairs in choices.items()
    }
