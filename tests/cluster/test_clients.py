"""Which maker's client carries a request, and how: proxies, trust, redirects and several nodes.

Real nodes behind a proxy are in integration/test_proxy.py and integration/test_elasticsearch.py.
"""

import base64
import logging
import ssl
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import quote

import pytest
import trustme
from elasticsearch import Elasticsearch
from opensearchpy import OpenSearch

from ltr_plugin import connect
from ltr_plugin.cluster.addresses import parse_address
from ltr_plugin.cluster.clients.proxies import proxy_for
from ltr_plugin.core.errors import ClusterError, InputError
from tests.forward_proxy import forget_proxies, forward_proxy
from tests.servers import ELASTICSEARCH, OPENSEARCH, everything_shown, serving

WHOLE = {"hits": {"hits": []}}
PASSWORD = "Zq7/x€K@v9-Tp4"
CLIENTS = {"opensearch-py": OPENSEARCH, "elastic-transport": ELASTICSEARCH}


class Engine:
    """A stand-in for one engine. It keeps each request, and gives `reply` to all but the one for its root."""

    def __init__(self, client):
        self.client, self.requests, self.reply = client, [], (200, WHOLE)

    def __call__(self, request):
        self.requests.append(request)
        return (200, CLIENTS[self.client]) if request.path.endswith("/") else self.reply


@pytest.fixture(autouse=True)
def no_earlier_proxies(monkeypatch):
    forget_proxies(monkeypatch)


@pytest.fixture(params=CLIENTS)
def engine(request):
    return Engine(request.param)


@pytest.fixture(params=["direct", "proxied"])
def reached(request, monkeypatch):
    """Serves, with or without a proxy in between: each client has another kind of connection for it."""
    with ExitStack() as stack:

        def serve(answer, tls=None):
            url = stack.enter_context(serving(answer, tls))
            if request.param == "proxied":
                monkeypatch.setenv("HTTPS_PROXY" if tls else "HTTP_PROXY", stack.enter_context(forward_proxy(url)).url)
            return url

        yield serve


@pytest.fixture
def authority(tmp_path):
    """A server's TLS context, and the file of its authority."""
    issuer, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1", "search.invalid").configure_cert(tls)
    issuer.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tls, tmp_path / "ca.pem"


def with_login(url, password=PASSWORD):
    return url.replace("://", f"://pat:{quote(password, safe='')}@")


def test_requests_finds_the_engine_and_its_makers_client_does_the_rest(engine, reached):
    cluster = connect(reached(engine) + "/prefix", token="made-up")
    assert cluster.search("a b", {"q": "é"}, {"timeout": "5s"}) == WHOLE
    assert cluster.engine.version
    root, search = engine.requests
    assert (root.target, search.target) == ("/prefix/", "/prefix/a%20b/_search?timeout=5s")
    assert root.headers["user-agent"].startswith("python-requests")
    assert search.headers["user-agent"].startswith(engine.client)
    assert root.headers["authorization"] == search.headers["authorization"] == "Bearer made-up"
    assert (search.body, search.headers["content-type"]) == ('{"q":"é"}'.encode(), "application/json")
    assert isinstance(cluster.transport.send("GET", "/shop", {}, None, "application/json")[1], bytes)


def test_only_the_needed_client_is_imported(engine):
    code = "import sys; from ltr_plugin import connect; connect(sys.argv[1]).search('shop', {}); print(*sys.modules)"
    with serving(engine) as url:
        imported = subprocess.run([sys.executable, "-c", code, url], capture_output=True, text=True, check=True).stdout
    needed = "opensearchpy" if engine.client == "opensearch-py" else "elastic_transport"
    assert {"opensearchpy", "elastic_transport", "elasticsearch"} & set(imported.split()) == {needed}


def test_a_busy_gateway_does_not_decide_the_client():
    engine, busy = Engine("elastic-transport"), [(503, "later")]
    with serving(lambda request: busy.pop() if busy else engine(request)) as url:
        connect(url).search("shop", {})
    assert engine.requests[-1].headers["user-agent"].startswith("elastic-transport")


