"""Which files, searches and queries a run from clicks takes, and what its gate lets through."""

from pathlib import Path

import pandas as pd
import pytest

from ltr_plugin.api.clicks.latest import latest_clicks, log_files, span_length
from ltr_plugin.api.run.click_gate import Change, ClickTest
from ltr_plugin.api.run.release import set_aside
from ltr_plugin.api.run.setup import requested_setup
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import query_hashes
from ltr_plugin.evaluation import compare_runs

HEAD = "search_id,timestamp,query,doc_id,rank,clicked\n"


def test_a_folder_or_a_pattern_gives_the_finished_files(tmp_path):
    logs = tmp_path / "logs [eu]"
    (logs / "march").mkdir(parents=True)
    for name in ("a.csv", "march/b.csv", "c.csv.tmp", "_SUCCESS", ".d.csv"):
        (logs / name).write_text(HEAD)
    (logs / "empty.csv").touch()
    assert log_files(logs) == log_files(logs / "**" / "*.csv") == [logs / "a.csv", logs / "march" / "b.csv"]
    assert log_files(logs / "*.csv") == [logs / "a.csv"]
    with pytest.raises(InputError, match="There is no click log at"):
        log_files(logs / "*.parquet")


def test_the_span_moves_only_with_a_new_click(tmp_path):
    def day(number, clicked):
        (tmp_path / f"{number}.csv").write_text(f"{HEAD}s{number},2026-03-{number:02},lamp,a,1,{clicked}\n")

    def clicks():
        return latest_clicks(None, tmp_path, "3d", {}).clicked.sum()

    for number in range(1, 11):
        day(number, 1)
    (tmp_path / "quiet.csv").write_text(HEAD)
    day(20, 0)
    assert clicks() == 3
    day(21, 1)
    assert clicks() == 1


@pytest.mark.parametrize("span", ["0d", "-3", "2 months", "1.5w", ""])
def test_a_span_that_means_nothing_is_refused(span):
    with pytest.raises(InputError, match="The span must be"):
        span_length(span)


def test_a_flag_replaces_the_files_source_of_grades(tmp_path):
    (config := tmp_path / "ranker.yaml").write_text("name: a\nindex: b\njudgments: gone.csv\n")
    setup, _ = requested_setup(config, {"clicks": "logs"})
    assert (setup.judgments, setup.clicks) == (None, Path("logs"))
    with pytest.raises(InputError, match="one of --judgments, --clicks and --ubi"):
        requested_setup(config, {"clicks": "logs", "ubi": True})


def from_clicks(spelling):
    texts = [spelling.format(number) for number in range(200)]
    return pd.DataFrame({"query_id": texts, "query": texts, "doc_id": "a", "relevance": 1, "labelled_by": "clicks:pbm"})


def test_a_query_keeps_its_side_when_its_commonest_spelling_changes():
    before, after = (set_aside(from_clicks(each), "query")[1]["query"] for each in ("t-shirt {}", "T shirt {}?"))
    assert before.str.extract(r"(\d+)").equals(after.str.extract(r"(\d+)"))


def test_a_scheduled_run_goes_on_when_the_live_version_has_seen_every_query():
    judgments = from_clicks("lamp {}")
    held_out = set_aside(judgments, "query", query_hashes(judgments["query"]), must_test=True)[1]
    assert held_out.equals(set_aside(judgments, "query")[1])


def compared(live, new):
    """Users were shown a, b and c, and liked c best."""
    ids = [f"q{number}" for number in range(20)]
    rows = [(each, each, doc, grade) for each in ids for doc, grade in zip("abc", (1, 0, 4), strict=True)]
    judgments = pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance"]).assign(
        labelled_by="clicks:pbm"
    )
    runs = {
        name: pd.DataFrame([{"query_id": q, "doc_id": doc, "rank": n + 1} for q in ids for n, doc in enumerate(page)])
        for name, page in (("v1", live), ("v2", new), ("first-pass", "abc"))
    }
    return compare_runs(judgments, runs, permutations=100)


@pytest.mark.parametrize(
    ("served", "as_new", "reason"),
    [
        ("cxab", "acb", "it is better than v1"),
        ("acb", "acb", "it is not shown to be better than v1"),
        ("bac", "acb", "it is worse than v1"),
        ("cab", "abc", "may be worse on queries that are new"),
        ("stuvwxyzcab", "acb", "only an experiment can judge"),
    ],
)
def test_the_gate_passes_a_better_order_and_nothing_else(served, as_new, reason):
    first, second = compared("acb", served), compared("acb", as_new)
    decision = ClickTest(Change.of(first, "v2"), Change.of(second, "v2")).decide(first, "v2")
    assert decision.reason.endswith(reason) and decision.promote == (served == "cxab")
