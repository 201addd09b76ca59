"""`models copy` and `models purge`."""

import time
from dataclasses import replace

import pytest

import ltr_plugin
from ltr_plugin.api.purge import purge
from ltr_plugin.api.run.past_queries import RunPastQueries
from ltr_plugin.backends import backend_of
from ltr_plugin.backends.plugin import ltr_store
from ltr_plugin.backends.script.stages import script_id_for
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.cluster import indices, records, scripts
from ltr_plugin.cluster.access import basic_authorization
from ltr_plugin.cluster.connection import path
from ltr_plugin.core.errors import InputError, VerificationError
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.features import past_statistics
from ltr_plugin.features.click_sets import ClickSet
from ltr_plugin.features.past_queries import tag_of
from ltr_plugin.serving import versions
from tests.conftest import Cli
from tests.integration.building import TITLE, features, hand_made, judged, served
from tests.integration.releasing import LAMPS, Name
from tests.integration.test_clicks import TEXT, daily_log
from tests.servers import forward, serving

DOCUMENTS = {doc: {"title": "lamp"} for doc in "abcdef"}
LONG_AGO = "2020-01-01T00:00:00Z"


def reading_clicks(cluster, index, name, page, **options):
    """A version that puts the clicked document first."""
    own = ClickSet.of(read_clicks(daily_log(*[("lamp", page)] * 3, *[(name, page)] * 2)))
    with RunPastQueries(cluster) as sets:
        sets.store(indices.describe(cluster, index), own.key, own.values)
        model = hand_made(cluster, index, own.added_to(features(title=TITLE)), judged("lamp", *DOCUMENTS))
        model = replace(model, scorer=Trees((Tree.stump(2, 1, 1, 5),)))
        ltr_plugin.upload(model, name, cluster=cluster, **options)
    return own.key


def test_a_copy_brings_its_clicks_and_rules_and_none_of_the_sources_credentials(url, engine, make_index, name):
    staging, production, there = make_index(DOCUMENTS, TEXT), make_index(DOCUMENTS, TEXT), f"{name}-there"
    reading_clicks(engine, staging, name, "abCdef", rules=[{"name": "no", "exclude": ["a"]}])
    logins = set()

    def destination(request):
        logins.add({key.lower(): value for key, value in request.headers.items()}.get("authorization"))
        return forward(url, request)

    cli = Cli({"LTR_URL": url, "LTR_USER": "staging", "LTR_PASSWORD": "one secret", "LTR_BACKEND": engine.backend})
    with serving(destination) as to:
        command = "models", "copy", name, "--to", to, "--index", production, "--name", there, "--to-backend", "client"
        first = cli.json(*command)
        assert (first["version"], first["live_version"], first["backend"], logins) == (1, None, "client", {None})
        cli.env |= {"LTR_TO_USER": "production", "LTR_TO_PASSWORD": "another secret"}
        second = cli.json(*command, "--promote")
    assert (second["version"], second["existed"], second["live"]) == (1, True, True)
    assert logins == {None, basic_authorization("production", "another secret")}
    hits = [hit.doc_id for hit in ltr_plugin.search("lamp", model=there, cluster=engine)]
    assert hits[0] == "c" and sorted(hits) == list("bcdef")


def test_a_copy_that_fails_its_check_leaves_nothing(engine, make_index, name):
    staging, there = make_index(DOCUMENTS, TEXT), f"{name}-there"
    reading_clicks(engine, staging, name, "Abcdef")
    unlike = make_index(DOCUMENTS | {f"x{n}": {"title": "chair"} for n in range(30)}, TEXT)
    with pytest.raises(VerificationError, match="these features have moved: title"):
        ltr_plugin.copy_model(name, engine, index=unlike, name=there, promote=True, cluster=engine)
    assert not versions.listed(engine, there) and not past_statistics.tags_in(engine, indices.describe(engine, unlike))
    with pytest.raises(InputError, match="cannot compute feature 'title'"):
        ltr_plugin.copy_model(name, engine, index=make_index({"a": {"label": "lamp"}}), name=there, cluster=engine)


