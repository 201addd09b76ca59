"""From LightGBM's model text to our trees. It goes left when value <= threshold, in float64."""

import re

import numpy as np

from ltr_plugin.core.trees import LEAF, Tree

Section = dict[str, str]


def sections(text: str) -> tuple[Section, list[Section]]:
    """The header's keys and values, and each tree's."""
    parts = re.split(r"^Tree=\d+\s*$", text.partition("\nend of trees")[0], flags=re.MULTILINE)
    header, *trees = (dict(line.partition("=")[::2] for line in part.splitlines()) for part in parts)
    return header, trees


def tree_of(section: Section) -> Tree:
    """LightGBM numbers splits from 0 and leaves from -1 down; here the leaves follow the splits."""
    leaves = np.array(section["leaf_value"].split(), float)
    if len(leaves) == 1:
        return Tree.constant(leaves[0])
    feature, left, right = (
        np.array(section[key].split(), int) for key in ("split_feature", "left_child", "right_child")
    )
    left, right = (np.where(side < 0, len(feature) + ~side, side) for side in (left, right))
    at_leaves = 0, len(leaves)
    return Tree(
        np.pad(feature, at_leaves, constant_values=LEAF),
        np.pad(first_above(np.array(section["threshold"].split(), float)), at_leaves),
        np.pad(left, at_leaves),
        np.pad(right, at_leaves),
        np.pad(leaves, (len(feature), 0)),
        np.array(section["internal_count"].split() + section["leaf_count"].split(), float),
    )


def first_above(borders: np.ndarray) -> np.ndarray:
    """The least float32 above each border, so that for a float32 x, `x <= border` is `x < result`."""
    largest = np.finfo(np.float32).max
    nearest = np.clip(borders, -largest, largest).astype(np.float32)
    return np.where(nearest > borders, nearest, np.nextafter(nearest, largest))
