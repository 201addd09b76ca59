import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.core.errors import InputError
from ltr_plugin.evaluation import read_run

ROWS = [("007", "1e5", 2.5), ("007", "NA", -1.0), ("null", '"é', 0.0)]
WORD = st.text('a0é",;.{', min_size=1, max_size=4).map("q{}".format)
BLANK = st.text(" \t", min_size=1, max_size=3)


@given(
    st.lists(st.tuples(WORD, WORD, st.floats(allow_nan=False)), min_size=1, max_size=5),
    BLANK,
    st.sampled_from(["\n", "\r\n", "\r", " \n\n ", " more words\n", "\n# a comment\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_trec_run_reads_the_same_however_it_is_spaced(tmp_path, rows, blank, end, encoding):
    lines = [blank.join([query, "Q0", doc, "1", repr(score), "tag"]) for query, doc, score in rows]
    (tmp_path / "a.run").write_bytes(end.join(lines).encode(encoding))
    assert read_run(tmp_path / "a.run").rows() == rows


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.txt", "a.parquet", "a.xlsx", "trec.tsv", "trec.run.gz"])
def test_each_format_keeps_ids_as_typed(tmp_path, name):
    frame, path = pd.DataFrame(ROWS, columns=["QID", "Doc ID", "Score"]), tmp_path / name
    if name.startswith("trec"):
        text = "".join(f"{query}\tQ0\t{doc}\t1\t{score}\ttag\n" for query, doc, score in ROWS).encode()
        path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    elif writer := {"a.parquet": frame.to_parquet, "a.xlsx": frame.to_excel}.get(name):
        writer(path, index=False)
    else:
        frame.to_csv(path, index=False, sep="," if name == "a.csv" else "\t")
    assert read_run(path).rows() == ROWS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.run", "1 Q0 a 1 2.0 tag\n\n1 Q0 b 2 high tag\n", "line 3: expected .* found '1 Q0 b 2 high tag'"),
        ("a.run", "1 Q0 a 1 nan tag\n", "line 1: expected"),
        ("a.run", "1 Q0 my file 1 2.0 tag\n", "line 1: expected"),
        ("a.qrels", "1 0 a 1\n", "line 1: expected"),
        ("a.run", "", "holds no results"),
        ("a.csv", "query_id,doc_id,grade\n1,a,2\n", "needs a score or a rank"),
        ("a.csv", "query_id,doc_id,score\n1,a,2\n1,b,\n", "line 3: the score is empty"),
    ],
)
def test_a_broken_run_names_the_place(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_run(tmp_path / name)


def test_a_line_is_numbered_across_blocks(tmp_path):
    (tmp_path / "a.run").write_text("1 Q0 document 1 2.0 tag\n\n" * 200_000 + "1 Q0 b\n")
    with pytest.raises(InputError, match="line 400001:"):
        read_run(tmp_path / "a.run")