def test_purge_keeps_what_is_live_or_needed_and_never_frees_a_number(engine, make_index, name):
    own = Name(engine, make_index(LAMPS), name)
    own.upload(1, 2, 3, 4, 5, 6)
    own.promote(2), own.promote(4)
    own.delete(1)
    running = versions.reserve(engine, replace(versions.listed(engine, name)[0], state="pending", token="a", stored=()))
    versions.reserve(engine, replace(running, created=LONG_AGO, token="b", template=None))
    before = own.listed()
    listed = ltr_plugin.purge_models(name, cluster=engine)
    assert [each.id.removeprefix(name) for each in listed.unneeded if each.kind == "version"] == ["@v3", "@v8"]
    assert own.listed() == before

    done = ltr_plugin.purge_models(name, remove=True, cluster=engine)
    assert done.unneeded == listed.unneeded and not done.failures
    assert [number for number, *_ in own.listed()] == [2, 4, 5, 6, 7]
    assert not ltr_plugin.purge_models(name, cluster=engine).unneeded
    own.rollback()
    assert own.score() == 2 and own.upload(7).version.number == 9


def test_purge_keeps_a_version_that_someone_elses_template_calls(engine, make_index, name):
    own = Name(engine, make_index(LAMPS), name)
    own.upload(21, 22, 23)
    own.promote(2), own.promote(3)
    scripts.put_template(engine, pasted := f"{name}-pasted", scripts.get_source(engine, f"{name}@v1"))
    found = ltr_plugin.purge_models(name, remove=True, cluster=engine)
    assert not found.unneeded and pasted in found.spared[0].spared
    scripts.delete(engine, pasted)
    assert [each.id for each in ltr_plugin.purge_models(name, cluster=engine).unneeded] == [f"{name}@v1"]


def test_purge_finds_every_kind_of_leftover_and_nothing_of_anyone_elses(engine, make_index, name, monkeypatch):
    monkeypatch.setattr(purge, "unrecorded_names", lambda *_: set())  # other tests lose records
    cluster, index, now = engine, make_index(DOCUMENTS, TEXT), int(time.time())
    keys = []
    for page in ("Abcdef", "aBcdef", "abCdef"):
        keys.append(reading_clicks(cluster, index, name, page))
        ltr_plugin.promote(name, cluster=cluster)
    lost = Name(cluster, make_index(LAMPS), f"{name}-lost").upload(11, 12).version
    records.delete(cluster, lost.id)
    old, young = (f"ltr-plugin-warming-{name[-10:]}00-{at}" for at in (now - 10**6, now))
    unused, foreign = script_id_for(f"{now}.5"), ["ltr-script-0123456789abcdef", f"{name}@v99"]
    for script_id in (old, young, *foreign):
        scripts.put_template(cluster, script_id, "{}")
    scripts.put_score_script(cluster, unused, f"{now}.5")
    expected = {f"{name}@v1", lost.id, old, unused, str(keys[0])}
    if cluster.backend == "plugin":
        ltr_store.put_featureset(cluster, old.replace("warming", "log"), features(title=TITLE).for_plugin())
        expected |= {old.replace("warming", "log"), lost.model_id}
    unfinished = f"{name}-ltr-0123abcd"
    cluster.request("PUT", path(unfinished), {"aliases": {f"{unfinished}-load": {}}})

    found = ltr_plugin.purge_models(cluster=cluster)
    assert expected <= {each.id for each in found.unneeded}
    assert {young, unfinished, f"{name}@v2", f"{name}@v3"} <= {each.id for each in found.spared}
    assert not set(foreign) & {each.id for each in (*found.unneeded, *found.spared)}
    # Other tests share the cluster, so only this one's leftovers go.
    expected |= {young, unfinished, f"{index}: ltr_past"}
    ours = [each for each in ltr_plugin.purge_models(grace_hours=0, cluster=cluster).unneeded if each.id in expected]
    for each in ours:
        each.remove()
    cluster.request("POST", "/.ltrstore*/_refresh")  # its listing lags behind a deletion
    left = {
        *scripts.ids(cluster),
        *backend_of(cluster).own_parts(cluster, [lost.name]),
        *map(str, past_statistics.copies(cluster)),
    }
    assert len(ours) == len(expected) and not expected & left and left >= set(foreign)
    assert cluster.request("GET", path(unfinished), absent=(404,)) is None
    assert past_statistics.tags_in(cluster, indices.describe(cluster, index)) == set(map(tag_of, keys[1:]))
    assert served(cluster, index, name, "lamp")[0][0] == "c"
    assert served(cluster, index, f"{name}@v2", "lamp")[0][0] == "b"
