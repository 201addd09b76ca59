"""Default `run`, tuning included, on the `train` judgments of the Cranfield collection."""

import pytest

import ltr_plugin


@pytest.fixture
def cranfield(shared_data, engine, name):
    """The collection's folder, with its documents in the index `name`."""
    folder = shared_data / "cranfield"
    ltr_plugin.index_documents(folder / "docs.jsonl.gz", name, mapping=folder / "mapping.json", cluster=engine)
    yield folder
    for index in engine.request("GET", f"/{name}"):
        engine.request("DELETE", f"/{index}")


def test_default_run_keeps_its_ndcg_on_cranfield(cranfield, engine, name, tmp_path):
    """The floors lie below the figures of six seeds. A model that ranks as the first pass does fails the last two."""
    judgments = cranfield / "train.tsv.gz"

    result = ltr_plugin.run(judgments, index=name, name=name, output=tmp_path, cluster=engine).to_dict()

    served = ltr_plugin.evaluate(judgments, index=name, model=name, metrics="ndcg@10", cluster=engine)
    ltr_plugin.delete_model(name, everything=True, cluster=engine)
    assert result["promoted"] and result["training"]["tuning"]["trials"] > 1
    assert served.first_pass["ndcg@10"] == pytest.approx(0.364, abs=0.002)
    assert result["metrics"]["ndcg@10"] > 0.36
    assert result["training"]["validation"]["model"] > 0.365
    assert served.metrics["ndcg@10"] > 0.39
