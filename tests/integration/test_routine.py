"""A scheduled `run` from clicks, and a version's own click features."""

import threading
from pathlib import Path

import numpy as np
import pandas as pd

import ltr_plugin
from ltr_plugin.api.clicks.latest import latest_clicks
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.cluster import indices
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.past_fields import AS_NEW, fold_of
from ltr_plugin.features import past_statistics
from ltr_plugin.features.click_sets import ClickSet
from ltr_plugin.local.simulated_users import simulated_log
from ltr_plugin.serving import claims, turns
from tests.conftest import Cli
from tests.integration.test_clicks import TEXT, daily_log

TOPICS = [f"topic{n}" for n in range(60)]
# For each topic, the first pass puts the poor documents first, since they are shorter.
DOCUMENTS = {
    f"{topic}-{n}": {"title": f"{topic}{' word' * n}", "stars": 5 if n > 3 else 1} for topic in TOPICS for n in range(6)
}
CONFIG = """
name: {name}
index: {index}
clicks: logs/*.csv
time_budget: 0
candidates: 6
featureset:
- {{name: stars, query: {{function_score: {{field_value_factor: {{field: stars}}}}}}}}
"""


def test_a_scheduled_run_promotes_and_then_finds_nothing_new(url, engine, make_index, name, tmp_path, few_rounds):
    index, config = make_index(DOCUMENTS, TEXT), tmp_path / "ranker.yaml"
    truth = pd.DataFrame(
        {"query": key.split("-")[0], "doc_id": key, "relevance": int(key[-1] > "3")} for key in DOCUMENTS
    )
    log = simulated_log(lambda _, text: [f"{text}-{n}" for n in range(6)], truth, 12_000, days=56)
    (tmp_path / "logs").mkdir()
    for week, part in log.groupby(log["timestamp"].dt.isocalendar().week):
        part.to_csv(tmp_path / "logs" / f"{week}.csv", index=False)
    config.write_text(CONFIG.format(name=name, index=index))

    first = ltr_plugin.run(config=config, output=tmp_path / "out", cluster=engine)
    told = first.to_dict()
    assert (told["outcome"], told["reason"]) == ("promoted", "it is better than first-pass")
    assert told["click_test"]["as_new"]["low"] > 0 and told["to_rate"] is None
    assert "passes the test on clicks" in Path(told["report"]).read_text()
    assert first.upload.model.record.validation.lists == "judged_hits"
    start, cutoff, end = (pd.Timestamp(told["clicks"][key]) for key in ("start", "cutoff", "end"))
    assert (end - start).round("D").days == 28 and (cutoff - start).round("D").days == 14
    assert ltr_plugin.read_judgments(tmp_path / "out" / "judgments.parquet")["date"].min() >= cutoff
    assert not first.upload.model.count_seen(first.held_out["query"])
    assert first.logged.queries == 2 * (len(TOPICS) - first.held_out["query"].nunique())
    assert {hit.doc_id[-1] for hit in ltr_plugin.search("topic7", model=name, size=2, cluster=engine)} == {"4", "5"}

    state = indices.state(engine, indices.describe(engine, index))
    for flags, code in (([], 0), (["--exit-code"], 3)):
        again = Cli({"LTR_URL": url})("run", "--config", first.config, "--output", tmp_path / "out", "--json", *flags)
        assert again.exit_code == code and '"outcome": "kept"' in again.stdout and "no new clicks" in again.stdout
    assert len(ltr_plugin.list_models(name, cluster=engine)) == 1
    assert indices.state(engine, indices.describe(engine, index)) == state


def test_a_set_of_clicks_is_read_alone_and_can_be_hidden(cluster, make_index):
    index = indices.describe(cluster, make_index({doc: {"title": "lamp"} for doc in "abcd"}, TEXT))
    old = ClickSet.of(read_clicks(daily_log(*[("Grüne Lamp", "Abcd")] * 3, *[("c++ lamp", "aBcd")] * 2)))
    new = ClickSet.of(read_clicks(daily_log(*[("grüne lamp", "abCd")] * 5)))

    def logged(own, text, **columns):
        judgments = pd.DataFrame({"query": text, "doc_id": list("abcd"), "relevance": [1, 0, 0, 0], **columns})
        features = FeatureSet(own.features, defaults={AS_NEW: "none"})
        rows = ltr_plugin.log_features(judgments, index=index.name, featureset=features, candidates=0, cluster=cluster)
        return rows.sort_values("doc_id")

    for each in (old, new):
        with past_statistics.sets_written(cluster, index, {each.key: each.values}, {old.key}):
            index = indices.describe(cluster, index.name)
    assert logged(old, " GRÜNE-lamp?")["recent_query_clicks"].tolist() == [3, 0, 0, 0]
    assert logged(old, "c lamp")["recent_query_clicks"].tolist() == [0, 0, 0, 0]
    seen, hidden = logged(new, "grüne lamp"), logged(new, "grüne lamp", **{AS_NEW: fold_of("grüne lamp")})
    assert seen["recent_query_clicks"].tolist() == [0, 0, 5, 0]
    assert seen["recent_click_rate"].argmax() == seen["recent_query_click_rate"].argmax() == 2
    assert not hidden.filter(like="recent_").to_numpy().any()


def test_the_span_of_ubi_indices_ends_with_their_last_click(engine, make_index):
    days = {"old": "2026-01-01", "recent": "2026-03-01", "future": "2199-01-01"} | {
        f"last{n}": "2026-03-05" for n in range(12)
    }
    mapping = {"timestamp": {"type": "date"}}
    asked = {"user_query": "lamp", "query_response_hit_ids": ["a", "b"]}
    clicked = {"action_name": "click", "event_attributes": {"object": {"object_id": "a"}}}
    ubi = [
        make_index({key: {"query_id": key, "timestamp": day, **more} for key, day in days.items()}, mapping)
        for more in (asked, clicked)
    ]
    times = latest_clicks(engine, None, "1w", {"ubi_indices": ubi}).search_times
    assert set(np.datetime_as_string(times, "D")) == {days["recent"], days["last0"]}


def test_runs_take_turns_and_a_killed_ones_turn_lapses(engine, make_index, monkeypatch):
    index, order = indices.describe(engine, make_index({"a": {}})), []
    monkeypatch.setattr(turns, "_POLL_SECONDS", 0.02)

    def second():
        with turns.turn_on(engine, index):
            order.append("second")

    waiting = threading.Thread(target=second)
    with turns.turn_on(engine, index):
        waiting.start()
        waiting.join(0.3)
        order.append("first")
    waiting.join()
    assert order == ["first", "second"] and not turns.is_taken(engine, index)
    with turns.turn_on(engine, index):
        assert turns.is_taken(engine, index)
        monkeypatch.setattr(claims, "LAPSE_SECONDS", 0)
        assert not turns.is_taken(engine, index)
