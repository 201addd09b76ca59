"""`features check` and `features pull`, what logging says of a faulty feature, and feature costs."""

import json
import re

import pandas as pd
import pytest
from urllib3 import Timeout

import ltr_plugin
from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.backends.plugin import ltr_store
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.clients import base
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.frames import Query
from ltr_plugin.features.costs import measure_costs
from ltr_plugin.io.featureset_files import parse_featureset
from tests.integration.building import hand_made, served, steps
from tests.integration.odd_shop import script

TITLE = {"match": {"title": "{{keywords}}"}}
MALFORMED = {"match": {"title": "{{keywords}}", "fuzziness": 1}}
NO_MISSING = {"function_score": {"field_value_factor": {"field": "price"}}}
JUDGMENTS = pd.DataFrame(
    [(f"lamp {number}", str(doc), int(doc == number)) for number in range(30) for doc in (number, 39 - number % 5)],
    columns=["query", "doc_id", "relevance"],
)


@pytest.fixture(scope="module")
def shop(make_index):
    documents = {str(number): {"title": f"lamp {number}", "price": number} for number in range(40)}
    return make_index(documents | {"free": {"title": "gift"}})


def check(cluster, index, features, **options):
    result = ltr_plugin.check_features({"features": features}, index=index, cluster=cluster, **options)
    return {feature.name: feature for feature in result.features}


def test_a_check_waits_for_a_slow_reply_longer_than_a_clean_up_does(cluster, shop, monkeypatch):
    monkeypatch.setattr(base, "_CLEANUP_TIMEOUT", Timeout(connect=5, read=1e-6))
    assert not check(cluster, shop, {"title": TITLE})["title"].faults


def test_it_names_each_faulty_feature_and_exits_non_zero(live_cli, shop, tmp_path):
    features = {"title": TITLE, "broken": MALFORMED, "typo": {"match": {"titel": "{{keywords}}"}}}
    (file := tmp_path / "features.json").write_text(json.dumps({"features": features}))
    result = live_cli("features", "check", file, "--index", shop)
    assert result.exit_code == 1
    assert "feature 'broken': the engine refused it: " in result.stdout
    assert "no field 'titel' (did you mean 'title'?)" in result.stdout
    assert json.loads(live_cli("features", "check", file, "--index", shop, "--json").stdout)["faulty"] == [
        "broken",
        "typo",
    ]


def test_it_gives_the_share_and_range(cluster, shop):
    cheap = {"constant_score": {"filter": {"range": {"price": {"lt": 2}}}, "boost": 3}}
    found = check(cluster, shop, {"cheap": cheap}, queries=["0 1 2 3"])["cheap"]
    assert (found.matched, found.minimum, found.maximum, found.faults) == (0.5, 0, 3, [])


def test_it_tries_a_document_that_lacks_the_field(cluster, shop):
    found = check(cluster, shop, {"price": NO_MISSING}, queries=["lamp"])["price"]
    assert (found.fell_back, found.faults) == (1, [])
    assert "1 of 21 documents tried fell back to 0" in found.warnings[0] and "Missing value" in found.warnings[0]


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (script("doc['price'].valeu"), "valeu"),
        (script("-1 - doc['price'].size()"), "negative|non-negative"),
        ({"bool": {"should": [TITLE, script("doc['price'].valeu")]}}, "valeu"),
        ({"match": {"price": "{{keywords}}"}}, "lamp"),
    ],
)
def test_a_feature_that_always_fails_as_written_is_named(cluster, shop, query, reason):
    features = {"title": TITLE, "wrong": query}
    assert re.search(reason, check(cluster, shop, features, queries=["lamp"])["wrong"].faults[0])
    with pytest.raises(ltr_plugin.LtrError, match=f"refused feature 'wrong'.*({reason})"):
        ltr_plugin.log_features(JUDGMENTS[:4], index=shop, featureset={"features": features}, cluster=cluster)


@pytest.mark.backends("plugin")
def test_a_script_feature_gets_numbers_as_numbers_and_ids_as_text(cluster, shop, name, tmp_path):
    def featureset(source):
        scripted = Feature("f", {"lang": "painless", "source": source}, "script_feature", ("scale", "store"))
        return FeatureSet((Feature("price", NO_MISSING), scripted))

    (file := tmp_path / "judgments.csv").write_text("query,doc_id,grade,scale,store\nlamp,4,1,0.5,007\n")
    with pytest.raises(ltr_plugin.LtrError, match=r"refused feature 'f'.*valeu"):
        hand_made(cluster, shop, featureset("doc['price'].valeu * params.scale"), file)
    source = "def id = params.store; params.feature_vector.get('price') * params.scale + id.length()"
    model = hand_made(cluster, shop, featureset(source), file, *steps(1, [5, 5.5]))
    ltr_plugin.upload(model, name, cluster=cluster)
    found = dict(served(cluster, shop, name, "lamp", size=40, scale=0.5, store="007"))
    assert [round(found[doc_id] - found["0"]) for doc_id in "345"] == [0, 1, 2]


