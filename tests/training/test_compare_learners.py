import numpy as np
import pandas as pd
import pytest

from ltr_plugin import compare_learners
from ltr_plugin.core.errors import InputError
from ltr_plugin.training import trainer


def generated(queries=range(40)):
    """The grade is highest in the middle of feature a, which a linear model cannot follow."""
    random = np.random.default_rng(queries[0])
    ids = np.repeat(queries, 12).astype(str)
    frame = pd.DataFrame({"query_id": ids, "query": ids, "doc_id": np.arange(len(ids)).astype(str)})
    frame[["a", "b"]] = random.random((len(ids), 2))
    return frame.assign(relevance=((frame["a"] - 0.5).abs() < 0.15) * 1.0)


def test_the_command_finds_the_better_learner(cli, tmp_path):
    generated().to_parquet(path := tmp_path / "examples.parquet")
    chosen = "--learner", "linear", "--learner", "lambdamart", "--folds", 2, "--report", tmp_path / "page.html"
    result = cli.json("compare-learners", path, *chosen)
    linear, trees = result["learners"]
    assert (result["queries"], result["folds"]) == (40, 2)
    assert list(linear["metrics"]) == ["ndcg@5", "ndcg@10"]
    assert linear["intervals"]["ndcg@10"][0] < linear["metrics"]["ndcg@10"] < linear["intervals"]["ndcg@10"][1]
    assert trees["difference"]["outcome"] == "better"
    assert trees["difference"]["mean"] == pytest.approx(trees["metrics"]["ndcg@10"] - linear["metrics"]["ndcg@10"])
    assert (tmp_path / "page.html").read_text().count("<figure") == 3


def test_no_model_sees_the_fold_that_tests_it(monkeypatch):
    fitted, train = [], trainer.train
    monkeypatch.setattr(trainer, "train", lambda frame, options: fitted.append(frame) or train(frame, options))
    compare_learners([generated(range(start, start + 10)) for start in (0, 10, 20)], learners=["linear"])
    unseen = [set(range(30)) - set(frame["query_id"].astype(int)) for frame in fitted]
    assert unseen == [set(range(start, start + 10)) for start in (0, 10, 20)]


@pytest.mark.parametrize(
    "examples, options, message",
    [
        ([generated(range(10)), generated(range(9, 20))], {}, "'9' is in two folds"),
        ([generated(range(10)), generated(range(10, 20)).drop(columns="b")], {}, "only one has 'b'"),
        (generated(), {"folds": 1}, "at least 2 folds"),
        (generated(), {"learners": ["linear"], "backend": "script"}, "trees only"),
        (generated(), {"learners": ["forest"]}, "Unknown learner"),
    ],
)
def test_wrong_input_is_named(examples, options, message):
    with pytest.raises(InputError, match=message):
        compare_learners(examples, **options)
