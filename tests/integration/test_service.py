"""`serve` as a process, before a real node. A proxy between them notes requests, and makes faults."""

import gzip
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pytest
import urllib3

import ltr_plugin
from benchmarks.serve import service, steady_load
from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.access import basic_authorization
from ltr_plugin.core.featureset import Feature, FeatureSet
from tests.integration.building import TITLE, features, hand_made, judged, number, steps
from tests.servers import CUT, Faults, failure, forward, serving

pytest.importorskip("uvicorn")

LAMPS = {
    f"d{n}": {"title": "lamp" + " x" * n, "price": n, "brand": "AABBCCDD"[n - 1], "product": f"p{(n + 1) // 2}"}
    for n in range(1, 9)
}
FIELDS = {"brand": {"type": "keyword"}, "product": {"type": "keyword"}}
NO_B = [{"exclude": {"term": {"brand": "B"}}}]
TOKEN = "a-token-for-tests-only"
HTTP = urllib3.PoolManager(maxsize=8, retries=False, timeout=30)


class Service:
    def __init__(self, url, process, proxy):
        self.url, self.process, self.proxy = url, process, proxy

    def post(self, index, name, headers=None, query="", **params):
        body = {"id": name, "params": {"keywords": "lamp", **params}}
        return HTTP.request("POST", f"{self.url}/{index}/_search/template{query}", json=body, headers=headers)

    def ranked(self, index, name, **params):
        """The documents' numbers, and why the search fell back."""
        reply = self.post(index, name, **params)
        assert reply.status == 200, reply.data
        return "".join(hit["_id"][1:] for hit in reply.json()["hits"]["hits"]), reply.headers.get("x-ltr-fallback")

    def get(self, route, headers=None):
        return HTTP.request("GET", self.url + route, headers={"connection": "close", **(headers or {})})

    def stop(self):
        self.process.terminate()
        return self.process.wait(15), self.process.stderr.read()


class Proxy:
    """`fault` may answer a request in the node's place."""

    def __init__(self, url):
        self.url, self.requests, self.fault = url, [], lambda request: None

    def __call__(self, request):
        self.requests.append(request)
        return self.fault(request) or forward(self.url, request)


@contextmanager
def running(url, *options, **env):
    proxy = Proxy(url)
    with serving(proxy) as behind, service("--url", behind, *options, env={"HF_HUB_OFFLINE": "1", **env}) as started:
        yield Service(*started, proxy)


@pytest.fixture(scope="module")
def shared(url):
    with running(url, "--deadline-ms", 20_000) as started:
        yield started


@pytest.fixture(scope="module")
def index(make_index):
    return make_index(LAMPS, FIELDS)


def dearest_first(cluster, index, first_pass=TITLE):
    """The first pass has the opposite order."""
    by_price = features(price=number("price"))
    return hand_made(cluster, index, by_price, judged("lamp", "d1"), *steps(0, range(1, 9)), first_pass=first_pass)


@pytest.fixture(scope="module")
def plain(engine, index):
    first_pass = {"query": {"match": {"title": "{{q}}"}}, "size": "{{limit}}"}
    ltr_plugin.upload(dearest_first(engine, index, first_pass), name := f"{index}-plain", cluster=engine)
    return name


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("params", "query"),
    [
        ({"keywords": "lamp", "from": "2", "size": 3, "_source": ["price"], "user": "ann"}, ""),
        ({"q": "lamp", "limit": 2, "aggs": {"b": {"terms": {"field": "brand"}}}}, "?typed_keys=true&preference=ann"),
        ({"keywords": "lamp", "size": 9, "ids_only": True, "filter": {"term": {"brand": "C"}}}, ""),
        ({"size": 1}, ""),
        ({"keywords": "lamp", "size": 9, "sort": ["no_such_field"]}, ""),
        ({"keywords": "lamp", "size": 9, "from": 20_000}, ""),
    ],
)
def test_the_reply_is_the_engines_own(shared, url, index, plain, params, query):
    ours, own = (
        HTTP.request("POST", f"{base}/{index}/_search/template{query}", json={"id": plain, "params": params})
        for base in (shared.url, url)
    )
    assert ours.status == own.status
    assert ours.json() | {"took": 0} == own.json() | {"took": 0}


