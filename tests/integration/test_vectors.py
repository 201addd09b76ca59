"""Embeddings, on the suite's cluster and on a node with the k-NN plugin."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import path
from ltr_plugin.cluster.neighbours import nearest
from ltr_plugin.cluster.vector_fields import META_KEY, vector_fields, vector_type
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import ClusterError, InputError, UnsupportedError
from ltr_plugin.core.examples import feature_matrix
from ltr_plugin.embeddings.encoder import DEFAULT_ENCODER, load_encoder
from ltr_plugin.serving import live
from ltr_plugin.serving.first_pass_arm import first_pass_ranker
from tests.conftest import Cli
from tests.integration import hybrid_shop
from tests.integration.building import features, hand_made, ids, judged, model_on, served, steps
from tests.integration.conftest import put_documents
from tests.maven import KNN_PLUGIN, maven_zip
from tests.nodes import running_node

EVERYTHING = {"bool": {"should": {"match": {"title": "{{keywords}}"}}, "filter": {"match_all": {}}}}
PETS = [
    {"id": "dog", "title": "A puppy", "text": "It barks and fetches sticks."},
    {"id": "car", "title": "A sedan", "text": "Four wheels and an engine."},
    {"id": "soup", "title": "Broth", "text": "Simmer the onions."},
    {"id": "blank"},
]
OWN = {"east": [0.0, 2.0, 0.0], "near": [1, 1, 0], "away": [0.0, -1.0, 0.0], "zero": [0, 0, 0], "none": None}


@pytest.fixture(scope="module")
def knn_url(engine, url):
    if vector_type(engine) == "knn_vector":
        yield url
        return
    with running_node(plugins=[maven_zip(KNN_PLUGIN)]) as own:
        yield own


@pytest.fixture(params=["url", "knn_url"])
def any_url(request, name):
    url = request.getfixturevalue(request.param)
    yield url
    for index in connect(url).request("GET", path(f"{name}*")):
        connect(url).request("DELETE", path(index))


@pytest.fixture
def encoder():
    pytest.importorskip("onnxruntime", reason="the embeddings extra is not installed")
    return load_encoder(DEFAULT_ENCODER)


def similarity_of(index, cluster, **options):
    suggested = ltr_plugin.suggest_features(index=index, first_pass=EVERYTHING, cluster=cluster, **options)
    return suggested.select(name for name in suggested.names if name.endswith("_cosine"))


def logged(featureset, judgments, index, cluster):
    examples = ltr_plugin.log_features(
        judgments, index=index, featureset=featureset, first_pass=EVERYTHING, cluster=cluster
    )
    return dict(zip(examples["doc_id"], feature_matrix(examples, featureset.names)[:, 0].tolist(), strict=True))


def neighbours(cluster, index, field, vector, *filters, k=1):
    """As the engine renders the clause."""
    source = mustache.as_text({"query": nearest(field, "v", k, filters), "_source": False})
    body = {"source": source if cluster.engine.has_probes else mustache.without_probes(source), "params": {"v": vector}}
    return [hit["_id"] for hit in cluster.search(index, body, template=True)["hits"]["hits"]]


def own_documents():
    return [{"id": doc_id, "title": f"lamp {doc_id}", "v": vector} for doc_id, vector in OWN.items()]


def test_embedded_documents_are_ranked_by_meaning(any_url, name, encoder, tmp_path):
    cluster, cli, file = connect(any_url), Cli({"LTR_URL": any_url}), tmp_path / "pets.jsonl"
    file.write_text("\n".join(map(json.dumps, PETS)))
    cli.text("index", file, "--index", name, "--embed", "title,text")
    featureset = similarity_of(name, cluster)
    assert featureset.encoders == {"query_vector": encoder.name} and "@" in encoder.name

    values = logged(featureset, judged("dog", "dog"), name, cluster)
    query = encoder.query("dog")
    for pet in PETS[:3]:
        cosine = np.dot(query, encoder.document(f"{pet['title']}\n{pet['text']}"))
        assert values[pet["id"]] == pytest.approx(1 + cosine, abs=1e-5)
    assert values["blank"] == 0

    trees = steps(0, np.arange(0.9, 1.8, 0.05))
    hand_made(cluster, name, featureset, judged("dog", "dog"), *trees, first_pass=EVERYTHING).save(tmp_path / "m.json")
    shown = cli.text("upload", tmp_path / "m.json", "--name", name)
    assert f"query_vector: required; the query text embedded by {encoder.name}" in shown
    hits = ltr_plugin.search("automobile", model=name, cluster=cluster)
    assert ids(hits)[0] == "car" and ids(hits)[-1] == "blank"
    through_template = served(cluster, name, name, "automobile", query_vector=encoder.query("automobile"))
    assert through_template == [(hit.doc_id, hit.score) for hit in hits]
    assert cli.json("search", "cooking", "--model", name)["hits"][0]["doc_id"] == "soup"
    given = {"query_vector": np.array(query)}
    assert ids(ltr_plugin.search("automobile", model=name, params=given, cluster=cluster))[0] == "dog"
    assert served(cluster, name, name, "automobile", query_vector=[0.5, 0.5]) == served(
        cluster, name, name, "automobile"
    )
    assert ltr_plugin.search("automobile", model=name, params={"query_vector": "unknown"}, cluster=cluster) == hits


def test_an_empty_vector_finds_nothing_on_the_users_own_graph(knn_url, name):
    cluster, graph = (
        connect(knn_url),
        {"type": "knn_vector", "dimension": 3, "method": {"name": "hnsw", "engine": "lucene"}},
    )
    cluster.request("PUT", path(name), {"settings": {"knn": True}, "mappings": {"properties": {"v": graph}}})
    put_documents(cluster, name, {"east": {"v": OWN["east"]}})
    field = vector_fields(indices.describe(cluster, name))["v"]
    assert [neighbours(cluster, name, field, vector) for vector in ([0, 1, 0], [], None)] == [["east"], [], []]
    cluster.request("DELETE", path(name))


def test_own_vectors_with_a_column_of_the_judgments(any_url, name):
    cluster = connect(any_url)
    ltr_plugin.index_documents(own_documents(), name, vector_field="v", cluster=cluster)
    assert vector_fields(indices.describe(cluster, name))["v"].type == vector_type(cluster)
    judgments = judged("lamp", "east", "near", query_vector="[0.0, 3, 0]")
    featureset = similarity_of(name, cluster, judgments=judgments)
    expected = {"east": 2, "near": 1 + 0.5**0.5, "away": 0, "zero": 0, "none": 0}
    assert logged(featureset, judgments, name, cluster) == pytest.approx(expected)
    assert not any(logged(featureset, judgments.assign(query_vector="[0, 0, 0]"), name, cluster).values())

    model = hand_made(cluster, name, featureset, judgments, *steps(0, [0.5, 1.5, 1.9]), first_pass=EVERYTHING)
    ltr_plugin.upload(model, name, cluster=cluster)
    assert ids(served(cluster, name, name, "lamp", query_vector=[0.0, 1.0, 0.0]))[:2] == ["east", "near"]
    assert ids(served(cluster, name, name, "lamp", query_vector=[0, -1, 0]))[0] == "away"
    no_data = served(cluster, name, name, "lamp", query_vector=[0, 0, 0])
    for vector in (None, [1.0], [0, None, 1], "unknown", True):
        assert served(cluster, name, name, "lamp", query_vector=vector) == no_data
        hits = ltr_plugin.search("lamp", model=name, params={"query_vector": vector}, cluster=cluster)
        assert [(hit.doc_id, hit.score) for hit in hits] == no_data
    with pytest.raises(ClusterError, match="has 2 numbers, not 3"):
        logged(featureset, judgments.assign(query_vector="[0, 1]"), name, cluster)
    with pytest.raises(InputError, match="no value for the parameter 'query_vector'"):
        logged(featureset, judgments.assign(query_vector=None), name, cluster)


def test_a_knn_field_that_the_user_made(knn_url, name, encoder, caplog):
    cluster = connect(knn_url)
    properties = {"title": {"type": "text"}, "v": {"type": "knn_vector", "dimension": 384}}
    cluster.request("PUT", path(name), {"mappings": {"properties": properties}})
    vectors = {"dog": encoder.document("dog"), "zero": [0.0] * 384}
    put_documents(cluster, name, {doc_id: {"title": doc_id, "v": vector} for doc_id, vector in vectors.items()})
    assert not ltr_plugin.suggest_features(index=name, cluster=cluster).encoders
    assert "--encoder v=MODEL" in caplog.text
    featureset = similarity_of(name, cluster, encoders={"v": DEFAULT_ENCODER})
    assert logged(featureset, judged("dog", "dog"), name, cluster) == pytest.approx({"dog": 2, "zero": 0})
    with pytest.raises(InputError, match="vector fields of .* are: v"):
        similarity_of(name, cluster, encoders={"title": DEFAULT_ENCODER})
    cluster.request("DELETE", path(name))


def test_an_index_goes_on_being_embedded(any_url, name, encoder):
    cluster = connect(any_url)

    def with_vectors():
        found = indices.documents(cluster, name, [pet["id"] for pet in PETS])
        held = {doc_id for doc_id, source in found.items() if "embedding" in source}
        if field := vector_fields(indices.describe(cluster, name)).get("embedding"):
            assert field.has_graph == (field.type == "knn_vector")
            assert set(neighbours(cluster, name, field, encoder.query("dog"), k=9)) == held
        return held

    ltr_plugin.index_documents(PETS[:1], name, embed=["title"], cluster=cluster)
    ltr_plugin.index_documents(pd.DataFrame(PETS[1:]), name, append=True, cluster=cluster)
    assert with_vectors() == {"dog", "car", "soup"}
    with pytest.raises(InputError, match="--replace"):
        ltr_plugin.index_documents(PETS, name, append=True, embed=["text"], cluster=cluster)
    ltr_plugin.index_documents(PETS[:2], name, replace=True, cluster=cluster)
    assert with_vectors() == {"dog", "car"}
    ltr_plugin.index_documents(PETS, name, replace=True, embed=["text"], cluster=cluster)
    assert with_vectors() == {"dog", "car", "soup"}
    ltr_plugin.index_documents(PETS, name, replace=True, embed=[], cluster=cluster)
    assert not with_vectors()


def test_no_query_vector_fails_the_search_for_neighbours(any_url, name, encoder):
    cluster, dog = connect(any_url), encoder.query("dog")
    ltr_plugin.index_documents(PETS, name, embed=["title", "text"], cluster=cluster)
    field = vector_fields(indices.describe(cluster, name))["embedding"]
    found = neighbours(cluster, name, field, dog)
    assert found[0] == "dog" and len(found) == (1 if field.has_graph else 3)
    assert neighbours(cluster, name, field, dog, {"term": {"id": "soup"}}) == ["soup"]
    odd_items = [[None] * 384, [*dog[:-1], "*/ \n"], [dog]] if cluster.engine.has_probes else []
    for vector in (None, "", "unknown", True, 7, [], [1.0], [*dog, 1], {"a": 1}, *odd_items):
        assert neighbours(cluster, name, field, vector) == []
    assert len(neighbours(cluster, name, field, [0] * 384)) == field.has_graph


def test_an_index_without_a_graph_takes_more_documents_and_gets_one_when_embedded_again(knn_url, name, encoder):
    cluster = connect(knn_url)
    record = {"embedding": {"dimension": 384, "encoder": encoder.name, "sources": ["title"]}}
    as_released = {"embedding": {"type": "knn_vector", "dimension": 384}}
    cluster.request("PUT", path(name), {"mappings": {"properties": as_released, "_meta": {META_KEY: record}}})
    for options in ({"append": True}, {"replace": True}, {"replace": True, "embed": ["title"]}):
        ltr_plugin.index_documents(PETS, name, cluster=cluster, **options)
        field = vector_fields(described := indices.describe(cluster, name))["embedding"]
        assert field.has_graph == ("embed" in options)
        assert neighbours(cluster, name, field, encoder.query("dog"))[0] == "dog"
    cluster.request("DELETE", path(*described.members))


def test_bad_vectors_and_fields_are_named(engine, name, encoder, tmp_path):
    for documents, options, message in [
        (PETS, {"embed": ["titel"]}, "has 'titel' to embed. They have: id, title, text"),
        (PETS, {"vector_field": "title"}, "no list of numbers in 'title'"),
        (own_documents(), {"embed": ["title"], "vector_field": "v"}, "have their own 'v'"),
        (own_documents(), {"vector_field": "v", "mapping": {"v": {"type": "float"}}}, "makes 'v' a float"),
        (own_documents(), {"vector_field": "v", "encoder": DEFAULT_ENCODER}, "gives 384 numbers, but .* 3"),
        (PETS, {"embed": ["title"], "encoder": str(tmp_path)}, "has no onnx/model.onnx"),
    ]:
        with pytest.raises(InputError, match=message):
            ltr_plugin.index_documents(documents, name, cluster=engine, **options)
    assert engine.request("GET", path(name), absent=(404,)) is None
    (file := tmp_path / "own.csv").write_text('id,v\na,"[1, 0]"\nb,[1]\nc,\n')
    result = ltr_plugin.index_documents(file, name, vector_field="v", cluster=engine)
    assert (result.indexed, result.rejections) == (2, [(3, "b", "its 'v' is not a list of 2 numbers")])
    engine.request("DELETE", path(name))


KNN = {"knn": {"v": {"vector": hybrid_shop.VECTOR, "k": 6}}}
WORDS_OR_KNN = {"bool": {"should": [hybrid_shop.WORDS, KNN]}}


@pytest.fixture(scope="module")
def lamps(knn_url):
    cluster, index = connect(knn_url), "ltr-test-hybrid-lamps"
    vector = {"type": "knn_vector", "dimension": 2, "method": {"name": "hnsw", "engine": "lucene"}}
    mappings = {"properties": hybrid_shop.properties(vector)}
    cluster.request("PUT", path(index), {"settings": {"knn": True}, "mappings": mappings})
    put_documents(cluster, index, hybrid_shop.DOCUMENTS)
    yield index
    cluster.request("DELETE", path(index))


@pytest.fixture
def knn_cluster(knn_url, url, backend):
    return connect(knn_url, backend=backend if knn_url == url or backend != "plugin" else "script")


def test_words_and_neighbours_share_the_window(knn_cluster, lamps, name):
    hybrid_shop.upload_by_stars(knn_cluster, lamps, name, WORDS_OR_KNN)
    hybrid_shop.check_served(knn_cluster, lamps, name)
    given = {"query_vector": hybrid_shop.EAST}
    by_relevance = served(
        knn_cluster, lamps, name, "lamp", sort=["_score"], filter={"term": {"colour": "red"}}, **given
    )
    assert ids(by_relevance) == ["red1", "red0"]

    own = knn_cluster.search(lamps, mustache.filled({"query": WORDS_OR_KNN}, given | {"keywords": "lamp"}))
    as_it_was = ltr_plugin.open_ranker(model=name, cluster=knn_cluster).baseline().search("lamp", given)
    assert [(hit.doc_id, hit.score) for hit in as_it_was] == [
        (hit["_id"], hit["_score"]) for hit in own["hits"]["hits"]
    ]


def test_each_part_of_a_hybrid_search_is_a_feature(knn_cluster, lamps, name):
    judgments, options = judged("lamp", "near0", "lamp0"), {"index": lamps, "first_pass": WORDS_OR_KNN}
    with pytest.raises(InputError, match="--encoder v=MODEL, or .* `query_vector` column"):
        ltr_plugin.suggest_features(judgments=judgments, cluster=knn_cluster, **options)
    judgments["query_vector"], names = str(hybrid_shop.EAST), ["first_pass", "first_pass_words", "first_pass_knn"]
    featureset = ltr_plugin.suggest_features(judgments=judgments, cluster=knn_cluster, **options).select(names)
    examples = ltr_plugin.log_features(judgments, featureset=featureset, cluster=knn_cluster, **options)
    whole, words, knn = feature_matrix(examples, names).T
    assert whole == pytest.approx(words + knn) == examples["own_score"].to_numpy()
    assert set(examples["doc_id"][knn > 0]) == {f"near{n}" for n in range(6)}

    ltr_plugin.upload(model_on(examples, *steps(2, [0.5, 0.999])), name, cluster=knn_cluster)
    assert ids(served(knn_cluster, lamps, name, "lamp", query_vector=hybrid_shop.EAST))[0] == "near0"


def test_a_model_keeps_the_filters_of_a_search_pipeline(knn_url, lamps, name):
    cluster, route = connect(knn_url), path("_search", "pipeline", name)
    first_pass = {"query": WORDS_OR_KNN, "search_pipeline": name}
    with pytest.raises(InputError, match=f"pipeline '{name}', which the cluster does not have"):
        hybrid_shop.upload_by_stars(cluster, lamps, name, first_pass)
    cluster.request("PUT", route, {"response_processors": [{"truncate_hits": {"target_size": 1}}]})
    with pytest.raises(UnsupportedError, match="truncate_hits"):
        hybrid_shop.upload_by_stars(cluster, lamps, name, first_pass)
    cluster.request("PUT", route, {"request_processors": [{"filter_query": {"query": {"term": {"stars": 4}}}}]})
    hybrid_shop.upload_by_stars(cluster, lamps, name, first_pass)
    assert ids(served(cluster, lamps, name, "lamp", query_vector=hybrid_shop.EAST)) == ["near1", "near3", "near5"]
    cluster.request("DELETE", route)


def test_the_index_names_the_encoder_of_a_hybrid_search_and_must_keep_its_vectors(knn_url, name, encoder):
    cluster = connect(knn_url)
    ltr_plugin.index_documents(PETS, name, embed=["title"], cluster=cluster)
    first_pass = {"bool": {"should": [hybrid_shop.WORDS, {"knn": {"embedding": {"vector": "{{v}}", "k": 1}}}]}}
    assert ids(ltr_plugin.search("automobile", index=name, first_pass=first_pass, cluster=cluster)) == ["car"]
    title = features(title=hybrid_shop.WORDS)
    model = hand_made(cluster, name, title, judged("dog", "dog"), *steps(0, [0.1]), first_pass=first_pass)
    assert [each["encoder"] for each in ltr_plugin.upload(model, name, cluster=cluster).parameters] == [encoder.name]
    own = partial(first_pass_ranker, cluster, name, *live.resolve(cluster, name))
    assert ids(own().search("automobile")) == ["car"]
    words = own(words_only=True)
    assert (words.inputs.encoders, ids(words.search("automobile")), ids(words.search("puppy"))) == ({}, [], ["dog"])
    with pytest.raises(InputError, match="first pass reads 'embedding' .was knn_vector, now absent"):
        ltr_plugin.index_documents(PETS, name, replace=True, embed=[], cluster=cluster)
    assert ids(ltr_plugin.search("automobile", model=name, cluster=cluster)) == ["car"]
    cluster.request("DELETE", path(name))
