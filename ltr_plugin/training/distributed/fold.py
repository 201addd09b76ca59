"""A fold whose trees are grown by XGBoost's Dask training, on the rows that the workers hold."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import dask.array
import numpy as np
import orjson
import xgboost
import xgboost.dask
from distributed import Client, Future, get_worker, wait

from ltr_plugin.core.compiled_trees import xgboost_predict
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.training.bin_edges import BinEdges, binned
from ltr_plugin.training.boosting import Fold
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.learners.arguments import EarlyStopping, FitArguments, RankingData
from ltr_plugin.training.learners.weighted_pairs import Objective, weighted_pairs
from ltr_plugin.training.learners.xgboost_format import trees_of
from ltr_plugin.training.learners.xgboost_trees import OBJECTIVES, binary_threshold, xgboost_params


@dataclass(frozen=True)
class Partitions:
    """Futures of Datasets of whole queries. Each stays on the worker at its address."""

    client: Client
    futures: Sequence[Future]
    addresses: Sequence[str]
    weighted: bool


@dataclass(frozen=True)
class _FoldState:
    """What a worker needs in order to make a fold's training rows of its partition."""

    config: TrainingConfig
    validation_ids: frozenset[str]
    trees: tuple[Tree, ...]
    edges: BinEdges
    relevant_from: float | None


class DaskFold(Fold):
    """`data` is a sample. It holds the validation queries, and the bin edges of stages are chosen on it."""

    def __init__(self, partitions: Partitions, data: Dataset, config: TrainingConfig, validation: np.ndarray) -> None:
        super().__init__(data, config, validation)
        self.partitions = partitions

    def fit(self, args: FitArguments, edges: BinEdges) -> Trees:
        # One round here names any wrong parameter.
        super().fit(replace(args, rounds=1, early_stopping=None, advance=lambda steps: None), edges)
        client, params = self.partitions.client, xgboost_params(args, OBJECTIVES[self.config.learner])
        relevant_from = binary_threshold(args.rows.labels) if params["objective"] == "rank:map" else None
        validation_ids = frozenset(self.data.ids[self.validation_queries])
        arrays = self._arrays(_FoldState(self.config, validation_ids, self.trees, edges, relevant_from))
        objective, starts = None, arrays.pop("starts")
        if not params["objective"].startswith("rank:"):
            del arrays["qid"]
        elif self.partitions.weighted:
            # XGBoost takes queries or row weights, not both, so a spare column marks where each query starts.
            objective = _WeightedPairs(args.seed, by_position=params["objective"] != "rank:pairwise")
            arrays["label_lower_bound"], params["objective"] = starts, "reg:squarederror"
            params = {name: value for name, value in params.items() if not name.startswith(("lambdarank_", "ndcg_"))}
            del arrays["qid"]
        else:
            del arrays["weight"]
        data = xgboost.dask.DaskQuantileDMatrix(client, **arrays, max_bin=params.get("max_bin"))
        callbacks = []
        if stopping := args.early_stopping:
            topic = f"ltr-plugin-{uuid.uuid4().hex}"
            client.subscribe_topic(topic, lambda event: stopping.advance(1))
            callbacks = [_EarlyStoppingCallback(replace(stopping, advance=lambda steps: None), topic)]
        booster = xgboost.dask.train(client, params, data, args.rounds, obj=objective, callbacks=callbacks)["booster"]
        if stopping:
            stopping.curve, stopping.best_round = orjson.loads(booster.attr("early_stopping") or "")
        return trees_of(booster)

    def _arrays(self, state: _FoldState) -> dict[str, dask.array.Array]:
        """Dask arrays under the names of XGBoost's arguments, with a chunk for each partition with training rows."""
        client, addresses = self.partitions.client, self.partitions.addresses
        # `scatter` would wait for ever on a lost worker, since it cannot be cancelled.
        train_rows = partial(_train_rows, state=state)
        parts = [
            client.submit(train_rows, partition, workers=[address], pure=False)
            for partition, address in zip(self.partitions.futures, addresses, strict=True)
        ]
        chunks: dict[str, list[dask.array.Array]] = {name: [] for name in _ARRAYS}
        first_query, sizes = 0, client.gather(client.map(_size, parts))
        for part, address, (shape, queries) in zip(parts, addresses, sizes, strict=True):
            for name, array in _ARRAYS.items() if queries else ():
                future = client.submit(array, part, first_query, workers=[address], pure=False)
                dtype = np.int64 if name == "qid" else np.float32
                chunks[name].append(dask.array.from_delayed(future, shape if name == "data" else shape[:1], dtype))
            first_query += queries
        arrays = client.persist([dask.array.concatenate(each) for each in chunks.values()])
        wait(arrays)
        return dict(zip(chunks, arrays, strict=True))


_ARRAYS = {
    "data": lambda rows, first_query: rows.matrix,
    "label": lambda rows, first_query: rows.labels,
    "weight": lambda rows, first_query: rows.weights,
    "base_margin": lambda rows, first_query: rows.base_margin,
    "qid": lambda rows, first_query: rows.qid.astype(np.int64) + first_query,
    "starts": lambda rows, first_query: np.diff(rows.qid, prepend=-1).astype(np.float32),
}


def _train_rows(data: Dataset, state: _FoldState) -> RankingData:
    """The weights are not scaled to a mean of 1, which would differ from one partition to the next."""
    validation = np.array([query_id in state.validation_ids for query_id in data.ids], bool)
    kept = Fold(data, state.config, validation).train_rows
    rows = data.ranking_data(kept, data.matrix, None)
    return RankingData(
        binned(rows.matrix, state.edges),
        rows.labels if state.relevant_from is None else (rows.labels >= state.relevant_from).astype(np.float32),
        rows.offsets,
        data.row_weights(kept, state.config.unjudged),
        xgboost_predict(Trees(state.trees), rows.matrix),
    )


def _size(rows: RankingData) -> tuple[tuple[int, ...], int]:
    return rows.matrix.shape, rows.queries


@dataclass
class _WeightedPairs:
    """`weighted_pairs`, made on each worker for its own rows."""

    seed: int
    by_position: bool
    objective: Objective | None = None

    def __call__(self, scores: np.ndarray, data: xgboost.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        if self.objective is None:
            offsets = np.append(np.flatnonzero(data.get_float_info("label_lower_bound")), len(scores))
            rows = RankingData(np.empty((len(scores), 0)), data.get_label(), offsets, data.get_weight())
            self.objective = weighted_pairs(rows, self.seed, by_position=self.by_position)
        return self.objective(scores, data)


class _EarlyStoppingCallback(xgboost.callback.TrainingCallback):
    """Every worker evaluates the same validation rows, so all stop in the same round."""

    def __init__(self, stopping: EarlyStopping, topic: str) -> None:
        super().__init__()
        self.stopping, self.topic = stopping, topic

    def before_training(self, model: xgboost.Booster) -> xgboost.Booster:
        self.data = xgboost.DMatrix(self.stopping.validation.matrix, base_margin=self.stopping.validation.base_margin)
        return model

    def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: object) -> bool:
        if xgboost.collective.get_rank() == 0:
            get_worker().log_event(self.topic, epoch)
        return self.stopping(model.predict(self.data, output_margin=True))

    def after_training(self, model: xgboost.Booster) -> xgboost.Booster:
        model.set_attr(early_stopping=orjson.dumps([self.stopping.curve, self.stopping.best_round]).decode())
        return model
