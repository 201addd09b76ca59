"""Recall: relevant hits over the number of relevant documents."""

import numpy as np

from ltr_plugin.core.metrics.rankings import Rankings, share


def recall(rankings: Rankings, depth: int | None, level: float | None = None) -> np.ndarray:
    return share(rankings.total(rankings.hits.top(depth).relevant(level)), rankings.count_relevant(level))
