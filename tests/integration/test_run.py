"""`run`, end to end, on a generated shop in which the good products are those with many votes."""

import io
import json
import shutil
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import yaml

import ltr_plugin
from ltr_plugin.api import models
from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.api.run import choice as run_choice
from ltr_plugin.api.run import latency as run_latency
from ltr_plugin.api.run import release as run_release
from ltr_plugin.api.run import run as running
from ltr_plugin.cli.run_summary import show_run
from ltr_plugin.cluster import records, scripts
from ltr_plugin.core.errors import LtrError
from ltr_plugin.serving import live
from ltr_plugin.serving.upload import upload
from tests.conftest import LOCAL_WORKERS
from tests.integration.building import features, hand_made, ids, served, steps

WORDS = [f"w{number}x" for number in range(60)]
FIRST_PASS = {"match": {"title": "{{keywords}}"}}
FEATURES = [
    {"name": "title", "query": FIRST_PASS},
    {"name": "votes", "query": {"function_score": {"field_value_factor": {"field": "votes", "missing": 0}}}},
]
# The first release refuses a record with any other key.
RELEASED_RECORD_KEYS = {"format", "name", "number", "state", "backend", "index", "engine", "created", "template"}
RELEASED_RECORD_KEYS |= {"rescore", "stored", "store", "figures", "rules", "token", "model"}


