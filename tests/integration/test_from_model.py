"""`judgments from-model`, with a function in the cross-encoder's place."""

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.core.errors import InputError
from ltr_plugin.local import shop
from tests.conftest import Cli
from tests.judgments.chat import completion, pair_in
from tests.servers import serving

QUERIES = ["red lamp", "oak desk", "zzzz", "steel kettle", "blue rug"]


class Brevity:
    """Prefers short texts. It fails on one query, if told to."""

    def __init__(self, failing=None):
        self.failing, self.asked = failing, []

    def __call__(self, query, texts):
        if query == self.failing:
            raise KeyboardInterrupt
        self.asked.append(query)
        return [-len(text) / 10 for text in texts]


@pytest.fixture
def grade(engine, shop_index):
    def grade(queries=QUERIES, **options):
        usual = {"scorer": Brevity(), "model": "brevity", "depth": 10, "first_pass": shop.FIRST_PASS}
        return ltr_plugin.judgments_from_model(queries, index=shop_index, cluster=engine, **usual | options)

    return grade


def test_grades_follow_the_scorer(grade, engine, shop_index):
    done = grade(fields=["title"])
    assert (done.queries, done.without_hits, len(done.judgments)) == (4, 1, 40)
    assert set(done.judgments["labelled_by"]) == {"model:brevity"}
    rows = done.judgments[done.judgments["query"] == "red lamp"]
    hits = ltr_plugin.search("red lamp", index=shop_index, first_pass=shop.FIRST_PASS, cluster=engine)
    assert rows["doc_id"].tolist() == [hit.doc_id for hit in hits]
    by_length = rows.groupby(pd.Index([len(hit.source["title"]) for hit in hits]))["relevance"]
    assert by_length.nunique().max() == 1 and by_length.first().is_monotonic_decreasing
    assert (rows["relevance"].min(), rows["relevance"].max()) == (0, 4)


def test_a_scorers_absolute_grades_pass_through(grade):
    def grades(scores, **options):
        done = grade(["red lamp"], scorer=lambda query, texts: np.resize(scores, len(texts)), **options)
        return set(done.judgments["relevance"])

    assert grades([0]) == {0} and grades([0, 1, 2]) == {0, 1, 2}
    assert grades([0.5, 0.25], absolute=True) == {0.5, 0.25}
    assert grades([0.5, 0.25]) == grades([1, 2], absolute=False) == grades([40, 90]) == {0, 4}


def test_a_language_model_grades_queries_a_sheet_and_peoples_pairs(url, shop_index, shop_judgments, tmp_path):
    cli, people, asked = Cli({"LTR_URL": url}), shop_judgments[0].groupby("query_id").head(2)[:12], []
    ltr_plugin.write_judgments(people.assign(relevance=[0, 4] * 6), rated := tmp_path / "people.csv")
    (queries := tmp_path / "queries.txt").write_text("red lamp\nzzzz\n")
    cli.text(
        "judgments", "pool", "--judgments", rated, "--index", shop_index, "--limit", 5, "--output", tmp_path / "s.csv"
    )
    with serving(lambda request: asked.append(pair_in(request)) or completion("4")) as endpoint:

        def graded(source, output, *more):
            common = ["--index", shop_index, "--endpoint", endpoint, "--model", "m", "--output", tmp_path / output]
            return cli.json("judgments", "from-model", source, *common, *more)

        done = graded(queries, "a.csv", "--depth", 3, "--scale", "0-4", "--field", "title")
        assert (done["pairs"], done["without_hits"], done["agreement"]) == (3, 1, None)
        assert {(pair["query"], *pair["document"]) for pair in asked} == {("red lamp", "title")}
        done = graded(rated, "b.csv")
        assert (done["pairs"], done["agreement"]["exact"], done["agreement"]["bias"]) == (12, 0.5, 2)
        assert graded(tmp_path / "s.csv", "c.csv", "--people", rated)["pairs"] == 5 + 12
    merged = ltr_plugin.merge_judgments(rated, [tmp_path / "c.csv"]).judgments
    assert (len(merged), merged["model_relevance"].count(), merged["labelled_by"].count()) == (17, 12, 5)
    assert "kappa 0.00" in ltr_plugin.check_judgments(merged).agreement.text


