"""Interleaving collapsed lists."""

from collections import Counter

from ltr_plugin.query.request import Request
from ltr_plugin.serving.experiment_steps import Interleave
from ltr_plugin.serving.fetching import Page, hits_of

PAGE = Page(Request({"match_all": {}}), {"keywords": "red lamp"}, 0, 10)


def finding(*ids):
    hits = [{"_index": "shop", "_id": each, "fields": {"product": [each.partition("-")[0]]}} for each in ids]
    return lambda _: [{"hits": {"hits": hits}}]


def test_the_side_that_shows_the_better_variant_of_a_product_can_win():
    picks = Counter()
    for seed in range(200):
        step = Interleave(finding("a-red", "b-red"), PAGE, ("old", "new"), str(seed), "product")
        first, second = hits_of(step(finding("a-blue", "b-red"), [PAGE])[0])
        assert first["ltr"]["contested"] and not second["ltr"]["contested"]
        picks[first["_id"], first["ltr"]["team"]] += 1
    assert picks.keys() == {("a-blue", "old"), ("a-red", "new")} and min(picks.values()) > 75
