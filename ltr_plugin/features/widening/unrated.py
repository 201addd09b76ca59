"""Sources that the judgments cannot speak for, since nobody was shown what they find."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import pandas as pd

from ltr_plugin.core.judging import judging_in
from ltr_plugin.evaluation.ceiling import Offer
from ltr_plugin.features.widening.sharing import Hits, Sampled

_TOP, _ENOUGH_JUDGED, _TO_RATE = 3, 30, 60


def with_pairs_to_rate(
    offers: Sequence[Offer], sampled: Sequence[Sampled], windows: Sequence[tuple[str, Hits]], judgments: pd.DataFrame
) -> list[Offer]:
    """`windows` has each query's id, and the hits that the user's search gives the model."""
    if not judging_in(judgments).is_partial:
        return list(offers)
    judged = set(zip(judgments["query_id"], judgments["doc_id"], strict=True))
    by_name = {each.source.name: each for each in sampled}

    def told(offer: Offer) -> Offer:
        source = by_name[offer.source]
        new = [
            (query_id, doc_id)
            for (query_id, window), hits in zip(windows, source.hits, strict=True)
            for doc_id, score in islice(hits.items(), _TOP)
            if doc_id not in window and score >= source.noise
        ]
        unjudged = [pair for pair in new if pair not in judged]
        if offer.kept or len(new) - len(unjudged) >= min(_ENOUGH_JUDGED, len(unjudged)):
            return offer
        reason = (
            f"{len(unjudged):,} of its {len(new):,} best new hits have no grade, so it is not known whether it helps"
        )
        return replace(offer, reason=reason, gain=None, to_rate=tuple(unjudged[:_TO_RATE]))

    return list(map(told, offers))