def test_a_netrc_file_gives_no_credentials(engine, reached, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login other password other-password\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    url = reached(engine)
    connect(url, api_key="made-up").search("shop", {})
    connect(url).search("shop", {})
    assert [each.headers["authorization"] for each in engine.requests] == ["ApiKey made-up"] * 2 + [None] * 2


@pytest.mark.parametrize("at_root", [False, True])
def test_a_redirect_is_not_followed(engine, reached, at_root):
    redirect = b"HTTP/1.1 307 x\r\nlocation: /elsewhere\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"
    engine.reply = redirect
    url = reached(lambda request: (engine(request), redirect)[at_root])
    with pytest.raises(ClusterError, match="a redirect, which is not followed"):
        connect(url, token="made-up").search("shop", {})
    assert [each.path for each in engine.requests] == ["/", "/shop/_search"]


def test_the_given_authority_is_the_only_one_trusted(engine, reached, authority, tmp_path, monkeypatch):
    tls, ca_cert = authority
    url = reached(engine, tls)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ca_cert))
    with pytest.raises(ClusterError, match="not trusted"):
        connect(url).search("shop", {})
    assert connect(url, insecure=True).search("shop", {}) == WHOLE
    cluster = connect(url, ca_cert=ca_cert)
    assert cluster.search("shop", {}) == WHOLE
    assert len(cluster.transport.endpoints[0].tls.get_ca_certs()) == 1


def test_a_servers_warning_and_an_expected_404_are_not_shown(engine, reached, caplog, recwarn):
    caplog.set_level(logging.INFO)
    engine.reply = b'HTTP/1.1 404 x\r\nwarning: 299 x "old"\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}'
    assert connect(reached(engine)).request("GET", "/shop", absent=(404,)) is None
    assert not caplog.text and not [each for each in recwarn if "old" in str(each.message)]


def test_a_refusal_in_json_that_is_no_object_is_told(engine, reached):
    engine.reply = 400, ["not today"]
    with pytest.raises(ClusterError, match="HTTP 400.*not today"):
        connect(reached(engine)).search("shop", {})


def test_nodes_take_turns_and_one_that_leaves_is_passed_over(engine):
    with serving(engine) as staying:
        with serving(engine) as leaving:
            cluster = connect([leaving, staying], retry_seconds=5)
            for _ in range(4):
                cluster.search("shop", {})
        hosts = [f"http://{each.headers['host']}" for each in engine.requests[1:]]
        assert sorted(hosts) == sorted([leaving, staying] * 2)
        assert [cluster.search("shop", {}) for _ in range(4)] == [WHOLE] * 4


def test_the_users_own_client_is_left_as_it_was_and_sends_plain_json():
    engine = Engine("opensearch-py")
    with serving(engine) as url:
        for client in (OpenSearch(url), Elasticsearch(url, opaque_id="mine")):
            assert connect(client).search("shop", {}) == WHOLE
            reply = client.transport.perform_request("GET", "/shop")
            assert getattr(reply, "body", reply) == WHOLE
    headers = engine.requests[2].headers
    assert (headers["accept"], headers["content-type"], headers["x-opaque-id"]) == (*["application/json"] * 2, "mine")