def test_all_rules_apply_and_the_fall_back_keeps_what_narrows(shared, cluster, index, name):
    collapsed = {"query": TITLE, "collapse": {"field": "product"}}
    ltr_plugin.upload(dearest_first(cluster, index, collapsed), name, rules=NO_B, cluster=cluster)
    ltr_plugin.upload(
        dearest_first(cluster, index),
        name,
        rules=[{"cap": "brand", "at_most": 1, "in_top": 3, "when": ["lamp"]}],
        cluster=cluster,
    )
    assert shared.ranked(index, f"{name}@v2", size=3) == ("864", None)
    narrowed = {"filter": {"range": {"price": {"gt": 1}}}, "post_filter": {"range": {"price": {"lt": 7}}}}
    assert shared.ranked(index, name, **narrowed) == ("62", None)
    assert shared.post(index, name).json()["hits"]["hits"][0]["matched_queries"] == [f"ltr:{name}@v1"]

    def next_searches(*faults):
        left = iter(faults)
        shared.proxy.fault = lambda sent: index in sent.path and sent.searches and next(left, lambda _: None)(sent)

    shard_lost = partial(Faults(shared.proxy.url).inject, "shard")
    for fault in (lambda _: failure(500, "exception", "no"), shard_lost):
        next_searches(fault)
        assert shared.ranked(index, name, **narrowed) == ("25", "error")
    next_searches(shard_lost, shard_lost)
    reply = shared.post(index, name, **narrowed).json()
    assert (reply["_shards"]["failed"], reply["ltr"]) == (1, {"fallback": True, "reason": "error"})
    assert (
        f'ltr_fallbacks_total{{name="{name}",reason="error",version="{name}@v1"}} 3.0'
        in shared.get("/metrics").data.decode()
    )

    records.delete(cluster, f"{name}@v1")
    time.sleep(0.6)
    assert shared.ranked(index, name, **narrowed) == ("62", None)
    ltr_plugin.delete_model(name, everything=True, cluster=cluster)
    until(lambda: shared.ranked(index, name, **narrowed) == ("25", "no_model"))


def test_no_search_fails_while_models_and_fields_change(shared, cluster, make_index, index, name):
    retyped = make_index(LAMPS, FIELDS | {"price": {"type": "text"}})
    cluster.request("POST", "/_aliases", {"actions": [{"add": {"index": index, "alias": name}}]})
    for _ in range(2):
        ltr_plugin.upload(dearest_first(cluster, name), name, cluster=cluster)
    moves = [{"remove": {"index": index, "alias": name}}, {"add": {"index": retyped, "alias": name}}]

    def comes(*served_by):
        seen = len(outcomes) + 4
        until(lambda: {each.served_by for each in outcomes[seen:]} & set(served_by))

    with steady_load(shared.url, name, name, [{"keywords": "lamp"}] * 3000, 25) as outcomes:
        comes(f"{name}@v1")
        ltr_plugin.promote(f"{name}@v2", cluster=cluster)
        comes(f"{name}@v2")
        ltr_plugin.rollback(name, cluster=cluster)
        comes(f"{name}@v1")
        cluster.request("POST", "/_aliases", {"actions": moves})
        comes(f"{name}@v1", "error")
        ltr_plugin.delete_model(name, everything=True, cluster=cluster)
        comes("no_model")
    assert all(each.served_by for each in outcomes)


def test_a_connection_that_is_cut_does_not_cost_the_model(shared, index, plain):
    assert shared.ranked(index, plain) == ("87654321", None)
    cuts = iter([CUT])
    shared.proxy.fault = lambda request: request.path.endswith("/template") and next(cuts, None)
    assert shared.ranked(index, plain) == ("87654321", None)
    assert next(cuts, None) is None


