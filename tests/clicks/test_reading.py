import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.generated_clicks import generate_log, generated_candidates
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.query_spelling import normalize_query

HEADER = "search_id,query,doc_id,rank,clicked\n"
ROWS = "1,lamp,007,1,0\n1,lamp,NA,2,1\n2,lamp,NA,1,0\n2,lamp,007,2,0\n"
EXPECTED = [[("lamp", "007", 1, 0), ("lamp", "NA", 2, 1)], [("lamp", "NA", 1, 0), ("lamp", "007", 2, 0)]]


def pages_of(log):
    pairs = log.pairs.take(log.pair)
    columns = log.queries["query"].take(pairs["query"]), log.docs.take(pairs["doc"]), log.rank + 1, log.action
    rows = list(zip(*(column.tolist() for column in columns), strict=True))
    return [rows[start : start + length] for start, length in zip(log.starts, log.lengths, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="log.csv", encoding="utf-8", **columns):
        (tmp_path / name).write_text(text, encoding)
        return read_clicks(tmp_path / name, columns)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        HEADER + ROWS,
        "Search report\n\n" + (HEADER + ROWS).replace(",", ";") + ";;;;\n",
        "Session ID,Search Term,SKU,Position,Click\n1,lamp,007,0,no\n1,lamp,NA,1,Yes\n2,lamp,NA,0,\n2,lamp,007,1,FALSE",
        "query,doc_id,rank,clicked\nlamp,007,1,0\nlamp,NA,2,1\nlamp,NA,1,0\nlamp,007,2,0\n",
        "query_id,query,doc_id,rank,clicked\n" + "".join(reversed(ROWS.splitlines(True))),
        HEADER.replace("clicked", "event_type") + "1,,NA,,click\n1,lamp,,,scroll\n"
        "1,lamp,007,1,impression\n1,lamp,NA,2,impression\n2,lamp,NA,1,impression\n2,lamp,007,2,impression\n",
        HEADER + ROWS + "1,lamp,NA,2,0\n",
        HEADER.replace("search_id", "session_id,date") + "".join(f"s,2026-01-0{row}" for row in ROWS.splitlines(True)),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_tables_as_people_have_them(read, text, encoding):
    assert pages_of(read(text, encoding=encoding)) == EXPECTED


def test_unusual_columns_can_be_named(read):
    assert pages_of(read((HEADER + ROWS).replace("doc_id", "ISBN"), doc_id="isbn")) == EXPECTED


def test_a_key_that_first_appears_late_in_json_lines_is_read(read, monkeypatch):
    monkeypatch.setattr("ltr_plugin.io.tables.records._BATCH", 1)
    rows = [
        {"search_id": 1, "query": "q", "doc_id": 5, "rank": 1},
        {"search_id": "1", "query": "q", "doc_id": "b", "rank": 2, "clicked": False, "purchased": True},
    ]
    assert pages_of(read("\n".join(map(json.dumps, rows)), "log.jsonl")) == [[("q", "5", 1, 0), ("q", "b", 2, 3)]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "has no rows"),
        ("query,doc_id,clicked\nq,a,1\n", "no column 'rank'.*--column rank=NAME"),
        (HEADER + ROWS + "3,lamp,a,1,maybe\n", "line 6: 'maybe' in column 'clicked'"),
        (HEADER + ROWS + "3,lamp,a,2.5,0\n", "line 6: 'rank' must be a whole number"),
        (HEADER + ROWS + "3,lamp,,1,0\n", "line 6: 'doc_id' is empty"),
        (HEADER + "1,q,a,1,0\n", "no click"),
        (HEADER + "1,q,a,1,1\n", "only clicked results"),
        (HEADER + "1,,a,1,1\n", "1 rows with no query"),
        pytest.param(HEADER + "".join(f"1,q,{n},1,{n % 2}\n" for n in range(2001)), "limit of 2,000", id="long"),
        ("query,doc_id,rank,clicks,impressions\nq,a,1,12,300\n", "holds totals"),
        ("date," + HEADER + "01/02/2026,1,q,a,1,1\n01/02/2026,1,q,b,2,0\n", "day or the month first"),
    ],
)
def test_bad_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_spellings_are_grouped_under_the_commonest():
    same = ["T-Shirt", "t shirt", "t shirt", " T  SHIRT? ", "ｔ shirt"]
    apart = ["c++", "c#", "c", "3.5", "3 5", "år", "ar", "milk chocolate", "chocolate milk", "?", "!"]
    frame = pd.DataFrame({"query": same + apart, "doc_id": "a", "rank": 1}).rename_axis("search_id")
    log = read_clicks(frame.assign(clicked=frame.index % 2))
    assert dict(zip(log.queries["query"], log.searches_by_query(), strict=True)) == {
        "t shirt": 5,
        **dict.fromkeys(apart, 1),
    }


