"""What training must know of a shallow pool, where only the first hits of a search or two are judged.

Counting the other candidates as irrelevant would teach the first pass's order. So they are all but left out, and the
model is measured on judged hits. It still has to score hits from below the pool, which are unlike any that it saw.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ltr_plugin.core.examples import collapsed_on, group_names, numbers_in, origin_of
from ltr_plugin.core.judging import TOP, Judging, judging_in
from ltr_plugin.core.sources import OWN_SCORE
from ltr_plugin.training.dataset import Dataset

# A model holds to about this many times the pool's depth; less far if it has seen no unjudged candidate.
_REACH, _REACH_WITHOUT_CANDIDATES = 5, 2
_MIN_CORRELATION = 0.1
_SAMPLE_QUERIES = 2000


def judging_of(examples: pd.DataFrame) -> Judging | None:
    """None for a plain LETOR file, which has no first pass and no unjudged rows."""
    rank = numbers_in(examples, "rank", 0)
    if not origin_of(examples) and not rank.any():
        return None
    judged, top = examples["relevance"].notna(), (rank >= 1) & (rank <= TOP)
    if collapsed_on(examples):
        judged = judged.groupby([examples["query_id"], group_names(examples)]).transform("any")
    return judging_in(examples, float(judged[top].mean()) if top.any() else None)


def trusted_window(examples: pd.DataFrame, judging: Judging, widest: int) -> int:
    """How many hits a model of this pool should rescore. Validation cannot tell, as it sees only the judged ones."""
    origin, candidates = origin_of(examples), numbers_in(examples, "rank", 0) > 0
    if OWN_SCORE in examples.columns:  # A widened search's sources are given places up to the window's end.
        return widest
    if not candidates.any() or (origin and not origin.candidates):
        return min(widest, _REACH_WITHOUT_CANDIDATES * max(judging.depth, TOP))
    group_size = 1.0
    if collapsed_on(examples):
        group_size = examples[candidates].groupby(["query_id", group_names(examples)[candidates]]).size().mean()
    return min(widest, _REACH * TOP * round(max(judging.depth / TOP, 1) * group_size))


def rising_features(data: Dataset) -> tuple[str, ...]:
    """Those that read the query and rise with the first pass, for which a higher value must never lower the score.

    A hit that is weak in one is in the pool only if it is strong in another, so there a weak match can look good.
    """
    data = data.of_queries(np.arange(_SAMPLE_QUERIES))
    sizes = np.maximum(np.bincount(data.query), 1)

    def standardised(values: np.ndarray) -> np.ndarray:
        centred = values - (np.bincount(data.query, values) / sizes)[data.query]
        return centred / (np.linalg.norm(centred) + 1e-9)

    height = standardised(-np.log(np.maximum(data.rank, 1)))
    return tuple(
        feature.name
        for feature, values in zip(data.features or (), data.matrix.T, strict=False)
        if feature.parameters and standardised(values) @ height > _MIN_CORRELATION
    )


def with_expected_grades(data: Dataset, scores: np.ndarray) -> Dataset:
    """Each unjudged row gets the grade that a line through the judged rows gives to its score."""
    judged = data.judged
    grades, spread = data.relevance[judged], np.ptp(scores[judged]) if judged.any() else 0
    expected = np.polyval(np.polyfit(scores[judged], grades, 1), scores).clip(None, grades.max()) if spread else np.nan
    return replace(data, relevance=np.where(judged, data.relevance, expected), judged_only=False)
