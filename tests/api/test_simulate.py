"""What `simulate` refuses. The guides' test covers what it makes."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_shop_replaces_no_file(cli):
    Path("judgments.csv").write_text("mine")
    assert "judgments.csv exists" in cli.error("simulate", "shop")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"judgments.csv": "mine"}


@pytest.mark.parametrize(
    ("sheets", "problem"),
    [(["real.csv"], "not from the generated shop"), (["absent.csv"], "absent.csv"), ([], "Name the sheets")],
)
def test_only_the_generated_shops_pairs_are_rated(cli, sheets, problem):
    Path("real.csv").write_text("query,doc_id,relevance\nred kettle,sku-1,\n")
    assert problem in cli.error("simulate", "ratings", *sheets, "--output", "rated.csv")
    assert not Path("rated.csv").exists()
