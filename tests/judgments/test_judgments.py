import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.api.arguments.inputs import judgments_from
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.frames import model_labellers, queries_of
from ltr_plugin.judgments import read_judgments, repeats, write_judgments
from ltr_plugin.judgments.writing import WRITERS

LAMP = [("lamp", "007", 2.0), ("lamp", "b", 0.0)]
RATINGS = [{"doc_id": "007", "rating": 2}, {"doc_id": "b", "rating": 0}]
RANK_EVAL = [{"_id": "007", "rating": 2}, {"_id": "b", "rating": 0}]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="judgments.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return save


def triples(frame):
    return list(frame[["query", "doc_id", "relevance"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("name", "pairs", "queries", "first"),
    [
        ("quepid/Broad_Query_Set_rated.csv", 3668, 135, ("laptop", "1229111", 0)),
        ("quepid/Broad_Query_Set_unrated.csv", 6, 1, ("bluetooth speaker", "1993197", 0)),
        ("quepid/Broad_Query_Set_individual_ratings.csv", 3188, 135, ("bluetooth speaker", "1993197", 3)),
        ("quepid/haystack_rating_party_book.json.zip", 1358, 137, ("projector screen", "325961", 3)),
        ("quepid/haystack_rating_party_case.json.zip", 1679, 137, ("120v power supply", "3488015", 0)),
        ("quepid/quepid_movies_judgements_max.csv", 71, 10, ("will smith", "8961", 3)),
        ("ranklib/sample_judgments.txt", 25, 3, ("rambo", "7555", 4)),
        ("ranklib/title_judgments.txt", 1390, 40, ("rambo", "7555", 4)),
        ("rre/hello-ltr_ratings.json", 30, 1, ("batman", "40662", 4)),
        ("rre/quepid_mock_rre_json.json", 6, 2, ("star trek", "193", 1)),
        ("rre/rre_elasticsearch_ratings_example.json", 9, 6, ("fender", "1", 3)),
        ("workbench/ImportJudgments.json", 40, 4, ("metal frame", "B071XJXHPN", 1)),
        ("workbench/esci_us_judgments.json", 6678, 150, ("t towels kitchen", "B07NCQWCQS", 100)),
    ],
)
def test_files_as_their_users_saved_them(shared_data, name, pairs, queries, first):
    judgments = read_judgments(shared_data / "judgment-formats" / name)
    assert (len(judgments), judgments["query_id"].nunique(), triples(judgments)[0]) == (pairs, queries, first)


@pytest.mark.parametrize(
    "content",
    [
        "Query Text;Doc ID;Rating\nlamp;007;2,0\nlamp;b;0\nlamp;c;\n",
        "query,docid,Anna,Ben\nlamp,007,1,3\nlamp,b,,0\n",
        "query,sku,judge_1,judge_2,title\nlamp,007,1,3,x\nlamp,b,0,0,y\n",
        "2 qid:8 # 007 lamp\n0 qid:8 # b lamp\n",
        "# qid:1: lamp*1\n2 qid:1 1:0.5 # 007 A title\n0\tqid:1 #\tb\n",
        '{"query": "lamp", "doc_id": "007", "grade": "2"}\n{"query": "lamp", "doc_id": "b", "grade": 0}\n',
        [{"query": "lamp", **rating} for rating in RATINGS],
        {"queries": [{"query_text": "lamp", "ratings": RATINGS}]},
        {"queries": [{"query": "lamp", "ratings": {"007": 2, "b": 0}}]},
        {"requests": [{"id": "q", "params": {"query_string": "lamp"}, "ratings": RANK_EVAL}]},
        {"requests": [{"id": "q", "request": {"query": {"match": {"title": "lamp"}}}, "ratings": RANK_EVAL}]},
    ],
)
def test_each_format_needs_no_flag(saved, content):
    assert triples(read_judgments(saved(content))) == LAMP


@pytest.mark.parametrize(
    "queries",
    [
        "51\tlamp\n",
        '"51"\t"lamp"\n',
        "# Exported: today\n# Source: shop\n51\tlamp\n",
        "51 lamp\n",
        "51:lamp\n",
        "51,lamp\n",
        "Query ID;Text\n51;lamp\n",
        '{"_id": "51", "text": "lamp"}\n',
        '{"51": "lamp"}',
        "<top>\n<num> Number: 051\n<title> lamp\n\n<desc> Description:\nLamps.\n</top>\n",
    ],
)
def test_qrels_with_a_queries_file(saved, queries):
    assert triples(read_judgments(saved("51 0 007 2\n51 0 b 0\n"), queries=saved(queries, "queries"))) == LAMP


@pytest.mark.parametrize(
    ("cell", "text"), [('"32"" tv"', '32" tv'), ('"lamp, red"', "lamp, red"), ('"red lamp"', '"red lamp"')]
)
def test_a_spreadsheets_quotes_are_no_part_of_a_query(saved, cell, text):
    assert read_judgments(saved("51 0 a 2\n"), queries=saved(f"51\t{cell}\n", "queries"))["query"][0] == text


def test_a_query_that_runs_over_two_lines_is_refused(saved):
    with pytest.raises(InputError, match="line 2: expected a query's id, a tab"):
        read_judgments(saved("51 0 a 2\n"), queries=saved('51\t"red\ndesk lamp"\n', "queries"))


def test_an_empty_json_file_is_called_empty(saved):
    with pytest.raises(InputError, match="judgments.json is empty"):
        read_judgments(saved("\n", "judgments.json"))


def test_beir_finds_its_own_queries(saved):
    saved('{"_id": "1", "text": "lamp"}\n{"_id": "2", "text": "desk"}\n', "queries.jsonl")
    assert triples(read_judgments(saved("query-id\tcorpus-id\tscore\n1\t007\t2\n1\tb\t0\n", "qrels/test.tsv"))) == LAMP


def test_ranklib_rows_directly_under_their_query(saved):
    path = saved("# qid:1: crème brûlée\n2 qid:1 # sku-77\n0.5 qid:1 # sku-78\n")
    assert triples(read_judgments(path)) == [("crème brûlée", "sku-77", 2), ("crème brûlée", "sku-78", 0.5)]


def test_titles_in_ranklib_comments_are_not_queries(saved):
    assert read_judgments(saved("2 qid:1 # a Rambo\n1 qid:1 # b Rocky\n"))["query"].isna().all()


def test_ids_and_queries_are_kept_as_typed(saved):
    odd = ["007", "1e5", "NA", "null"]
    judgments = read_judgments(saved("query,doc_id,grade\n" + "".join(f"{text},{text},-1\n" for text in odd)))
    assert triples(judgments) == [(text, text, -1) for text in odd]


@pytest.mark.parametrize(("rule", "grade"), [("mean", 4 / 3), ("median", 1), ("max", 3), ("min", 0), ("last", 1)])
def test_blanks_are_unjudged_and_repeats_are_combined(saved, rule, grade):
    judgments = read_judgments(saved("query,doc,grade\nq,a,0\nq,b,2\nq,a,3\nq,c,\nq,a,\nq,a,1\n"), combine=rule)
    assert triples(judgments) == [("q", "a", pytest.approx(grade)), ("q", "b", 2)]
    assert judgments.attrs["dropped"] == {"blank rating": 2, "repeated pair, combined": 2}
    assert judgments_from(judgments).attrs == judgments.attrs


def test_a_person_overrules_a_model_and_weights_count(saved):
    rows = "q,a,3,1,model:m\nq,a,0,1,\nq,b,4,3,\nq,b,0,1,\n"
    judgments = read_judgments(saved("query,doc,grade,weight,labelled_by\n" + rows))
    assert triples(judgments) == [("q", "a", 0), ("q", "b", (4 * 3 + 0 * 1) / 4)]
    assert model_labellers(judgments) == []


@given(st.lists(st.tuples(st.sampled_from("pq"), st.sampled_from("abc"), st.integers(0, 3)), min_size=1), st.booleans())
def test_each_pair_gets_its_mean(rows, by_hash):
    frame = pd.DataFrame(rows, columns=["query", "doc_id", "relevance"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "_HASH_FROM_ROWS", 0 if by_hash else 10**6)
        judgments = judgments_from(frame)
    assert triples(judgments) == triples(frame.groupby(["query", "doc_id"], sort=False, as_index=False).mean())


def test_one_text_with_two_parameter_values_is_two_queries(saved):
    judgments = read_judgments(saved("query,doc,grade,Country\nlamp,a,3,US\nlamp,a,0,DE\n"), parameters=["country"])
    assert [query.params for query in queries_of(judgments, ["country"])] == [{"country": "US"}, {"country": "DE"}]
    assert judgments["relevance"].tolist() == [3, 0]


def test_a_frame_is_cleaned_and_left_unchanged():
    frame = pd.DataFrame({"QID": [1, 1], "docno": [7.0, 8.0], "label": ["2", None], "colours": [["red"], ["red"]]})
    before = frame.copy()
    judgments = judgments_from(frame, queries={1: "lamp"})
    assert triples(judgments) == [("lamp", "7", 2)]
    assert queries_of(judgments, ["colours"])[0].params == {"colours": ["red"]}
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("query,article,grade\nq,a,1\n", "--column doc_id=NAME"),
        ("query,docid,position\nq,a,1\n", "--column relevance=NAME"),
        ("query,doc,grade\nq,a,1\n\nq,b,Exact\n", "line 4: 'Exact'.*--grade"),
        ("query,doc,grade\nq,a,1\n,b,1\n", "line 3: 'query' is empty"),
        ("query,doc,grade\nq,a,\n", "every grade is blank"),
        ("query,doc,grade,grade\nq,a,1,2\n", "2 columns named 'grade'"),
        ("qid,query,doc,grade\n1,lamp,a,1\n1,desk,b,1\n", "line 3: the query '1' is 'desk'"),
        ("query,doc,grade,date\nq,a,1,01/02/2024\n", "line 2: '01/02/2024'.*month first"),
        ("qid,doc,rank,score\n1,a,1,9.5\n", "looks like a run"),
        ("1 Q0 a 1 9.5 bm25\n", "is a TREC run"),
        ("1 0 a 1\n1 0 b 1\n1 0 c\n", "line 3: 3 fields"),
        ("1 qid:1 1:0.5\n", "line 1: no document id"),
        ({"judgmentRatings": [{"ratings": []}]}, "Workbench.*no 'query'"),
        ({"a": [1], "b": 2}, "is JSON, but not judgments"),
    ],
)
def test_bad_judgments_name_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_judgments(saved(content))


KEYS = st.sampled_from(
    ["queries", "query", "ratings", "requests", "topics", "hits", "id", "doc_id", "grade", "options"]
)


@given(st.recursive(st.none() | st.integers() | st.text("a1"), lambda v: st.lists(v) | st.dictionaries(KEYS, v)))
def test_any_json_is_read_or_refused(saved, value):
    try:
        assert len(read_judgments(saved(json.dumps(value), "j.json")))
    except InputError as error:
        assert "j.json" in str(error)


@pytest.mark.parametrize("to", WRITERS)
def test_every_written_format_reads_back(tmp_path, to):
    rows = [('t-shirt 3.5" a\\b {{x}} c++', "007", 3.0), ("=crème, brûlée", "-x#1", 0.0), ("lumber 2*4", "NA", 1.0)]
    write_judgments(judgments_from(pd.DataFrame(rows, columns=["query", "doc", "grade"])), tmp_path / "out", to, "i")
    assert triples(read_judgments(tmp_path / "out")) == rows


def test_convert_takes_the_readers_options(cli, saved, tmp_path):
    path = saved("Suche;Artikel;Urteil;Titel\nlamp;007;EXACT;x\nlamp;b;Partial;y\nlamp;c;Skip;z\n", "in.csv")
    options = ["--column", "query=Suche", "--column", "doc_id=artikel", "--column", "grade=Urteil"]
    options += ["--grade", "Exact=3,Partial=0.5", "--grade", "Skip="]
    assert cli.json("judgments", "convert", path, tmp_path / "out.csv", *options)["dropped"] == {"blank rating": 1}
    assert (tmp_path / "out.csv").read_text() == "query_id,query,doc_id,relevance\nlamp,lamp,007,3\nlamp,lamp,b,0.5\n"
    assert "whole grades, not 0.5" in cli.error("judgments", "convert", path, tmp_path / "out.qrels", *options)
    cli.text("judgments", "convert", path, tmp_path / "out.qrels", "--scale", 2, *options)
    assert (tmp_path / "out.qrels").read_text() == "lamp 0 007 6\nlamp 0 b 1\n"
    assert "is an input" in cli.error("judgments", "convert", path, path)


def test_check_reports_spread_conflicts_and_flat_queries(cli, saved):
    path = saved("query,doc,grade\np,a,3\np,a,1\np,b,0\nq,a,0\nq,b,0\nr,a,1\nr,b,0\n")
    report = cli.json("judgments", "check", path)
    assert report["can_train"]
    assert report["grades"] == {"0": 4, "1": 1, "2": 1}
    assert report["widest_conflicts"] == [{"query_id": "p", "doc_id": "a", "lowest": 1, "highest": 3}]
    assert report["flat_query_ids"] == ["q"]
    assert "cannot train" in cli.text("judgments", "check", saved("1 0 a 1\n1 0 b 0\n"))
