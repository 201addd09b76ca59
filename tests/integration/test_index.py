"""`index` and `judgments check --index`."""

import json

import pytest

from ltr_plugin.cluster import bulk
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import describe, documents
from ltr_plugin.core.errors import InputError
from ltr_plugin.pipeline.index import index_documents
from tests.conftest import Cli

PRICES = {"properties": {"price": {"type": "float"}}}


def indices_like(engine, name):
    return list(engine.request("GET", path(f"{name}*")))


@pytest.fixture
def index(engine, name):
    yield name
    for made in indices_like(engine, name):
        engine.request("DELETE", path(made))


@pytest.fixture
def cli(url):
    return Cli({"LTR_URL": url})


def test_rejected_documents_are_reported_and_an_index_is_never_replaced_unasked(cli, engine, index, tmp_path):
    (tmp_path / "d.csv").write_text("id,title,price\n007,lamp,2.5\n\n8,desk,cheap\n,chair,1\n")
    (tmp_path / "m.json").write_text(json.dumps(PRICES))
    command = ["index", tmp_path / "d.csv", "--index", index, "--mapping", tmp_path / "m.json"]
    result = cli(*command, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["indexed"]) == (1, 1)
    assert [(each["line"], each["id"]) for each in report["rejections"]] == [(4, "8"), (5, None)]
    assert "price" in report["rejections"][0]["reason"]
    assert describe(engine, index).shards == 1
    assert "--replace" in cli.error(*command)
    assert "is as it was" in cli.error(*command, "--replace")
    assert indices_like(engine, index) == [index]
    assert cli.json(*command, "--replace", "--allow-rejected")["indexed"] == 1


def test_replace_append_and_failures(engine, index):
    def failing():
        yield from ({"id": number} for number in range(200))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index_documents(failing(), index, cluster=engine)
    with pytest.raises(InputError, match="None was indexed"):
        index_documents([{"id": 1, "price": "x"}], index, mapping=PRICES, cluster=engine)
    assert indices_like(engine, index) == []
    index_documents([{"id": "a"}], index, mapping={"aliases": {f"{index}-live": {}}}, cluster=engine)
    with pytest.raises(KeyboardInterrupt):
        index_documents(failing(), index, replace=True, cluster=engine)
    assert list(documents(engine, index, ["a", "1"])) == ["a"]
    with pytest.raises(InputError, match="is an alias"):
        index_documents([{"id": "x"}], f"{index}-live", replace=True, cluster=engine)
    for doc_id in "bc":
        index_documents([{"id": doc_id}], index, replace=True, cluster=engine)
    index_documents([{"id": "d"}], index, append=True, cluster=engine)
    assert sorted(documents(engine, f"{index}-live", list("abcd"))) == ["c", "d"]
    assert len(indices_like(engine, index)) == 1


def test_the_last_of_an_id_stays_and_fractions_survive_a_whole_first_value(engine, index, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_DOCUMENTS", 1)
    rows = [{"id": "a", "rating": 7}, *({"id": "b", "rating": 6 + tenth / 10} for tenth in range(9))]
    result = index_documents(rows, index, cluster=engine)
    assert (result.indexed, result.repeated) == (2, 8)
    assert engine.search(index, {"query": {"term": {"rating": 6.8}}})["hits"]["total"]["value"] == 1


def test_only_the_documents_that_met_a_full_queue_are_sent_again(engine, index):
    sent = []

    class Busy:
        label = "a busy cluster"

        def send(self, method, route, params, body, content_type):
            status, reply = engine.transport.send(method, route, params, body, content_type)
            if route.endswith("_bulk"):
                reply = json.loads(reply)
                sent.append(len(reply["items"]))
                if len(sent) == 1:
                    reply["items"][1] = {"index": {"status": 429, "error": {"reason": "queue full"}}}
            return status, reply

    result = index_documents([{"id": doc_id} for doc_id in "abc"], index, cluster=Cluster(Busy()))
    assert (sent, result.indexed, result.repeated) == ([3, 1], 3, 0)


def test_check_finds_absent_ids_and_the_judged_share(cli, make_index, tmp_path):
    index = make_index({doc_id: {"title": "lamp"} for doc_id in "abcd"}, {"title": {"type": "text"}})
    (tmp_path / "j.csv").write_text("query,doc_id,grade\nlamp,a,1\nlamp,b,0\nlamp,gone,2\nred lamp,a,1\n")
    report = cli.json("judgments", "check", tmp_path / "j.csv", "--index", index)
    assert (report["absent_ids"], report["judged_share"]) == (["gone"], 3 / 8)


def test_the_engine_takes_a_written_rank_eval_body(cli, engine, make_index, tmp_path):
    if not any(module["name"] == "rank-eval" for module in _modules(engine)):
        pytest.skip("this engine has no rank-eval module")
    index = make_index({"a": {"title": "lamp"}, "b": {"title": "desk"}})
    (tmp_path / "j.csv").write_text("query,doc_id,grade\nlamp,a,1\nlamp,b,0\n")
    cli.text("judgments", "convert", tmp_path / "j.csv", tmp_path / "e.json", "--to", "rank_eval", "--index", index)
    assert engine.request("POST", path(index, "_rank_eval"), (tmp_path / "e.json").read_bytes())["metric_score"] == 1


def _modules(engine):
    return next(iter(engine.request("GET", "/_nodes/plugins")["nodes"].values()))["modules"]
