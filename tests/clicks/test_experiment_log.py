"""Which searches of a log count for an experiment, and for which arm."""

import json
from dataclasses import replace
from io import StringIO

import pandas as pd
import pytest

from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import INTERLEAVE
from tests.generated_experiments import AB_TEST, ab_log, report_of

INTERLEAVED = replace(AB_TEST, method=INTERLEAVE, share=1.0, metric="clicks")
TABLE = """search_id,timestamp,user_id,experiment,arm,fallback,query,doc_id,rank,clicked,carted,purchased
1,2026-03-01 10:00,ann,shop@e2,shop@v1,,pan,a,1,0,0,0
1,2026-03-01 10:00,ann,shop@e2,shop@v1,,pan,b,2,1,0,0
1,2026-03-01 10:01,bob,shop@e2,Treatment,,pan,a,1,1,1,1
1,2026-03-01 10:01,bob,shop@e2,Treatment,,pan,b,2,1,1,0
2,2026-03-01 10:02,ann,shop@e2,v2,,pot,a,1,0,0,0
3,2026-03-01 10:03,bob,shop@e2,,true,pot,a,1,0,0,0
4,2026-03-01 10:04,,shop@e2,shop@v1,,nothing,,,,,
5,2026-03-01 08:59,cat,shop@e2,shop@v1,,pan,a,1,1,0,0
6,2026-03-02 00:00,cat,shop@e2,shop@v1,,pan,a,1,1,0,0
7,2026-03-01 10:05,cat,shop@e1,shop@v1,,pan,a,1,1,0,0
8,2026-03-01 10:06,cat,,shop@v7,,pan,a,1,1,0,0
9,2026-03-01 10:07,cat,,,,pan,a,1,1,0,0
"""


def values(report):
    return {name: (each.control, each.treatment) for name, each in report.metrics.items()}


def test_every_search_counts_for_its_users_first_arm_or_is_accounted_for():
    report = report_of(pd.read_csv(StringIO(TABLE)), end="2026-03-02")
    assert values(report) == {
        "click_through": (1 / 3, 0.5),
        "clicks": (1 / 3, 1),
        "first_click": (2, 1),
        "reciprocal_rank": (0.5 / 3, 0.5),
        "carts": (0, 1),
        "purchases": (0, 0.5),
    }
    assert (report.log.crossed, report.log.fallbacks, report.log.unnamed) == (1, 1, 1)
    assert (report.split.control, report.split.treatment) == (2, 1)
    assert report.log.left_out == {
        "searches before 2026-03-01T09:00:00 UTC": 1,
        "searches from 2026-03-02T00:00:00 UTC on": 1,
        "searches of other experiments (shop@e1)": 1,
        "searches whose arm is neither of the experiment's (shop@v7); --arm can name it": 1,
        "searches with no arm": 1,
    }
    assert (report.outcome, report.more_searches) == ("needs_traffic", None)


def test_own_names_and_dates_without_times():
    log = ab_log(arms=("A", "B"), users=50).rename(columns={"arm": "cell", "user_id": "who"})
    log["timestamp"] = log["timestamp"].dt.date
    own = report_of(log, labels={"A": "control", "B": "shop@v2"}, columns={"arm": "cell", "user_id": "who"})
    assert values(own) == values(report_of(ab_log(users=50)))
    assert (own.unit, own.notes) == ("users", [])


def test_a_session_stands_in_for_a_user_and_the_report_says_so():
    report = report_of(ab_log(users=50).rename(columns={"user_id": "session_id"}))
    assert (report.unit, len(report.log.sample.sizes)) == ("sessions", 50)
    assert "the interval may be too narrow" in report.notes[0]