def test_a_name_whose_templates_are_gone_is_served_from_its_record(shared, engine, index, name):
    shared.proxy.fault = lambda request: name in request.path and failure(503, "exception", "not yet")
    ltr_plugin.upload(dearest_first(engine, index), name, cluster=engine)
    for template in (name, f"{name}@v1"):
        scripts.delete(engine, template)
    shared.proxy.fault = lambda request: None
    assert shared.ranked(index, name) == ("12345678", "error")


def test_a_failed_embedding_gives_the_first_pass(shared, engine, index, name, tmp_path):
    script = {"source": "params.v[0]", "params": {"v": "{{#toJson}}v{{/toJson}}"}}
    near = FeatureSet((Feature("near", {"script_score": {"query": {"match_all": {}}, "script": script}}),))
    near = replace(near, encoders={"v": str(tmp_path)})
    client = ltr_plugin.connect(engine, backend="client")
    model = hand_made(client, index, near, judged("lamp", "d1", v="[1.0]"), *steps(0, [1]))
    ltr_plugin.upload(model, name, rules=NO_B, cluster=client)
    assert shared.ranked(index, name) == ("125678", "embedding")
    assert shared.ranked(index, name, v=[1.0]) == ("125678", None)


def test_it_follows_an_experiment(shared, engine, index, name):
    ltr_plugin.upload(dearest_first(engine, index), name, cluster=engine)
    ltr_plugin.start_experiment(name, interleave=True, cluster=engine)
    until(lambda: "ltr" in shared.post(index, name, user="ann").json())
    library = ltr_plugin.search("lamp", model=name, user="ann", cluster=engine).reply
    reply = shared.post(index, name, user="ann").json()
    assert [hit.pop("matched_queries") for hit in reply["hits"]["hits"]] == [[f"ltr:{name}@e1"]] * 8
    assert reply.keys() - {"ltr"} == shared.post(index, name).json().keys()
    assert reply | {"took": 0, "status": 0} == library | {"took": 0, "status": 0}
    assert shared.ranked(index, f"{name}@e1-first-pass") == ("12345678", None)
    assert {hit["ltr"]["team"] for hit in library["hits"]["hits"]} == {"first-pass", f"{name}@v1"}
    assert shared.ranked(index, name) == ("87654321", None)
    faults = iter([failure(500, "exception", "no")])
    shared.proxy.fault = lambda sent: index in sent.path and sent.searches and next(faults, None)
    assert shared.ranked(index, name, user="ann") == ("12345678", "arm")
    assert f'reason="arm",version="{name}@e1"}} 1.0' in shared.get("/metrics").data.decode()
    ltr_plugin.stop_experiment(name, cluster=engine)
    until(lambda: "ltr" not in shared.post(index, name, user="ann").json())


def test_nothing_else_reaches_the_cluster(shared, engine, index, plain, name):
    scripts.put_template(engine, name, '{"query": {"match_all": {}}}')
    route, call = f"/{index}/_search/template", {"id": plain, "params": {"keywords": "lamp"}}
    lookup = {"terms": {"brand": {"index": records.INDEX, "id": "x", "path": "name"}}}
    packed = gzip.compress(b" " * 2**21)
    refused = [
        (404, f"/{index}/_search", call, {}),
        (404, f"/{records.INDEX}/_search/template", call, {}),
        (404, f"/{index},other/_search/template", call, {}),
        (404, route, {"id": name}, {}),
        (404, route, {"id": "../_search"}, {}),
        (400, route, call | {"source": {"query": {"match_all": {}}}}, {}),
        (400, route + "?index=other", call, {}),
        (400, route, {"id": plain, "params": {"own_query": {"match_all": {}}}}, {}),
        (400, route, {"id": plain, "params": {"filter": "text"}}, {}),
        (403, route, {"id": plain, "params": {"filter": [lookup]}}, {}),
        (400, route, b'{"id": ' + b"[" * 50_000, {}),
        (413, route, b"", {"content-length": str(2**21)}),
        (413, route, packed, {"content-encoding": "gzip"}),
        (400, route, b"", {"x-long": "x" * (2**16 + 1)}),
        (406, route, call, {"content-type": "text/plain"}),
        (403, route, call, {"origin": "https://shop.example"}),
        (403, route, call, {"es-security-runas-user": "ann"}),
        (404, route, {"id": f"{plain}@01"}, {}),
        (403, route, call, {"host": "shop.example:9280"}),
    ]
    shared.proxy.requests.clear()
    for status, target, body, headers in refused:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        reply = HTTP.request(
            "POST", shared.url + target, body=data, headers={"content-type": "application/json"} | headers
        )
        assert reply.status == status, (target, reply.data)
    assert {each.path for each in shared.proxy.requests if each.searches} <= {f"/{records.INDEX}/_search"}
    assert name not in shared.get("/metrics").data.decode()
    scripts.delete(engine, name)


