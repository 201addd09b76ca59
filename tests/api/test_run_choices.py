import pandas as pd
import pytest

from ltr_plugin.api.run.latency import Budget
from ltr_plugin.api.run.release import decide, set_aside
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import query_hashes
from ltr_plugin.core.training_record import Validation
from ltr_plugin.evaluation.comparison import Comparison, Difference, SystemResult


def judgments(count):
    texts = [spelling for number in range(count) for spelling in (f"lamp {number}", f"LAMP  {number}")]
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta([place // 2 for place in range(len(texts))], "D")
    return pd.DataFrame({"query_id": texts, "query": texts, "doc_id": "a", "relevance": 1.0, "date": dates})


def numbers(frame):
    return {int(text.split()[1]) for text in frame["query"]}


def test_a_held_out_query_stays_held_out_as_judgments_grow():
    (learning, held), (_, later) = set_aside(judgments(200), "query"), set_aside(judgments(300), "query")
    assert 25 < len(numbers(held)) < 55 and not numbers(held) & numbers(learning)
    assert numbers(later) & set(range(200)) == numbers(held)


def test_a_split_by_time_tests_on_the_latest():
    assert numbers(set_aside(judgments(20), "time")[1]) == {16, 17, 18, 19}


def test_too_few_queries_are_refused():
    with pytest.raises(InputError, match="different queries.* have 4"):
        set_aside(judgments(4), "query")


@pytest.mark.parametrize(("given", "ms"), [("1.25x", 2.5), (" 2 X", 4), ("20ms", 20), (7.5, 7.5)])
def test_a_budget_is_a_multiple_or_a_time(given, ms):
    assert Budget.parse(given).ms(first_pass_ms=2) == ms


@pytest.mark.parametrize("given", ["fast", "1x", "0", "-3ms", "2s", "nan"])
def test_a_budget_that_means_nothing_is_refused(given):
    with pytest.raises(InputError, match="latency budget"):
        Budget.parse(given)


@pytest.mark.parametrize(
    ("live", "value", "outcome", "validation", "promoted"),
    [
        (None, 0.6, "better", 0.6, True),
        (None, 0.4, "worse", 0.9, False),
        (None, 0.49, "too_few", 0.52, True),
        (None, 0.51, "too_few", 0.48, False),
        (0.55, 0.6, "better", 0.6, True),
        (0.55, 0.6, "too_few", 0.9, False),
        (0.3, 0.45, "better", 0.45, False),
    ],
)
def test_only_evidence_promotes(live, value, outcome, validation, promoted):
    rivals = [SystemResult(name, figure, None, 1) for name, figure in (("a@v1", live), ("first-pass", 0.5)) if figure]
    new = SystemResult("a@v2", value, Difference(outcome, 0, 0, 0, 0, 0, 0, 0, 0), 1)
    comparison = Comparison("ndcg@10", 10, 20, 0, (*rivals, new), 0.05, 100, [], {})
    assert decide(comparison, "a@v2", Validation("ndcg@10", validation, 0.5, 80, "candidates")).promote == promoted


@pytest.mark.parametrize(("fewer", "more"), [(5000, 10_000), (40, 6000), (10, 30)])
def test_a_query_keeps_its_side_at_any_size(fewer, more):
    (learning, held), (later_learning, later_held) = (set_aside(judgments(count), "query") for count in (fewer, more))
    assert numbers(held) <= numbers(later_held) and numbers(learning) <= numbers(later_learning)


@pytest.mark.parametrize("split", ["query", "time"])
@pytest.mark.parametrize(("fitted", "count"), [(range(0, 300, 2), 300), (range(1, 9), 9), (range(60, 300), 100)])
def test_the_test_has_no_query_that_the_live_version_was_fitted_on(split, fitted, count):
    learning, held = set_aside(judgments(count), split, query_hashes(f"Lamp {number}" for number in fitted))
    assert numbers(held) and not numbers(held) & {*fitted, *numbers(learning)}
    assert numbers(held) | numbers(learning) == set(range(count))


def test_a_live_version_that_has_seen_every_query_cannot_be_tested():
    with pytest.raises(InputError, match="Judge some new queries"):
        set_aside(judgments(20), "query", query_hashes(f"lamp {number}" for number in range(20)))
