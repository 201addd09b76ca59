"""Click models: recovery of a known bias, live quality, perplexity on real searches, and scale."""

import json
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import ltr_plugin
from benchmarks.generated_clicks import PAGE, Candidates, generate_log, generated_candidates, known_bias
from benchmarks.harness import CLI, Figure, Options, cli_json, collection_index, model_name, run_process, some_queries
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.judgments import read_judgments

TRAINING_QUERIES = 4000
SEARCHES_A_QUERY = 30
# The chance of a click on a result that is looked at, for the human grades 0 and 1.
CLICK_CHANCE = (0.1, 0.9)
MORE_FIELDS = ("overview", "director", "tags", "characters")


def real_searches(options: Options) -> Iterator[Figure]:
    log = options.data / "clicks" / "yandex.csv.gz"
    for score in cli_json("judgments", "from-clicks", log, "--output", options.work / "out.csv")["models"]:
        target = "below rank only" if score["model"] in ("pbm", "dbn") else ""
        yield Figure(f"Yandex held-out perplexity, {score['model']}", score["perplexity"], target=target)


def plain_features(folder: Path) -> tuple[JsonObject, list[JsonObject]]:
    """MSRD's first pass, and ten cheap features."""
    first_pass = json.loads((folder / "first-pass.json").read_text())
    features = json.loads((folder / "five-features.json").read_text())["featureset"]["features"]
    features += [{"name": field, "template": {"match": {field: "{{keywords}}"}}} for field in MORE_FIELDS]
    features += [{"name": "first_pass", "template": first_pass}]
    return first_pass, features


def trained_on_clicks(options: Options) -> Iterator[Figure]:
    """Every model has the same queries and features. Below full scale, other `train` queries stand in for `test`."""
    folder, index = options.data / "msrd", collection_index(options, "msrd")
    first_pass, features = plain_features(folder)

    train, size = read_judgments(folder / "train.tsv.gz"), int(TRAINING_QUERIES * options.scale)
    human = some_queries(train, size)
    final = folder / "test.tsv.gz" if options.scale >= 1 else some_queries(train.drop(human.index), size)

    def logged(judgments: pd.DataFrame) -> pd.DataFrame:
        return ltr_plugin.log_features(judgments, index=index, featureset=features, first_pass=first_pass)

    def live_ndcg(examples: pd.DataFrame) -> float:
        with model_name() as name:
            ltr_plugin.train_upload(examples, name)
            return ltr_plugin.evaluate(final, index=index, model=name).metrics["ndcg@10"]

    examples = logged(human)
    log = simulated_log(examples)
    default = ltr_plugin.judgments_from_clicks(log)
    errors = np.abs(default.bias.examination / known_bias() - 1)
    yield Figure(f"Position bias, largest error of {PAGE} ranks", 100 * errors.max(), "%", target="under 10%")

    ndcg = {"first pass": ltr_plugin.evaluate(final, index=index, first_pass=first_pass).metrics["ndcg@10"]}
    ndcg["human grades"] = live_ndcg(examples)
    ndcg["raw click rate"] = live_ndcg(logged(_raw_click_rates(log)))
    ndcg["ctr"] = live_ndcg(logged(ltr_plugin.judgments_from_clicks(log, model="ctr").judgments))
    ndcg["default"] = live_ndcg(logged(default.judgments))
    for labels, value in ndcg.items():
        yield Figure(f"MSRD live NDCG@10, {labels}", value)
    closed = (ndcg["default"] - ndcg["first pass"]) / (ndcg["human grades"] - ndcg["first pass"])
    yield Figure("Gap to human grades closed by the default", 100 * closed, "%", target="at least 80%")


def scale(options: Options) -> Iterator[Figure]:
    """The whole command, with all six models compared, on a CSV file whose searches have UUIDs and times."""
    for impressions in (int(1_000_000 * options.scale), int(10_000_000 * options.scale)):
        log = options.work / "log.csv"
        _write_large_log(log, impressions // PAGE)
        done = run_process([CLI, "judgments", "from-clicks", log, "--output", options.work / "out.csv"])
        yield Figure(f"{impressions:,} impressions, time", done.seconds, "s", target="10 million: under 60 s")
        yield Figure(f"{impressions:,} impressions, memory", done.peak_mb, "MB", target="10 million: under 3 GB")


def simulated_log(examples: pd.DataFrame) -> pd.DataFrame:
    return generate_log(_candidates(examples), examples["query_id"].nunique() * SEARCHES_A_QUERY)


def _candidates(examples: pd.DataFrame) -> Candidates:
    hits = examples[examples["rank"] > 0]
    query, _ = pd.factorize(hits["query_id"])
    places, shape = (query, hits["rank"].to_numpy() - 1), (query.max() + 1, hits["rank"].max())
    docs, score, chance = np.full(shape, "", object), np.full(shape, -np.inf), np.zeros(shape)
    docs[places], score[places] = hits["doc_id"], hits["score"]
    chance[places] = np.take(CLICK_CHANCE, hits["relevance"].fillna(0).astype(int))
    return Candidates(hits.drop_duplicates("query_id")["query"].to_numpy(), docs, score, chance)


def _raw_click_rates(log: pd.DataFrame) -> pd.DataFrame:
    rates = log.groupby(["query", "doc_id"], observed=True)["clicked"].mean()
    return rates.rename("relevance").reset_index().astype({"query": str, "doc_id": str})


def _write_large_log(path: Path, searches: int) -> None:
    log = generate_log(generated_candidates(searches // 10), searches, skew=0.7)
    names = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(search))) for search in range(searches)]
    log["search_id"] = pd.Categorical.from_codes(log["search_id"], names)
    pyarrow.csv.write_csv(pa.Table.from_pandas(log), path)
