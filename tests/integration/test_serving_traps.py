"""The ways in which an engine serves other scores, or another order, than were trained."""

import numpy as np
import pytest

import ltr_plugin
from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import scripts
from ltr_plugin.core.errors import InputError, UnsupportedError, VerificationError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.trees import Tree, Trees
from tests.integration.building import TITLE, features, hand_made, ids, judged, model_on, number, served, steps
from tests.integration.conftest import put_documents

ANYWHERE = {"multi_match": {"query": "{{keywords}}", "fields": ["title", "body"]}}
AWKWARD = 't-shirt 3.5" a\\b {{x}} c++ AND (é\n'


def close(*scores):
    return pytest.approx(scores, abs=1e-4)


@pytest.fixture(scope="module")
def lamps(make_index):
    """Nine matches for `lamp`, weakest first, so that neither index order nor price is the first pass's order."""
    documents = {f"d{n}": {"title": "lamp" + " filler" * (9 - n), "price": n * 4 % 9, "stock": n} for n in range(1, 10)}
    return make_index(
        documents | {"chair": {"title": "chair", "body": "lamp", "price": 0.1}}, {"price": {"type": "float"}}
    )


def test_an_unmatched_feature_counts_as_zero(cluster, lamps, name):
    model = hand_made(
        cluster, lamps, features(title=TITLE), judged("lamp", "chair"), Tree.stump(0, 1e-3, 2, 7), first_pass=ANYWHERE
    )
    ltr_plugin.upload(model, name, cluster=cluster)
    scores = dict(served(cluster, lamps, name, "lamp"))
    assert (scores["chair"], scores["d9"]) == close(2, 7)


def test_thresholds_compare_as_float32(cluster, lamps, name):
    tree = Tree.stump(0, 0.100000001, 2, 7)
    model = hand_made(cluster, lamps, features(price=number("price")), judged("chair", "chair"), tree)
    ltr_plugin.upload(model, name, cluster=cluster)
    assert (model.predict(np.array([[0.1]]))[0], served(cluster, lamps, name, "chair")[0][1]) == close(7, 7)


def test_features_are_bound_by_name(cluster, lamps, name):
    model = hand_made(cluster, lamps, features(price=number("price"), stock=number("stock")), judged("lamp", "d1"))
    model = ltr_plugin.Model(Trees(tuple(steps(0, range(1, 10)))), ("stock", "price"), model.origin, 100, model.probes)
    ltr_plugin.upload(model, name, cluster=cluster)
    assert ids(served(cluster, lamps, name, "lamp")) == [f"d{n}" for n in range(9, 0, -1)]


def test_negative_scores_page_through_the_window_then_the_first_pass(cluster, lamps, name):
    model = hand_made(cluster, lamps, features(title=TITLE), judged("lamp", "d1"), Tree.constant(-4), window=3)
    ltr_plugin.upload(model, name, cluster=cluster)
    pages = [hit for start in (0, 3, 6) for hit in served(cluster, lamps, name, "lamp", start, 3)]
    assert ids(pages) == [f"d{n}" for n in range(9, 0, -1)]


def test_the_first_pass_is_not_added_to_the_model(cluster, make_index, name):
    index = make_index({"A": {"title": "lamp", "first": 12}, "B": {"title": "lamp", "first": 3}})
    first_pass = {"function_score": {"query": TITLE, "field_value_factor": {"field": "first"}, "boost_mode": "replace"}}
    tree = Tree.stump(0, 5, 2, 1)
    model = hand_made(cluster, index, features(first=number("first")), judged("lamp", "A"), tree, first_pass=first_pass)
    ltr_plugin.upload(model, name, cluster=cluster)
    hits = served(cluster, index, name, "lamp")
    assert ids(hits) == ["B", "A"]
    assert (hits[0][1], hits[1][1]) == close(2, 1)


def test_ties_keep_the_first_pass_order_live_and_offline(cluster, lamps, name):
    judgments = judged("lamp", "d9")
    examples = ltr_plugin.log_features(
        judgments, index=lamps, featureset=features(title=TITLE), first_pass=TITLE, cluster=cluster
    )
    model = model_on(examples, Tree.constant(1))
    ltr_plugin.upload(model, name, cluster=cluster)
    live = ltr_plugin.evaluate(judgments, index=lamps, model=name, metrics=["mrr"], cluster=cluster)
    offline = ltr_plugin.evaluate(examples=examples.iloc[::-1], model=model, metrics=["mrr"])
    assert live.metrics == offline.metrics == {"mrr": 1.0}


@pytest.mark.parametrize("text", [AWKWARD, "OR", "title:chair", ">5", "/[/", ""])
def test_query_text_stays_text(cluster, make_index, name, text):
    index = make_index(
        {"same": {"title": f"x {text}", "raw": text}, "other": {"title": "x chair"}}, {"raw": {"type": "keyword"}}
    )
    featureset = features(
        exact={"constant_score": {"filter": {"term": {"raw": "{{q}}"}}}},
        parsed={"query_string": {"query": "{{q}}", "default_field": "title"}},
        plain={"match": {"title": "{{q}}"}},
    )
    everything = {"bool": {"must": {"match_all": {}}, "should": TITLE}}
    examples = ltr_plugin.log_features(
        judged(text or "x", "same"), index=index, featureset=featureset, first_pass=everything, cluster=cluster
    )
    assert examples["parsed"].tolist() == examples["plain"].tolist()
    ltr_plugin.upload(model_on(examples, Tree.stump(0, 0.5, 2, 7), Tree.stump(1, 99, 0, 1)), name, cluster=cluster)
    scores = dict(served(cluster, index, name, text))
    assert (scores["same"], scores["other"]) == close(7, 2)


