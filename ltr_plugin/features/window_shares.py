"""Sharing the window among the parts of a hybrid first pass, whose scores have different scales.

Each part gets an equal share. Neighbours are cut at k, so the nearest can be lifted over every match of the words,
whatever the query; the others stay below the words' share. Any other part is weighted so that the last hit of its share
scores as that of the words does. No grade is read.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import queries_of
from ltr_plugin.core.hybrid import Share, cut_at
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.queries import unreported
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.query.request import NO_FIELDS, Request

_SAMPLE = 50
_MOST_QUERIES = 0.1  # the quantile below which neighbours that are not lifted stay
_HEADROOM = 2


def with_shares(
    cluster: Cluster, index: str, first_pass: FirstPass, featureset: FeatureSet, judgments: pd.DataFrame, window: int
) -> FirstPass:
    """A `min_score` would let other documents through, so such a first pass keeps its scores."""
    if not (first_pass.own_sources and window) or "min_score" in first_pass.options:
        return first_pass
    inputs = first_pass.unwidened.inputs(featureset, alone=True)
    values = values_for(inputs, even_sample(queries_of(judgments, inputs.parameters), _SAMPLE))
    whole = Request.top_hits(first_pass, NO_FIELDS)

    share = max(window // (len(first_pass.own_sources) + 1), 1)

    def scores(query: Json) -> list[list[float]]:
        request = replace(whole, query=unreported(query))
        replies = cluster.msearch(index, [Search(request.render(own, share)) for own in values])
        return [[hit["_score"] for hit in reply["hits"]["hits"]] for reply in replies]

    words, shares = scores(first_pass.query), {}
    lift = _HEADROOM * (max((each[0] for each in words if each), default=0) or 1)
    for source in first_pass.own_sources:
        pairs = zip(words, scores(source.query), strict=True)
        ratios = [ours[-1] / theirs[-1] for ours, theirs in pairs if ours and theirs and ours[-1] * theirs[-1] > 0]
        if k := cut_at(source.query):
            weight = min(_power_of_two(np.quantile(ratios or [1], _MOST_QUERIES), math.floor), 1)
            shares[source.name] = Share(weight, min(k, share), _power_of_two(lift / weight, math.ceil))
        else:
            shares[source.name] = Share(float(f"{np.median(ratios or [1]):.2g}"))
    return replace(first_pass, fit=replace(first_pass.fit, shares=shares))


def _power_of_two(number: float, rounded: Callable[[float], int]) -> float:
    """So that a few more judgments seldom change the query, and with it the logging cache."""
    return 2.0 ** rounded(math.log2(number))
