"""How much each split of a tree explains, from its leaves and covers alone, whichever library grew it."""

from collections.abc import Sequence

import numpy as np

from ltr_plugin.core.trees import LEAF, Tree


def split_gains(trees: Sequence[Tree]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, threshold and gain of every split: cover_l * cover_r / cover * (mean_l - mean_r)^2."""
    found = []
    for tree in trees:
        mean, cover = tree.value.tolist(), np.maximum(tree.cover, 1e-12).tolist()
        splits = np.flatnonzero(tree.feature != LEAF)[::-1]
        columns = (splits, tree.left[splits], tree.right[splits], tree.feature[splits], tree.threshold[splits])
        for node, left, right, column, threshold in zip(*(values.tolist() for values in columns), strict=True):
            share = cover[left] / (cover[left] + cover[right])
            mean[node] = share * mean[left] + (1 - share) * mean[right]
            found.append((column, threshold, share * cover[right] * (mean[left] - mean[right]) ** 2))
    table = np.array(found).reshape(-1, 3)
    return table[:, 0].astype(int), table[:, 1].astype(np.float32), table[:, 2]


def importance(trees: Sequence[Tree], names: Sequence[str]) -> dict[str, float]:
    """Each feature's share of the gain, highest first, for those that have any."""
    columns, _, gains = split_gains(trees)
    shares = np.bincount(columns, gains, len(names)) / (gains.sum() or 1)
    return {names[column]: float(shares[column]) for column in np.argsort(-shares, kind="stable") if shares[column]}