def test_lists_reach_features_whole_and_defaults_stand_in(cluster, make_index, name):
    colours = ["red", 'navy "blue"']
    documents = {colour: {"title": "lamp", "colour": colour} for colour in [*colours, "{{green}}"]}
    index = make_index(documents, {"colour": {"type": "keyword"}})
    liked = Feature("liked", '{"terms": {"colour": {{#toJson}}colours{{/toJson}} }}')
    featureset = FeatureSet((liked,), defaults={"colours": ["{{green}}"]})
    model = hand_made(cluster, index, featureset, judged("lamp", "red", colours=colours), Tree.stump(0, 0.5, 2, 7))
    ltr_plugin.upload(model, name, cluster=cluster)

    def favoured(**params):
        return {doc_id for doc_id, score in served(cluster, index, name, "lamp", **params) if score > 5}

    assert favoured(colours=colours) == set(colours)
    assert favoured() == {"{{green}}"}
    assert favoured(colours=[]) == set()


def test_a_first_pass_keeps_its_filters_and_source(cluster, lamps, name):
    first_pass = {"query": TITLE, "post_filter": {"range": {"stock": {"lte": 2}}}, "_source": ["stock"], "size": 1}
    model = hand_made(
        cluster, lamps, features(title=TITLE), judged("lamp", "d1"), Tree.constant(1), first_pass=first_pass
    )
    ltr_plugin.upload(model, name, cluster=cluster)
    assert [hit.source for hit in ltr_plugin.search("lamp", model=name, cluster=cluster)] == [
        {"stock": 2},
        {"stock": 1},
    ]


def test_a_rescaled_field_fails_the_upload_and_leaves_the_live_model(cluster, make_index, name):
    documents = {f"d{n}": {"title": "lamp", "price": n} for n in range(1, 21)}
    index = make_index(documents)
    featureset = features(title=TITLE, price=number("price"))
    model = hand_made(cluster, index, featureset, judged("lamp", "d1"), *steps(1, [5, 10]))
    ltr_plugin.upload(model, name, cluster=cluster)
    put_documents(cluster, index, {key: source | {"price": source["price"] * 100} for key, source in documents.items()})
    with pytest.raises(VerificationError, match=r"price \(now 100 times.* train a new version"):
        ltr_plugin.upload(model, name, cluster=cluster)
    assert [(entry.version.number, entry.is_live) for entry in ltr_plugin.list_models(name, cluster=cluster)] == [
        (1, True)
    ]
    assert scripts.get_source(cluster, f"{name}@v2") is None


def test_one_wrong_training_value_fails_the_upload(cluster, lamps, name):
    featureset = features(title=TITLE, stock=number("stock"))
    examples = ltr_plugin.log_features(judged("lamp", "d1"), index=lamps, featureset=featureset, cluster=cluster)
    examples.loc[examples["doc_id"] == "d5", "stock"] = 4.9
    with pytest.raises(VerificationError, match="other values than the engine gives for: stock"):
        ltr_plugin.upload(model_on(examples, Tree.stump(1, 5, 2, 7)), name, cluster=cluster)
    assert scripts.get_source(cluster, name) is None


@pytest.mark.backends("plugin", "script")
def test_an_engine_that_scores_otherwise_is_caught_and_the_feature_named(cluster, lamps, name, monkeypatch):
    featureset = features(price=number("price"), stock=number("stock"))
    model = hand_made(cluster, lamps, featureset, judged("lamp", "d1"), Tree.stump(0, 4, 0, 1), Tree.stump(1, 3, 2, 7))
    other = ltr_plugin.Model(Trees((Tree.stump(0, 4, 0, 1), Tree.stump(1, 7, 2, 7))), model.features, model.origin)
    plan = backend_of(cluster).plan
    monkeypatch.setattr(backend_of(cluster), "plan", lambda cluster, _, *rest: plan(cluster, other, *rest))
    with pytest.raises(
        VerificationError, match="differ from the model's, by up to 5; the cause is in stock. Train without stock,"
    ):
        ltr_plugin.upload(model, name, cluster=cluster)


def test_a_fuzzy_feature_whose_scores_shift_raises_no_alarm(cluster, lamps, name):
    fuzzy = features(fuzzy={"match": {"title": {"query": "{{keywords}}", "fuzziness": "AUTO"}}})
    examples = ltr_plugin.log_features(judged("lamb", "d1", "d2"), index=lamps, featureset=fuzzy, cluster=cluster)
    threshold = examples["fuzzy"].iloc[0] * 1.01
    examples.loc[0, "fuzzy"] *= 1.02
    done = ltr_plugin.upload(model_on(examples, Tree.stump(0, threshold, 2, 7)), name, cluster=cluster)
    assert done.check.largest_difference <= 1e-4


