import socket
import time

import numpy as np
import pandas as pd
import pytest

from ltr_plugin.api.train import train
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.examples import with_origin
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.model import Model
from ltr_plugin.core.origin import Origin
from ltr_plugin.evaluation import evaluate_run, judgments_in, served_run
from ltr_plugin.training import trainer
from tests.conftest import LOCAL_WORKERS
from tests.training import generated as made

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

from ltr_plugin.training.distributed import source, workers  # noqa: E402
from ltr_plugin.training.distributed.row_groups import ParquetExamples, scan  # noqa: E402

FEATURES = FeatureSet(tuple(Feature(name, {"match": {name: "{{keywords}}"}}) for name in "abc"))
ORIGIN = Origin(FEATURES, FirstPass.over(["a"]), "films", "plugin", "OpenSearch", "3.5.0", 15, top_score=15)
QUICK = {"rounds": 25, "max_depth": 4}


def generated(seed, queries=2000):
    random = np.random.default_rng(seed)
    ids, rank = np.repeat(np.arange(queries), 15).astype(str), np.tile(np.arange(1, 16), queries)
    a, b, c, noise = random.random((4, len(ids)), np.float32)
    grades = np.digitize(a + b * c + noise / 4, [1.0, 1.4]).astype(float)
    columns = {"query_id": ids, "query": ids, "doc_id": rank.astype(str), "relevance": grades, "judged": True}
    return with_origin(pd.DataFrame({**columns, "rank": rank, "score": 16.0 - rank, "a": a, "b": b, "c": c}), ORIGIN)


def ndcg(model):
    test = generated(1)
    return evaluate_run(judgments_in(test), served_run(test, model), "ndcg@10").metrics["ndcg@10"]


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(**LOCAL_WORKERS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """One file, whose row groups end in the middle of queries."""
    generated(0).to_parquet(path := tmp_path_factory.mktemp("dask") / "examples.parquet", row_group_size=7001)
    return path


@pytest.mark.parametrize("backend", ["plugin", "script"])
def test_two_workers_rank_as_well_as_one_process(cluster, examples, backend):
    spread = train(examples, scheduler=cluster.scheduler_address, backend=backend, params=QUICK)
    alone = train(examples, backend=backend, params=QUICK)
    assert ndcg(spread) == pytest.approx(ndcg(alone), abs=0.005)
    assert spread.record["workers"] == 2 and bool(spread.record["stages"]) == (backend == "script")
    assert spread.seen_queries == alone.seen_queries and spread.origin == alone.origin
    assert spread.record["validation"]["first_pass"] == alone.record["validation"]["first_pass"]
    assert {**spread.record["counts"], "trees": 0} == {**alone.record["counts"], "trees": 0}
    assert spread.calibration and spread.probes


def test_a_shallow_pool_is_trained_as_in_one_process(cluster, tmp_path):
    made.top_judged(made.examples(200, docs=60)).to_parquet(path := tmp_path / "pool.parquet", row_group_size=5001)
    spread, alone = train(path, scheduler=cluster.scheduler_address, params=made.QUICK), train(path, params=made.QUICK)
    assert spread.window == alone.window == 50
    assert (spread.record.judging, spread.record.learner) == (alone.record.judging, "pointwise")
    assert spread.record.params["rising"] == alone.record.params["rising"]
    fresh = made.examples(100, docs=60, seed=1)
    assert made.ndcg(spread, fresh) == pytest.approx(made.ndcg(alone, fresh), abs=0.02)


def test_few_queries_get_the_same_defaults_and_some_of_the_folds(cluster, tmp_path):
    generated(0, 300).to_parquet(path := tmp_path / "examples.parquet")
    spread, alone = (train(path, scheduler=where, params={"rounds": 60, "folds": 5}) for where in (cluster, None))
    assert spread.record["params"] == alone.record["params"]
    assert (spread.record["validation"]["queries"], alone.record["validation"]["queries"]) == (180, 300)
    assert ndcg(spread) == pytest.approx(ndcg(alone), abs=0.005)


@pytest.mark.parametrize("learner", ["lambdamart", "pointwise"])
def test_a_directory_of_weighted_rows_in_any_order(cluster, cli, tmp_path, learner):
    frame = generated(0).sample(frac=1, random_state=0)
    frame["weight"] = np.random.default_rng(0).uniform(0.2, 1, len(frame))
    (folder := tmp_path / "parts").mkdir()
    for part in range(3):
        frame.iloc[part::3].to_parquet(folder / f"{part}.parquet")
    options = "--learner", learner, "--param", "rounds=25", "--param", "max_depth=4"
    cli.text("train", folder, "-o", tmp_path / "model.json", "--scheduler", cluster.scheduler_address, *options)
    alone = train(frame, learner=learner, params=QUICK)
    assert ndcg(Model.load(tmp_path / "model.json")) == pytest.approx(ndcg(alone), abs=0.005)


def test_no_query_is_split_between_workers(cluster, examples):
    with workers.dask_workers(cluster) as (client, addresses):
        found = scan(client, ParquetExamples.open(examples), 15)
        parts = found.distribute(
            client, found.even_groups(2), addresses, lambda frame: frame["query_id"].value_counts()
        )
        first, second = client.gather(parts)
    assert (first == 15).all() and (second == 15).all() and len(first) == len(second) == 1000
    assert not set(first.index) & set(second.index)


def test_the_client_holds_only_a_sample(cluster, examples, monkeypatch):
    sizes, finish = [], trainer.finish
    monkeypatch.setattr(source, "SAMPLE_ROWS", 1500)
    monkeypatch.setattr(trainer, "finish", lambda *args: sizes.append(len(args[1])) or finish(*args))
    model = train(examples, scheduler=cluster, learner="pointwise", params={"rounds": 1})
    assert sizes[0] == 15 * model.record["validation"]["queries"] + 1500
    assert model.scorer.trees[0].cover[0] == 30_000 - 15 * model.record["validation"]["queries"]


def test_wrong_input_is_named(cluster, examples, tmp_path, monkeypatch):
    with pytest.raises(LtrError, match="'linear' does not train on Dask"):
        train(examples, scheduler=cluster, learner="linear")
    with pytest.raises(InputError, match="max_dept"):
        train(examples, scheduler=cluster, params={"max_dept": 3})
    generated(0, 5).to_parquet(tmp_path / "0.parquet")
    generated(0, 5).drop(columns="c").to_parquet(tmp_path / "1.parquet")
    with pytest.raises(InputError, match="other columns"):
        train(tmp_path, scheduler=cluster)
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as silent, pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        silent.bind(("127.0.0.1", 0))
        train(examples, scheduler=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_lost_worker_is_an_error_and_the_cluster_stays_usable(cluster, examples, tmp_path, monkeypatch):
    victim, killed = next(iter(cluster.workers.values())), []
    address = victim.worker_address

    def kill_in_the_first_rounds(task, steps):
        if not killed:
            killed.append(time.monotonic())
            victim.process.process._process.kill()

    monkeypatch.setattr(progress.Task, "advance", kill_in_the_first_rounds)
    with pytest.raises(LtrError, match=f"Lost the Dask worker at {address}"):
        train(examples, scheduler=cluster, output=tmp_path / "m.json", params={"rounds": 10**5, "patience": 10**5})
    assert not (tmp_path / "m.json").exists()
    assert train(examples, scheduler=cluster, params={"rounds": 2}).record["counts"]["trees"]