def test_the_users_own_client_still_looks_for_nodes():
    def answer(request):
        node = {"roles": ["data"], "http": {"publish_address": request.headers["host"]}}
        asked.append(request.path)
        return 200, {"nodes": {"a": node}} if request.path.startswith("/_nodes") else WHOLE

    with serving(answer) as url:
        sniffing = {"sniff_before_requests": True, "min_delay_between_sniffing": 0, "sniff_timeout": 30}
        for client in (OpenSearch(url, sniffer_timeout=1e-9, sniff_timeout=30), Elasticsearch(url, **sniffing)):
            asked = []
            assert connect(client).search("shop", {}) == WHOLE
            assert asked == ["/_nodes/_all/http", "/shop/_search"]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_carries_every_request_and_alone_gets_its_login(engine, scheme, authority, monkeypatch):
    tls, ca_cert = authority if scheme == "https" else (None, None)
    with serving(engine, tls) as url, forward_proxy(url, f"pat:{PASSWORD}") as proxy:
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", with_login(proxy.url))
        assert connect(f"{scheme}://search.invalid", token="made-up", ca_cert=ca_cert).search("shop", {}) == WHOLE
    assert [method for method, *_ in proxy.seen] == (["CONNECT"] * 2 if tls else ["GET", "POST"])
    assert all(bool(headers["authorization"]) != bool(tls) for *_, headers in proxy.seen)
    assert [each.headers["proxy-authorization"] for each in engine.requests] == [None, None]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_refuses_or_is_down_is_named_without_its_password(scheme, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    variable = f"{scheme.upper()}_PROXY"
    with serving(None) as url, forward_proxy(url, "pat:another") as proxy:
        monkeypatch.setenv(variable, with_login(proxy.url))
        with pytest.raises(ClusterError, match=rf"proxy {proxy.url} \({variable}\).*407.*NO_PROXY") as refused:
            connect(f"{scheme}://search.invalid").search("shop", {})
    with pytest.raises(ClusterError, match=rf"proxy {proxy.url} \({variable}\).*refused.*NO_PROXY") as down:
        connect(f"{scheme}://search.invalid").search("shop", {})
    shown = everything_shown(refused.value) + everything_shown(down.value) + caplog.text
    assert not [part for part in ("Zq7", "Tp4", base64.b64encode(b"pat:Zq7/x").decode()) if part in shown]


@pytest.mark.parametrize("setting", ["socks5://pat:Zq7@127.0.0.1:1", "http://pat:Zq7/x@127.0.0.1:1", "http://pat:Zq7"])
def test_a_proxy_that_cannot_be_read_is_named_without_its_password(setting, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", setting)
    with pytest.raises(InputError, match="HTTPS_PROXY is not") as caught:
        connect("https://search.invalid")
    assert "Zq7" not in everything_shown(caught.value)


@pytest.mark.parametrize(
    ("url", "env", "expected"),
    [
        ("https://search.invalid", {"https_proxy": "proxy.invalid:3128"}, "http://proxy.invalid:3128"),
        ("https://search.invalid", {"HTTP_PROXY": "http://proxy.invalid"}, None),
        ("https://a.search.invalid", {"HTTPS_PROXY": "http://proxy.invalid", "NO_PROXY": "x, .search.invalid"}, None),
        ("http://192.0.2.7:9200", {"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": "192.0.2.0/24"}, None),
        ("http://search.invalid", {"HTTP_PROXY": "http://proxy.invalid", "NO_PROXY": "*"}, None),
        ("http://localhost:9200", {"HTTP_PROXY": "http://proxy.invalid"}, None),
        ("http://[::1]:9200", {"HTTP_PROXY": "http://proxy.invalid"}, None),
        ("http://localhost:9200", {"HTTP_PROXY": "http://127.0.0.1:3128"}, "http://127.0.0.1:3128"),
    ],
)
def test_which_proxy_an_address_gets(url, env, expected, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert getattr(proxy_for(parse_address(url)), "url", None) == expected


def test_no_proxy_and_the_local_node_go_past_a_proxy(engine, monkeypatch):
    with serving(engine) as url, forward_proxy(url) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with monkeypatch.context() as patch:
            patch.setenv("NO_PROXY", "127.0.0.1")
            connect(url).search("shop", {})
        monkeypatch.setattr("ltr_plugin.local.node.running_url", lambda: url)
        for given in (None, url, url.replace("127.0.0.1", "localhost")):
            connect(given).search("shop", {})
    assert len(engine.requests) == 8 and not proxy.seen
