"""What the rating page shows of an index's documents."""

import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.cluster.readable import MOST_CHARACTERS, readable_documents
from ltr_plugin.core.errors import InputError

SHOWN = {"title": "sea", "maker": {"name": "Halvo"}, "new": False, "sizes": [{"eu": 38, "left": 0}, {"eu": 39}]}
HIDDEN = {"ltr_clicks": {"rate": 2.5}, "stats": {"ctr": 0.1}, "packed": "AAAA", "floats": [0.5] * 64}


@pytest.fixture(scope="module")
def shelf(make_index):
    documents = {str(n): SHOWN | HIDDEN | {"work": 7 - n, "text": "word " * 5000} for n in (1, 2, 6)}
    return make_index(documents, {"packed": {"type": "binary"}, "work": {"type": "long"}})


def test_a_rater_reads_a_short_document_without_vectors_or_clicks(engine, shelf):
    [document] = readable_documents(engine, shelf, ["1", "gone"]).values()
    assert sum(map(len, document.values())) == MOST_CHARACTERS and document.pop("text").endswith("…")
    assert next(iter(document)) == "title"
    assert sorted(document.pop("sizes").replace("\n", ", ").split(", ")) == ["eu: 38", "eu: 39", "left: 0"]
    assert document == {"title": "sea", "maker.name": "Halvo", "new": "no", "work": "6"}
    assert readable_documents(engine, shelf, ["1"], ["work", "maker"]) == {"1": {"work": "6", "maker.name": "Halvo"}}
    with pytest.raises(InputError, match="no field 'titel'"):
        readable_documents(engine, shelf, ["1"], ["titel"])


def test_judgments_of_groups_get_a_sheet_of_groups(engine, shelf, tmp_path):
    """The document 6 is of the work 1, and there is also a work 6."""
    judged = pd.DataFrame({"query": "sea", "doc_id": ["5", "6"], "relevance": [1, 0]})
    first_pass = {"query": {"match": {"title": "{{keywords}}"}}, "collapse": {"field": "work"}}
    options = {"index": shelf, "first_pass": first_pass, "cluster": engine}
    found = ltr_plugin.pool(judged, output=tmp_path / "pool.csv", **options)
    assert found.sheet[["doc_id", "title"]].to_numpy().tolist() == [["1", "sea"]]
    assert '["work","1"]' in found.page.read_text(encoding="utf-8")
    merged = ltr_plugin.merge_judgments(judged, [found.sheet.assign(relevance=1)]).judgments
    assert ltr_plugin.pool(merged, **options).sheet.empty
