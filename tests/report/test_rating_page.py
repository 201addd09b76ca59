"""The rating page, in headless Chromium."""

import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.report.rating_page import rating_page

MARKUP = '=1+1</script><b id="injected">{{1}} & "検索",\nبحث'
IDS = ["007", "@cmd", "-1e3", "'=a;b", "__proto__"]
JUDGED = pd.DataFrame({"query_id": "01", "query": MARKUP, "doc_id": list("abcd"), "relevance": range(4), "shop": "+fr"})


def pooled(folder, ids=IDS, name="pool"):
    run = pd.DataFrame({"query_id": "01", "doc_id": ids, "rank": range(1, len(ids) + 1)})
    return ltr_plugin.pool(JUDGED, {"secret-system": run}, output=folder / f"{name}.csv").page


def downloaded(page, act):
    with page.expect_download() as waiting:
        act()
    return waiting.value.path()


def test_grades_by_key_survive_a_reload_and_are_merged(visit, tmp_path):
    page, grades = visit(pooled(tmp_path)), {}
    assert page.text_content("#query") == MARKUP and page.locator("#parameters dd").all_inner_texts() == ["+fr"]
    for key in ["3", "s", "0", "u", "7", "Control+1", "1", "2"]:
        if key in "123":
            grades[page.inner_text("#id")] = int(key)
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#count") == "3 of 5 rated, 1 skipped"
    for key in "0r1":
        grades |= {} if key == "r" else {page.inner_text("#id"): int(key)}
        page.keyboard.down(key)
        page.keyboard.down(key)  # held down
        page.keyboard.up(key)
    assert page.is_visible("#end") and not page.locator("#injected").count()
    merged = ltr_plugin.merge_judgments(JUDGED, [downloaded(page, lambda: page.keyboard.press("d"))]).judgments
    assert dict(merged[["doc_id", "relevance"]].to_numpy()[4:]) == grades and set(grades) == set(IDS)
    assert merged[["query_id", "query", "shop"]].drop_duplicates().to_numpy().tolist() == [["01", MARKUP, "+fr"]]


def test_each_sheet_has_its_own_progress_and_a_replaced_page_loses_none(visit, tmp_path):
    page = visit(pooled(tmp_path))
    doc_id = page.inner_text("#id")
    page.click("#grades button[value='2']")
    assert visit(pooled(tmp_path, name="other")).inner_text("#count") == "0 of 5 rated" and page.is_hidden("#earlier")
    (tmp_path / "pool.csv").unlink()
    assert visit(pooled(tmp_path, IDS[:3])).inner_text("#count") == "0 of 3 rated"
    earlier = ltr_plugin.read_judgments(downloaded(page, lambda: page.click("#earlier button")))
    assert earlier[["doc_id", "relevance"]].to_numpy().tolist() == [[doc_id, 2]] and page.is_hidden("#earlier")


def test_a_browser_that_stores_nothing_still_rates_and_says_so(visit, tmp_path):
    page = visit(pooled(tmp_path))
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('denied'); } })")
    page.reload()
    page.keyboard.press("1")
    assert page.is_visible("#unkept") and page.inner_text("#count") == "1 of 5 rated"


def test_the_page_is_the_same_whatever_the_system_and_its_order(tmp_path):
    one, other = pooled(tmp_path / "a").read_bytes(), pooled(tmp_path / "b", IDS[::-1]).read_bytes()
    assert one == other and b"secret-system" not in one


@pytest.mark.parametrize(("scale", "key", "grade"), [(range(11), "x", "10"), ([0, 0.01, 0.1, 1], "2", "0.1")])
def test_it_fits_a_narrow_screen_and_every_grade_has_a_key(visit, layout_faults, tmp_path, scale, key, grade):
    documents = {"a": {"title": MARKUP, "long" * 20: "w" * 900, "text": "مصباح 照明 " * 200}}
    (tmp_path / "page.html").write_text(rating_page("sheet", JUDGED[:1], documents, list(scale)), encoding="utf-8")
    page = visit(tmp_path / "page.html")
    assert page.text_content("#title") == MARKUP and layout_faults(page) == []
    boxes = [button.bounding_box() for button in page.locator("footer button").all()]
    assert all(box["y"] + box["height"] <= 568 and min(box["width"], box["height"]) >= 44 for box in boxes)
    page.keyboard.press(key)
    assert page.inner_text("#last") == f"Last: {grade}"
    page.press("#undo", "Enter")
    assert page.locator(":focus").get_attribute("id") == "query"
