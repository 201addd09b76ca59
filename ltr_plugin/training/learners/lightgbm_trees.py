"""LightGBM's LambdaMART."""

from typing import Any

import numpy as np

from ltr_plugin.core.errors import InputError, import_extra
from ltr_plugin.core.trees import Trees
from ltr_plugin.training.job import Job
from ltr_plugin.training.learners.lightgbm_format import sections, tree_of

_MOST_GAINS = 1024
_MOST_LEAVES = 255
# With others, the trees would not be the plain ones that the engines score.
_FIXED = {"boosting": "gbdt", "linear_tree": False, "zero_as_missing": False, "categorical_feature": ""}


def lambdarank(job: Job) -> Trees:
    lightgbm, rows = import_extra("lightgbm", "lightgbm"), job.rows
    # Its labels are places in a list of gains.
    gains, labels = np.unique(rows.grades, return_inverse=True)
    if len(gains) > _MOST_GAINS:
        gains, labels = np.unique(np.round(rows.grades * _MOST_GAINS) / _MOST_GAINS, return_inverse=True)
    params: dict[str, Any] = {
        "objective": "lambdarank",
        "label_gain": gains.tolist(),
        "max_depth": job.shape.max_depth,
        "num_leaves": min(2**job.shape.max_depth, _MOST_LEAVES),
        "learning_rate": job.shape.learning_rate,
        "bagging_fraction": job.shape.subsample,
        "bagging_freq": 1,
        "feature_fraction_bynode": job.shape.colsample_bynode,
        "min_sum_hessian_in_leaf": job.shape.min_child_weight,
        "lambda_l2": job.shape.reg_lambda,
        "min_data_in_leaf": min(20, max(1, len(rows) // 50)),
        "monotone_constraints": [int(column in job.rising) for column in range(rows.matrix.shape[1])],
        "metric": "None",
        "seed": job.seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    # LightGBM ignores a name that it does not know, and an alias beside its main name.
    spellings = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    main_names = {alias: name for name, aliases in spellings.items() for alias in aliases}
    for alias, value in job.params.items():
        if alias not in main_names:
            raise InputError(f"LightGBM has no parameter '{alias}'.")
        if _FIXED.get(main_names[alias], value) != value:
            raise InputError(f"The parameter {alias}={value} gives a model that cannot be served.")
        params[main_names[alias]] = value
    regresses = params["objective"] not in ("lambdarank", "rank_xendcg")
    try:
        data = lightgbm.Dataset(
            rows.matrix,
            rows.grades if regresses else labels,
            group=rows.sizes,
            weight=rows.weights,
            init_score=rows.base,
            params=params,
        )
        booster, watch, validation = lightgbm.Booster(params, data), job.watch, job.validation
        if watch and validation:
            unlabelled = np.zeros(len(validation))
            booster.add_valid(data.create_valid(validation.matrix, unlabelled, init_score=validation.base), "held out")
        for _ in range(job.rounds):
            booster.update()
            if watch and booster.eval_valid(lambda scores, _: ("stop", watch(scores.astype(np.float32)), True))[0][2]:
                break
    except lightgbm.basic.LightGBMError as error:
        raise InputError(f"LightGBM refused to train: {str(error).strip()}") from error
    return Trees(tuple(map(tree_of, sections(booster.model_to_string())[1])))
