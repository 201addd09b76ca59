from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from benchmarks.generated_clicks import Candidates, generate_log
from ltr_plugin.cluster import indices, scrolling
from ltr_plugin.cluster.connection import path
from ltr_plugin.core.errors import ClusterError, InputError, UnsupportedError

TEXT = {"title": {"type": "text"}}
TITLE = ltr_plugin.Feature("title", {"match": {"title": "{{keywords}}"}})


def daily_log(*searches):
    """One search a day from 1 March: its query, and a page on which capitals were clicked."""
    rows = [
        (day, f"2026-03-{day:02}", query, doc.lower(), rank, doc.isupper())
        for day, (query, page) in enumerate(searches, 1)
        for rank, doc in enumerate(page, 1)
    ]
    return pd.DataFrame(rows, columns=["search_id", "date", "query", "doc_id", "rank", "clicked"])


def logged(cluster, index, featureset, query):
    judgments = pd.DataFrame({"query": query, "doc_id": list("abc"), "relevance": [1, 0, 0]})
    examples = ltr_plugin.log_features(judgments, index=index, featureset=featureset, cluster=cluster)
    return examples.set_index("doc_id").sort_index()


@pytest.fixture
def index(make_index):
    return make_index({doc: {"title": "red lamp"} for doc in "abc"}, TEXT, number_of_shards=2)


def test_only_earlier_clicks_are_written_and_any_spelling_finds_them(cluster, index):
    early = [("Red Lamp", "Abz"), ("red-lamp", "Ab"), ("red lamp", "aB"), ("my own name", "Ab")]
    log = daily_log(*early, *[("red lamp", "aBC")] * 4)
    written = ltr_plugin.features_from_clicks(log, index=index, cluster=cluster)
    assert (written.updated, written.absent, written.span.cutoff.day) == (2, ["z"], 5)
    stored = indices.documents(cluster, index, list("abcz"))
    assert set(stored) == set("abc") and stored["a"]["title"] == "red lamp" and "my own name" not in str(stored)

    values = logged(cluster, index, written.featureset, '"RED,  lamp"')
    assert values["query_clicks"].tolist() == [2, 1, 0]
    assert values["click_rate"]["c"] == 1 and values["query_click_rate"]["a"] > values["query_click_rate"]["c"] == 0
    for other in ("red", "lamp red", "big red lamp"):
        assert not logged(cluster, index, written.featureset, other)["query_clicks"].any()


def test_judgments_from_the_same_clicks_are_refused(live_cli, cluster, index, tmp_path):
    daily_log(*[("lamp", "Ab")] * 6).to_csv(tmp_path / "log.csv", index=False)
    later, everything = tmp_path / "later.csv", tmp_path / "all.csv"
    written = live_cli.json("features", "from-clicks", tmp_path / "log.csv", "--index", index, "--judgments", later)
    live_cli.text("judgments", "from-clicks", tmp_path / "log.csv", "--output", everything)
    options = {"index": index, "featureset": written["features"], "cluster": cluster}
    assert ltr_plugin.log_features(later, **options)["query_clicks"].max() == 3
    with pytest.raises(InputError, match="both feature and label"):
        ltr_plugin.log_features(everything, **options)


def test_a_refresh_replaces_stale_values_and_keeps_the_users_meta(engine, index):
    engine.request("PUT", path(index, "_mapping"), {"_meta": {"owner": "shop"}})
    log = daily_log(*[("lamp", "Ab")] * 4, *[("sofa", "Ac")] * 3)
    ltr_plugin.features_from_clicks(log, index=index, cutoff="2026-03-04", cluster=engine)
    written = ltr_plugin.features_from_clicks(log, index=index, refresh=True, cluster=engine)
    assert (written.searches, written.updated, written.cleared) == (3, 2, 1)
    assert logged(engine, index, written.featureset, "sofa")["query_clicks"].tolist() == [3, 0, 0]
    values = logged(engine, index, written.featureset, "lamp")
    assert not values["query_clicks"].any() and values["click_rate"]["b"] == 1
    assert indices.describe(engine, index).meta["owner"] == "shop"


def test_routed_documents_behind_an_alias_are_updated_in_place(engine, index, name):
    engine.request("PUT", path(index, "_doc", "r"), {"title": "lamp"}, {"routing": "shop-7"})
    engine.request("PUT", path(index, "_alias", name))
    assert ltr_plugin.features_from_clicks(daily_log(*[("lamp", "Ra")] * 4), index=name, cluster=engine).updated == 2
    stored = engine.request("GET", path(index, "_doc", "r"), params={"routing": "shop-7"})
    assert stored["_source"]["ltr_clicks"]["queries"][0]["clicks"] == 2


