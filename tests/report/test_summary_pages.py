"""The pages on an experiment, on learners and on position bias, in headless Chromium."""

from dataclasses import replace

from ltr_plugin.core.metrics import Metric
from ltr_plugin.evaluation.learners import compare_learner_runs
from ltr_plugin.report.experiment_page import experiment_page
from ltr_plugin.report.learners import learners_page
from ltr_plugin.report.position_bias import position_bias_page
from tests.generated_experiments import AB_TEST, ab_log, report_of
from tests.generated_runs import generated_judgments, noisy_run


def saved(folder, page):
    (path := folder / "page.html").write_text(page, encoding="utf-8")
    return path


def test_an_experiment_is_legible_and_keeps_the_logs_words_as_text(visit, layout_faults, tmp_path):
    name = "shop" * 15
    experiment = replace(AB_TEST, name=name, control=f"{name}@v1", treatment=f"{name}@v2")
    log = ab_log(experiment.arms, chances=(0.4, 0.2))
    log.loc[:1, "arm"] = "<b>بحث 検索</b>"
    page = visit(saved(tmp_path, experiment_page(report_of(log, experiment))))
    assert page.inner_text("h1") == f"{name}@v2 is worse than {name}@v1."
    assert page.locator("figure svg").is_visible()
    assert "(<b>بحث 検索</b>)" in page.inner_text("footer")
    assert layout_faults(page) == []


def test_the_learners_are_legible(visit, layout_faults, tmp_path):
    judgments, noises = generated_judgments(40), {"lambdamart": 2, "lambdamart-map": 0.5, "linear": 20}
    runs = {name: noisy_run(judgments, noise) for name, noise in noises.items()}
    result = compare_learner_runs(judgments, runs, noises, Metric.parse("ndcg@20"), 2, ["Left out catboost."])
    page = visit(saved(tmp_path, learners_page(result)))
    assert page.locator(".tag").all_inner_texts() == ["baseline", "better", "worse"]
    assert page.locator(".key bdi").all_inner_texts() == ["ndcg@5", "ndcg@10", "ndcg@20"]
    assert layout_faults(page) == []


def test_position_bias_is_legible(visit, layout_faults, tmp_path):
    ranks = [
        {"rank": n, "examination": 1 / n, "low": 0.9 / n, "high": 1.1 / n, "click_rate": 0.5**n, "measured": n < 4}
        for n in range(1, 11)
    ]
    models = [{"model": "rank only", "perplexity": 1.4}, {"model": "pbm", "perplexity": 1.2}]
    summary = {"clicks": 1, "impressions": 10, "searches": 1, "model": "pbm", "warnings": ["The log is short."]}
    page = visit(saved(tmp_path, position_bias_page(summary | {"position_bias": ranks, "models": models})))
    assert "1 click on 10 impressions, in 1 search." in page.inner_text("header")
    assert layout_faults(page) == []