@given(st.text("aB3 ,.-'?+", min_size=1))
def test_case_and_spacing_never_make_another_query(text):
    assert normalize_query(f" {text.swapcase().replace(' ', '  ')}\t", "clicks") == normalize_query(text, "clicks")


@given(st.integers(0, 1000))
def test_the_order_of_rows_does_not_matter(seed):
    frame = generate_log(generated_candidates(3), 8, seed=1)
    assert pages_of(read_clicks(frame.sample(frac=1, random_state=seed))) == pages_of(read_clicks(frame))


def event(search, action, doc, ordinal=None, **more):
    attributes = {"object": {"object_id": doc}, "position": {"ordinal": ordinal}}
    return {"query_id": search, "action_name": action, "event_attributes": attributes, **more}


def test_ubi_joins_events_to_impressions_or_to_the_hit_list(tmp_path):
    queries = [
        {"query_id": "a", "user_query": "lamp", "timestamp": "2026-01-02T01:00:00+01:00"},
        {"query_id": "b", "user_query": "Lamp", "query_response_hit_ids": ["x", "7"], "timestamp": 1767398400000},
        {"query_id": "d", "user_query": "sofa"},
    ]
    events = [
        event("a", "click", "y"),
        event("a", "impression", "x", 0, application="app"),
        event("a", "impression", "y", 1, application="app"),
        event("b", "purchase", 7),
        event("b", "page_exit", "x"),
        event("c", "impression", "x", 1, user_query="lamp", application="site"),
        event("d", "click", "x", 1),
    ]
    (tmp_path / "queries.json").write_text(json.dumps([{"_source": query} for query in queries]))
    (tmp_path / "events.ndjson").write_text("".join(f'{{"index": {{}}}}\n{json.dumps(one)}\n' for one in events))
    log = read_clicks([tmp_path / "events.ndjson", tmp_path / "queries.json"])
    assert pages_of(log) == [
        [("lamp", "x", 1, 0), ("lamp", "y", 2, 1)],
        [("lamp", "x", 1, 0), ("lamp", "7", 2, 3)],
        [("lamp", "x", 1, 0)],
    ]
    assert np.datetime_as_string(log.search_times, "h").tolist() == ["2026-01-02T00", "2026-01-03T00", "NaT"]
    assert log.skipped == {
        "events that --action does not name (page_exit)": 1,
        "actions with no impression to match": 1,
    }


def test_the_users_own_event_names():
    events = pd.DataFrame({"search_id": 1, "query": "q", "doc_id": list("abb"), "rank": [1, 2, 2]})
    events["event"] = ["seen", "seen", "Tap"]
    with pytest.raises(InputError, match=r"1 events that --action does not name \(Tap\)"):
        read_clicks(events, actions={"seen": "impression"})
    log = read_clicks(events, actions={"seen": "impression", "tap": "add_to_cart"})
    assert pages_of(log) == [[("q", "a", 1, 0), ("q", "b", 2, 2)]]


def test_a_broken_ubi_record_is_placed(read):
    lines = [event("a", "impression", "x", 1), event("a", "click", "x", "first")]
    with pytest.raises(InputError, match="line 2: not a User Behavior Insights record .the ordinal 'first' is not"):
        read("\n".join(map(json.dumps, lines)), "ubi.jsonl")


def test_the_public_ubi_sample(shared_data):
    log = read_clicks(shared_data / "clicks/ubi.ndjson.gz")
    first = next(page for page in pages_of(log) if page[0][0] == "futon frames full size without mattress")
    assert first[0][1:3] == ("B07CVR21VN", 1) and len(first) == 5
    assert log.depth >= 20 and log.skipped["rows with no query"] == 131
