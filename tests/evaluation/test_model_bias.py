"""Comparisons on judgments in which a biased model gave some of the grades. All data is generated."""

import doctest

import numpy as np
import pandas as pd
import pytest

from benchmarks.model_bias import PAIR, compared, judgments_of, population
from ltr_plugin.api.run.release import decide
from ltr_plugin.core.groups import Groups
from ltr_plugin.evaluation import Comparison, compare_runs, prediction_powered
from ltr_plugin.evaluation.lists import Qrels
from ltr_plugin.evaluation.prediction_powered import Stratum, prediction_powered_mean
from ltr_plugin.evaluation.significance import critical_value

# The systems are swapped, so that the new one is truly the worse.
PAIRS = population(np.random.default_rng(0), 400).rename(columns={"old": "new", "new": "old"})
RUNS = {name: PAIRS.loc[PAIRS[name] <= 10, PAIR].assign(rank=PAIRS[name]) for name in ("old", "new")}
OLD, CHECKED, LENIENT = PAIRS["old"] <= 10, PAIRS["query_id"] < 50, (PAIRS["people"] + 1).clip(0, 3)
FAVOURING = LENIENT.where(PAIRS["new"] <= 5, PAIRS["people"])


@pytest.fixture(scope="module")
def truth():
    return compared(PAIRS, PAIRS[PAIR].assign(relevance=PAIRS["people"]))


@pytest.mark.parametrize("slope", [1, 0.3, 0])
def test_the_interval_holds_the_mean_as_often_as_it_says(slope):
    random, checked, held = np.random.default_rng(0), np.arange(300) < 50, 0
    for _ in range(1000):
        people = random.normal(0.03, 0.2, 300)
        model = 0.2 + slope * people + random.normal(0, 0.05 + abs(people) / 2)
        found = prediction_powered_mean(people * checked, [Stratum(model[:, None], checked, ~checked)])
        held += abs(found.mean - 0.03) <= critical_value(found.size, 0.05) * found.error
    assert 930 <= held <= 975


def test_the_example_in_the_docstring_runs():
    assert doctest.testmod(prediction_powered) == (0, 4)


@pytest.mark.parametrize(
    ("model", "by_people"),
    [
        (FAVOURING, CHECKED),
        (LENIENT.mask(OLD), OLD | CHECKED),
        (LENIENT.mask(OLD & ~CHECKED), OLD | CHECKED),
        (LENIENT.mask(OLD & PAIRS["query_id"].between(50, 299)), OLD & (PAIRS["query_id"] < 300) | CHECKED),
    ],
    ids=["all pairs", "the new hits", "the new hits, and all of the checked queries", "both kinds of query"],
)
def test_checked_queries_undo_the_bias(model, by_people, truth):
    found = compared(PAIRS, judgments_of(PAIRS, model, by_people))
    assert found.correction.method == "prediction_powered" and found.correction.uncorrected > found.high
    assert found.low < truth.mean < found.high < found.low + 0.08 and found.outcome != "better"


def test_a_model_that_agrees_with_people_costs_nothing(truth):
    found = compared(PAIRS, judgments_of(PAIRS, PAIRS["people"], CHECKED))
    assert found.outcome == truth.outcome == "worse"
    assert (found.mean, found.low, found.high) == pytest.approx((truth.mean, truth.low, truth.high), abs=1e-3)


def test_unchecked_grades_on_one_side_settle_nothing_and_the_ratings_asked_for_do():
    by_people, outcomes, pairs = OLD, [], pd.MultiIndex.from_frame(PAIRS[PAIR].astype(str))
    while not outcomes or outcomes[-1] == "needs_ratings":
        found = compare_runs(judgments_of(PAIRS, LENIENT, by_people), RUNS, permutations=100)
        outcomes.append(found.system("new").outcome)
        asked = pairs.isin(found.pairs_to_rate.get("new", [("", "")]))
        assert not (asked & by_people).any() and asked.any() == (outcomes[-1] == "needs_ratings")
        by_people = by_people | asked
    assert outcomes[0] == "needs_ratings" and outcomes[-1] == "worse" and not by_people.all()


def test_a_lenient_model_puts_no_worse_first_version_live():
    runs = {"first-pass": RUNS["old"], "new": RUNS["new"]}
    for by_people in (OLD, OLD | CHECKED):
        found = compare_runs(judgments_of(PAIRS, LENIENT.mask(OLD), by_people), runs, permutations=100)
        assert found.system("new").value > found.baseline.value and not decide(found, "new", None).promote


def test_unchecked_grades_count_for_nothing_wherever_they_rank():
    runs = {name: PAIRS[PAIR].assign(rank=PAIRS[name]) for name in ("old", "new")}
    people, filled = PAIRS.loc[OLD, PAIR].assign(relevance=PAIRS["people"]), judgments_of(PAIRS, LENIENT, OLD)
    alone, found = (compare_runs(each, runs, "ndcg@5", permutations=100).system("new") for each in (people, filled))
    unjudged = alone.difference.unjudged
    assert found.difference.low == pytest.approx(unjudged.low)
    assert 0 <= found.difference.high - unjudged.high < 0.01  # both its ends take the larger of their errors


def test_queries_with_no_new_hits_check_nothing():
    same = PAIRS[OLD | ~CHECKED].assign(new=PAIRS["new"].mask(CHECKED, 11 - PAIRS["old"]))
    found = compared(same, judgments_of(same, LENIENT[same.index], OLD[same.index]))
    assert (found.correction.method, found.outcome) == ("unchecked", "needs_ratings")
    found = compared(same, judgments_of(same, LENIENT[same.index], (OLD & (PAIRS["query_id"] < 100))[same.index]))
    assert found.correction.method == "unchecked"


def test_a_models_grades_alone_are_marked_and_not_corrected():
    found = compare_runs(judgments_of(PAIRS, FAVOURING, OLD & False), RUNS, permutations=100)
    assert found.system("new").difference.correction is None and "model-labelled" in found.verdict


class Alone(Groups):
    field = "family"

    def of(self, doc_ids):
        return {doc_id: f"family {doc_id}" for doc_id in doc_ids}

    def members(self, ids):
        return {}


def test_the_verdict_and_its_file_tell_of_the_correction(tmp_path):
    judgments = judgments_of(PAIRS, FAVOURING, CHECKED).assign(half=PAIRS["query_id"] % 2)
    found = compare_runs(Qrels.of(judgments).collapsed(Alone()), RUNS, by="half", permutations=100)
    assert found.system("new").difference.mean == pytest.approx(compared(PAIRS, judgments).mean)
    assert [part.systems[1].difference.correction.checked for part in found.slices] == [25, 25]
    assert "model-labelled" in found.verdict and "Corrected by 50 queries that people also rated" in found.verdict
    assert found.agreement.queries == 50 and found.agreement.text in found.notes
    found.save(tmp_path / "comparison.json")
    loaded = Comparison.load(tmp_path / "comparison.json")
    assert (loaded.systems, loaded.agreement) == (found.systems, found.agreement)
