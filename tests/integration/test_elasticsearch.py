"""Real Elasticsearch 8.19 with TLS, client certificates and users. It has no scripts, so the back end is `client`."""

import traceback
from urllib.parse import quote

import pytest
from elasticsearch import Elasticsearch
from pandas.testing import assert_frame_equal

import ltr_plugin
from ltr_plugin import connect
from ltr_plugin.api.search import search
from ltr_plugin.api.upload import upload
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Search, path
from ltr_plugin.cluster.neighbours import nearest
from ltr_plugin.cluster.vector_fields import vector_fields
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.embeddings.encoder import load_encoder
from tests import generated_shop as shop
from tests.conftest import Cli
from tests.elasticsearch_node import PASSWORD, TOKEN, elasticsearch
from tests.forward_proxy import forget_proxies, forward_proxy
from tests.integration import hybrid_shop
from tests.integration import test_client_collapse as adverts
from tests.integration.building import ids
from tests.integration.conftest import put_documents

INDEX = "ltr-test-shop"


@pytest.fixture(scope="module")
def secured():
    with elasticsearch() as node:
        admin = signed_in(node, "admin")
        admin.request("PUT", path(INDEX), {"mappings": {"properties": shop.PROPERTIES}})
        put_documents(admin, INDEX, shop.DOCUMENTS)
        yield node


def signed_in(node, user):
    return connect(**vars(node), user=user, password=PASSWORD)


@pytest.fixture(scope="module")
def examples(secured):
    return shop.logged(signed_in(secured, "admin"), INDEX, 10)


def test_from_judgments_to_a_live_model_with_the_password_in_the_url_and_in_no_output(secured, tmp_path):
    url = secured.url.replace("://", f"://admin:{quote(PASSWORD, safe='')}@")
    cli = Cli(secured.env() | {"LTR_URL": url, "LTR_CACHE_DIR": str(tmp_path / "cache")})
    examples, judgments, report = (tmp_path / name for name in ("examples.parquet", "judgments.csv", "report.html"))
    commands = [
        ["doctor", "--index", INDEX],
        ["log-features", "--index", INDEX, *shop.write_inputs(tmp_path), "--output", examples],
        ["train-upload", examples, "--name", "shop", "--param", "rounds=30"],
        ["models", "verify", "shop"],
        ["search", "w1 w2", "--index", INDEX, "--model", "shop", "--explain"],
        ["compare", "first-pass", "shop", "--judgments", judgments, "--index", INDEX, "--report", report],
    ]
    results = [cli(*command) for command in commands]
    for result in results:
        assert result.exit_code == 0 and "client" in result.output, result.output
    assert "Elasticsearch 8.19" in results[0].stdout and "it has no Mustache" in results[0].stdout
    live = ["evaluate", "--judgments", judgments, "--index", INDEX]
    assert cli.json(*live, "--model", "shop")["metrics"]["ndcg@10"] > cli.json(*live)["metrics"]["ndcg@10"] + 0.1
    written = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(b"s3cret" in data for data in [*written, *(result.output.encode() for result in results)])


def test_the_users_own_client_works_in_place_of_a_url(secured, examples):
    files = {"ca_certs": secured.ca_cert, "client_cert": secured.client_cert, "client_key": secured.client_key}
    client = Elasticsearch(secured.url, basic_auth=("admin", PASSWORD), **{k: str(v) for k, v in files.items()})
    assert_frame_equal(shop.logged(client, INDEX, 10), examples)
    assert upload(shop.sharp_model(examples), "own-client", cluster=client).is_live
    assert len(search("w1 w2", model="own-client", cluster=client)) == 10
    with pytest.raises(ClusterError, match=r"no such index \[absent\]"):
        search("w1 w2", index="absent", cluster=client)


def test_the_elasticsearch_client_carries_the_requests_through_a_tunnel(secured, examples, monkeypatch):
    forget_proxies(monkeypatch)
    with forward_proxy(secured.url, "pat:pr0xy-word") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("://", "://pat:pr0xy-word@"))
        cluster = signed_in(secured, "admin")
        assert_frame_equal(shop.logged(cluster, INDEX, 10), examples)
        assert upload(shop.sharp_model(examples), "tunnel", cluster=cluster).is_live
        assert len(search("w1 w2", model="tunnel", cluster=cluster)) == 10
        stats = cluster.request("GET", "/_nodes/stats/http")["nodes"].popitem()[1]
    assert {(method, f"https://{target}") for method, target, _ in proxy.seen} == {("CONNECT", secured.url)}
    agents = {each.get("agent", "").partition("/")[0] for each in stats["http"]["clients"]}
    assert "elastic-transport-python" in agents and "opensearch-py" not in agents


