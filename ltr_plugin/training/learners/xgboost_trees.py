"""XGBoost's learners: LambdaMART for NDCG and for MAP, pairwise, and pointwise regression."""

import re
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import xgboost

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.learners.arguments import FitArguments, RankingData
from ltr_plugin.training.learners.weighted_pairs import weighted_pairs
from ltr_plugin.training.learners.xgboost_format import trees_of

_SKETCHED_ROWS = 80_000
_RANKING = {"lambdarank_pair_method": "topk", "lambdarank_num_pair_per_sample": 16}
OBJECTIVES: dict[str, JsonObject] = {
    "lambdamart": {"objective": "rank:ndcg", "ndcg_exp_gain": False, **_RANKING},
    "lambdamart-map": {"objective": "rank:map", **_RANKING},
    "pairwise": {"objective": "rank:pairwise", **_RANKING},
    "pointwise": {"objective": "reg:squarederror"},
}
# With these, a round would not be one tree that the engines can score.
_FIXED = {"booster": "gbtree", "num_parallel_tree": 1}


def binary_threshold(labels: np.ndarray) -> float:
    """MAP knows two grades: a row is relevant from the median of the labels above the lowest."""
    higher = labels[labels > labels.min(initial=1)]
    return float(np.quantile(higher, 0.5, method="lower")) if len(higher) else 1.0


def xgboost_params(args: FitArguments, objective: JsonObject) -> JsonObject:
    for name, value in _FIXED.items():
        if args.params.get(name, value) != value:
            raise InputError(f"The parameter {name}={args.params[name]} gives a model that cannot be served.")
    params = {
        **vars(args.tree_params),
        **objective,
        "seed": args.seed,
        "base_score": 0.0,
        "disable_default_eval_metric": True,
    }
    if args.rising:
        params["monotone_constraints"] = tuple(
            int(column in args.rising) for column in range(args.rows.matrix.shape[1])
        )
    return params | dict(args.params)


def _boost(learner: str, args: FitArguments) -> Trees:
    params, rows, gradients = xgboost_params(args, OBJECTIVES[learner]), args.rows, None
    if learner == "lambdamart-map":
        rows = replace(rows, labels=(rows.labels >= binary_threshold(rows.labels)).astype(np.float32))
    ranks = params["objective"].startswith("rank:")
    if ranks and rows.weights is not None:
        gradients = weighted_pairs(rows, args.seed, by_position=params["objective"] != "rank:pairwise")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            data = xgboost.QuantileDMatrix(
                rows.matrix,
                rows.labels,
                base_margin=rows.base_margin,
                max_bin=params.get("max_bin"),
                ref=_quantiles(rows, params.get("max_bin")),
                **({"group": rows.sizes} if ranks else {"weight": rows.weights}),
            )
            validation = None
            if stopping := args.early_stopping:
                validation = xgboost.DMatrix(stopping.validation.matrix, base_margin=stopping.validation.base_margin)
            booster = xgboost.Booster(params, [data] if validation is None else [data, validation])
            for step in range(args.rounds):
                booster.update(data, step, gradients)
                if unused := re.search(r"Parameters: { (.*) } are not used", " ".join(str(w.message) for w in caught)):
                    raise InputError(f"XGBoost's {params['objective']} has no parameter {unused[1]}.")
                if not stopping or validation is None:
                    args.advance(1)
                elif stopping(booster.predict(validation, output_margin=True)):
                    break
            return trees_of(booster)
    except xgboost.core.XGBoostError as error:
        reason = re.sub(r"^\[[\d:]+\] (WARNING: )?\S+:\d+:\s*", "", str(error).split("Stack trace")[0])
        raise InputError(f"XGBoost refused to train: {' '.join(reason.split())} Check the parameters.") from error


def _quantiles(rows: RankingData, bins: int | None) -> xgboost.QuantileDMatrix | None:
    """Candidate thresholds from a sample of many rows. Sketching them all takes as long as dozens of rounds."""
    step = len(rows) // _SKETCHED_ROWS
    return xgboost.QuantileDMatrix(rows.matrix[::step].copy(), max_bin=bins) if step > 1 else None


lambdamart = partial(_boost, "lambdamart")
lambdamart_map = partial(_boost, "lambdamart-map")
pairwise = partial(_boost, "pairwise")
pointwise = partial(_boost, "pointwise")
