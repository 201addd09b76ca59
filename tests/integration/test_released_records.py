"""A cluster that holds the first release's records, templates and models keeps working."""

import json
from pathlib import Path

import pytest

import ltr_plugin
from ltr_plugin.backends.plugin import ltr_store
from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import path
from ltr_plugin.serving import versions
from tests.integration.building import ids, served
from tests.integration.releasing import lose_part

RELEASED = Path(__file__).parents[1] / "released"
pytestmark = pytest.mark.backends("plugin", "script", "client")


@pytest.fixture
def released(cluster, shop_index, name):
    """Puts the saved name back as `name`, and gives the hits that the release served for "lamp"."""
    if cluster.engine.is_before(3):
        pytest.skip("the records were made on OpenSearch 3, whose BM25 has another scale")
    text = (RELEASED / f"cluster-{cluster.backend}.json").read_text()
    saved = json.loads(text.replace(f"released-{cluster.backend}", name).replace("released-shop", shop_index))
    for record_id, record in saved["records"].items():
        records.create(cluster, record_id, record)
    for script_id, script in saved["scripts"].items():
        cluster.request("PUT", path("_scripts", script_id), {"script": script})
    for model_id, model in saved["plugin_models"].items():
        ltr_store.put_model(cluster, model_id, model["feature_set"]["features"], model["model"])
    yield {version: dict(hits) for version, hits in saved["hits_for_lamp"].items()}
    ltr_plugin.delete_model(name, everything=True, cluster=cluster)


def test_they_are_listed_verified_searched_rolled_back_and_promoted(cluster, shop_index, name, released):
    def serves(version):
        assert dict(served(cluster, shop_index, name, "lamp", size=6)) == pytest.approx(released[version], abs=1e-4)
        assert set(ids(ltr_plugin.search("lamp", model=name, size=6, cluster=cluster))) == set(released[version])
        assert ltr_plugin.verify(name, cluster=cluster).check.problems == []

    listed = [entry.to_dict() for entry in ltr_plugin.list_models(name, cluster=cluster)]
    assert [(each["version"], each["live"], len(each["rules"])) for each in listed] == [(1, False, 0), (3, True, 2)]
    assert [each["setup"] for each in listed] == [None, None]
    serves("v3")
    assert ltr_plugin.rollback(name, cluster=cluster).version.number == 1
    serves("v1")
    assert ltr_plugin.promote(name, cluster=cluster).version.number == 3
    serves("v3")
    model = ltr_plugin.Model.load(RELEASED / "trees.json")
    assert ltr_plugin.upload(model, name, index=shop_index, cluster=cluster).version.number == 4


@pytest.mark.backends("plugin", "script")
def test_their_lost_templates_scripts_and_models_are_made_again(cluster, shop_index, name, released):
    for version in versions.listed(cluster, name):
        for kind, part_id in [("script", version.id), *version.stored]:
            lose_part(cluster, kind, part_id)
    for command, version in [(ltr_plugin.promote, "v3"), (ltr_plugin.rollback, "v1")]:
        command(name, cluster=cluster)
        assert dict(served(cluster, shop_index, name, "lamp", size=6)) == pytest.approx(released[version], abs=1e-4)
        assert ltr_plugin.verify(name, cluster=cluster).check.problems == []


def test_they_never_ignore_a_filter_in_the_library_or_once_promoted(cluster, shop_index, name, released):
    def is_filtered(version):
        doc_id = list(released[version])[-1]
        found = served(cluster, shop_index, name, "lamp", filter=[{"ids": {"values": [doc_id]}}])
        return dict(found) == pytest.approx({doc_id: released[version][doc_id]}, abs=1e-4)

    for version in ("v1", "v3"):
        only = list(released[version])[-1:]
        params = {"filter": {"ids": {"values": only}}}
        assert ids(ltr_plugin.search("lamp", model=f"{name}@{version}", params=params, cluster=cluster)) == only
    ltr_plugin.promote(f"{name}@v3", cluster=cluster)
    assert is_filtered("v3")
    ltr_plugin.rollback(name, cluster=cluster)
    assert is_filtered("v1")
    assert ltr_plugin.verify(name, cluster=cluster).ok


@pytest.mark.backends("script")
def test_they_can_be_arms_whose_templates_take_a_filter(cluster, shop_index, name, released):
    started = ltr_plugin.start_experiment(f"{name}@v1", "first-pass", force=True, cluster=cluster)
    only = list(released["v1"])[-1:]
    for template in started.to_dict()["templates"].values():
        assert ids(served(cluster, shop_index, template, "lamp", filter=[{"ids": {"values": only}}])) == only
    assert {record["number"] for record in records.named(cluster, name)} == {1, 2, 3}
    assert all("experiments" not in record for record in records.named(cluster))
    ltr_plugin.stop_experiment(name, cluster=cluster)
