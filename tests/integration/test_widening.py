"""A first pass with more sources of candidates, on a generated index where words miss half of what is relevant."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.api.run.widening import widen
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.connection import path
from ltr_plugin.cluster.vector_fields import PACKED, VectorField
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.setup import Setup
from ltr_plugin.core.user_filters import split_first_pass
from ltr_plugin.evaluation.ceiling import Offer
from ltr_plugin.features.suggest.vectors import similarity
from ltr_plugin.features.widening.offers import MOST_FOR_EXACT_SEARCH, Offers
from ltr_plugin.io.featureset_files import write_featureset
from ltr_plugin.serving.kept_search import KeptSearch
from tests.conftest import Cli
from tests.integration.building import features, hand_made, ids, judged, served, steps
from tests.integration.conftest import put_documents

TOPICS = 40
FIELD = VectorField("embedding", PACKED, TOPICS)
WORDS = {"match": {"title": "{{keywords}}"}}
SHOP = {"term": {"shop": "{{shop}}"}}
SEARCH = """{"query": {"function_score": {"weight": 2, "query": {"bool": {
  "must": {"match": {"title": "{{q}}"}}, "must_not": {"term": {"kind": "hidden"}},
  "filter": [{"term": {"shop": "{{shop}}"}} {{#most}}, {"range": {"price": {"lte": {{most}} }}} {{/most}}]}}}}}"""
FEATURES = features(words=WORDS, cosine=similarity(FIELD, "query_vector"))
# Each topic has these documents in each shop. Only `named` and `noise` have its word, and `noise` is about nothing.
KINDS = ("named", "noise", "synonym", "dear", "hidden")


def word(topic):
    return "".join(np.random.default_rng(topic).choice(list("bcdfghklmnprstvz"), 7))


WORD = word(1)


def vector(topic):
    return np.eye(TOPICS)[topic].tolist()


def document(topic, shop, kind):
    title = f"{word(topic)} thing" if kind in ("named", "noise") else "other thing"
    meaning = {} if kind == "noise" else {"embedding": FIELD.stored(np.add(vector(topic), 0.01 * KINDS.index(kind)))}
    return {"title": title, "shop": shop, "kind": kind, "topic": topic, "price": 9 if kind == "dear" else 1, **meaning}


@pytest.fixture(scope="module")
def index(engine, make_index):
    keywords = {name: {"type": "keyword"} for name in ("shop", "kind")}
    mappings = FIELD.added_to({"mappings": {"properties": {"title": {"type": "text"}, **keywords}}})["mappings"]
    name = make_index({"first": document(0, "c", "hidden")}, mappings["properties"], number_of_shards=2)
    engine.request("PUT", path(name, "_mapping"), {"_meta": mappings["_meta"]})
    places = [(topic, shop, kind) for topic in range(TOPICS) for shop in "ab" for kind in KINDS]
    put_documents(engine, name, {"-".join(map(str, place)): document(*place) for place in places})
    return name


def offers_for(cluster, index, request, documents=1):
    budget = ClauseBudget(cluster, indices.describe(cluster, index), [WORD])
    return Offers(budget, FirstPass.from_dict(request), FEATURES, 20, documents)


def upload_widened(cluster, index, name, request, **options):
    """Both sources, under a model that gives a point for the words and two for the vector."""
    offers = offers_for(cluster, index, request)
    vectors, _, misspellings = offers.all(None)
    sources = [replace(vectors.source, weight=3.0, floor=1.5, shift=1.5), misspellings.source]
    first_pass = offers.first_pass.widened(sources, offers.bounds)
    judgments = judged(WORD, "1-a-synonym", shop="a", query_vector=vector(1))
    trees = [*steps(0, [0.001]), *steps(1, [1.4, 1.5])]
    model = hand_made(cluster, index, FEATURES, judgments, *trees, first_pass=first_pass, window=20)
    ltr_plugin.upload(model, name=name, cluster=cluster, **options)


@pytest.fixture
def name(name, engine):
    yield name
    if any(listed.version.name == name for listed in ltr_plugin.list_models(cluster=engine)):
        ltr_plugin.delete_model(name, everything=True, cluster=engine)


def kinds(hits):
    return [doc_id.removeprefix("1-a-") for doc_id in ids(hits)]


def test_every_filter_binds_every_source(cluster, index, name):
    upload_widened(cluster, index, name, SEARCH)

    def found(text=WORD, **params):
        return kinds(served(cluster, index, name, text, **{"shop": "a", "query_vector": vector(1)} | params))

    assert found() == ["named", "synonym", "dear", "noise"]
    assert found(start=1, size=2) == ["synonym", "dear"]
    assert found(most=5) == found(filter=[{"term": {"price": 1}}]) == ["named", "synonym", "noise"]
    assert found(shop="c") == found("") == []
    assert found(sort=["_score", {"price": "asc"}]) == found()
    assert found(sort=[{"price": "desc"}])[0] == "dear"
    assert sorted(found(WORD[:-1] + "x", query_vector=None)) == ["named", "noise"]
    for vector_of_no_use in (None, [], "text", [1.0, 2.0], ["a"] * TOPICS, [0] * TOPICS):
        assert sorted(found(query_vector=vector_of_no_use)) == ["named", "noise"]
    assert sorted(found(" ".join([WORD, *(f"w{n}" for n in range(1010))]))) == ["named", "noise"]

    params = {"shop": "a", "query_vector": vector(1), "aggs": {"kinds": {"terms": {"field": "kind"}}}}
    params["highlight"] = {"fields": {"*": {}}}
    reply = ltr_plugin.search(WORD, model=name, params=params, cluster=cluster).reply
    assert reply["hits"]["total"]["value"] == len(reply["aggregations"]["kinds"]["buckets"]) == 4


def test_collapsed_with_rules(cluster, index, name):
    request = {"query": {"bool": {"must": WORDS, "filter": SHOP}}, "collapse": {"field": "kind"}}
    rules = [{"exclude": {"term": {"kind": "hidden"}}}, {"bury": {"term": {"kind": "named"}}}]
    upload_widened(cluster, index, name, request, rules=rules)
    hits = served(cluster, index, name, WORD, shop="a", query_vector=vector(1))
    assert kinds(hits) == ["synonym", "dear", "noise", "named"]


def test_no_exact_search_on_a_large_index(engine, index):
    vectors, *_ = offers_for(engine, index, WORDS, MOST_FOR_EXACT_SEARCH + 1).all(None)
    assert isinstance(vectors, Offer) and "exact search is too slow" in vectors.reason


IN_SHOP = {"bool": {"must": WORDS, "filter": SHOP}}
BOUND_TO_THE_SHOP = [
    {"bool": {"should": [IN_SHOP, {"term": {"kind": "{{keywords}}"}}]}},
    {"bool": {"should": [WORDS, SHOP], "minimum_should_match": 2}},
    {"bool": {"must": [WORDS, SHOP], "should": {"span_term": {"title": "{{keywords}}"}}}},
    {"bool": {"must": WORDS, "should": [SHOP, {"match_none": {}}], "minimum_should_match": 1}},
    {"bool": {"filter": SHOP, "should": [WORDS, {"term": {"kind": "dear"}}], "minimum_should_match": 1}},
    {"source": {"query": {"bool": {"must": [WORDS], "filter": [SHOP]}}}, "optional": ["keywords"]},
    {"dis_max": {"queries": [{"constant_score": {"filter": IN_SHOP}}, {"match_none": {}}]}},
    {"boosting": {"positive": IN_SHOP, "negative": {"term": {"kind": "dear"}}, "negative_boost": 0.5}},
    """{"query": { {{^q}} "match_all": {} {{/q}}
      {{#q}} "bool": {"must": {"match": {"title": "{{q}}"}}, "filter": {"term": {"shop": "{{shop}}"}} } {{/q}} }}""",
    """{"query": {"bool": {"should": [{"match_none": {} } {{#shops}},
      {"bool": {"must": {"match": {"title": "{{q}}"}}, "filter": {"term": {"shop": "{{.}}"}} }} {{/shops}}]}} }""",
]


@pytest.mark.parametrize("request_", BOUND_TO_THE_SHOP)
def test_filters_wherever_they_stand(engine, index, request_):
    filters, _ = split_first_pass(FirstPass.from_dict(request_), ("keywords", "q"))

    def passing(shop, shops):
        query = mustache.filled(filters, {"keywords": "x", "q": "x", "shop": shop, "shops": shops})
        return ids((hit["_id"], 0) for hit in engine.search(index, {"query": query, "size": 500})["hits"]["hits"])

    assert [doc_id.split("-")[1] for doc_id in passing("a", ["a"])] == ["a"] * TOPICS * len(KINDS)
    assert passing("none", []) == []


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"query": WORDS, "min_score": 2}, "min_score"),
        ({"function_score": {"query": WORDS, "min_score": 1}}, "min_score"),
        ({"query_string": {"query": "shop:a AND ({{keywords}})", "escape": False}}, "can hold filters"),
        ({"match": {"title": {"query": "{{keywords}} red", "operator": "and"}}}, "more than the text"),
        ({"match": {"title_{{shop}}": "{{keywords}}"}}, "chooses the fields"),
        ({"bool": {"filter": [WORDS, SHOP]}}, "only in filters"),
        ({"range": {"kind": {"gte": "{{keywords}}"}}}, "`range` query"),
    ],
)
def test_filters_that_cannot_be_told_are_refused(request_, cause):
    with pytest.raises(InputError, match=cause):
        split_first_pass(FirstPass.from_dict(request_), ("keywords",))


def judgments_of(**grades):
    rows = [
        (f"q{topic}", word(topic), f"{topic}-a-{kind}", grade, "a", json.dumps(vector(topic)))
        for topic in range(TOPICS)
        for kind, grade in grades.items()
    ]
    return pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance", "shop", "query_vector"])


def test_a_shallow_pool_cannot_tell_and_asks_for_ratings(engine, index):
    pool = judgments_of(named=1, noise=0)
    setup = Setup("x", index, pool, first_pass=FirstPass.from_dict(IN_SHOP), featureset=features(words=WORDS))
    same, (vectors, *_) = widen(setup, engine, indices.describe(engine, index), pool, None)
    assert same is setup and "not known whether it helps" in vectors.reason
    assert {("q1", "1-a-synonym"), ("q1", "1-a-dear")} <= set(vectors.to_rate)


def test_run_keeps_what_helps_and_the_users_search(url, engine, index, name, tmp_path, few_rounds):
    judgments_of(named=1, synonym=1, dear=1, noise=0).to_csv(tmp_path / "judgments.csv", index=False)
    (tmp_path / "search.mustache").write_text(SEARCH)
    write_featureset(features(words=WORDS), tmp_path / "features.yaml")
    cli, folder = Cli({"LTR_URL": url}), tmp_path / "run"
    given = ["--judgments", tmp_path / "judgments.csv", "--first-pass", tmp_path / "search.mustache"]
    given += ["--featureset", tmp_path / "features.yaml"]
    done = cli.json("run", "--widen", "--index", index, "--name", name, "--output", folder, "--time-budget", 0, *given)

    found, (theirs, ours) = done["candidates"], done["comparison"]["systems"]
    recalls = {each["source"]: each["recall"] for each in found["sources"]}
    assert recalls == pytest.approx({"first pass": 1 / 3, "nearest vectors": 1})
    assert [each["source"] for each in found["offers"] if each["kept"]] == ["nearest vectors"]
    assert done["promoted"] and ours["value"] == found["ceiling"] == 1
    assert max(theirs["value"], done["training"]["validation"]["first_pass"]) <= found["sources"][0]["ceiling"] + 1e-6
    assert "Added nearest vectors" in (folder / "report.html").read_text()

    own = FirstPass.from_dict(SEARCH)
    assert FirstPass.read(folder / "first-pass.json") == KeptSearch.of(engine, name).first_pass == own
    assert "cosine" in "".join(done["features"]) and "cosine" not in (folder / "ranker.yaml").read_text()
    offline = ltr_plugin.evaluate(examples=folder / "examples.parquet", model=folder / "model.json")
    assert offline.first_pass["recall@100"] == pytest.approx(1 / 3)

    params = ["--param", "shop=a", "--param", f"query_vector={json.dumps(vector(1))}"]
    why = cli.json("search", WORD, "--model", name, *params, "--why", "1-a-synonym", "--why", "1-b-synonym")["why"]
    assert [each["found_by"] for each in why] == [["nearest vectors"], []]
    assert len(served(engine, index, name, "nonsense", size=100, shop="a", query_vector=[1.0] * TOPICS)) < 10