def test_a_user_who_is_named_only_on_clicks_is_not_the_unit():
    log = ab_log(users=100)
    events = pd.concat([log.assign(action="impression", user_id=None), log[log["clicked"]].assign(action="click")])
    report = report_of(events.drop(columns="clicked"))
    assert (report.unit, values(report)) == ("searches", values(report_of(log)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.drop(columns="arm"), "no 'arm'.*--column arm=NAME"),
        (lambda log: log.assign(arm="B"), r"no search of shop@e2.*200 searches whose arm .*\(B\); --arm"),
        (lambda log: log.assign(timestamp="2025-01-01"), "200 searches before 2026-03-01"),
        (lambda log: log.assign(arm=log["arm"].where(log["clicked"])), "Log the arm with every search"),
        (lambda log: log.assign(fallback="perhaps"), "'fallback' holds 'perhaps'"),
    ],
)
def test_a_log_that_cannot_tell_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        report_of(change(ab_log(users=100)))


def ubi_file(tmp_path, log, impressions):
    records = []
    for search, hits in log.groupby("search_id"):
        first = hits.iloc[0]
        common = {"query_id": str(search), "client_id": str(first["user_id"]), "timestamp": str(first["timestamp"])}
        query = {"user_query": "pan", "query_response_hit_ids": hits["doc_id"].dropna().tolist()}
        records.append(common | query | {"query_attributes": {"arm": first.get("arm"), "experiment": "shop@e2"}})
        for hit in hits.dropna(subset="doc_id").to_dict("records"):
            place = {"object": {"object_id": hit["doc_id"]}, "position": {"ordinal": hit["rank"]}}
            attributes = place | {mark: hit[mark] for mark in ("team", "contested") if pd.notna(hit.get(mark))}
            actions = ["impression"] * impressions + ["click"] * hit["clicked"]
            records += [common | {"action_name": action, "event_attributes": attributes} for action in actions]
    (path := tmp_path / "ubi.jsonl").write_text("\n".join(map(json.dumps, reversed(records))))
    return path


def test_ubi_gives_what_a_table_does_and_judgments_read_no_user(tmp_path):
    log = ab_log(users=30).drop(index=1)
    log.loc[0, ["doc_id", "rank", "clicked"]] = None, None, False
    path = ubi_file(tmp_path, log, impressions=False)
    assert report_of(path).to_dict() == report_of(log).to_dict()
    assert (len(report_of(path).log.sample), len(read_clicks(path).starts)) == (60, 59)
    assert "client_id" not in read_clicks(path).marks


@pytest.mark.parametrize("form", ["table", "ubi", "ubi with clicks alone"])
def test_a_contested_hit_counts_for_its_side_and_an_agreed_one_for_both(tmp_path, form):
    teams = ["shop@v2", "shop@v1", "shop@v2", "shop@v1", "shop@v2", "shop@v1", None]
    log = pd.DataFrame(
        {
            "search_id": [1, 1, 1, 2, 2, 2, 3],
            "doc_id": list("abcabca"),
            "rank": [1, 2, 3, 1, 2, 3, 1],
            "team": teams,
            "contested": [False, True, True, False, True, True, False],
            "clicked": [True, False, True, False, True, False, True],
        }
    ).assign(user_id="ann", query="pan", timestamp="2026-03-01T10:00:00")
    report = report_of(log if form == "table" else ubi_file(tmp_path, log, form == "ubi"), INTERLEAVED)
    assert values(report) == {"click_through": (0.5, 1), "clicks": (0.5, 1.5), "reciprocal_rank": (0.5, 0.75)}
    assert report.log.left_out == {"searches that were not interleaved": 1}
    assert (report.split.control, report.split.treatment) == (0 if "alone" in form else 1, 0)


def test_a_broken_split_gets_no_verdict():
    log = ab_log()
    lost = log[(log["arm"] == "shop@v1") | (log["user_id"] % 3 == 0)]
    by_search = log.assign(arm=log["arm"].where(log["search_id"] < 1000, log["arm"].shift(2)))
    unfair = log.assign(team=log["rank"].map({1: "shop@v2", 2: "shop@v1"}))
    reports = [report_of(log), report_of(lost), report_of(by_search), report_of(unfair, INTERLEAVED)]
    assert [each.outcome for each in reports] == ["better", *["broken_split"] * 3]
    assert "got 25.0% of 667 users, and 50% were planned" in reports[1].verdict
    assert "1,000 were seen in both arms" in reports[2].verdict
    assert report_of(lost, replace(AB_TEST, share=0.25)).outcome == "better"
