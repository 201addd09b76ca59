"""Detection, against stand-ins for clusters that cannot run here."""

import pytest

from ltr_plugin import connect, doctor
from ltr_plugin.core.errors import ClusterError, UnsupportedError
from tests.native_stand_in import LICENSED
from tests.servers import OPENSEARCH, failure, serving


def languages(types=("inline", "stored"), **contexts):
    contexts = {"painless": ["score"], "mustache": ["template"]} | contexts
    listed = [{"language": name, "contexts": each} for name, each in contexts.items() if each is not None]
    return {"types_allowed": types, "language_contexts": listed}


def elasticsearch(number, **more):
    return {"version": {"number": number, **more}}


def expensive(**levels):
    return {level: {"search": {"allow_expensive_queries": value}} for level, value in levels.items()}


def barred(action):
    return failure(403, "security_exception", f"no permissions for [{action}] and User [name=ann]")


def cluster_with(replies):
    usual = {"/": OPENSEARCH, "/_script_language": languages()}

    def answer(request):
        reply = (usual | replies).get(request.path, (400, {"error": "no handler found"}))
        return reply if isinstance(reply, tuple) else (200, reply)

    return serving(answer)


PLUGIN = {"/_ltr": {"stores": {}}}
PAID = {"/": elasticsearch("9.1.0"), "/_xpack": LICENSED}
BASIC = {"license": {"type": "basic", "status": "active"}, "features": {"ml": {"available": False, "enabled": True}}}


@pytest.mark.parametrize(
    ("replies", "backend"),
    [
        ({}, "script"),
        (PLUGIN, "plugin"),
        (PAID | PLUGIN, "plugin"),
        (PAID, "native"),
        (PAID | {"/_xpack": BASIC}, "script"),
        (PAID | {"/_xpack": LICENSED | {"license": {"type": "trial", "status": "expired"}}}, "script"),
        (PAID | {"/_xpack": barred("cluster:monitor/xpack/info")}, "script"),
        (PAID | {"/": elasticsearch("8.11.4")}, "script"),
        (PAID | {"/": elasticsearch("8.11.0", build_flavor="serverless")}, "native"),
        (PAID | {"/_script_language": languages(["stored"])}, "script"),
        (PLUGIN | {"/": elasticsearch("7.17.0")}, "plugin"),
        (PLUGIN | {"/_script_language": languages([])}, "client"),
        ({"/_script_language": languages(["inline"])}, "client"),
        ({"/_script_language": languages(mustache=None)}, "client"),
        ({"/_script_language": languages(painless=["update"])}, "client"),
        ({"/_cluster/settings": expensive(defaults="false")}, "client"),
        ({"/_cluster/settings": expensive(persistent="false", transient="true")}, "script"),
        ({"/_ltr": barred("indices:admin/get")}, "script"),
        ({route: barred("cluster:monitor/main") for route in ("/", "/_nodes", "/_script_language")}, "script"),
        (
            {route: barred("cluster:admin/script") for route in ("/_script_language", "/_scripts/ltr-plugin-probe")},
            "client",
        ),
    ],
)
def test_the_best_back_end_on_offer_is_chosen(replies, backend):
    with cluster_with(replies) as url:
        assert connect(url).backend == backend


@pytest.mark.parametrize(
    ("replies", "engine"),
    [
        ({"/": barred("cluster:monitor/main")}, "OpenSearch (version not shown)"),
        (
            {
                "/": elasticsearch("7.10.2") | {"tagline": "The OpenSearch Project"},
                "/_nodes": {"nodes": {"a": {"version": "2.19.0"}, "b": {"version": "2.9.0"}}},
            },
            "OpenSearch 2.9.0",
        ),
    ],
)
def test_the_engine_is_named_where_its_root_does_not_say(replies, engine):
    with cluster_with(replies) as url:
        assert str(connect(url).engine) == engine


@pytest.mark.parametrize("root", [(200, "<html>"), (200, {"hello": 1}), (404, "Not Found"), (302, "")])
def test_another_kind_of_server_is_said_to_be_one(root):
    with cluster_with({"/": root}) as url, pytest.raises(ClusterError, match="OpenSearch or Elasticsearch.*the URL"):
        str(connect(url).engine)


@pytest.mark.parametrize(
    ("replies", "backend", "reason"),
    [
        (PAID | {"/_xpack": BASIC}, "native", r"licence \(basic, active\) does not cover"),
        ({}, "plugin", "does not have the LTR plugin"),
        ({"/": elasticsearch("7.17.0")}, None, "need Elasticsearch 8.8"),
    ],
)
def test_a_back_end_that_is_not_on_offer_is_refused_with_the_reason(replies, backend, reason):
    with cluster_with(replies) as url, pytest.raises(UnsupportedError, match=reason):
        str(connect(url, backend=backend).backend)


def test_a_403_on_the_plugin_names_the_permission_and_does_not_call_it_absent():
    with cluster_with({"/_ltr": barred("cluster:admin/ltr/featurestore/list")}) as url:
        with pytest.raises(ClusterError, match=r"featurestore/list.*ltr_full_access") as caught:
            str(connect(url).backend)
        found = doctor(cluster=url)
        assert connect(url, backend="script").backend == "script"
    assert "not have the LTR plugin" not in f"{caught.value} {found}"
    assert not found.ok and found.obstacles["script"] is None
    assert [each.missing for each in found.permissions if each.missing] == ["cluster:admin/ltr/featurestore/list"]
