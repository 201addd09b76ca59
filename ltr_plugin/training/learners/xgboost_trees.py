"""XGBoost's learners: LambdaMART for NDCG and for MAP, pairwise, and pointwise regression."""

import re
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.job import Job
from ltr_plugin.training.learners.weighted_pairs import weighted_pairs
from ltr_plugin.training.learners.xgboost_format import trees_of
from ltr_plugin.training.rows import Rows

_SKETCHED_ROWS = 80_000
_RANKING = {"lambdarank_pair_method": "topk", "lambdarank_num_pair_per_sample": 16}
OBJECTIVES: dict[str, dict[str, Any]] = {
    "lambdamart": {"objective": "rank:ndcg", "ndcg_exp_gain": False, **_RANKING},
    "lambdamart-map": {"objective": "rank:map", **_RANKING},
    "pairwise": {"objective": "rank:pairwise", **_RANKING},
    "pointwise": {"objective": "reg:squarederror"},
}
# With these, a round would not be one tree that the engines can score.
_FIXED = {"booster": "gbtree", "num_parallel_tree": 1}


def lambdamart(job: Job) -> Trees:
    return _boost(job, OBJECTIVES["lambdamart"])


def lambdamart_map(job: Job) -> Trees:
    """MAP knows two grades: a row is relevant from the median of the grades above the lowest."""
    grades = job.rows.grades
    least = np.quantile(grades[grades > 0], 0.5, method="lower") if grades.any() else 1
    rows = replace(job.rows, grades=(grades >= least).astype(np.float32))
    return _boost(replace(job, rows=rows), OBJECTIVES["lambdamart-map"])


def pairwise(job: Job) -> Trees:
    return _boost(job, OBJECTIVES["pairwise"])


def pointwise(job: Job) -> Trees:
    return _boost(job, OBJECTIVES["pointwise"])


def xgboost_params(job: Job, objective: dict[str, Any]) -> dict[str, Any]:
    for name, value in _FIXED.items():
        if job.params.get(name, value) != value:
            raise InputError(f"The parameter {name}={job.params[name]} gives a model that cannot be served.")
    params = {**vars(job.shape), **objective, "seed": job.seed, "base_score": 0.0, "disable_default_eval_metric": True}
    if job.rising:
        params["monotone_constraints"] = tuple(int(column in job.rising) for column in range(job.rows.matrix.shape[1]))
    return params | dict(job.params)


def _boost(job: Job, objective: dict[str, Any]) -> Trees:
    params, rows, gradients = xgboost_params(job, objective), job.rows, None
    ranks = params["objective"].startswith("rank:")
    if ranks and rows.weights is not None:
        gradients = weighted_pairs(rows, job.seed, by_position=params["objective"] != "rank:pairwise")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            data = xgboost.QuantileDMatrix(
                rows.matrix,
                rows.grades,
                base_margin=rows.base,
                max_bin=params.get("max_bin"),
                ref=_quantiles(rows, params.get("max_bin")),
                **({"group": rows.sizes} if ranks else {"weight": rows.weights}),
            )
            validation = _unlabelled(job.validation) if job.validation and job.watch else None
            booster = xgboost.Booster(params, [data] if validation is None else [data, validation])
            for step in range(job.rounds):
                booster.update(data, step, gradients)
                if unused := re.search(r"Parameters: { (.*) } are not used", " ".join(str(w.message) for w in caught)):
                    raise InputError(f"XGBoost's {params['objective']} has no parameter {unused[1]}.")
                if job.watch and validation and job.watch(booster.predict(validation, output_margin=True)):
                    break
            return trees_of(booster)
    except xgboost.core.XGBoostError as error:
        reason = re.sub(r"^\[[\d:]+\] (WARNING: )?\S+:\d+:\s*", "", str(error).split("Stack trace")[0])
        raise InputError(f"XGBoost refused to train: {' '.join(reason.split())} Check the parameters.") from error


def _quantiles(rows: Rows, bins: int | None) -> xgboost.QuantileDMatrix | None:
    """Candidate thresholds from a sample of many rows. Sketching them all takes as long as dozens of rounds."""
    step = len(rows) // _SKETCHED_ROWS
    return xgboost.QuantileDMatrix(rows.matrix[::step].copy(), max_bin=bins) if step > 1 else None


def _unlabelled(rows: Rows) -> xgboost.DMatrix:
    return xgboost.DMatrix(rows.matrix, base_margin=rows.base)