def test_a_name_never_takes_over_someone_elses_template(cluster, shop_model, name):
    scripts.put_template(cluster, name, '{"query": {"match_all": {}}}')
    with pytest.raises(InputError, match="did not write"):
        ltr_plugin.upload(shop_model, name, cluster=cluster)
    assert scripts.get_source(cluster, name) == '{"query": {"match_all": {}}}'


@pytest.mark.backends("plugin")
def test_a_model_above_the_cache_is_refused(cluster, lamps, name):
    inner = np.arange(2**18 - 1)
    columns = (
        np.zeros(len(inner)),
        np.ones(len(inner)),
        2 * inner + 1,
        2 * inner + 2,
        np.zeros(len(inner)),
        np.ones(len(inner)),
    )
    leaves = (-1, 0, 0, 0, 1, 1)
    tree = Tree(*(np.append(column, np.full(2**18, leaf)) for column, leaf in zip(columns, leaves, strict=True)))
    with pytest.raises(UnsupportedError, match="ltr.caches.max_mem"):
        ltr_plugin.upload(
            hand_made(cluster, lamps, features(title=TITLE), judged("lamp", "d1"), tree), name, cluster=cluster
        )


DERIVED = FeatureSet(
    (
        Feature("title", TITLE),
        Feature("scaled", "title * factor - 1", "derived_expression", ("factor",)),
        Feature("scripted", {"lang": "painless", "source": "params.feature_vector.get('title') + 1"}, "script_feature"),
    ),
    defaults={"factor": 2},
)


@pytest.mark.backends("plugin")
def test_derived_and_script_features_see_zero_for_no_match(cluster, lamps, name):
    examples = ltr_plugin.log_features(
        judged("lamp", "chair", factor="1000"), index=lamps, featureset=DERIVED, first_pass=ANYWHERE, cluster=cluster
    )
    assert examples.set_index("doc_id").loc["chair", ["title", "scaled", "scripted"]].tolist() == [0, -1, 1]
    ltr_plugin.upload(model_on(examples, Tree.stump(1, 0, 2, 7), Tree.stump(2, 1.01, 0, 10)), name, cluster=cluster)
    scores = dict(served(cluster, lamps, name, "lamp", factor=1000))
    assert (scores["chair"], scores["d9"], dict(served(cluster, lamps, name, "lamp"))["d9"]) == close(2, 17, 12)


@pytest.mark.backends("script", "client")
def test_the_plugins_own_features_are_refused_elsewhere(cluster, lamps):
    with pytest.raises(UnsupportedError, match="'scaled' uses derived_expression"):
        ltr_plugin.log_features(judged("lamp", "d1"), index=lamps, featureset=DERIVED, cluster=cluster)


@pytest.mark.parametrize("score", [0.5, 8, 40, 1000, 3e6])
def test_ties_keep_the_first_pass_order_at_any_score(cluster, lamps, name, score):
    trees = Tree.stump(0, 1, 0.1, score)
    model = hand_made(cluster, lamps, features(price=number("price")), judged("lamp", "d1"), trees, window=6)
    ltr_plugin.upload(model, name, cluster=cluster)
    hits = served(cluster, lamps, name, "lamp")
    assert ids(hits) == ["d8", "d7", "d6", "d5", "d4", "d9", "d3", "d2", "d1"]
    assert hits[0][1] == pytest.approx(score, rel=2**-13, abs=1e-4)
    assert ltr_plugin.verify(name, cluster=cluster).ok


def test_the_first_pass_never_outweighs_a_small_step_at_a_large_score(cluster, lamps, name):
    trees = [Tree.constant(500), *(Tree.stump(0, price, 0, 2**-9) for price in range(1, 9))]
    model = hand_made(cluster, lamps, features(price=number("price")), judged("lamp", "d1"), *trees)
    ltr_plugin.upload(model, name, cluster=cluster)
    assert ids(served(cluster, lamps, name, "lamp")) == [f"d{n}" for n in (2, 4, 6, 8, 1, 3, 5, 7, 9)]


def test_ids_that_repeat_behind_an_alias_are_checked_copy_by_copy(cluster, make_index, name):
    old, new = (
        make_index({f"d{n}": {"title": "lamp" + " x" * (n * step % 5), "price": n * step % 7} for n in range(8)})
        for step in (2, 3)
    )
    cluster.request("POST", "/_aliases", {"actions": [{"add": {"indices": [old, new], "alias": name}}]})
    featureset = features(title=TITLE, price=number("price"))
    model = hand_made(cluster, name, featureset, judged("lamp", "d1"), *steps(1, range(1, 7)))
    assert ltr_plugin.upload(model, name, cluster=cluster).check.largest_difference < 1e-5
    prices = sorted((n * step % 7 for n in range(8) for step in (2, 3)), reverse=True)
    assert [round(score) for _, score in served(cluster, name, name, "lamp", size=16)] == prices
    assert ltr_plugin.verify(name, cluster=cluster).ok
