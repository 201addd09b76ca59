"""The draft, on seeded random lists, and the users' split."""

import hashlib
from collections import Counter
from itertools import islice
from random import Random

import pytest

from ltr_plugin.core import swaps
from ltr_plugin.core.experiment import AB, Experiment
from ltr_plugin.core.team_draft import team_draft

EXPERIMENT = Experiment("shop", 1, "products", AB, "first-pass", "shop@v2", 0.2)


def random_lists(count):
    random = Random(0)
    for seed in range(count):
        pool = range(random.randrange(1, 25))
        yield *(random.sample(pool, random.randint(0, len(pool))) for _ in range(2)), str(seed)


def test_each_item_comes_once_and_is_its_sides_best_that_was_left():
    for *lists, seed in random_lists(500):
        picks = list(team_draft(*lists, seed))
        items = [pick.item for pick in picks]
        assert sorted(items) == sorted({*lists[0], *lists[1]})
        for place, pick in enumerate(picks):
            assert pick.item == next(item for item in lists[pick.side] if item not in items[:place])


def test_a_page_needs_only_as_many_hits_of_each_side():
    for *lists, seed in random_lists(300):
        whole = list(team_draft(*lists, seed))
        for end in range(len(whole) + 1):
            assert list(islice(team_draft(lists[0][:end], lists[1][:end], seed), end)) == whole[:end]


def test_contested_picks_are_neighbours_from_both_sides():
    for *lists, seed in random_lists(500):
        contested = [(place, pick.side) for place, pick in enumerate(team_draft(*lists, seed)) if pick.contested]
        for (upper, one), (lower, other) in zip(contested[::2], contested[1::2], strict=True):
            assert (lower - upper, one + other) == (1, 1)
        assert not any(pick.contested for pick in team_draft(lists[0], lists[0], seed))


def test_no_rank_favours_a_side():
    for *lists, _ in random_lists(8):
        lead = Counter()
        for seed in range(1000):
            for place, pick in enumerate(team_draft(*lists, f"user{seed}")):
                lead[place] += pick.contested * (2 * pick.side - 1)
        assert all(abs(each) < 4 * 1000**0.5 for each in lead.values())


def test_users_are_split_as_the_docs_say_and_anew_for_each_experiment():
    users = [f"usér{number}" for number in range(5000)]
    treated = {user for user in users if EXPERIMENT.arm_for(user) == "shop@v2"}
    digits = {user: int(hashlib.sha256(f"shop@e1:{user}".encode()).hexdigest()[:8], 16) for user in users}
    assert treated == {user for user in users if digits[user] < EXPERIMENT.bound}
    assert len(treated) == pytest.approx(1000, abs=100)
    later = Experiment.from_dict(EXPERIMENT.to_dict() | {"number": 2})
    assert sum(map(later.is_in_share, treated)) == pytest.approx(200, abs=50)


def test_the_planned_share_of_searches_is_swapped():
    patterns = Counter(swaps.pattern_for(str(seed), 0.1) for seed in range(10_000))
    assert [patterns[1], patterns[2]] == pytest.approx([500, 500], abs=80)