@pytest.fixture(scope="module")
def shop(make_index):
    random = np.random.default_rng(0)
    products = {
        f"p{number}": {"title": " ".join(random.choice(WORDS, random.integers(2, 7))), "votes": int(votes)}
        for number, votes in enumerate(random.integers(0, 1000, 300))
    }
    rows = [
        (word, word, doc_id, product["votes"] // 334)
        for word in WORDS
        for doc_id, product in products.items()
        if word in product["title"].split()
    ]
    index = make_index(products, {"title": {"type": "text"}, "votes": {"type": "integer"}})
    return index, pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance"])


@pytest.fixture
def run(shop, cluster, name, tmp_path, monkeypatch, few_rounds):
    measure = run_choice.measure_costs
    monkeypatch.setattr(run_choice, "measure_costs", lambda *arguments: measure(*arguments[:-1], 0))

    def run(judgments=shop[1], **options):
        untimed = {"report": None, "timed_queries": 0}
        monkeypatch.setattr(running, "compare", lambda *given, **named: compare(*given, **named | untimed))
        defaults = {"featureset": FEATURES, "first_pass": FIRST_PASS, "time_budget": 0, "candidates": 30}
        options = defaults | {"output": tmp_path} | options
        return ltr_plugin.run(judgments, index=shop[0], name=name, cluster=cluster, **options)

    yield run
    if any(listed.version.name == name for listed in models.list_models(cluster=cluster)):
        models.delete_model(name, everything=True, cluster=cluster)


def ending(result):
    """The last two paragraphs that the command prints: the verdict with its cost, and the one next step."""
    with redirect_stdout(io.StringIO()) as shown:
        show_run(replace(result, files={"report.html": "unwritten.html", **result.files}))
    lines = [line for line in shown.getvalue().splitlines() if line]
    assert len(lines) == len(set(lines)) and sum(line.startswith("Next: ") for line in lines) == 1
    verdict, step = shown.getvalue().split("\n\n")[-2:]
    assert verdict.startswith(result.upload.version.id) and result.reason in verdict and step.startswith("Next: ")
    return verdict, step


def test_one_command_makes_a_live_model_whose_figure_is_what_is_served(shop, live_cli, run, name, tmp_path):
    index, judgments = shop
    judgments.to_csv(tmp_path / "judgments.csv", index=False)
    where = ["--index", index, "--judgments", tmp_path / "judgments.csv", "--output", tmp_path / "run"]
    result = live_cli.json("run", *where, "--name", name, "--time-budget", 0)
    assert result["promoted"] and result["live"] and result["metrics"]["ndcg@10"] > 0.95
    assert any("votes" in feature for feature in result["features"])
    served = live_cli.json(
        "evaluate", "--index", index, "--model", name, "--judgments", result["files"]["held-out.csv"]
    )
    assert served["metrics"]["ndcg@10"] == pytest.approx(result["metrics"]["ndcg@10"])
    model = ltr_plugin.Model.load(result["files"]["model.json"])
    assert not model.count_seen(pd.read_csv(result["files"]["held-out.csv"])["query"])
    assert "against search time" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.backends("script", "plugin")
def test_an_edited_file_is_used_and_only_a_better_model_replaces_the_live_one(run, tmp_path):
    first = run()
    edited = (tmp_path / "features.yaml").read_text().replace("name: votes", "name: fame")
    (tmp_path / "features.yaml").write_text(edited)
    (tmp_path / "model.json").write_text("mine")
    second = run(featureset=None)
    assert first.promoted and not second.promoted and second.upload.live_number == 1
    assert "/_search/template" in ending(first)[1] and "@v1 is still live" in ending(second)[0]
    assert "fame" in second.upload.model.features and second.logged.reused_values
    assert (tmp_path / "features.yaml").read_text() == edited and (tmp_path / "model.json").read_text() == "mine"
    assert second.files["model.json"].name == "model.new.json"


@pytest.mark.backends("script")
def test_a_better_model_on_a_shallow_pool_goes_live_once_its_pairs_are_rated(run, shop, cluster, name, tmp_path):
    index, truth = shop
    assert run(featureset=FEATURES[:1]).to_rate is None
    shown = {(word, doc_id) for word in WORDS for doc_id in ids(served(cluster, index, name, word, size=5))}
    result = run(truth[[pair in shown for pair in zip(truth["query"], truth["doc_id"], strict=True)]])
    version = result.upload.version.id
    assert result.comparison.system(version).outcome == "needs_ratings" and not result.promoted
    assert result.comparison.to_rate == str(result.to_rate) == str(tmp_path / "to-rate.csv")

    assert str(result.to_rate) in (step := ending(result)[1]) and f"models promote {version} --judgments" in step

    judgments, sheet = result.held_out, tmp_path / "asked.csv"
    with pytest.raises(LtrError, match=r"More ratings are needed .*: rate these \d+ pairs"):
        ltr_plugin.promote(version, judgments, to_rate=sheet, cluster=cluster)
    assert sheet.read_text() == result.to_rate.read_text()
    for _ in range(3):
        rated = truth.merge(pd.read_csv(sheet)[["query_id", "doc_id"]])
        judgments = ltr_plugin.merge_judgments(judgments, [rated]).judgments
        with suppress(LtrError):
            ltr_plugin.promote(version, judgments, to_rate=sheet, cluster=cluster)
            break
    assert live.history(cluster, name)[-1] == result.upload.version.number


@pytest.mark.backends("script", "plugin")
def test_its_file_repeats_a_run_elsewhere_and_stays_with_the_version(
    run, live_cli, cluster, name, tmp_path, monkeypatch
):
    first = run(rules=[{"exclude": ["p1"]}], seed=3, promote=False, output=tmp_path / "first")
    saved = yaml.safe_load(first.config.read_text())
    assert live_cli.json("models", "list", name)["models"][0]["setup"] == saved
    assert records.get(cluster, f"{name}@v1").keys() <= RELEASED_RECORD_KEYS
    models.delete_model(name, everything=True, cluster=cluster)

    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for file in ("ranker.yaml", "judgments.parquet"):
        shutil.move(first.files[file], file)
    again = ltr_plugin.run(config="ranker.yaml", cluster=cluster)
    assert yaml.safe_load(again.config.read_text()) == saved | {"judgments": "../../judgments.parquet"}
    assert again.upload.version.rules == first.upload.version.rules and not again.upload.is_live
    pd.testing.assert_frame_equal(again.held_out, first.held_out)
    pd.testing.assert_frame_equal(
        *(ltr_plugin.read_examples(each.files["examples.parquet"]) for each in (first, again))
    )

    monkeypatch.setattr(running, "compare", partial(compare, timed_queries=0))
    again.config.write_text(mine := again.config.read_text() + "# my own remark\n")
    flagged = live_cli.json("run", "--config", again.config, "--seed", 0, "--promote", "--combine", "max")
    assert flagged["live"] and again.config.read_text() == mine and flagged["config"].endswith("ranker.new.yaml")
    changes = {"seed": 0, "promote": True, "combine": "max"}
    assert models.list_models(name, cluster=cluster)[-1].to_dict()["setup"] == yaml.safe_load(mine) | changes


@pytest.mark.backends("client")
def test_another_back_end_leaves_out_suggested_features_that_it_cannot_run(run, shop, cluster, name, tmp_path):
    shop[1].to_csv(tmp_path / "judgments.csv", index=False)
    statistic = {"name": "idf", "query": {"match_explorer": {"type": "max_classic_idf", "query": FIRST_PASS}}}
    settings = {"name": name, "index": shop[0], "judgments": "judgments.csv", "featureset": [*FEATURES, statistic]}
    (config := tmp_path / "mine.yaml").write_text(json.dumps(settings))
    options = {"config": config, "time_budget": 0, "candidates": 30, "output": tmp_path, "cluster": cluster}
    with pytest.raises(LtrError, match="'idf' uses match_explorer"):
        ltr_plugin.run(**options)
    config.write_text(json.dumps(settings | {"suggested": True}))
    assert ltr_plugin.run(**options).logged.origin.featureset.names == ["title", "votes"]


def test_a_name_whose_model_is_no_good_serves_the_first_pass_until_one_is(run, shop, cluster, name, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(running, "decide", lambda *_: run_release.Decision(False, "it is worse"))
        result = run()
    assert not result.promoted and result.upload.live_number == result.fallback.version.number == 2
    served = ltr_plugin.compare(shop[1], [name], index=shop[0], timed_queries=0, cluster=cluster)
    assert served.system(name).value == pytest.approx(served.baseline.value)
    assert "@v2 is live and keeps the first pass's order" in ending(result)[0]
    assert (better := run()).upload.live_number == 3 and f"models rollback {name}" in ending(better)[1]


@pytest.mark.backends("script", "plugin")
def test_a_model_over_the_latency_budget_gives_way_to_a_quicker_one(run, monkeypatch):
    monkeypatch.setattr(run_latency, "_SECONDS", 0)
    timed, delays = run_latency._timed, [0, 0, 0, 0, 5000]
    monkeypatch.setattr(run_latency, "_timed", lambda *arguments: np.add(timed(*arguments), [0, delays.pop()]))
    result = run(latency_budget="1000ms")
    assert len(delays) < 4 and result.upload.version.number == 1 and result.promoted
    assert 0 < result.latency.model_ms <= result.latency.budget_ms == pytest.approx(1000)
    assert "of the 1000.00 ms allowed" in ending(result)[0]


@pytest.mark.backends("script", "plugin")
def test_a_failure_leaves_no_version_and_no_file(run, cluster, name, tmp_path, monkeypatch):
    monkeypatch.setattr(run_latency, "_timed", lambda *_: (1, 5000))
    with pytest.raises(LtrError, match="the quickest model 5000"):
        run(latency_budget="1000ms")
    assert not list(tmp_path.iterdir())
    assert name not in [listed.version.name for listed in models.list_models(cluster=cluster)]


@pytest.mark.backends("plugin", "script")
def test_a_run_on_dask_chooses_on_a_sample_and_fits_on_all(run, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("ltr_plugin.api.run.examples.TRIAL_QUERIES", 25)
    seen, explore = [], run_choice.explore
    monkeypatch.setattr(
        run_choice, "explore", lambda source, *rest: seen.append(source.frame) or explore(source, *rest)
    )
    with distributed.LocalCluster(**LOCAL_WORKERS) as workers:
        with pytest.raises(LtrError, match="'lightgbm' does not train on Dask"):
            run(scheduler=workers.scheduler_address, learner="lightgbm")
        result = run(scheduler=workers.scheduler_address)
    record = result.upload.model.record
    assert seen[0]["query_id"].nunique() == 25 < record["counts"]["queries"] == result.logged.queries
    assert record["workers"] == 2 and result.promoted and result.comparison.challengers[0].value > 0.95


def snapshot(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


@pytest.mark.backends("script", "plugin")
def test_a_name_keeps_its_first_pass_rules_and_defaults_until_they_are_changed(run, shop, cluster, name, tmp_path):
    popular = {"bool": {"must": {"match": {"title": "{{q}}"}}, "filter": {"range": {"votes": {"gte": "{{least}}"}}}}}
    declared = {"features": FEATURES, "defaults": {"least": 200}, "text_params": ["q"]}
    first = run(first_pass=popular, featureset=declared, rules=[{"exclude": ["p1"]}])
    elsewhere = run(first_pass=None, featureset=None, output=tmp_path / "elsewhere")
    assert elsewhere.upload.model.origin.first_pass.query == popular
    saved = yaml.safe_load(elsewhere.config.read_text())
    assert (saved["first_pass"]["query"], saved["rules"]) == (popular, first.upload.version.rules)
    assert saved["suggested"] and saved["featureset"]["defaults"]["least"] == 200
    assert elsewhere.upload.version.rules == first.upload.version.rules != []
    found = [set(ids(served(cluster, shop[0], f"{name}@v{number}", WORDS[0], size=50))) for number in (1, 2)]
    assert found[0] == found[1] and 0 < len(found[0]) < (shop[1]["query"] == WORDS[0]).sum()
    changed = run(rules=[], promote=False).upload
    assert changed.model.origin.first_pass.query == FIRST_PASS and not changed.version.rules


@pytest.mark.backends("script", "plugin")
def test_a_model_that_ranks_as_the_first_pass_does_is_served_but_not_called_promoted(run, shop, cluster, name):
    by_votes = {"bool": {"filter": FIRST_PASS, "must": FEATURES[1]["query"]}}
    result = run(first_pass=by_votes, featureset=[{"name": "same", "query": {"match_all": {}}}])
    assert not result.promoted and result.reason == "it ranks as the first pass does"
    assert result.fallback.version.number == result.upload.live_number == 1
    assert served(cluster, shop[0], name, WORDS[0]) and "is live, but it is no gain" in ending(result)[0]


@pytest.mark.backends("script")
def test_it_makes_nothing_live_under_an_experiment(run, shop, cluster, name):
    model = hand_made(cluster, shop[0], features(title=FIRST_PASS), shop[1].head(3), *steps(0, [1]))
    upload(cluster, model, name, first_goes_live=False)
    ltr_plugin.start_experiment(name, cluster=cluster)
    result = run()
    assert not result.promoted and f"{name}@e1 is running" in result.reason and result.upload.live_number is None
    assert f"experiment stop {name}" in ending(result)[1]
    assert ltr_plugin.stop_experiment(name, cluster=cluster).reason == "`experiment stop` ended it"


@pytest.mark.backends("script", "plugin")
def test_an_interrupt_during_the_promotion_undoes_the_whole_run(run, cluster, name, tmp_path, monkeypatch):
    make_live = live.make_live

    def interrupted(*arguments, **options):
        monkeypatch.setattr(live, "make_live", make_live)
        make_live(*arguments, **options)
        raise KeyboardInterrupt

    def interrupted_run(**options):
        monkeypatch.setattr(live, "make_live", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(**options)
        return [
            (each.version.number, each.is_live)
            for each in models.list_models(cluster=cluster)
            if each.version.name == name
        ]

    assert interrupted_run(output=tmp_path / "new" / "folder") == [] and live.live_number(cluster, name) is None
    assert not snapshot(tmp_path)
    earlier, before = run(featureset=FEATURES[:1]).upload.live_number, snapshot(tmp_path)
    monkeypatch.setattr(running, "decide", lambda *_: run_release.Decision(True, "it is better"))
    assert interrupted_run()[-1] == (earlier, True) and snapshot(tmp_path) == before


@pytest.mark.backends("script", "plugin")
def test_a_run_that_is_stopped_after_its_test_leaves_no_record_or_script(run, cluster, name, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(running, "decide", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert records.named(cluster, name) == [each for each in scripts.ids(cluster) if each.startswith(name)] == []


@pytest.mark.backends("script", "plugin")
def test_a_first_pass_that_finds_nothing_stops_the_run(run, tmp_path):
    with pytest.raises(LtrError, match="finds nothing.* has no field 'no_such_field'"):
        run(first_pass={"match": {"no_such_field": "{{keywords}}"}})
    assert not snapshot(tmp_path)


@pytest.mark.backends("script", "plugin")
def test_a_live_version_whose_record_is_lost_is_neither_guessed_at_nor_replaced(run, cluster, name, tmp_path):
    run()
    records.delete(cluster, f"{name}@v1")
    with pytest.raises(LtrError, match="Give --first-pass"):
        run(first_pass=None, output=tmp_path / "elsewhere")
    result = run()
    assert not result.promoted and "record of v1 is lost" in result.reason and result.upload.live_number == 1
    assert f"models promote {name}@v2" in ending(result)[1]


@pytest.mark.backends("script")
def test_a_model_without_proof_says_so_and_one_held_back_says_how_to_release_it(run, shop, name):
    assert f"models promote {name}@v1" in ending(run(promote=False))[1]
    verdict, step = ending(run(shop[1][shop[1]["query"].isin(WORDS[:7])]))
    assert "was promoted without proof" in verdict and "judge more queries" in step


@pytest.mark.backends("script")
def test_a_shallow_pool_gets_a_sheet_that_teaches_and_spares_the_test(shop, cluster, name, run, tmp_path):
    index, judgments = shop
    options = {"featureset": FEATURES, "first_pass": FIRST_PASS, "time_budget": 0, "candidates": 30}
    rated = judgments.groupby("query_id").head(8)
    result = ltr_plugin.run(rated, index=index, name=name, output=tmp_path, cluster=cluster, **options)
    sheet = pd.read_csv(result.files["to-teach.csv"])
    assert len(sheet) == 200 and not sheet["query"].isin(result.held_out["query"]).any()
    assert sheet["title"][0] in result.files["to-teach.html"].read_text(encoding="utf-8")
    assert ltr_plugin.merge_judgments(rated, [sheet.assign(relevance=1)]).added == 200