@pytest.mark.backends("plugin")
def test_an_earlier_failure_in_the_plugin_does_not_fail_a_log(cluster, shop):
    def featureset(source, *queries):
        scripted = Feature("f", {"lang": "painless", "source": source}, "script_feature")
        return FeatureSet((*(Feature(f"q{place}", query) for place, query in enumerate(queries)), scripted))

    failing, first_pass = featureset("doc['price'].valeu"), ltr_plugin.FirstPass(TITLE)
    logger = FeatureLogger(cluster, indices.describe(cluster, shop), failing, first_pass, as_written=True)
    with logger, cluster.pacer.without_retries(True), pytest.raises(ltr_plugin.LtrError, match="valeu"):
        logger.log([LogRequest({"keywords": "lamp"}, ["1"])] * 20)
    examples = ltr_plugin.log_features(JUDGMENTS, index=shop, featureset=featureset("7", TITLE), cluster=cluster)
    assert set(examples["f"]) == {7}


def test_a_parameter_with_no_value_stops_only_its_feature(cluster, shop):
    found = check(cluster, shop, {"title": TITLE, "brand": {"match": {"title": "{{brand}}"}}})
    assert found["title"].matched == 1 and "'brand'" in found["brand"].warnings[0]


def test_published_feature_sets_get_a_verdict_for_each_feature(cluster, shop, shared_data):
    for file in sorted((shared_data / "featuresets").glob("[bh]*.json")):
        result = ltr_plugin.check_features(file, index=shop, cluster=cluster)
        assert all(each.faults or each.warnings or each.matched is not None for each in result.features)
        if "full" in file.name:
            assert "doesn't support multiple fields" in result.features[0].faults[-1]


def test_logging_names_the_feature_that_the_engine_refuses(cluster, shop):
    features = {"features": {"title": TITLE, "broken": MALFORMED, "all": {"match_all": {}}}}
    with pytest.raises(ltr_plugin.LtrError, match="refused feature 'broken'"):
        ltr_plugin.log_features(JUDGMENTS, index=shop, featureset=features, cluster=cluster)


def test_logging_refuses_a_feature_with_no_field_in_the_index(cluster, shop):
    features = {"features": {"title": TITLE, "typo": {"match": {"titel": "{{keywords}}"}}}}
    with pytest.raises(ltr_plugin.LtrError, match=r"'typo'.*no field 'titel'"):
        ltr_plugin.log_features(JUDGMENTS, index=shop, featureset=features, cluster=cluster)


def test_pull_gives_a_live_model_its_features_back(live_cli, cluster, shop, name, tmp_path):
    featureset = parse_featureset({"features": {"title": TITLE}})
    examples = ltr_plugin.log_features(JUDGMENTS, index=shop, featureset=featureset, cluster=cluster)
    ltr_plugin.upload(ltr_plugin.train(examples), name=name, cluster=cluster)
    live_cli.text("features", "pull", name, "--output", tmp_path / "pulled.yaml")
    assert ltr_plugin.read_featureset(tmp_path / "pulled.yaml").features == featureset.features
    assert "no model or feature set named 'absent'" in live_cli.error("features", "pull", "absent")


@pytest.mark.backends("plugin")
def test_pull_reads_the_store(cluster, name):
    features = [ltr_plugin.Feature("title", TITLE).to_dict()]
    ltr_store.put_featureset(cluster, name, features)
    ltr_store.put_model(cluster, f"{name}-m", features, {"type": "model/linear", "definition": {"title": 1}})
    try:
        for stored in (name, f"{name}-m"):
            assert ltr_plugin.pull_features(stored, cluster=cluster).features[0].template == TITLE
    finally:
        ltr_store.delete(cluster, "featureset", name)
        ltr_store.delete(cluster, "model", f"{name}-m")


def test_costs_cover_each_feature(cluster, shop):
    featureset = parse_featureset({"features": {"title": TITLE, "all": {"match_all": {}}}})
    first_pass, queries = ltr_plugin.FirstPass.over(["title"]), [Query("1", "lamp")]
    costs = measure_costs(cluster, indices.describe(cluster, shop), featureset, first_pass, queries, 30, 0)
    assert list(costs.feature_ms) == ["title", "all"] and costs.queries == 1 and costs.first_pass_ms > 0
    twice = costs.first_pass_ms + costs.rescore_ms + 2 * costs.feature_ms["title"]
    assert costs.search_ms(["title", "title"]) == pytest.approx(twice)
