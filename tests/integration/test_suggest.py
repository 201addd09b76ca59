"""Suggested features, run on a generated index that has every awkward kind of field."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.cluster import indices
from ltr_plugin.core import mustache
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.model import Model
from ltr_plugin.core.queries import always_matching
from ltr_plugin.core.trees import LEAF, Tree, Trees
from ltr_plugin.query.inlining import inlined
from tests.integration.conftest import put_documents

THINGS = ["lamp", "chair", "table", "shelf", "desk", "sofa"]
COLOURS = ["red", "green", "blue", "black", "white"]
PROPERTIES = {
    "title": {"type": "text", "analyzer": "english", "fields": {"raw": {"type": "keyword"}}},
    "heading": {"type": "alias", "path": "title"},
    "plain": {"type": "text", "index_options": "docs"},
    "hidden": {"type": "text", "index": False},
    "maker": {"properties": {"name": {"type": "keyword"}, "founded": {"type": "integer"}}},
    "reviews": {"type": "nested", "properties": {"text": {"type": "text"}, "stars": {"type": "integer"}}},
    "margin": {"type": "double"},
    "stock": {"type": "integer", "index": False},
    "weight": {"type": "float", "doc_values": False},
    "on_sale": {"type": "boolean"},
    "added": {"type": "date"},
    "seen": {"type": "date", "format": "epoch_second", "index": False},
    "checked": {"type": "date", "doc_values": False},
    "stamp": {"type": "long"},
    "product_id": {"type": "long"},
    "page": {"type": "keyword"},
    "serial": {"type": "keyword"},
}


def days_ago(days):
    return (pd.Timestamp.now("UTC") - pd.Timedelta(days=days)).isoformat()


def product(number):
    thing, colour = THINGS[number % 6], COLOURS[number % 5]
    return {
        "title": f"{colour} {thing}" + " with a long tail" * (number % 2),
        "plain": f"{thing} for the home",
        "hidden": thing,
        "maker": {"name": ["Acme", "Bolt & Co", "Crux"][number % 3], "founded": 1990 + number % 7},
        "reviews": [{"text": f"fine {thing}", "stars": 1 + number % 5}, {"text": "poor", "stars": 1}],
        "margin": None if number % 10 == 9 else number - 20.5,
        "stock": number * 3,
        "weight": number / 4,
        "on_sale": None if number % 4 == 3 else number % 2 == 0,
        "added": days_ago(number * 10),
        "seen": 1700000000 + 60 * number,
        "checked": days_ago(number * 10),
        "stamp": 1700000000 + number,
        "product_id": 7000 + number,
        "page": f"https://shop.example/p/{thing}-{number}",
        "serial": f"X{number:05}",
    }


@pytest.fixture(scope="module")
def shop(make_index):
    return make_index({str(number): product(number) for number in range(60)} | {"bare": {"title": "lamp"}}, PROPERTIES)


def suggested(cluster, index, **options):
    return ltr_plugin.suggest_features(index=index, cluster=cluster, **{"max_features": 100} | options)


def values(cluster, index, featureset, text, ids):
    with FeatureLogger(cluster, indices.describe(cluster, index), featureset, FirstPass.over(["title"])) as logger:
        [logged] = logger.log([LogRequest(featureset.values(text, {}), ids)])
    return pd.DataFrame(logged.rows_for(ids), ids, featureset.names)


def test_values_mean_what_their_names_say(cluster, shop):
    featureset = suggested(cluster, shop)
    rows = values(cluster, shop, featureset, "red lamps by acme 1990", ["0", "1", "6", "29", "30", "bare"])
    assert featureset.names[0] == "first_pass" and all(feature.note for feature in featureset.features)
    assert rows["title_words_matched"].tolist() == [2, 0, 1, 0, 2, 1]
    assert rows["margin"].tolist() == [0, 0, 0, 0, 9.5, 0]
    assert rows["margin_below_zero"].tolist() == [20.5, 19.5, 14.5, 0, 0, 0]
    assert rows["margin_present"].tolist() == [1, 1, 1, 0, 1, 0]
    assert rows["stock"].tolist() == [0, 3, 18, 87, 90, 0]
    assert rows["on_sale"].tolist() == [1, 0, 1, 0, 1, 0]
    assert rows["on_sale_false"].tolist() == [0, 1, 0, 1, 0, 0]
    assert rows["reviews_stars"].tolist() == [1, 2, 2, 5, 1, 0]
    assert values(cluster, shop, featureset, "fine lamp", ["0"])["reviews_text_bm25"]["0"] > 0
    assert rows["maker_name_is_acme"].tolist() == [1, 0, 1, 0, 1, 0]
    assert rows["weight_level"]["30"] > rows["weight_level"]["0"] > rows["weight_level"]["bare"]
    if cluster.backend != "client":
        assert rows["query_words"].tolist() == [5] * 6
        assert rows["title_in_query"]["0"] == 1 > rows["title_in_query"]["6"] > 0
        assert rows["maker_name_in_query"].tolist() == [1, 0, 1, 0, 1, 0]
        assert rows["maker_founded_in_query"].tolist() == [1, 0, 0, 0, 0, 0]


def test_dates_are_ages(cluster, shop):
    rows = values(cluster, shop, suggested(cluster, shop), "lamp", ["0", "1", "40", "bare"])
    assert rows["added_recency"].is_monotonic_decreasing and rows["added_recency"].is_unique
    assert rows["added_recency"]["0"] > 0.99 and rows["added_recency"]["bare"] == 0
    assert rows["checked_recency"]["0"] > rows["checked_recency"]["40"] > 0
    # Their epoch seconds, a minute apart, are one float32.
    assert rows["seen_recency"]["1"] > rows["seen_recency"]["0"] > 0


def test_keys_aliases_and_unsearchable_fields_are_left_out(cluster, shop):
    featureset = suggested(cluster, shop)
    assert not [name for name in featureset.names if name.startswith(("product_id", "page", "serial", "stamp"))]
    assert not [name for name in featureset.names if name.startswith(("heading", "hidden", "plain_phrase"))]


def test_each_back_end_gets_only_what_it_can_run(cluster, shop):
    features = suggested(cluster, shop).features
    assert any(feature.plugin_only for feature in features) == (cluster.backend == "plugin")
    assert any("script" in feature.text for feature in features) == (cluster.backend != "client")
    assert "top_terms_4" in next(feature.text for feature in features if feature.name == "title_fuzzy")


@pytest.mark.parametrize("text", ["", "the of", "unseenword", 't-shirt 3.5" a\\b {{x}} c++', "灯 💡", "a" * 3000])
def test_no_text_fails_or_gives_a_wild_value(cluster, shop, text):
    rows = values(cluster, shop, suggested(cluster, shop), text, ["0", "9", "bare"]).to_numpy()
    assert ((rows >= 0) & (rows < 1e6)).all()


def test_a_negative_value_indexed_later_breaks_nothing(cluster, make_index, engine):
    index = make_index({str(number): {"title": f"lamp {number}", "price": number + 0.5} for number in range(5)})
    featureset = suggested(cluster, index)
    put_documents(engine, index, {"odd": {"title": "lamp", "price": [-4, 3]}})
    assert values(cluster, index, featureset, "lamp", ["odd", "2"])["price"].tolist() == [0, 2.5]


@pytest.mark.backends("script", "plugin")
def test_a_wide_index_keeps_the_telling_fields_and_takes_long_queries(cluster, make_index):
    draw = random.Random(0)
    words = [f"word{letter}{other}" for letter in "abcdef" for other in "ghijkl"]
    documents = {
        str(number): {"title": f"{THINGS[number % 6]} {draw.choice(words)}"}
        | {f"t{place}": draw.choice(words) for place in range(300)}
        | {f"n{place}": draw.random() for place in range(699)}
        for number in range(60)
    }
    properties = {name: {"type": "float" if name[0] == "n" else "text"} for name in documents["0"]}
    index = make_index(documents, properties, **{"mapping.total_fields.limit": 2000})
    graded = [(source["title"].split()[0], doc_id, 4 * source["n650"]) for doc_id, source in documents.items()]
    judgments = pd.DataFrame(graded, columns=["query", "doc_id", "relevance"])
    first_pass = FirstPass.over(["title"])
    featureset = ltr_plugin.suggest_features(index=index, judgments=judgments, first_pass=first_pass, cluster=cluster)
    assert len(featureset) == 40 and {"title_bm25", "n650"} <= set(featureset.names)

    long_query = {"keywords": " ".join(words[:24])}
    together = mustache.render(always_matching(", ".join(each.text for each in featureset.features)), long_query)
    assert cluster.search(index, f'{{"query": {together}, "_source": false}}')["hits"]["hits"]


def test_long_queries_get_no_fuzzy_match(cluster, shop):
    text = "which of these lamps would best light a small and rather dark reading corner"
    judgments = pd.DataFrame({"query": text, "doc_id": ["0", "1"], "relevance": [0.85, 0.15]})
    assert "title_fuzzy" not in suggested(cluster, shop, judgments=judgments).names


def test_an_index_without_source(cluster, engine, name):
    mappings = {"_source": {"enabled": False}, "properties": {"title": {"type": "text"}, "price": {"type": "float"}}}
    engine.request("PUT", f"/{name}", {"mappings": mappings})
    try:
        put_documents(engine, name, {"a": {"title": "lamp", "price": -2}, "b": {"title": "desk", "price": 3}})
        assert {"title_bm25", "price", "price_below_zero"} <= set(suggested(cluster, name).names)
    finally:
        engine.request("DELETE", f"/{name}")


def test_the_file_reads_back_and_passes_the_check(live_cli, cluster, shop, tmp_path):
    file = tmp_path / "features.yaml"
    written = live_cli.json("features", "suggest", "--index", shop, "--output", file)
    assert written["backend"] == cluster.backend
    assert ltr_plugin.read_featureset(file) == ltr_plugin.suggest_features(index=shop, cluster=cluster)
    checked = live_cli.json("features", "check", file, "--index", shop)
    assert checked["ok"] and np.all([feature["matched"] is not None for feature in checked["features"]])


def test_an_empty_index_is_refused(engine, make_index):
    index = make_index({"gone": None}, {"title": {"type": "text"}})
    with pytest.raises(ltr_plugin.LtrError, match="no documents"):
        suggested(engine, index)


@pytest.mark.backends("script", "plugin")
def test_every_suggested_feature_is_served_as_it_was_logged(cluster, shop, name):
    featureset = suggested(cluster, shop)
    texts = ["red lamp", "acme desk 1990", "fine sofa with a tail", "blu chiar"]
    judgments = pd.DataFrame({"query": texts, "doc_id": "0", "relevance": 1})
    examples = ltr_plugin.log_features(judgments, index=shop, featureset=featureset, cluster=cluster)
    means = examples[featureset.names].mean().clip(lower=1e-3)
    stumps = [
        Tree([column, LEAF, LEAF], [mean * 1.001, 0, 0], [1, 0, 0], [2, 0, 0], [0, 0, 0.01 + column / 1000], [2, 1, 1])
        for column, mean in enumerate(means)
    ]
    model = Model(Trees(tuple(stumps)), tuple(featureset.names), origin_of(examples))
    predicted = examples.assign(predicted=model.predict(examples[featureset.names].to_numpy("float32")))
    ltr_plugin.upload(model, name=name, cluster=cluster)
    for text, rows in predicted[predicted["rank"] > 0].groupby("query"):
        body = {"id": name, "params": {"keywords": text, "size": 100}}
        served = {hit["_id"]: hit["_score"] for hit in cluster.search(shop, body, template=True)["hits"]["hits"]}
        assert served == pytest.approx(dict(zip(rows["doc_id"], rows["predicted"], strict=True)), abs=1e-4)
    if cluster.backend == "script":
        assert all(inlined(feature) for feature in featureset.features if feature.text.startswith('{"script_score'))


@pytest.mark.backends("script", "plugin")
def test_letters_are_read_from_any_spelling_of_the_source(cluster, engine, make_index):
    properties = {"title": {"type": "text"}, "other": {"type": "object", "enabled": False}}
    index = make_index({"plain": {"title": "Café lamp"}, "far": {"title": "cafélamp"}}, properties)
    decoys = {"other": {"title": "lamp", "list": ["title", {"a": '\\"}],{'}, "\\"]}}
    sources = {
        "escaped": json.dumps(decoys | {"title": 'Caf\u00e9\n"lamp"'}, indent=2),
        "listed": json.dumps({"title": ["desk", None, "café-lamp"]} | decoys),
        "part": json.dumps({"title": "lamp", "other": {"title": "café lamp"}}),
    }
    for doc_id, source in sources.items():
        engine.request("PUT", f"/{index}/_doc/{doc_id}", source.encode(), params={"refresh": "true"})
    featureset = suggested(cluster, index).select(["title_similarity"])
    rows = values(cluster, index, featureset, "café lamp", ["plain", *sources, "far"])
    assert rows["title_similarity"].tolist() == [1, 1, 1, 0.5, 0]


@pytest.mark.backends("script", "plugin")
def test_words_that_many_queries_add_to_a_title_are_left_out(cluster, shop):
    titles = {str(number): product(number)["title"] for number in range(0, 60, 2)}
    graded = [(f"Buy {title} n{doc_id}", doc_id, 1) for doc_id, title in titles.items()]
    graded += [(f"lamp private n{number}", "0", 1) for number in range(5)]
    graded += [(f"lamp m{number}", "6", 1) for number in range(20)]
    featureset = suggested(cluster, shop, judgments=pd.DataFrame(graded, columns=["query", "doc_id", "relevance"]))
    featureset = featureset.select(["query_content_words", "title_similarity"])
    assert [each.template["script_score"]["script"]["params"]["fillers"] for each in featureset.features] == ["buy"] * 2
    assert values(cluster, shop, featureset, "BUY: red-lamp", ["0"]).to_numpy().tolist() == [[1, 2]]
    assert values(cluster, shop, featureset, "buy", ["0"]).to_numpy().tolist() == [[0, 0]]