def test_a_refusal_changes_nothing(engine, index, name, tmp_path):
    with pytest.raises(InputError, match="None of the 2 documents"):
        log = daily_log(*[("lamp", "Xy")] * 4)
        ltr_plugin.features_from_clicks(log, index=index, judgments=tmp_path / "out.csv", cluster=engine)
    with pytest.raises(InputError, match="the time of each search"):
        ltr_plugin.features_from_clicks(log.drop(columns="date"), index=index, cluster=engine)
    assert not list(tmp_path.iterdir()) and not indices.describe(engine, index).meta

    engine.request("PUT", path(name), {"mappings": {"_source": {"excludes": ["vector"]}}})
    try:
        with pytest.raises(UnsupportedError, match="would erase them"):
            ltr_plugin.features_from_clicks(log, index=name, cluster=engine)
    finally:
        engine.request("DELETE", path(name))


def test_a_failed_write_that_cannot_be_taken_back_blocks_training(engine, index):
    log = daily_log(*[("lamp", "Ab")] * 4)
    featureset = ltr_plugin.features_from_clicks(log, index=index, cluster=engine).featureset
    engine.request("PUT", path(index, "_settings"), {"index.mapping.nested_objects.limit": 0})
    with pytest.raises(ClusterError, match="Cannot update document 'b'"):
        ltr_plugin.features_from_clicks(daily_log(*[("lamp", "aB")] * 4), index=index, cluster=engine)
    with pytest.raises(InputError, match="did not finish"):
        logged(engine, index, featureset, "lamp")


@pytest.mark.parametrize("informative", [False, True])
def test_click_features_gain_on_held_out_queries_only_if_clicks_are_informative(cluster, make_index, name, informative):
    """Each query matches ten documents equally, so only clicks can tell the three relevant ones."""
    random, count = np.random.default_rng(0), 120
    queries = np.char.add("topic", np.arange(count).astype(str))
    docs = np.arange(count * 10).reshape(count, 10).astype(str)
    relevant = random.permuted(np.tile(np.arange(10) < 3, (count, 1)), axis=1)
    index = make_index(
        {doc: {"title": query} for query, row in zip(queries.tolist(), docs.tolist(), strict=True) for doc in row}, TEXT
    )
    candidates = Candidates(queries, docs, random.random(docs.shape), np.full(docs.shape, 0.3))
    if informative:
        candidates = replace(candidates, attractiveness=0.05 + 0.8 * relevant)
    written = ltr_plugin.features_from_clicks(generate_log(candidates, 5000, noise=5), index=index, cluster=cluster)

    labels = written.labels.judgments
    held = labels["query"].isin(queries[::2])
    featureset = ltr_plugin.FeatureSet([TITLE, *written.featureset.features])
    examples = ltr_plugin.log_features(labels[~held], index=index, featureset=featureset, cluster=cluster)
    ltr_plugin.train_upload(examples, name, cluster=cluster, params={"rounds": 15, "folds": 1})
    before, after = (
        ltr_plugin.evaluate(labels[held], index=index, model=model, cluster=cluster).metrics["ndcg@10"]
        for model in (None, name)
    )
    assert after - before > 0.25 if informative else abs(after - before) < 0.03


def test_ubi_is_read_from_the_clusters_indices(engine, make_index, url, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(scrolling, "PAGE", 3)
    days = {str(day): {"query_id": str(day), "timestamp": f"2026-03-{day:02}T10:00:00Z"} for day in range(1, 11)}
    hits = {"user_query": "lamp", "query_response_hit_ids": ["a", "b"]}
    click = {"action_name": "click", "event_attributes": {"object": {"object_id": "b"}}}
    queries, events = (make_index({day: record | more for day, record in days.items()}) for more in (hits, click))
    command = "judgments", "from-clicks", "--url", url, "--output", tmp_path / "out.csv"
    summary = cli.json(*command, "--ubi-index", queries, "--ubi-index", events, "--since", "2026-03-03")
    assert (summary["searches"], summary["impressions"], summary["clicks"]) == (8, 16, 8)
    assert pd.read_csv(tmp_path / "out.csv").set_index("doc_id")["relevance"].to_dict() == {"a": 0, "b": 4}
    assert "--ubi-index" in cli.error(*command, "--ubi-index", f"{events}-absent")
