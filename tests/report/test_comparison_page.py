"""The report, in headless Chromium."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.core.model import Calibration, Model
from ltr_plugin.core.training_record import TrainingRecord
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.evaluation import Comparison, Qrels, ResultLists, compare_runs
from ltr_plugin.report.comparison_page import write_report
from tests.generated_runs import generated_judgments, noisy_run

MARKUP = '</script><b id="injected">$\\x$ {{1}} & 検索 بحث ' + "Unbroken" * 5
RELEASED = Path(__file__).parents[1] / "released"
RECORD = {
    "curve": {"metric": "ndcg@10", "validation": [0.5, 0.7, 0.6], "train": [0.5, 0.8, 0.9], "best": 2},
    "importance": {MARKUP: 0.7, "price": 0.3},
    "validation": {"metric": "ndcg@10", "model": 0.7, "first_pass": 0.5, "queries": 9, "lists": "candidates"},
    "first_pass_ms": 1.0,
    "tradeoff": [
        {"label": MARKUP, "ms": 3.0, "quality": 0.7, "chosen": True},
        {"label": "1 features, top 10", "ms": 2.0, "quality": 0.6, "chosen": False},
    ],
}
MODEL = Model(Trees((Tree.stump(0, 0.5, 1, 2),)), ("f",), record=TrainingRecord.from_dict(RECORD))


def make_report(path, judgments, noises, title):
    judged = Qrels.of(judgments)
    lists = {name: ResultLists.of(judged, noisy_run(judgments, noise)) for name, noise in noises.items()}
    times = {name: [1.5 + 2 * place] for place, name in enumerate(noises)}
    comparison = compare_runs(judged, lists, ["ndcg@10", "map"], by="device", times=times, permutations=999)
    write_report(path, comparison, lists, models={list(noises)[1]: MODEL}, titles=lambda ids: dict.fromkeys(ids, title))
    return comparison


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    judgments = generated_judgments(300).replace({"device": {"phone": MARKUP}}).assign(labelled_by="model:judge")
    path = tmp_path_factory.mktemp("report") / "report.html"
    noises = {"old": 3, MARKUP: 1, "poor": 30}
    return path, make_report(path, judgments.assign(query=judgments["query"] + MARKUP), noises, MARKUP)


def column(page, place):
    return page.locator(f"#queries tbody tr:not(.detail) td:nth-child({place})").all_inner_texts()


def test_the_verdict_comes_first_and_the_plots_follow(visit, small):
    page = visit(small[0])
    assert page.locator("h1").all_inner_texts() == [f"{MARKUP} is better than old.", "poor is worse than old."]
    assert page.locator("h1").first.bounding_box()["y"] < 150
    assert "model-labelled (judge)" in page.inner_text("#verdict")
    assert [title.partition(":")[0] for title in page.locator("figure:has(svg) h3").all_inner_texts()] == [
        "Change by query",
        "Change by query",
        "NDCG by depth",
        "Learning curve",
        "Feature importance",
        "ndcg@10 against search time",
    ]


def test_search_time_is_named_in_the_verdict_the_table_and_the_plot(visit, small):
    page = visit(small[0])
    assert "poor adds 4.0 ms of search time: the median goes from 1.5 to 5.5 ms." in page.inner_text(".verdict.worse")
    assert page.locator("#systems thead th").last.inner_text() == "Search time, ms (median/p95)"
    assert page.locator("#systems td:last-child").all_inner_texts() == ["1.5 / 1.5", "3.5 / 3.5", "5.5 / 5.5"]
    plot = page.locator("figure").last
    assert plot.locator(".key bdi").all_inner_texts() == ["First pass", "1 feature, top 10", f"{MARKUP} (chosen)"]
    assert plot.locator(".axis").first.inner_text() == "ndcg@10 on validation queries"


def test_every_part_is_legible_at_every_width(visit, layout_faults, small):
    page = visit(small[0])
    page.locator("#queries td button").first.click()
    assert set(page.locator(".lists ol .grade").all_inner_texts()) == set("0123")
    assert page.locator(".lists .key li > :first-child").all_inner_texts() == ["3", "?", "was 2", "new"]
    assert page.locator("#slices .slice bdi").all_inner_texts() == sorted([MARKUP, "desktop"])
    assert layout_faults(page) == []


def test_the_keyboard_keeps_its_place_when_it_sorts_and_turns_pages(visit, small):
    page = visit(small[0])
    page.locator("#queries th button").first.focus()
    for order in ("ascending", "descending"):
        page.keyboard.press("Enter")
        assert page.locator("#queries th:has(:focus)").get_attribute("aria-sort") == order
    assert page.locator("[aria-sort]").count() == 1
    page.click("#next")
    page.focus("#previous")
    for _ in range(2):
        page.keyboard.press("Enter")
    assert page.inner_text("#shown") == "1 to 25 of 300" and page.inner_text(":focus") == "Previous"


def test_what_the_release_stored_still_has_a_report(visit, layout_faults, tmp_path):
    comparison, model = Comparison.load(RELEASED / "comparison.json"), Model.load(RELEASED / "trees.json")
    model = replace(model, record=TrainingRecord.from_dict({**model.record, "tradeoff": RECORD["tradeoff"]}))
    judgments = generated_judgments(comparison.queries)
    hits = ResultLists.of(Qrels.of(judgments[::2]), noisy_run(judgments, 1))
    write_report(tmp_path / "old.html", comparison, {"trees": hits, "network": hits}, models={"trees": model})
    page = visit(tmp_path / "old.html")
    page.locator("#queries td button").first.click()
    assert page.inner_text("h1") == "Too few queries to tell whether network differs from trees."
    assert "search time" not in page.inner_text("#verdict") and "First pass" in page.locator("figure").last.inner_text()
    assert page.locator(".lists ol .unjudged").count() and layout_faults(page) == []


def test_the_table_sorts_filters_and_pages(visit, small):
    page, values = visit(small[0]), small[1].per_query
    changes = np.sort(np.subtract(values[MARKUP], values["old"]))
    assert list(map(float, column(page, 5))) == pytest.approx(changes[::-1][:25], abs=2e-4)
    page.click("#losses")
    page.click("#next")
    assert list(map(float, column(page, 5))) == pytest.approx(changes[25:50], abs=2e-4)
    page.click("#queries th:has-text('Id') button")
    assert column(page, 2) == list(map(str, range(25)))
    page.fill("#filter", "QUERY 299<")
    page.select_option("#system", label="poor")
    assert column(page, 4) == [f"{values['poor'][299]:.4f}"]


@pytest.mark.parametrize("extreme", ["#wins", "#losses"])
def test_an_extreme_query_opens_to_both_lists_and_text_stays_text(visit, small, extreme):
    page, judgments = visit(small[0]), generated_judgments(300)
    page.click(extreme)
    page.locator("#queries td button").first.click()
    query_id = column(page, 2)[0]
    assert column(page, 1)[0] == f"query {query_id}{MARKUP}"
    for shown, noise in zip(page.locator(".lists ol").all(), (3, 1), strict=True):
        top = judgments.loc[noisy_run(judgments, noise).query("query_id == @query_id").nlargest(10, "score").index]
        assert shown.locator(".title").all_inner_texts() == [f"{MARKUP} {doc_id}" for doc_id in top["doc_id"]]
        assert list(map(float, shown.locator(".grade").all_inner_texts())) == top["relevance"].tolist()
    assert page.locator("#injected").count() == 0


def test_twenty_thousand_long_queries_stay_under_five_megabytes(visit, tmp_path):
    judgments = generated_judgments(20_000, documents=10)
    judgments = judgments.assign(
        query=judgments["query"] + " 検索 <&> text" * 12,
        query_id=judgments["query_id"].str.zfill(36),
        doc_id=judgments["doc_id"] + judgments["query_id"].str.zfill(60),
    )
    make_report(tmp_path / "large.html", judgments, {str(noise): noise for noise in range(1, 6)}, "題 <long> " * 99)
    assert (tmp_path / "large.html").stat().st_size < 5_000_000
    assert "of 20,000" in visit(tmp_path / "large.html").inner_text("#shown")


def test_a_calibrated_model_gets_its_reliability_on_the_compared_queries(tmp_path):
    examples = generated_judgments(5, documents=4).drop(columns="device")
    examples = examples.assign(relevance=[1, 1, 0, 1] * 5, f=[1.0, 1, 0, 1] * 5, rank=[1, 2, 3, 4] * 5)
    model = Model(MODEL.scorer, ("f",), window=3, calibration=Calibration([1, 2], [0.3, 0.85], 1))
    compare(None, {"model": model}, examples=examples, report=tmp_path / "report.html")
    error = (2 * 0.15 + 0.3) / 3
    assert f"calibration error) is {error:.3f}, on 15 hits" in (tmp_path / "report.html").read_text(encoding="utf-8")
