"""What the service refuses before it asks the cluster anything."""

import asyncio
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.query.application_parts import given_parts

pytest.importorskip("starlette")

import uvicorn
from starlette.responses import Response
from uvicorn.server import ServerState

from ltr_plugin.service.reading import Reader
from ltr_plugin.service.refusals import Refusal
from ltr_plugin.service.server import _Http

QUERY = {"bool": {"must": {"match": {"t": "{{keywords}}"}}, "filter": {"terms": {"b": "{{#toJson}}f.b{{/toJson}}"}}}}
READER = Reader(FeatureSet((Feature("query", QUERY),)))
LOOKUPS = [
    {"terms": {"brand": {"index": "other", "id": "1", "path": "brands"}}},
    {"index": "other", "id": "1", "path": "brands"},
    {"more_like_this": {"like": [{"_index": "other", "_id": "1"}]}},
    {"percolate": {"field": "query", "index": "other", "id": "1"}},
    {"geo_shape": {"place": {"indexed_shape": {"id": "1"}}}},
    {"wrapper": {"query": "e30="}},
]


def status(**params):
    try:
        READER.parse(params, "shop")
    except Refusal as refusal:
        return refusal.status
    return 200


@given(
    st.sampled_from(LOOKUPS),
    st.lists(st.sampled_from([None, "bool", "match", "aggs"]), max_size=8),
    st.sampled_from(["filter", "aggs", "sort", "f"]),
)
def test_a_lookup_is_refused_wherever_it_stands(clause, keys, name):
    for key in keys:
        clause = {key: clause} if key else [1, clause]
    assert status(**{name: clause}) == 403


def test_what_only_looks_like_a_lookup_passes():
    own = {"terms": {"brand": {"index": "shop", "id": "1", "path": "brands"}}}
    fields = [{"term": {"_index": "other"}}, {"range": {"index": {"gt": 1}}}, {"match": {"wrapper": "foil"}}]
    assert status(keywords='{"index": "other", "id": 1}', filter=[own, *fields], f={"b": ['3.5"']}) == 200


def test_text_that_the_engine_would_read_as_json_and_deep_nesting_are_refused():
    deep = []
    for _ in range(100):
        deep = [deep]
    assert status(f={"b": '{"\\u0069ndex" : "other"}'}) == status(filter=deep) == status(size=-1) == 400


def test_an_error_repeats_little_of_a_long_value():
    """Each error's text is searched for passwords, which is slow."""
    for part in ({"filter": "a@" * 10**5}, {"sort": [["a@" * 10**5]]}):
        with pytest.raises(InputError) as refused:
            given_parts(part, list(part))
        assert len(str(refused.value)) < 400


@pytest.mark.parametrize(("first", "then"), [(b"", b""), (b"GET / HT", b""), (b"GET / HTTP/1.1\r\n\r\n", b"GET / HT")])
def test_a_head_that_never_ends_loses_its_connection_and_a_slow_search_does_not(first, then):
    async def slow(scope, receive, send):
        await asyncio.sleep(0.4)
        await Response(b"done")(scope, receive, send)

    async def rest():
        config = uvicorn.Config(slow, ws="none", timeout_keep_alive=0.3, log_config=None)
        listening = asyncio.get_running_loop().create_server(lambda: _Http(config, ServerState(), {}), "127.0.0.1", 0)
        async with await listening as server, asyncio.timeout(20):
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(first)
            if then:
                await reader.readuntil(b"done")
                writer.write(then)
            left = await reader.read()
            writer.close()
            return left

    assert asyncio.run(rest()) == b""


def test_a_short_token_is_refused_and_not_repeated(cli, monkeypatch):
    monkeypatch.setenv("LTR_SERVE_TOKEN", "sesame")
    assert "at least 16" in (message := cli.error("serve")) and "sesame" not in message


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "ltr_plugin.service.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "the 'serve' extra" in cli.error("serve")