def test_users_with_no_cluster_privilege_log_upload_and_search(secured, examples):
    logged = shop.logged(signed_in(secured, "reader"), INDEX, 10, cache=True)
    assert_frame_equal(logged, examples)
    model = shop.sharp_model(logged)
    with pytest.raises(ClusterError, match=r"lacks a permission.*ltr-plugin-models.*doctor"):
        upload(model, "few-rights", cluster=signed_in(secured, "reader"))
    assert upload(model, "few-rights", cluster=signed_in(secured, "uploader")).is_live
    best = search("w1 w2", model="few-rights", cluster=signed_in(secured, "admin"))[0]
    assert best.doc_id in Cli(secured.env("searcher")).text(
        "search", "w1 w2", "--index", INDEX, "--model", "few-rights"
    )


def test_doctor_names_each_missing_permission(secured):
    assert ltr_plugin.doctor(INDEX, cluster=signed_in(secured, "uploader")).ok
    result = Cli(secured.env("reader"))("doctor", "--index", INDEX)
    assert result.exit_code == 1
    for words in ("indices:data/read/get (privilege read)", "privilege write", "cluster:admin/script/*"):
        assert words in result.stdout


def test_a_bearer_token_signs_in(secured):
    assert (
        connect(**vars(secured), token=TOKEN).request("GET", "/_security/_authenticate")["username"] == "elastic/kibana"
    )


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"password": "wrong-s3cret"}, "did not accept the credentials"),
        ({"user": None, "token": "wrong-s3cret"}, "did not accept the credentials"),
        ({"user": None}, "wants credentials. Set LTR_USER"),
        ({"ca_cert": None}, "not trusted.*--ca-cert"),
        ({"client_cert": None, "client_key": None}, "--client-cert"),
    ],
)
def test_a_refused_connection_says_what_to_set(secured, changes, advice):
    with pytest.raises(ClusterError, match=advice) as caught:
        str(connect(**vars(secured) | {"user": "admin", "password": PASSWORD} | changes).engine)
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_the_certificate_must_name_the_host_unless_insecure(secured):
    elsewhere = vars(secured) | {"url": secured.url.replace("127.0.0.1", "localhost"), "token": TOKEN}
    with pytest.raises(ClusterError, match="not trusted.*localhost"):
        connect(**elsewhere).request("GET", "/_security/_authenticate")
    result = Cli(secured.env("admin") | {"LTR_CA_CERT": ""})("doctor", "--insecure")
    assert result.exit_code == 0 and "certificate is not checked" in result.stderr


def test_the_library_collapses_and_sorts(secured):
    admin, index = signed_in(secured, "admin"), "ltr-test-adverts"
    admin.request(
        "PUT", path(index), {"settings": {"number_of_shards": 3}, "mappings": {"properties": adverts.PROPERTIES}}
    )
    put_documents(admin, index, adverts.ADVERTS)
    ranker = adverts.uploaded(admin, index, "adverts", adverts.COLLAPSING | {"sort": ["_score", "pay"]})
    inner, groups = adverts.check_pages(ranker, adverts.by_model(adverts.MATCHES))
    assert inner == [group[:3] for group in groups]
    adverts.check_pages(ranker, adverts.MATCHES[::-1], {"sort": "views"})


def test_a_top_level_knn_is_served_as_a_query_and_compared_as_it_was(secured, name):
    admin, vector = signed_in(secured, "admin"), {"type": "dense_vector", "dims": 2, "index_options": {"type": "hnsw"}}
    admin.request("PUT", path(name), {"mappings": {"properties": hybrid_shop.properties(vector)}})
    put_documents(admin, name, hybrid_shop.DOCUMENTS)
    knn = {"field": "v", "query_vector": hybrid_shop.VECTOR, "k": 6, "num_candidates": 50}
    first_pass, given = {"query": hybrid_shop.WORDS, "knn": knn}, {"query_vector": hybrid_shop.EAST}
    hybrid_shop.upload_by_stars(admin, name, name, first_pass)
    hybrid_shop.check_served(admin, name, name)

    own = admin.search(name, mustache.filled(first_pass, given | {"keywords": "lamp"}))["hits"]["hits"]
    as_it_was = ltr_plugin.open_ranker(model=name, cluster=admin).baseline()
    assert [(hit.doc_id, hit.score) for hit in as_it_was.search("lamp", given)] == [
        (h["_id"], h["_score"]) for h in own
    ]
    assert ids(as_it_was.search("lamp", given | {"filter": {"term": {"colour": "red"}}})) == ["red0", "red1"]


def test_embedded_documents_get_a_graph(secured, name):
    pytest.importorskip("onnxruntime", reason="the embeddings extra is not installed")
    admin, pets = signed_in(secured, "admin"), [{"id": word, "title": word} for word in ("dog", "car")]
    ltr_plugin.index_documents([*pets, {"id": "blank"}], name, embed=["title"], cluster=admin)
    field = vector_fields(indices.describe(admin, name))["embedding"]
    puppy = load_encoder(field.encoder).query("puppy")

    def found(vector, *filters):
        body = mustache.render({"query": nearest(field, "v", 1, filters)}, {"v": vector})
        return [hit["_id"] for hit in admin.search(name, Search(body))["hits"]["hits"]]

    assert (found(puppy), found(puppy, {"term": {"id": "car"}})) == (["dog"], ["car"])
    assert found(None) == found([]) == found([1.0]) == [] and len(found([0] * 384)) == 1
