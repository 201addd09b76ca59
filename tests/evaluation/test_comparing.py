from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ltr_plugin.core.errors import InputError
from ltr_plugin.evaluation import Comparison, compare_runs
from ltr_plugin.evaluation.significance import confidence_interval, holm, randomisation_test
from tests.generated_runs import generated_judgments, noisy_run


def test_the_randomisation_test_is_exact_on_few_queries_and_close_on_many():
    assert randomisation_test(np.array([0.1, 0.2, 0.3, 0, 0])) == 2 / 8
    assert randomisation_test(np.zeros(50)) == 1
    signs = np.repeat([0.1, -0.1], [170, 133])
    assert randomisation_test(signs, 100_000) == pytest.approx(stats.binomtest(170, 303).pvalue, abs=0.003)
    assert randomisation_test(np.ones(99)) == 1 / 10_001


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([3 * 0.03, 4 * 0.01, 3 * 0.03, 0.6])


def test_the_interval_is_students():
    sample = np.random.default_rng(0).normal(0.02, 0.1, 30)
    assert confidence_interval(sample) == pytest.approx(tuple(stats.ttest_1samp(sample, 0).confidence_interval()))


@pytest.mark.slow
@pytest.mark.parametrize(("systems", "lowest"), [(2, 0.04), (4, 0.03)])
def test_equal_systems_are_called_different_about_one_time_in_twenty(systems, lowest):
    trials, queries = 3000, 40
    judgments = generated_judgments(trials * queries, documents=5)
    runs = {str(seed): noisy_run(judgments, noise=2, seed=seed) for seed in range(1, systems + 1)}
    values = np.array(list(compare_runs(judgments, runs, permutations=99).per_query.values()))
    trial_differences = (values[1:] - values[0]).reshape(systems - 1, trials, queries).swapaxes(0, 1)
    alarms = [
        min(holm([randomisation_test(sample, 999, seed) for sample in samples])) <= 0.05
        for seed, samples in enumerate(trial_differences)
    ]
    assert lowest < np.mean(alarms) < 0.06


@pytest.fixture(scope="module")
def comparison():
    judgments = generated_judgments(200)
    base = noisy_run(judgments, noise=2)
    runs = {"good": noisy_run(judgments, 0.5), "base": base, "poor": noisy_run(judgments, 20), "copy": base}
    return compare_runs(judgments, runs, ["ndcg@5", "map"], baseline="base", by="device", times={"base": range(1, 102)})


def test_each_system_gets_its_outcome(comparison):
    outcomes = [(system.name, system.outcome) for system in comparison.systems]
    assert outcomes == [("base", None), ("good", "better"), ("poor", "worse"), ("copy", "same")]
    good, changes = comparison.system("good"), np.subtract(comparison.per_query["good"], comparison.per_query["base"])
    assert good.difference.low < good.difference.mean == pytest.approx(good.value - comparison.baseline.value)
    assert (good.difference.wins, good.difference.losses) == ((changes > 1e-9).sum(), (changes < -1e-9).sum())
    assert good.difference.p_value == pytest.approx(3 / 10_001)
    assert list(good.metrics) == ["ndcg@5", "map"]
    assert (comparison.baseline.p50_ms, comparison.baseline.p95_ms, good.p50_ms) == (51, 96, None)
    assert comparison.verdict.startswith("good is better than base. On 200 queries, ndcg@5 goes from")


@pytest.mark.parametrize(
    ("ms", "ending"),
    [
        (5.64, "new adds 4.1 ms of search time: the median goes from 1.5 to 5.6 ms."),
        (1.2, "new saves 0.3 ms of search time: the median goes from 1.5 to 1.2 ms."),
        (1.54, "new adds no search time: the median stays at 1.5 ms."),
        (None, ")."),
    ],
)
def test_the_verdict_ends_with_the_search_time_where_it_was_measured(comparison, ms, ending):
    systems = replace(comparison.baseline, p50_ms=1.46), replace(comparison.system("good"), name="new", p50_ms=ms)
    assert replace(comparison, systems=systems).verdict.endswith(ending)


def test_slices_part_the_queries_and_share_one_correction(comparison):
    assert [(part.value, part.queries) for part in comparison.slices] == [("desktop", 100), ("phone", 100)]
    phone = comparison.slices[1].systems[1]
    assert phone.value == pytest.approx(np.mean(comparison.per_query["good"][1::2]))
    assert phone.difference.p_value == pytest.approx(6 / 10_001)


def test_a_comparison_survives_its_file(comparison, tmp_path):
    comparison.save(tmp_path / "comparison.json")
    assert Comparison.load(tmp_path / "comparison.json") == comparison


@pytest.mark.parametrize("queries", [1, 5])
def test_a_clean_sweep_of_a_few_queries_is_too_few_to_tell(queries):
    judgments = generated_judgments(queries)
    perfect = noisy_run(judgments, 0)
    result = compare_runs(judgments, {"reversed": perfect.assign(score=-perfect["score"]), "perfect": perfect})
    assert result.system("perfect").difference.wins == queries
    assert result.verdict.startswith("Too few queries to tell whether perfect differs from reversed.")


def test_a_noisy_result_says_how_many_queries_would_tell():
    judgments = generated_judgments(20)
    result = compare_runs(judgments, {"a": noisy_run(judgments, 2, seed=1), "b": noisy_run(judgments, 2, seed=2)})
    assert result.system("b").difference.queries_needed > 20
    assert "queries would be needed" in result.verdict


def test_a_system_with_many_unjudged_hits_is_pointed_out():
    judgments = generated_judgments(20)
    run = noisy_run(judgments, 1)
    result = compare_runs(judgments, {"old": run, "new": run.assign(doc_id=run["doc_id"] + "x")})
    assert [system.judged_share for system in result.systems] == [1, 0]
    assert result.notes[-1].startswith("The top 10 of new is 0% judged, against 100% for old.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "relevance"}, "query '0' has more than one value"),
        ({"by": "country"}, "no column 'country'"),
        ({"baseline": "c"}, "Choose one of: a, b"),
        ({"permutations": 5}, "need from 20"),
        ({"alpha": 5}, "between 0 and 1"),
    ],
)
def test_wrong_options_name_the_cause(options, message):
    judgments = generated_judgments(4)
    with pytest.raises(InputError, match=message):
        compare_runs(judgments, dict.fromkeys("ab", noisy_run(judgments, 1)), **options)
