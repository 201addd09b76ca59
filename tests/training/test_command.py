import json

from ltr_plugin.core.model import Model
from tests.training.generated import examples


def test_train_writes_a_model_and_says_how_good_it_is(cli, tmp_path):
    examples(backend="script").to_parquet(tmp_path / "examples.parquet")
    arguments = ["train", tmp_path / "examples.parquet", "--output", tmp_path / "model.json", "--param", "rounds=20"]
    assert "for the first pass" in cli.text(*arguments)
    summary = cli.json(*arguments, "--feature", "signal", "--feature", "bonus", "--param", "max_depth=2")
    model = Model.load(tmp_path / "model.json")
    assert summary["features"] == list(model.features) == ["signal", "bonus"]
    assert summary["backend"] == "script" and summary["params"]["max_depth"] == 2


def test_a_failure_leaves_the_earlier_model(cli, tmp_path):
    examples().to_parquet(tmp_path / "examples.parquet")
    (tmp_path / "model.json").write_text("{}")
    arguments = ["train", tmp_path / "examples.parquet", "--output", tmp_path / "model.json"]
    assert "NAME=VALUE" in cli.error(*arguments, "--param", "deep")
    assert "trees only" in cli.error(*arguments, "--learner", "linear", "--backend", "script")
    assert json.loads((tmp_path / "model.json").read_text()) == {}
