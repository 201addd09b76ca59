"""Which pairs are offered for rating, on what scale, and how their grades are merged."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ltr_plugin
from ltr_plugin.api.evaluation.rating import write_rating_sheet
from ltr_plugin.api.evaluation.systems import Searcher
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import INFERRED
from ltr_plugin.judgments.scale import rating_scale

ONE = pd.DataFrame([{"query_id": "q", "query": "lamp", "doc_id": "j", "relevance": 1, "shop": "fr"}])
PAIR = pl.DataFrame({"query": [0], "doc_id": ["n"]})


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_of(doc_ids):
    return pd.DataFrame({"query_id": "q", "doc_id": list(map(str, doc_ids)), "rank": range(1, len(doc_ids) + 1)})


def merge(first, *sheets):
    for number, text in enumerate((first, *sheets)):
        Path(f"{number}.csv").write_text(text.replace(" / ", "\n"))
    ltr_plugin.merge_judgments("0.csv", [f"{number + 1}.csv" for number in range(len(sheets))], "merged.csv")
    return Path("merged.csv").read_text().replace('"', "").splitlines()


def test_the_pool_leads_with_the_hits_on_which_the_systems_differ_most():
    sheet = ltr_plugin.pool(ONE, {"old": run_of("jsoz"), "new": run_of("nsjz")}, depth=3).sheet
    assert sheet["ranked_by"].tolist() == ["new #1", "old #3", "old #2, new #2"]
    assert sheet["doc_id"].tolist() == list("nos") and sheet["relevance"].isna().all()
    assert set(zip(sheet["query"], sheet["shop"], strict=True)) == {("lamp", "fr")}


def test_past_a_judged_page_the_pool_takes_disagreements_and_then_draws_from_the_top_50():
    judged = pd.DataFrame({"query_id": "q", "query": "lamp", "doc_id": range(1, 10), "relevance": 1})
    systems = {"old": run_of(range(1, 61)), "new": run_of([*range(1, 11), 45, *range(11, 45), *range(46, 61)])}
    found = ltr_plugin.pool(judged, systems, limit=12)
    first, second, *drawn = map(int, found.sheet["doc_id"])
    assert (first, second, found.unjudged, found.deeper) == (10, 45, 1, 11) and 20 < np.median(drawn) < 40
    assert len(ltr_plugin.pool(judged, systems).sheet) == 41
    assert len(ltr_plugin.pool(judged, systems, depth=10).sheet) == 1


@pytest.mark.parametrize(
    ("grades", "scale"),
    [
        ([0, 1, 3], [0, 1, 2, 3]),
        ([0, 1, 3, 7] * 30, [0, 1, 3, 7]),
        ([1, 2, 3, 4, 5] * 30, [1, 2, 3, 4, 5]),
        ([1], [0, 1]),
        ([0], [0, 1]),
        ([0, 0.5, 4 / 3, 2.5], [0, 1, 2, 3]),
        ([0, 1 / 3, 2 / 3, 1], [0, 1]),
        ([0, 0.01, 0.1, 1], [0, 0.01, 0.1, 1]),
        ([0, 1, 10, 100], [0, 1, 10, 100]),
        (np.linspace(0, 1, 30), [0, 0.25, 0.5, 0.75, 1]),
        (range(101), [0, 25, 50, 75, 100]),
    ],
)
def test_the_scale_is_the_users_own(grades, scale):
    assert rating_scale(np.zeros(len(grades), int), np.array(grades, float)) == scale


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_is_written_again_only_while_it_has_no_grade(name):
    write_rating_sheet(Searcher(ONE), PAIR, name)
    sheet = write_rating_sheet(Searcher(ONE), PAIR, name)
    ltr_plugin.write_judgments(sheet.assign(relevance=0), name)
    with pytest.raises(InputError, match="may hold grades"):
        write_rating_sheet(Searcher(ONE), PAIR, name)
    assert ltr_plugin.merge_judgments(ONE, [name]).added == 1


def test_the_page_replaces_no_other_page():
    Path("report.html").write_text("mine")
    with pytest.raises(InputError, match="would replace report.html"):
        ltr_plugin.pool(ONE, {"a": run_of("n")}, output="report.csv", replace=True)
    assert Path("report.html").read_text() == "mine" and not Path("report.csv").exists()


def test_a_parameter_that_the_user_never_gave_stays_out_of_their_judgments():
    inferred = ONE.assign(country="de")
    inferred.attrs[INFERRED] = ["country"]
    assert "country" not in write_rating_sheet(Searcher(inferred), PAIR, "sheet.csv")
    assert "country" not in ltr_plugin.merge_judgments(ONE, [inferred.assign(doc_id="n")]).judgments


@pytest.mark.parametrize(
    ("first", "sheet", "rows"),
    [
        pytest.param(
            "query,docid,rating / lamp,a,3",
            "query_id,query,doc_id,title,relevance / lamp,lamp,007,A lamp,0 / lamp,lamp,c,,",
            ["lamp,lamp,a,3", "lamp,lamp,007,0"],
            id="no ids, and a partial sheet",
        ),
        pytest.param(
            "query,docid,rating,shop / lamp,a,3,de / lamp,a,0,fr",
            "query_id,query,doc_id,relevance,shop / lamp | shop=fr,lamp,b,1,fr",
            ["lamp | shop=de,lamp,a,3,de", "lamp | shop=fr,lamp,a,0,fr", "lamp | shop=fr,lamp,b,1,fr"],
            id="no ids, and one text in two shops",
        ),
        pytest.param(
            "query,docid,rating,brand / ,a,3,halvo / lamp,a,1,",
            "query_id,query,doc_id,relevance,brand / lamp,lamp,b,1,",
            ["brand=halvo,,a,3,halvo", "lamp,lamp,a,1,", "lamp,lamp,b,1,"],
            id="no ids, and a page",
        ),
        pytest.param(
            "query_id,query,doc_id,grade,shop / 1,lamp,a,3,de / 1,lamp,c,2,de / 2,lamp,a,0,fr",
            "query,docid,rating,shop / lamp,b,1,fr / sofa,b,2,uk",
            ["1,lamp,a,3,de", "1,lamp,c,2,de", "2,lamp,a,0,fr", "2,lamp,b,1,fr", "sofa,sofa,b,2,uk"],
            id="a sheet with no ids",
        ),
        pytest.param(
            "query_id,query,doc_id,grade,weight / 1,lamp,a,3,50 / 1,lamp,b,0,50",
            "query_id,doc_id,grade / 1,c,1",
            ["1,lamp,a,3,50", "1,lamp,b,0,50", "1,lamp,c,1,50"],
            id="a query's weight",
        ),
        pytest.param(
            "qid,query,doc,grade,weight,date,labelled_by / 1,x,a,4,0.2,2024-05-01,clicks:pbm / "
            "1,x,b,0,0.7,2024-05-01,clicks:pbm / 2,y,a,4,0.5,2024-06-01,clicks:pbm",
            "qid,doc,grade / 1,a,1 / 2,a,2",
            ["1,x,b,0,0.7,2024-05-01T00:00:00Z,clicks:pbm", "1,x,a,1,1,,", "2,y,a,2,1,2024-06-01T00:00:00Z,"],
            id="click grades and dates",
        ),
        pytest.param(
            "query,docid,rating / lamp,a,3",
            "query,docid,rating,labelled_by / lamp,a,0,model:m / lamp,b,1,model:m",
            ["lamp,lamp,a,3,,0,model:m", "lamp,lamp,b,1,model:m,,"],
            id="a model's grades",
        ),
    ],
)
def test_new_grades_join_the_queries_that_they_are_for(first, sheet, rows):
    assert merge(first, sheet)[1:] == rows


def test_a_query_that_could_be_either_of_two_is_refused():
    with pytest.raises(InputError, match="1.csv: the query 'lamp' could be '1' or '2'"):
        merge("query_id,query,doc_id,grade / 1,lamp,a,3 / 2,lamp,a,0", "query,docid,rating / lamp,b,1")


def test_a_sheet_may_use_the_judgments_words(cli):
    Path("a.csv").write_text("query,doc_id,grade\nlamp,a,Exact\n")
    Path("b.csv").write_text("query,doc_id,grade\nlamp,b,Exact\nlamp,c,1\n")
    assert cli.json("judgments", "merge", "a.csv", "b.csv", "--grade=Exact=3", "--output=c.csv")["added"] == 2
