"""XGBoost's saved models, and its JSON dumps, which are also the LTR plugin's `model/xgboost+json`."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ltr_plugin.core.featureset import MAX_FEATURES
from ltr_plugin.core.trees import LEAF, Tree, Trees
from ltr_plugin.training.imports import foreign
from ltr_plugin.training.imports.foreign import Foreign, refusal

_PLAIN_SUMS = re.compile(
    r"rank:\w+|reg:(linear|squarederror|squaredlogerror|pseudohubererror|absoluteerror|quantileerror)|binary:logitraw"
)
# Feature, threshold, left child, right child, whether a missing value goes left, value, cover.
_Node = tuple[int, float, int, int, bool, float, float]


def from_object(source: Any, where: str) -> Foreign:
    booster = source.get_booster() if hasattr(source, "get_booster") else source
    model = from_json(json.loads(booster.save_raw("json")), where)
    missing = getattr(source, "missing", None)
    if missing == 0:
        return replace(model, zero_is_missing=frozenset(range(len(model.names))))
    if missing is not None and not math.isnan(missing):
        raise refusal(where, f"missing={missing}, and the engines read that as a number. Train it with NaN or 0")
    return model


def from_json(data: Any, where: str) -> Foreign:
    if isinstance(data, dict) and "learner" in data:
        return _from_saved(data["learner"], where)
    if isinstance(data, dict):
        _check_objective(data.get("objective", "rank:ndcg"), where)
    return _from_dump(data["splits"] if isinstance(data, dict) else data, where)


def _check_objective(objective: str, where: str) -> None:
    if not _PLAIN_SUMS.fullmatch(objective):
        raise refusal(where, foreign.link_function(objective, "rank:ndcg, reg:squarederror or binary:logitraw"))


def _from_saved(learner: dict[str, Any], where: str) -> Foreign:
    shape, booster = learner["learner_model_param"], learner["gradient_booster"]
    if max(int(shape["num_class"]), int(shape.get("num_target", 1))) > 1:
        raise refusal(where, foreign.SEVERAL_OUTPUTS)
    _check_objective(learner["objective"]["name"], where)
    if booster["name"] == "gblinear":
        raise refusal(where, "the linear booster, and only trees are imported. Use `train --learner linear`")
    model = booster.get("gbtree", booster)["model"]
    saved = model["trees"]
    if best := learner.get("attributes", {}).get("best_iteration"):
        saved = saved[: (int(best) + 1) * int(model["gbtree_model_param"].get("num_parallel_tree", 1))]
    if any(any(tree.get("split_type", ())) for tree in saved):
        raise refusal(where, foreign.CATEGORICAL)
    weights = booster.get("weight_drop") or [1.0] * len(saved)
    names = learner.get("feature_names") or _positions(int(shape["num_feature"]))
    nodes = [_saved_nodes(tree, weight) for tree, weight in zip(saved, weights[: len(saved)], strict=True)]
    return _foreign(nodes, names, float(shape["base_score"].strip("[]")))


def _saved_nodes(tree: dict[str, Any], weight: float) -> list[_Node]:
    left, right, conditions = tree["left_children"], tree["right_children"], tree["split_conditions"]
    foreign.check_shape(np.array(left), np.array(right), np.array(left) >= 0)
    order, nodes = [0], list[_Node]()
    for node in order:
        cover = tree["sum_hessian"][node]
        if left[node] < 0:
            nodes.append((LEAF, 0, 0, 0, False, conditions[node] * weight, cover))
            continue
        children = len(order), len(order) + 1
        nodes.append((tree["split_indices"][node], conditions[node], *children, tree["default_left"][node], 0, cover))
        order += left[node], right[node]
    return nodes


def _from_dump(roots: Sequence[Any], where: str) -> Foreign:
    """A dump holds no base score, objective or best iteration, so its score is the sum of all its trees."""
    columns: dict[str, int] = {}
    trees = []
    for root in roots:
        order, nodes = [json.loads(root) if isinstance(root, str) else root], list[_Node]()
        for node in order:
            if "leaf" in node:
                nodes.append((LEAF, 0, 0, 0, False, node["leaf"], node.get("cover", 1)))
                continue
            if isinstance(node.get("split_condition"), list):
                raise refusal(where, foreign.CATEGORICAL)
            if "split_condition" not in node:
                raise refusal(where, f"no threshold for the boolean feature '{node['split']}'. Use `save_model`")
            column, by_id = columns.setdefault(node["split"], len(columns)), {c["nodeid"]: c for c in node["children"]}
            children, missing_left = (len(order), len(order) + 1), node.get("missing") == node["yes"]
            nodes.append((column, node["split_condition"], *children, missing_left, 0, node.get("cover", 1)))
            order += by_id.pop(node["yes"]), by_id.pop(node["no"])
        trees.append(nodes)
    model = _foreign(trees, list(columns), 0.0)
    if not all(re.fullmatch(r"f\d+", name) for name in columns):
        return model
    places = np.array([*(int(name[1:]) for name in columns), LEAF])
    placed = tuple(replace(tree, feature=places[tree.feature]) for tree in model.trees.trees)
    return replace(model, trees=Trees(placed), names=_positions(places.max() + 1), named=False)


def _positions(count: int) -> list[str]:
    if count > MAX_FEATURES:
        raise ValueError(f"it has {count:,} features, and the limit is {MAX_FEATURES:,}")
    return [f"f{place}" for place in range(count)]


def _foreign(nodes: Sequence[Sequence[_Node]], names: Sequence[str], base: float) -> Foreign:
    trees, missing_left, directions = [], [], set()
    for tree in nodes:
        feature, threshold, left, right, goes_left, value, cover = map(np.array, zip(*tree, strict=True))
        trees.append(Tree(feature, threshold, left, right, value, cover))
        missing_left.append(goes_left.astype(bool))
        directions.update(missing_left[-1][feature != LEAF].tolist())
    named = list(names) != _positions(len(names))
    # Where no value was missing, XGBoost gives every split the same default: right, or with `exact` left.
    return Foreign("xgboost", Trees(tuple(trees), base), names, named, missing_left, len(directions) > 1)
