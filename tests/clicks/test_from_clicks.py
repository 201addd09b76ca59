from dataclasses import replace

import pandas as pd
import pytest

import ltr_plugin
from benchmarks.generated_clicks import generate_log, generated_candidates
from ltr_plugin.clicks.grades import ActionWeights
from ltr_plugin.clicks.models import MODELS
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.features.behaviour import behaviour_features, check_no_leak
from ltr_plugin.judgments import read_judgments


def searches(*kinds):
    """Each kind is a count and a page: `aB` shows a and b, with a click on b."""
    texts = [text for count, text in kinds for _ in range(count)]
    rows = [(n, "q", doc.lower(), rank, doc.isupper()) for n, text in enumerate(texts) for rank, doc in enumerate(text)]
    return pd.DataFrame(rows, columns=["search_id", "query", "doc_id", "rank", "clicked"])


def column(log, name, **options):
    return ltr_plugin.judgments_from_clicks(log, **options).judgments.set_index("doc_id")[name].to_dict()


@pytest.fixture
def log_file(tmp_path):
    generate_log(generated_candidates(20), 2000).to_csv(tmp_path / "log.csv", index=False)
    return tmp_path / "log.csv"


def test_the_default_prefers_the_better_document_that_was_mostly_shown_lower():
    # Rank 2 is seen a quarter as often; a attracts 40% of those who see it, and b 80%.
    log = searches((360, "Ab"), (180, "aB"), (360, "ab"), (80, "Ba"), (10, "bA"), (10, "ba"))
    assert column(log, "relevance") == {"b": 4, "a": 2}
    by_ctr = column(log, "relevance", model="ctr")
    assert by_ctr["a"] > by_ctr["b"]


def test_stray_clicks_earn_no_grade():
    candidates = generated_candidates(100, width=10)
    relevant = candidates.attractiveness > 0.6
    log = generate_log(replace(candidates, attractiveness=0.1 + 0.8 * relevant), 10_000)
    judgments = ltr_plugin.judgments_from_clicks(log).judgments.set_index(["query", "doc_id"])
    grades = judgments["relevance"][list(zip(candidates.queries.repeat(10), candidates.docs.ravel(), strict=True))]
    assert grades[relevant.ravel()].mean() > 3.7 and grades[~relevant.ravel()].mean() < 0.05


def test_weight_grows_with_examinations_and_no_click_is_grade_zero():
    log = searches((50, "Ab"), (50, "aB"), (1, "Ac"))
    weights = column(log, "weight")
    assert 0 < weights["c"] < 0.5 < 0.95 < weights["a"] < 1
    assert column(log, "relevance")["c"] == 0


def test_purchases_count_for_more_than_carts_and_carts_than_clicks():
    log = searches((100, "A"), (100, "B"), (100, "C"), (100, "a"), (100, "b"), (100, "c"))
    log = log.assign(add_to_cart=log.clicked & (log.doc_id != "a"), purchased=log.clicked & (log.doc_id == "c"))
    assert column(log, "relevance") == {"a": 0, "b": 2, "c": 4}
    assert column(log, "relevance", worth=ActionWeights(1, 1)) == {"a": 4, "b": 4, "c": 4}


@pytest.mark.parametrize(
    ("model", "suffix"), list(zip(MODELS, ["csv", "tsv", "jsonl", "parquet", "xlsx", "csv.gz"], strict=True))
)
def test_each_model_writes_judgments_that_read_back(cli, log_file, model, suffix):
    output = log_file.with_name(f"out.{suffix}")
    summary = cli.json("judgments", "from-clicks", log_file, "--output", output, "--model", model)
    judgments = read_judgments(output)
    assert len(judgments) == summary["judgments"] and set(judgments["labelled_by"]) == {f"clicks:{model}"}
    assert judgments["weight"].between(0, 1, "right").all() and judgments["date"].notna().all()
    assert [row["model"] for row in summary["models"]] == ["rank only", *MODELS]


def test_a_fixed_ranking_is_said_on_the_terminal_and_in_the_plot(cli, tmp_path):
    generate_log(generated_candidates(20), 500, noise=0).to_parquet(tmp_path / "log.parquet")
    files = "--output", tmp_path / "out.csv", "--plot", tmp_path / "bias.html"
    result = cli("judgments", "from-clicks", tmp_path / "log.parquet", *files)
    assert "cannot separate position from relevance" in result.stderr and result.stdout.count("assumed") == 9
    page = (tmp_path / "bias.html").read_text()
    assert "cannot separate position from relevance" in page and page.count("<figure") == 2


def test_since_and_query_frequency(log_file):
    log = pd.read_csv(log_file).query("timestamp >= '2026-03-20'")
    judgments = ltr_plugin.judgments_from_clicks(log_file, since="20 March 2026", query_frequency=True).judgments
    assert judgments["date"].min() == pd.Timestamp(log["timestamp"].min(), tz="UTC")
    assert judgments.groupby("query")["query_frequency"].first().to_dict() == (
        log.groupby("query")["search_id"].nunique().to_dict()
    )


def test_bad_options_leave_files_alone(cli, log_file):
    before, output = log_file.read_bytes(), log_file.with_name("out.csv")
    command = "judgments", "from-clicks", log_file, "--output"
    assert "is an input" in cli.error(*command, log_file)
    assert "Choose one of: ctr" in cli.error(*command, output, "--model", "ubm")
    assert "no click since 2030-01-01" in cli.error(*command, output, "--since", "2030-01-01")
    assert "at least 1" in cli.error(*command, output, "--cart-weight", "0")
    assert log_file.read_bytes() == before and not output.exists()


def mapping(complete=True):
    span = {"start": "2026-01-01T00:00:00+00:00", "cutoff": "2026-02-01T00:00:00+00:00", "complete": complete}
    return {"_meta": {"ltr_clicks": span}}


@pytest.mark.parametrize(
    ("index", "columns", "problem"),
    [
        (mapping(), {"date": "2026-02-01", "labelled_by": "clicks:pbm"}, None),
        (mapping(), {}, None),
        (mapping(), {"date": "2026-01-05", "labelled_by": "raters"}, None),
        (mapping(), {"date": "2026-01-31T23:59:59Z", "labelled_by": "clicks:pbm"}, "before their cut-off"),
        (mapping(), {"date": "2026-01-05"}, "before their cut-off"),
        (mapping(), {"labelled_by": "clicks:dbn"}, "have no date"),
        (mapping(complete=False), {}, "did not finish"),
        ({}, {}, "does not record"),
    ],
)
def test_the_leak_guard(index, columns, problem):
    judgments = pd.DataFrame({"query_id": ["q"], "doc_id": "a", "relevance": 1, **columns})
    featureset = FeatureSet(behaviour_features(mapping()))
    check_no_leak(index, FeatureSet([Feature("title", {"match": {"title": "{{keywords}}"}})]), judgments)
    assert len(behaviour_features(index, judgments)) == (0 if problem else 3)
    if problem:
        with pytest.raises(InputError, match=problem):
            check_no_leak(index, featureset, judgments)
    else:
        check_no_leak(index, featureset, judgments)
