"""`run` with and without --past-queries on MSRD's `train`, live on queries of it that neither model has seen."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.clicks import TRAINING_QUERIES, plain_features, simulated_log
from benchmarks.harness import Figure, Options, copy_of_msrd, model_name, some_queries
from ltr_plugin.api.run.run import RunResult
from ltr_plugin.core.frames import queries_of
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.past_fields import FIELD

TESTED, SHUFFLED, WINDOW = 2000, 1500, 50


@contextmanager
def _both_runs(options: Options, judgments: pd.DataFrame, **given: object) -> Iterator[dict[str, RunResult]]:
    """The run without them comes second, so that it reuses the logged values."""
    settings: JsonObject = {"first_pass": options.data / "msrd" / "first-pass.json", "time_budget": 0, **given}
    with model_name() as past, model_name() as plain:
        yield {
            what: ltr_plugin.run(
                judgments, name=name, output=options.work / name, past_queries=name == past, **settings
            )
            for what, name in (("with past queries", past), ("without", plain))
        }


def _compared(title: str, runs: dict[str, RunResult], judgments: pd.DataFrame, target: str = "") -> Iterator[Figure]:
    past, plain = (run.upload.version for run in runs.values())
    comparison = ltr_plugin.compare(
        judgments, [plain.id, past.id], index=past.index, baseline=plain.id, timed_queries=0
    )
    for what, run in runs.items():
        result, validation = comparison.system(run.upload.version.id), run.upload.model.record.validation
        change = f" (change {result.difference.interval_text})" if result.difference else ""
        yield Figure(f"{title}, {what}{change}", result.value, "ndcg@10", target=target if change else "")
        yield Figure(f"{title}, {what}, on judged hits", result.on_judged_hits or np.nan, "ndcg@10")
        yield Figure(f"{title}, {what}, on validation queries", validation.model if validation else np.nan, "ndcg@10")


def _train(options: Options) -> pd.DataFrame:
    return ltr_plugin.read_judgments(options.data / "msrd" / "train.tsv.gz")


def graded(options: Options) -> Iterator[Figure]:
    """Then a tenth of the documents lose their past queries, as if they were new."""
    judgments, features = some_queries(_train(options), share=options.scale), plain_features(options.data / "msrd")[1]
    with (
        copy_of_msrd(options) as index,
        _both_runs(options, judgments, index=index, featureset=features, candidates=WINDOW) as runs,
    ):
        tested = runs["without"].held_out
        yield from _compared("Human grades", runs, tested)
        new = [doc_id for doc_id in judgments["doc_id"].unique() if zlib.crc32(doc_id.encode()) % 10 == 0]
        forget = {"query": {"ids": {"values": new}}, "script": f"ctx._source.remove('{FIELD}')"}
        ltr_plugin.connect().request("POST", f"/{index}/_update_by_query", forget, {"refresh": "true"})
        wanted = tested[tested["doc_id"].isin(new) & (tested["relevance"] > 0)]
        for what, run in runs.items():
            top = ltr_plugin.open_ranker(index, run.upload.version.id).run(queries_of(wanted), 10)
            share = len(wanted.merge(top, on=["query_id", "doc_id"])) / len(wanted)
            yield Figure(f"Of {len(wanted):,} relevant new documents, in the top 10, {what}", 100 * share, "%")


def shuffled(options: Options) -> Iterator[Figure]:
    """Each query's grades are dealt out again among its judged documents."""
    judgments, random = some_queries(_train(options), SHUFFLED, options.scale), np.random.default_rng(0)
    judgments = judgments.assign(relevance=judgments.groupby("query_id")["relevance"].transform(random.permutation))
    features = plain_features(options.data / "msrd")[1]
    with (
        copy_of_msrd(options) as index,
        _both_runs(options, judgments, index=index, featureset=features, candidates=WINDOW) as runs,
    ):
        yield from _compared("Shuffled grades", runs, runs["without"].held_out, "no gain")


def from_clicks(options: Options) -> Iterator[Figure]:
    """The clicks are generated from the human grades of some queries, and others test."""
    train, (first_pass, features) = _train(options), plain_features(options.data / "msrd")
    human = some_queries(train, TRAINING_QUERIES, options.scale)
    with copy_of_msrd(options) as index:
        shown = ltr_plugin.log_features(human, index=index, featureset=features[-1:], first_pass=first_pass)
        judgments = ltr_plugin.judgments_from_clicks(simulated_log(shown)).judgments
        with _both_runs(options, judgments, index=index, featureset=features) as runs:
            unseen = some_queries(train.drop(human.index), TESTED, options.scale)
            yield from _compared("Generated clicks", runs, unseen, "0.875")