def test_each_search_carries_its_callers_credentials_and_a_stall_holds_nothing_up(url, index, plain):
    own, passwords = basic_authorization("service", "its-password"), ["ann-password", "bob-password"]
    callers = [basic_authorization("user", password) for password in passwords]
    options = "--name", plain, "--pass-credentials", "--deadline-ms", 1500, "--timeout-seconds", 600
    with running(url, *options, LTR_USER="service", LTR_PASSWORD="its-password") as started:
        proxy, released = started.proxy, threading.Event()
        proxy.fault = lambda request: request.headers["authorization"] not in (own, *callers) and (401, "No")
        assert (
            started.post(index, plain).status == started.post(index, plain, {"authorization": "Basic x"}).status == 401
        )
        with ThreadPoolExecutor(4) as pool:
            sent = pool.map(
                lambda each: started.post(index, plain, {"authorization": each}, keywords=each), callers * 8
            )
            assert {reply.status for reply in sent} == {200}
        searches = [each for each in proxy.requests if each.path.startswith(f"/{index}/")]
        assert len(searches) >= 17
        assert all(each.headers["authorization"].encode() in each.body for each in searches[1:])

        signed = {"authorization": callers[0]}
        proxy.fault = lambda request: request.path.endswith("/template") and released.wait(60) and (503, "")
        assert started.ranked(index, plain, headers=signed, keywords="lamp private") == ("12345678", "deadline")
        proxy.fault = lambda request: released.wait(60) and (503, "")
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(started.post, index, plain, signed, keywords="last")
            until(lambda: any(b"last" in each.body for each in proxy.requests))
            assert started.get("/health").status == 200
            shown = started.get("/metrics").data.decode()
            code, log = started.stop()
            released.set()
            assert (code, waiting.result().status) == (0, 503)
    assert "falls back on first-pass: deadline" in log and "Traceback" not in log
    assert not [secret for secret in ("private", own[6:], callers[0][6:], *passwords) if secret in log + shown]


def test_workers_share_their_counts_behind_a_token(url, index, plain):
    with running(url, "--name", plain, "--workers", 2, "--deadline-ms", 20_000, LTR_SERVE_TOKEN=TOKEN) as started:
        bearer = {"authorization": f"Bearer {TOKEN}", "connection": "close"}
        until(lambda: started.get("/ready").status == 200)
        assert (
            started.get("/metrics").status == started.post(index, plain, {"authorization": "Bearer no"}).status == 401
        )
        assert started.post(index, plain, {"authorization": basic_authorization("any", TOKEN)}).status == 200
        with ThreadPoolExecutor(4) as pool:
            assert set(pool.map(lambda _: started.post(index, plain, bearer).status, range(29))) == {200}
        for _ in range(4):
            shown = started.get("/metrics", bearer).data.decode()
            assert re.findall(r'ltr_searches_total\{.*outcome="model".*\} (.*)', shown) == ["30.0"]
        assert not any(each.headers["authorization"] for each in started.proxy.requests)
        assert started.stop() == (0, "")


def test_it_does_not_start_open_to_other_machines(cli, url):
    elsewhere = "serve", "--url", url, "--host", "0.0.0.0"
    assert "LTR_SERVE_TOKEN" in cli.error(*elsewhere)
    assert "asks for no credentials" in cli.error(*elsewhere, "--pass-credentials")
