"""The page on an experiment, in a browser."""

from ltr_plugin.report.experiment_page import experiment_page
from tests.generated_experiments import ab_log, report_of


def test_the_page_fits_a_phone_and_keeps_the_logs_words_as_text(visit, tmp_path):
    log = ab_log()
    log.loc[:1, "arm"] = "<b>other</b>"
    (path := tmp_path / "report.html").write_text(experiment_page(report_of(log)), encoding="utf-8")
    page = visit(path)
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.inner_text("h1") == "shop@v2 is better than shop@v1."
    assert page.locator("figure svg").is_visible()
    assert "(<b>other</b>)" in page.inner_text("footer")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