def test_it_resumes_after_an_interruption(grade, tmp_path):
    output, scorer = tmp_path / "grades.csv", Brevity()
    with pytest.raises(KeyboardInterrupt):
        grade(output=output, scorer=Brevity(failing="steel kettle"))
    stopped = grade(output=output, time_limit=0)
    assert (stopped.remaining, stopped.reused, output.exists()) == (2, 20, False)
    assert grade(output=output, model="another", time_limit=0).reused == 0
    assert grade(output=output, fields=["title"], time_limit=0).reused == 0
    grade(output=output, scorer=scorer)
    assert scorer.asked == ["steel kettle", "blue rug"]
    pd.testing.assert_frame_equal(ltr_plugin.read_judgments(output), grade().judgments, check_dtype=False)
    assert list(tmp_path.iterdir()) == [output]


def test_refusals_come_before_any_scoring(grade, tmp_path):
    (taken := tmp_path / "people.csv").write_text("query,doc_id,grade\nlamp,p1,1\n")
    scorer = Brevity()
    for options, message in [
        ({"output": taken}, "may hold grades"),
        ({"output": taken, "queries": taken, "replace": True}, "is an input"),
        ({"output": tmp_path / "grades.qrels"}, "cannot say that grades are model-labelled"),
        ({"fields": ["titel"]}, "no field 'titel'"),
        ({"queries": pd.DataFrame({"query": ["a"], "doc_id": "p1", "grade": None}), "scorer": None}, "sheet to fill"),
        ({"depth": 1}, "--depth"),
        ({"model": None}, "Name the scorer"),
        ({"queries": ["zzzz"]}, "finds nothing"),
        ({"scorer": lambda query, texts: [float("nan")] * len(texts)}, "one finite number a document"),
    ]:
        with pytest.raises(InputError, match=message):
            grade(**{"scorer": scorer} | options)
    assert not scorer.asked and list(tmp_path.iterdir()) == [taken]


def test_every_figure_says_model_labelled(grade, url, shop_index, shop_judgments, name, tmp_path, few_rounds):
    cli, judgments, report = Cli({"LTR_URL": url}), tmp_path / "grades.csv", tmp_path / "report.html"
    grade(shop_judgments[0][["query_id", "query"]], output=judgments)
    ltr_plugin.write_featureset(shop.FEATURES, featureset := tmp_path / "features.yaml")
    where, model = ["--index", shop_index, "--judgments", judgments], tmp_path / "model.json"
    commands = [["judgments", "check", judgments]]
    for examples in (tmp_path / "examples.parquet", tmp_path / "examples.csv", tmp_path / "examples.txt"):
        cli.text("log-features", *where, "--featureset", featureset, "--output", examples, "--candidates", 10)
        commands.append(["train", examples, "--output", model, "--param", "rounds=3"])
    commands += [
        ["evaluate", "--examples", examples, "--model", model],
        [
            "compare-learners",
            examples,
            "--learner",
            "linear",
            "--learner",
            "lambdamart",
            "--folds",
            2,
            "--report",
            tmp_path / "learners.html",
        ],
        ["train-upload", examples, "--name", name, "--param", "rounds=3"],
        ["evaluate", *where, "--model", name],
        ["compare", name, *where, "--report", report, "--to-rate", tmp_path / "to-rate.csv"],
        ["models", "list", name],
        ["run", *where, "--name", f"{name}-run", "--featureset", featureset, "--candidates", 10, "--time-budget", 0]
        + ["--output", tmp_path / "run"],
    ]
    for command in commands:
        assert "model-labelled" in cli.text(*command), command
    assert "model-labelled" in report.read_text()
