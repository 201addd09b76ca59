"""Experiments on a real engine: what users are served, and what other commands may do meanwhile."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

import ltr_plugin
from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.indices import describe
from ltr_plugin.core import swaps
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.serving import experiments
from ltr_plugin.serving.live_models import live_models
from tests.integration.building import TITLE, features, hand_made, ids, judged, number, served
from tests.integration.releasing import LAMPS, Name

# The first pass ranks them in this order, and the model by their stars.
JOBS = {
    f"j{n}": {"title": "cook", "views": 50 - n, "stars": n * 7 % 10, "firm": f"f{n % 13}", "town": f"t{n % 3}"}
    for n in range(40)
}
BY_VIEWS = {"function_score": {"query": TITLE, "field_value_factor": {"field": "views"}, "boost_mode": "replace"}}
BANNED = {"name": "banned", "exclude": ["j1"]}
ALLOWED = [job for job in JOBS if job != "j1"]
USERS = [f"u{number}" for number in range(6)]


@pytest.fixture(scope="module")
def index(make_index):
    return make_index(JOBS, {"firm": {"type": "keyword"}, "town": {"type": "keyword"}})


def model_for(cluster, index, **options):
    trees = [Tree.stump(0, stars, 0, 1 / 32) for stars in range(1, 10)]
    featureset, first_pass = features(stars=number("stars")), {"query": BY_VIEWS, **options}
    return hand_made(cluster, index, featureset, judged("cook", "j0"), *trees, first_pass=first_pass, window=15)


def pages(cluster, name, user, params=None, size=7):
    """Every hit, page by page, as far as past the window and the end."""
    found = (
        ltr_plugin.search("cook", model=name, user=user, params=params, start=start, size=size, cluster=cluster)
        for start in range(0, len(JOBS), size)
    )
    return [hit for page in found for hit in page]


@pytest.mark.backends("plugin", "script")
def test_an_ab_test_needs_only_templates(cluster, live_cli, index, name):
    ltr_plugin.upload(model_for(cluster, index), name, rules=[BANNED, {"pin": ["j30"]}], cluster=cluster)
    started = live_cli.json("experiment", "start", name)
    assert started["templates"] == {"first-pass": f"{name}@e1-first-pass", f"{name}@v1": f"{name}@v1"}
    town = {"filter": [{"term": {"town": "t1"}}]}
    plain = ids(served(cluster, index, started["templates"]["first-pass"], "cook", start=1, size=3, **town))
    assert plain == ["j7", "j10", "j13"]

    experiment = experiments.running(cluster, name)
    by_arm = {experiment.arm_for(str(user)): user for user in range(40)}
    for arm, template in started["templates"].items():
        hits = ltr_plugin.search("cook", model=name, user=by_arm[arm], params=town, cluster=cluster)
        assert ids(hits) == ids(served(cluster, index, template, "cook", **town))
        assert hits.reply["ltr"] == {"experiment": f"{name}@e1", "arm": arm}
    assert "ltr" not in ltr_plugin.search("cook", model=name, cluster=cluster).reply

    assert "should call" in live_cli.text("experiment", "stop", name)
    assert not ltr_plugin.search("cook", model=name, user="u0", cluster=cluster).marks
    assert [each["running"] for each in live_cli.json("experiment", "list", name)["experiments"]] == [False]
    assert experiments.leftovers(cluster, name) == [f"{name}@e1-first-pass"]
    ltr_plugin.delete_model(name, everything=True, cluster=cluster)
    assert not [each for each in scripts.ids(cluster) if each.startswith(name)]


def test_interleaved_pages_repeat_nothing_and_keep_the_applications_parts(cluster, index, name):
    ltr_plugin.upload(model_for(cluster, index), name, rules=[BANNED], cluster=cluster)
    ltr_plugin.start_experiment(name, interleave=True, cluster=cluster)
    sides = {"first-pass": ALLOWED, f"{name}@v1": ids(pages(cluster, name, None, size=40))}
    hits = pages(cluster, name, "ann")
    assert sorted(ids(hits)) == sorted(ALLOWED)
    assert hits == pages(cluster, name, "ann", size=40)
    for place, hit in enumerate(hits):
        assert hit.doc_id == next(job for job in sides[hit.team] if job not in ids(hits[:place]))
    assert hits[0].contested and not hits[-1].contested
    assert len({tuple(ids(pages(cluster, name, user, size=40))) for user in USERS}) > 1

    parts = {
        "filter": {"range": {"stars": {"gte": 2}}},
        "post_filter": {"term": {"town": "t0"}},
        "aggs": {"towns": {"cardinality": {"field": "town"}}},
    }
    found = ltr_plugin.search("cook", model=name, user="ann", params=parts, size=40, cluster=cluster)
    assert set(ids(found)) == {job for job in ALLOWED if JOBS[job]["stars"] >= 2 and JOBS[job]["town"] == "t0"}
    assert found.reply["aggregations"]["towns"]["value"] == 3
    assert found.reply["hits"]["total"]["value"] == len(found)
    assert found.reply["hits"]["hits"][0]["ltr"] == {"team": found[0].team, "contested": found[0].contested}
    by_views = pages(cluster, name, "ann", {"sort": {"views": "asc"}}, size=40)
    assert [(hit.doc_id, hit.team) for hit in by_views] == [(job, None) for job in reversed(ALLOWED)]


@pytest.mark.parametrize("as_rule", [False, True])
def test_an_interleaved_list_shows_a_group_once(cluster, index, name, as_rule):
    model = model_for(cluster, index, **({} if as_rule else {"collapse": {"field": "firm"}}))
    ltr_plugin.upload(model, name, rules=[{"cap": "firm", "at_most": 1}] * as_rule, cluster=cluster)
    ltr_plugin.start_experiment(name, interleave=True, cluster=cluster)
    hits = pages(cluster, name, "ann", size=10)[:10] if as_rule else pages(cluster, name, "ann")
    assert len(hits) == len({hit.source["firm"] for hit in hits}) == (10 if as_rule else 13)
    assert len({hit.team for hit in hits if hit.contested}) == 2


def test_pins_and_caps_hold_for_an_interleaved_list(cluster, index, name):
    rules = [{"pin": ["j30", "j31"]}, {"cap": "town", "at_most": 2, "in_top": 6}]
    ltr_plugin.upload(model_for(cluster, index), name, rules=rules, cluster=cluster)
    ltr_plugin.start_experiment(name, interleave=True, swap=0.5, cluster=cluster)
    for user in USERS:
        hits = ltr_plugin.search("cook", model=name, user=user, size=6, cluster=cluster)
        assert [(hit.doc_id, hit.contested) for hit in hits[:2]] == [("j30", False), ("j31", False)]
        assert sorted(hit.source["town"] for hit in hits) == ["t0", "t0", "t1", "t1", "t2", "t2"]
        assert "swap" not in hits.marks and "fields" not in hits.reply["hits"]["hits"][0]
    assert sorted(ids(pages(cluster, name, "ann"))) == sorted(JOBS)


def test_swaps_are_as_marked_and_follow_the_live_version(cluster, index, name):
    model = model_for(cluster, index)
    for each in (model, replace(model, scorer=Trees((Tree.stump(0, 5, 1, 0),)))):
        ltr_plugin.upload(each, name, cluster=cluster)
    ltr_plugin.start_experiment(name, swap=0.5, swap_only=True, cluster=cluster)
    ltr_plugin.promote(name, cluster=cluster)
    ranked = ids(pages(cluster, name, None, size=40))
    by_pattern = {swaps.pattern_for(f"{name}@e1:{user}:cook", 0.5): user for user in range(80)}
    for pattern, order in enumerate(swaps.ORDERS):
        user = by_pattern[pattern]
        assert ltr_plugin.search("cook", model=name, user=user, cluster=cluster).marks["swap"] == pattern
        assert ids(pages(cluster, name, user)) == [ranked[rank] for rank in order] + ranked[10:]


@pytest.mark.backends("script")
@pytest.mark.parametrize("interleave", [False, True])
def test_the_other_arm_answers_for_one_that_fails(cluster, index, name, interleave):
    ltr_plugin.upload(model_for(cluster, index), name, cluster=cluster)
    experiment = ltr_plugin.start_experiment(name, interleave=interleave, cluster=cluster).experiment
    scripts.delete(cluster, f"{name}@v1")
    user = next(filter(experiment.is_in_share, map(str, range(40))))
    hits = ltr_plugin.search("cook", model=name, user=user, cluster=cluster)
    assert [(hit.doc_id, hit.team) for hit in hits] == [(job, None) for job in list(JOBS)[:10]]
    assert hits.marks["fallback"] and hits.marks.get("arm") == (None if interleave else f"{name}@v1")
    with pytest.raises(ClusterError):
        ltr_plugin.search("cook", model=name, user=user, params={"filter": {"tirm": {}}}, cluster=cluster)


@pytest.fixture
def three(cluster, index, name):
    """Three versions, of which the first is live."""
    model = model_for(cluster, index)
    for _ in range(3):
        ltr_plugin.upload(model, name, cluster=cluster)
    return model


@pytest.mark.backends("script", "client")
def test_no_command_takes_an_arm_away_in_silence(cluster, index, name, three, caplog):
    assert ltr_plugin.start_experiment(name, cluster=cluster).experiment.arms == (f"{name}@v1", f"{name}@v3")
    for refused in (
        lambda: ltr_plugin.delete_model(f"{name}@v3", cluster=cluster),
        lambda: ltr_plugin.delete_model(name, everything=True, cluster=cluster),
        lambda: ltr_plugin.promote(f"{name}@v2", cluster=cluster),
        lambda: ltr_plugin.start_experiment(f"{name}@v2", cluster=cluster),
    ):
        with pytest.raises(InputError, match=f"experiment stop {name}"):
            refused()
    assert [each.is_live for each in ltr_plugin.list_models(name, cluster=cluster)] == [True, False, False]
    guarded = [version.number for version, _ in live_models(cluster, describe(cluster, index)) if version.name == name]
    assert guarded == [1, 3]

    ltr_plugin.promote(f"{name}@v3", cluster=cluster)
    ltr_plugin.start_experiment(f"{name}@v2", "first-pass", cluster=cluster)
    ltr_plugin.rollback(name, cluster=cluster)
    reasons = [each.reason for each in ltr_plugin.list_experiments(name, cluster=cluster)]
    assert reasons == ["v3 was made live", "v1 was made live"]
    assert f"{name}@e2 has stopped" in caplog.text
    assert not experiments.needed(cluster, name)


@pytest.mark.backends("script")
def test_a_rollback_that_cannot_write_the_record_still_ends_it(cluster, name, three):
    ltr_plugin.promote(f"{name}@v2", cluster=cluster)
    ltr_plugin.start_experiment(name, cluster=cluster)
    cluster.request("PUT", f"/{records.INDEX}/_settings", {"index.blocks.write": True})
    try:
        ltr_plugin.rollback(name, cluster=cluster)
    finally:
        cluster.request("PUT", f"/{records.INDEX}/_settings", {"index.blocks.write": None})
    assert not ltr_plugin.search("cook", model=name, user="ann", cluster=cluster).marks
    ltr_plugin.promote(f"{name}@v2", cluster=cluster)
    assert not experiments.running(cluster, name)


@pytest.mark.backends("script")
def test_of_racing_starts_one_wins_and_a_failed_one_leaves_nothing(cluster, make_index, name, three):
    def fail_to_store(_, route):
        if route.startswith("/_scripts/"):
            raise KeyboardInterrupt

    interrupted = Name(cluster, make_index(LAMPS), name).before_each_write(fail_to_store)
    with pytest.raises(KeyboardInterrupt):
        ltr_plugin.start_experiment(name, "first-pass", cluster=interrupted)
    assert not ltr_plugin.list_experiments(name, cluster=cluster)
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(ltr_plugin.start_experiment, name, share=n / 10, cluster=cluster) for n in range(1, 5)]
    won = [each.result().experiment for each in starts if not each.exception()]
    assert len(won) == 1 and won == ltr_plugin.list_experiments(name, cluster=cluster)


@pytest.mark.backends("client")
def test_arms_that_would_mislead_are_refused(cluster, index, name):
    ltr_plugin.upload(model_for(cluster, index), name, rules=[BANNED], cluster=cluster)
    ltr_plugin.upload(model_for(cluster, index, collapse={"field": "firm"}), name, rules=[], cluster=cluster)
    for options, message in (
        ({"against": "first-pass"}, "v2 would show documents that .*v1 excludes by 'banned'"),
        ({"interleave": True, "force": True}, "collapse differently"),
        ({"against": "v2"}, "Both arms"),
        ({"against": "v9"}, "no verified version v9"),
        ({"share": 50}, "cannot be 50"),
        ({"swap": float("nan")}, "cannot be nan"),
        ({"swap_only": True}, "--swap SHARE"),
    ):
        with pytest.raises(InputError, match=message):
            ltr_plugin.start_experiment(name, **options, cluster=cluster)
    assert not ltr_plugin.list_experiments(name, cluster=cluster)


@pytest.mark.backends("client")
def test_a_start_tells_if_its_verdict_cannot_promote(cluster, live_cli, index, name):
    for _ in range(2):
        ltr_plugin.upload(model_for(cluster, index), name, cluster=cluster)
    told = live_cli.text("experiment", "start", name, "--against", "first-pass")
    assert f"{name}@v1 is live and is no arm" in told and "arm, fallback" in told
