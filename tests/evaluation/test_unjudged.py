"""Comparisons on judgments that cover one system's top 10, where the true grades are generated and known."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ltr_plugin
from ltr_plugin.core.metrics import Metric, Rankings
from ltr_plugin.evaluation import Comparison, Qrels, ResultLists, compare_runs, lists, settling
from ltr_plugin.evaluation.imputation import Imputation
from ltr_plugin.evaluation.rated_sample import CAUTION, random_numbers, unjudged_mean
from tests.generated_runs import generated_judgments, noisy_run

PAIR = ["query_id", "doc_id"]
TRUTH = generated_judgments(80, documents=40)
RUNS = {"old": noisy_run(TRUTH, 2.5, seed=1), "new": noisy_run(TRUTH, 1.2, seed=2)}


def top(run, depth=10):
    return run.sort_values("score", ascending=False).groupby("query_id").head(depth)[PAIR]


def rated(*pairs):
    return TRUTH.merge(pd.concat(pairs).drop_duplicates(), on=PAIR)


def test_the_better_system_is_not_called_worse_for_showing_unjudged_hits():
    judgments = rated(top(RUNS["old"]))
    comparison = compare_runs(judgments, RUNS)
    new, truly = comparison.system("new"), compare_runs(TRUTH, RUNS).system("new").difference.mean
    assert new.value == ltr_plugin.evaluate(judgments, run=RUNS["new"]).metrics["ndcg@10"] < comparison.baseline.value
    assert new.outcome == "needs_ratings" and new.difference.queries_needed is None
    assert new.difference.unjudged.low < truly < new.difference.unjudged.high
    assert new.on_judged_hits > comparison.baseline.on_judged_hits == comparison.baseline.value
    assert f"rate these {len(comparison.pairs_to_rate['new'])} pairs" in comparison.finding(new)
    assert any(note.endswith("so new may be better than it looks here.") for note in comparison.notes)


@pytest.mark.parametrize("metric", ["ndcg@10", "ndcg_exp@10", "precision(rel=2)@10"])
@pytest.mark.parametrize("baseline", ["old", "new"])
@pytest.mark.parametrize("pooled", ["old", "new"])
def test_a_few_ratings_reach_the_true_verdict(pooled, baseline, metric):
    pairs = [top(RUNS[pooled])]
    while (comparison := compare_runs(rated(*pairs), RUNS, metric, baseline=baseline)).pairs_to_rate:
        pairs.append(pd.DataFrame(*comparison.pairs_to_rate.values(), columns=PAIR))
    assert comparison.challengers[0].outcome == ("better" if baseline == "old" else "worse")
    asked, both = sum(map(len, pairs[1:])), len(rated(*map(top, RUNS.values())))
    assert len(rated(*pairs)) == 800 + asked and asked <= (both - 800) / 2


def test_a_sheet_past_its_limit_keeps_its_first_pairs(monkeypatch):
    whole = compare_runs(rated(top(RUNS["old"])), RUNS).pairs_to_rate["new"]
    monkeypatch.setattr(settling, "_LONGEST_SHEET", 7)
    assert compare_runs(rated(top(RUNS["old"])), RUNS).pairs_to_rate["new"] == whole[:7] != whole


def test_learning_which_documents_were_judged_is_no_gain():
    judgments = rated(top(noisy_run(TRUTH, 100, seed=3)))
    was_judged = RUNS["new"].merge(judgments, on=PAIR, how="left")["relevance"].notna()
    runs = {"new": RUNS["new"], "copy": RUNS["new"].assign(score=RUNS["new"]["score"] + 100 * was_judged)}
    copy = compare_runs(judgments, runs).system("copy")
    assert copy.difference.mean > 0.3 and copy.outcome == "needs_ratings"


@pytest.mark.parametrize(
    ("kind", "judgments"),
    [
        ("positives", TRUTH[TRUTH["relevance"] == 3]),
        ("deep", rated(top(noisy_run(TRUTH, 1.5, seed=3), 30))),
    ],
)
def test_a_clear_gain_on_deep_or_positive_judgments_is_not_held_up(kind, judgments):
    comparison = compare_runs(judgments, RUNS)
    assert comparison.baseline.judged_share < 1
    assert (comparison.judging.kind, comparison.system("new").outcome) == (kind, "better")


def test_slices_allow_for_unjudged_hits_too():
    comparison = compare_runs(rated(top(RUNS["old"])), RUNS, by="device")
    assert [part.systems[1].outcome for part in comparison.slices] == ["needs_ratings"] * 2


def test_compare_writes_a_sheet_that_settles_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rated(top(RUNS["old"])).to_csv("judgments.csv", index=False)
    for name, run in RUNS.items():
        run.to_csv(f"{name}.csv", index=False)
    (tmp_path / "to-rate.csv").write_text("someone's grades")
    arguments = ["compare", "old.csv", "new.csv", "--json", "--output", "saved.json", "--judgments"]
    found = json.loads(cli(*arguments, "judgments.csv").stdout)
    assert found["to_rate"] == "to-rate-2.csv" and (tmp_path / "to-rate.csv").read_text() == "someone's grades"
    sheet = pd.read_csv(found["to_rate"], dtype=str)
    saved = Comparison.load("saved.json")
    assert list(sheet[PAIR].itertuples(index=False, name=None)) == list(saved.pairs_to_rate["new.csv"])
    sheet.drop(columns="relevance").merge(TRUTH[[*PAIR, "relevance"]]).to_csv("rated.csv", index=False)
    cli("judgments", "merge", "judgments.csv", "rated.csv", "--output", "more.csv")
    found = json.loads(cli(*arguments, "more.csv").stdout)
    assert (found["systems"][1]["difference"]["outcome"], found["to_rate"]) == ("better", None)
    assert "Going by a rated sample" in found["verdict"]


@pytest.mark.parametrize("judged_before", [0, 0.4])
def test_a_rated_sample_estimates_the_unjudged_however_good_the_judged_are(judged_before):
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        numbers, before = random.random(600), random.random(600) < judged_before
        gains = (random.random(600) < np.where(before, 0.9, 0.3)).astype(float)
        judged = before | (numbers < 0.2) & (random.random(600) < 0.95)  # raters skip a few
        sample = unjudged_mean(numbers, np.where(judged, gains, np.nan), np.ones(600), 1)
        held.append(abs(sample.mean - gains[~judged].mean()) < 1.96 * sample.error / CAUTION)
        assert unjudged_mean(numbers, np.where(before, gains, np.nan), np.ones(600), 1) is None
    assert np.mean(held) >= 0.93


@pytest.mark.parametrize("labels", [["people"], ["people", "people", "model:m"]])
def test_lists_that_come_in_parts_and_lose_their_deep_unjudged_hits_compare_the_same(monkeypatch, labels):
    judgments = rated(top(RUNS["old"]), TRUTH[PAIR][::7])
    judged = Qrels.of(judgments.assign(labelled_by=np.resize(labels, len(judgments))))
    whole = {name: ResultLists.of(judged, run) for name, run in RUNS.items()}
    expected = compare_runs(judged, whole, "ndcg@10,map")
    monkeypatch.setattr(lists, "_MIN_QUERIES_PER_JOIN", 25)
    in_parts = {
        name: ResultLists.of_parts(judged, (each.top(40, among) for among in lists.query_ranges(0, 79)), 10)
        for name, each in whole.items()
    }
    assert len(in_parts["old"].hits) < len(whole["old"].hits) / 2
    assert compare_runs(judged, in_parts, "ndcg@10,map") == expected


def test_random_numbers_never_change():
    """Samples that were rated with an earlier release must be found again."""
    assert random_numbers(pd.Series(["lamp", "é"]), pd.Series(["007", "7"])).round(6).tolist() == [0.560135, 0.271776]


@pytest.mark.parametrize("label", ["ndcg@3", "ndcg_exp@3", "map", "mrr", "err@3"])
@pytest.mark.parametrize(("level", "grade"), [(0, 0), (2, 3)])
def test_the_extreme_levels_are_the_lowest_and_the_top_grade(label, level, grade):
    metric, judged = Metric.parse(label), [[1, 3, 0], [2]]
    before = Rankings.of_lists([[1, 3, 0], [2, None]], judged)
    after = Rankings.of_lists([[None, 3, 1], [None, 2]], judged)
    unjudged = pl.DataFrame({"query": [0, 1], "baseline": [None, 2], "challenger": [1, 1]})
    judged = [[*grades, grade] for grades in judged]
    expected = metric(Rankings.of_lists([[grade, 3, 1], [grade, 2]], judged))
    expected -= metric(Rankings.of_lists([[1, 3, 0], [2, grade]], judged))
    np.testing.assert_allclose(Imputation(metric, before, after, unjudged).changes(np.full(2, level)), expected)
