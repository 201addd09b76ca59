"""The searches in which an experiment swapped neighbouring hits, and those that it left alone by chance."""

import numpy as np
import pandas as pd

from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.core import swaps
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import SWAP
from ltr_plugin.io.tables.cells import abbreviate

_NO_PATTERN = -1
_ENOUGH_FOR_BOTH = 100
_ADVICE = "Log the reply's value as it is: 0, 1 or 2, and nothing where the reply has none."


def swap_patterns(log: ClickLog) -> np.ndarray:
    """Each search's pattern, or -1 for none."""
    if SWAP not in log.marks:
        return np.full(len(log.starts), _NO_PATTERN)
    column = log.marks[SWAP].array
    values = pd.to_numeric(column.categories.to_numpy(object), errors="coerce")
    if (odd := ~np.isin(values, range(len(swaps.ORDERS)))).any():
        raise InputError(f"The log's '{SWAP}' has the value '{abbreviate(column.categories[odd][0])}'. {_ADVICE}")
    patterns = np.append(values, _NO_PATTERN).astype(int)[column.codes[log.starts]]
    if (patterns == 1).sum() >= _ENOUGH_FOR_BOTH and 2 not in values:
        raise InputError(f"The log's '{SWAP}' is often 1 and never 2, as a flag would be. {_ADVICE}")
    return patterns


def counts_by_own_rank(log: ClickLog, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Impressions and clicks: a row for the rank that the hit had before any swap, and a column for where it was."""
    pattern = np.repeat(patterns.astype(np.int8), log.lengths)
    used = (pattern != _NO_PATTERN) & (log.rank < swaps.DEPTH)
    cell = np.array(swaps.ORDERS)[pattern[used], log.rank[used]] * log.depth + log.rank[used]
    shown, clicks = (np.bincount(cell, each, swaps.DEPTH * log.depth) for each in (None, log.clicked[used]))
    return shown.reshape(swaps.DEPTH, -1).astype(float), clicks.reshape(swaps.DEPTH, -1)
