"""Files that are easy to misread are read rightly, or refused with the cause."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ltr_plugin
from ltr_plugin.core.errors import InputError
from ltr_plugin.io.tables import sheet_of_records
from ltr_plugin.judgments.query_lists import read_query_list


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def date_of(text):
    return sheet_of_records([{"date": text}], "dates").dates("date")[0].as_py().date().isoformat()


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("31/12/99", "1999-12-31"),
        ("12/31/70 9:30", "1970-12-31"),
        ("31.12.00", "2000-12-31"),
        ("31/1/24", "2024-01-31"),
    ],
)
def test_a_year_of_two_digits_gets_its_century(text, date):
    assert date_of(text) == date


@pytest.mark.parametrize(("form", "years_ahead"), [("30/12/{}", 11), ("30 Dec {} 10:00 +0100", 20)])
def test_a_year_that_could_be_in_either_century_is_refused(form, years_ahead):
    year = datetime.now(UTC).year % 100 + years_ahead
    with pytest.raises(InputError, match=f"row 1: .* could be in 19{year} or in 20{year}"):
        date_of(form.format(year))
    assert date_of(form.format(2000 + year)) == f"20{year}-12-30"


def ranklib(file, *texts):
    header = "".join(f"# qid:{qid}: {text}\n" for qid, text in enumerate(texts))
    return file("j.txt", header + "".join(f"1 qid:{qid} 1:0.5 # a\n" for qid in range(len(texts))))


@pytest.mark.parametrize(
    ("header", "texts", "weights"),
    [
        (["rambo*1", "rocky"], ["rambo", "rocky"], None),
        (["rambo *2.5", "rocky", "rocky 2*1"], ["rambo", "rocky", "rocky 2"], [2.5, 1, 1]),
        (["rambo*.5", "rocky 2*1.0", "alien*1e-05", "up"], ["rambo", "rocky 2", "alien", "up"], [0.5, 1, 1e-5, 1]),
        (["timber 2*4", "nails"], ["timber 2*4", "nails"], None),
        (["timber 2*4*1", "rocky 2*3"], ["timber 2*4", "rocky 2"], [1, 3]),
    ],
)
def test_ranklib_queries_may_each_have_a_weight_or_not(file, header, texts, weights):
    judgments = ltr_plugin.read_judgments(path := ranklib(file, *header))
    assert judgments["query"].tolist() == ltr_plugin.read_examples(path)["query"].tolist() == texts
    assert judgments.to_dict("list").get("weight") == weights


def test_a_ranklib_query_that_may_end_in_a_weight_is_refused(file):
    with pytest.raises(InputError, match=r"line 2: 'timber 2\*4' could end in a weight"):
        ltr_plugin.read_judgments(ranklib(file, "nails*2", "timber 2*4", "glue"))


@given(st.lists(st.from_regex(r"[a2]([a1-3*]{0,4})", fullmatch=True), min_size=1, max_size=4, unique=True))
def test_ranklib_texts_with_stars_read_back_as_written(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "stars.txt"
    frame = pd.DataFrame({"query_id": texts, "query": texts, "doc_id": "a", "relevance": 1.0})
    ltr_plugin.write_judgments(frame, path)
    assert ltr_plugin.read_judgments(path)["query"].tolist() == texts


def test_a_query_list_spells_queries_as_judgments_do(file):
    texts = ["desk\xa0lamp", "desk lamp", "cafe\u0301", "café", "10\u202fkg"]
    judgments = ltr_plugin.read_judgments(file("j.csv", "query,doc_id,grade\n" + "".join(f"{t},a,1\n" for t in texts)))
    assert (
        read_query_list(texts)["query_id"].tolist() == judgments["query_id"].tolist() == ["desk lamp", "café", "10 kg"]
    )


@pytest.mark.parametrize(
    ("stored", "query"),
    [
        ("lamp#A light for a desk. Model #4", "lamp"),
        ('a#b#{"referenceAnswer":"x"}', "a#b"),
        ("c##A language", "c#"),
        ("c# books", "c# books"),
        ("size #10", "size #10"),
    ],
)
def test_workbench_model_judgments_lose_their_reference_answer(file, stored, query):
    ratings = [{"query": stored, "ratings": [{"docId": "a", "rating": "1"}]}]
    for kind, expected in {"LLM_JUDGMENT": query, "IMPORT_JUDGMENT": stored}.items():
        path = file("list.json", json.dumps({"type": kind, "judgmentRatings": ratings}))
        assert ltr_plugin.read_judgments(path)["query"].tolist() == [expected]


@pytest.mark.parametrize("labels", [{}, {"labelled_by": 'model:C:\\models\\"' + "m" * 300}])
@pytest.mark.parametrize("name", ["list.json", ".json", "<" + "n" * 60 + ">.json"])
def test_a_workbench_list_has_a_name_and_a_description_that_workbench_accepts(tmp_path, name, labels):
    frame = pd.DataFrame([{"query_id": "q", "query": "lamp", "doc_id": "a", "relevance": 1.0, **labels}])
    ltr_plugin.write_judgments(frame, path := tmp_path / name, "workbench")
    body = json.loads(path.read_text())
    for key, limit in {"name": 50, "description": 250}.items():
        assert 0 < len(body[key]) <= limit and not set(body[key]) & set('"\\<>')
    assert ("labelled_by" in ltr_plugin.read_judgments(path)) == bool(labels)
