"""The statistics of an experiment, on simulated users."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulated_experiments import drafted_pages, simulated_sample, split_pages
from ltr_plugin.core.experiment_sample import Clicks, Sample
from ltr_plugin.evaluation.online.metrics import METRICS
from ltr_plugin.evaluation.online.outcomes import more_searches, outcome_of
from ltr_plugin.evaluation.online.sequence import Estimate, estimates
from ltr_plugin.evaluation.online.split import Split
from ltr_plugin.local.simulated_users import simulated_traffic

HITS = [("a", 1.0), ("b", 0.0), ("c", 1.0), ("d", 0.0)]
LISTS = [(HITS[::-1], HITS)] * 50
SEARCHES = 3000


def paths(pages, metric, experiments, users=None, share=0.5):
    random = np.random.default_rng(0)
    for _ in range(experiments):
        traffic = simulated_traffic(len(pages), SEARCHES, random)
        if users:  # the same few people keep coming back, each as eager as ever
            user = random.integers(users, size=SEARCHES)
            traffic = replace(traffic, user=user, eagerness=random.random(users)[user])
        sample = simulated_sample(pages, traffic, random, share)
        yield list(estimates(sample, METRICS[metric], range(300, SEARCHES + 1, 300)))


@pytest.mark.parametrize(
    ("pages", "metric", "users", "share"),
    [
        (split_pages(LISTS), "click_through", 80, 0.5),
        (split_pages(LISTS), "purchases", None, 0.1),
        (drafted_pages(LISTS, 40), "clicks", 80, 0.5),
    ],
)
def test_random_clicks_seldom_give_a_verdict_at_any_look(pages, metric, users, share):
    found = paths(pages.clicked_at_random(), metric, 60, users, share)
    assert sum(any(outcome_of(look, 0) != "needs_traffic" for look in path) for path in found) <= 3


@pytest.mark.parametrize("pages", [split_pages(LISTS), drafted_pages(LISTS, 40)])
def test_a_gain_is_found_and_its_error_is_the_spread_between_experiments(pages):
    last = [path[-1] for path in paths(pages, "reciprocal_rank", 60)]
    assert {outcome_of(each, 0.01) for each in last} == {"better"}
    assert np.mean([each.error for each in last]) == pytest.approx(np.std([each.change for each in last]), rel=0.25)


def test_a_robot_weighs_as_twenty_searches():
    unit = np.r_[np.arange(400), np.full(5000, 400)]
    clicked = np.flatnonzero((unit % 4 < 2) | (unit == 400))
    clicks = Clicks(len(unit), clicked, np.zeros_like(clicked), np.ones_like(clicked))
    [estimate] = estimates(Sample(unit, unit % 2, clicks), METRICS["click_through"], [len(unit)])
    assert (estimate.control, estimate.treatment) == pytest.approx((120 / 220, 0.5))
    assert outcome_of(estimate, 0.01) == "needs_traffic"


@pytest.mark.parametrize(("treatment", "outcome"), [(1.03, "better"), (0.97, "worse"), (1.002, "same")])
def test_the_traffic_asked_for_is_just_enough(treatment, outcome):
    def after(more):
        return Estimate(5000 + more, 1, treatment, 0.02 * (5000 / (5000 + more)) ** 0.5)

    more = more_searches(after(0), 0.01)
    assert [outcome_of(after(n), 0.01) for n in (0, more * 0.9, more)] == ["needs_traffic"] * 2 + [outcome]


def test_a_sound_split_passes_every_look():
    drawn = np.random.default_rng(0).binomial(200, 0.1, (100, 50)).cumsum(axis=1)
    assert not any(Split(200 * look - n, n, 0.1).is_broken for row in drawn for look, n in enumerate(row, 1))
    assert Split(51_000, 49_000, 0.5).is_broken
