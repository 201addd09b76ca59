"""Binding another library's model to our features."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ltr_plugin.core.errors import InputError, UnsupportedError, choose
from ltr_plugin.core.examples import feature_column
from ltr_plugin.core.progress import log
from ltr_plugin.core.trees import LEAF, Trees
from ltr_plugin.training.imports.foreign import Foreign
from ltr_plugin.training.imports.zeros import zeros_as_missing, zeros_astray

NO_MATCH_IS_MISSING = {"zero": False, "missing": True}
_MOST_REWRITTEN_NODES = 1_000_000


def bind(
    model: Foreign,
    names: Sequence[str],
    signed: Collection[str] = (),
    no_match: str | None = None,
    true_zeros: Collection[str] = (),
) -> tuple[Trees, tuple[str, ...]]:
    """The trees, and those of `names` that they read. `signed` are the features that can be negative.

    `no_match` says what a feature that did not match was in training. A 0 in `true_zeros` was a value all the same.
    """
    trees = model.trees
    values = [np.array(trees.bias), *(part for tree in trees.trees for part in (tree.value, tree.cover))]
    if not all(np.isfinite(part).all() for part in values) or any(np.isnan(t.threshold).any() for t in trees.trees):
        raise InputError("The model is damaged: it holds values that are not numbers.")
    if not (used := trees.columns):
        raise InputError("The model has no splits, so it would give every hit the same score.")
    if used[0] < 0 or used[-1] >= len(model.names):
        raise InputError("The model is damaged: it reads a feature that it does not name.")
    bound = _bound_names(model, used, names)
    for name in true_zeros:
        choose(dict.fromkeys(names), name, "feature")
    missing = set(model.zero_is_missing)
    if no_match is None:
        _refuse_if_unclear(model, bound)
    elif choose(NO_MATCH_IS_MISSING, no_match.lower(), "meaning of no match"):
        missing |= {column for column, name in bound.items() if name not in true_zeros}
    if missing:
        negative = {column for column, name in bound.items() if name in signed}
        rewritten, room = [], _MOST_REWRITTEN_NODES
        for tree, missing_left in zip(trees.trees, model.missing_left, strict=True):
            rewritten.append(zeros_as_missing(tree, missing_left, missing, negative, room))
            room -= len(rewritten[-1].feature)
        trees = replace(trees, trees=tuple(rewritten))
    # A model's columns follow the order of the feature set.
    columns = sorted(bound, key=lambda column: names.index(bound[column]))
    largest = np.finfo(np.float32).max
    finite = tuple(replace(tree, threshold=tree.threshold.clip(-largest, largest)) for tree in trees.trees)
    return replace(trees, trees=finite).on_columns(columns), tuple(bound[column] for column in columns)


def _bound_names(model: Foreign, used: Sequence[int], names: Sequence[str]) -> dict[int, str]:
    if not model.named and not {model.names[column] for column in used} <= set(names):
        if len(model.names) != len(names):
            raise InputError(
                f"The model does not name its {len(model.names)} features, and the feature set has {len(names)}, so "
                "they cannot be paired. Train it on a frame whose columns are the features' names."
            )
        log.warning(f"The model does not name its features. They are taken in this order: {', '.join(names)}.")
        return {column: names[column] for column in used}
    bound = {}
    for column in used:
        own = model.names[column]
        found = [name for name in names if own in (name, feature_column(name))]
        if model.library == "lightgbm":  # It writes a space as `_`.
            found = [name for name in names if name in found or own == name.replace(" ", "_")]
        if len(found) != 1:
            problem = f"could be any of {', '.join(found)}" if found else f"is not among: {', '.join(names[:50])}"
            raise InputError(f"The model reads the feature '{own}', which {problem}.")
        bound[column] = found[0]
    return bound


def _refuse_if_unclear(model: Foreign, bound: dict[int, str]) -> None:
    if not model.saw_missing:
        return
    astray = np.concatenate([*map(zeros_astray, model.trees.trees, model.missing_left)])
    if columns := sorted(set(astray.tolist()) - model.zero_is_missing - {LEAF}):
        raise UnsupportedError(
            f"The model was trained with missing values, and sends a missing '{bound[columns[0]]}' another way than 0. "
            "The engine gives 0 for a feature that does not match. Say what no match was in training: "
            "`ltr-plugin import-model --no-match missing` if it was NaN or left out, or `--no-match zero`."
        )
