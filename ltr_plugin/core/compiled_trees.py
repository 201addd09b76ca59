"""Scoring our Trees in XGBoost's compiled code. Both go left when value < threshold, and add up in float32."""

from typing import Any

import numpy as np
import xgboost

from ltr_plugin.core.files import dump_json
from ltr_plugin.core.trees import LEAF, Tree, Trees

_NO_PARENT = 2**31 - 1


def by_level(left: np.ndarray, right: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The reachable nodes with siblings adjacent, and where each one's left child is among them (-1: none)."""
    order, children = [0], list(zip(splits.tolist(), left.tolist(), right.tolist(), strict=True))
    for node in order:
        if children[node][0]:
            order += children[node][1:]
    return np.array(order), np.where(splits[order], 2 * np.cumsum(splits[order]) - 1, -1)


def quick_scores(trees: Trees, matrix: np.ndarray) -> np.ndarray:
    """The same as `trees.predict`, and quicker on many rows."""
    if not trees.trees or not len(matrix):
        return np.full(len(matrix), trees.bias, np.float32)
    count, width = len(trees.trees), str(matrix.shape[1])
    model = {
        "gbtree_model_param": {"num_trees": str(count), "num_parallel_tree": "1"},
        "tree_info": [0] * count,
        "trees": [_saved(tree, place, width) for place, tree in enumerate(trees.trees)],
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": width},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    booster = xgboost.Booster(model_file=bytearray(dump_json({"learner": learner, "version": [3, 0, 0]})))
    return booster.inplace_predict(matrix, predict_type="margin") + np.float32(trees.bias)


def _saved(tree: Tree, place: int, width: str) -> dict[str, Any]:
    order, left = by_level(tree.left, tree.right, tree.feature != LEAF)
    splits, size = left >= 0, len(order)
    return {
        "id": place,
        "tree_param": {"num_nodes": str(size), "num_feature": width, "size_leaf_vector": "1"},
        "left_children": left,
        "right_children": np.where(splits, left + 1, -1),
        "parents": np.concatenate([[_NO_PARENT], np.repeat(np.flatnonzero(splits), 2)]),
        "split_indices": np.maximum(tree.feature[order], 0),
        "split_conditions": np.where(splits, tree.threshold[order], tree.value[order]),
        "default_left": np.ones(size, int),
        "split_type": np.zeros(size, int),
        **dict.fromkeys(("base_weights", "loss_changes", "sum_hessian"), np.zeros(size)),
        **{name: [] for name in ("categories", "categories_nodes", "categories_segments", "categories_sizes")},
    }
