"""Choosing sources, and their floors and weights, by replaying the union on each one's own top hits.

The floors and weights to try come from the scores alone. The grades then choose among them, by the window's ceiling.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltr_plugin.core.sources import Source
from ltr_plugin.evaluation.ceiling import Offer, RelevantDocs, mean_reach, reaches

Hits = Mapping[str, float]
"""One query's top hits by one source, best first, with their scores."""

# Strictest first: with each floor, this share of the queries finds fewer hits than this share of the window.
_FLOORS = ((0.5, 0.2), (0.5, 0.5), (0.1, 0.5))
_WEIGHTS = (1, 2, 0.5, 4)
_LEVEL_RANK, _LEVEL_SHARE = 10, 0.75
_LEAST_GAIN, _LEAST_ERRORS = 0.002, 1.28


@dataclass(frozen=True)
class Sampled:
    """A source with its hits for each query. Any text at all scores `noise`. A `similarity` counts from its floor."""

    source: Source
    hits: Sequence[Hits]
    similarity: bool = False
    noise: float = 0.0


class _Replay:
    """Each query's hits by the user's search and by every source, with a row of scores for each; NaN is no hit."""

    def __init__(
        self, own: Sequence[Hits], sampled: Sequence[Sampled], relevant: Sequence[RelevantDocs], window: int
    ) -> None:
        self._rows = {each.source.name: row for row, each in enumerate(sampled, 1)}
        self._window, self._relevant, self._queries = window, relevant, []
        for query, *lists in zip(relevant, own, *(each.hits for each in sampled), strict=True):
            doc_ids = list({doc_id: None for hits in lists for doc_id in hits})
            scores = np.array([[hits.get(doc_id, np.nan) for doc_id in doc_ids] for hits in lists])
            self._queries.append((query.among(doc_ids), scores))

    def reaches(self, sources: Sequence[Source]) -> np.ndarray:
        found = []
        for places, scores in self._queries:
            parts = [scores[0]]
            for each in sources:
                own = scores[self._rows[each.name]]
                parts.append(np.where(own >= each.floor, each.weight * (own - each.shift), np.nan))
            matches = np.flatnonzero(~np.isnan(parts).all(axis=0))
            top = np.argsort(-np.nansum(parts, axis=0)[matches], kind="stable")[: self._window]
            found.append(places[matches[top]])
        return reaches(self._relevant, found)


def choose_sources(
    own: Sequence[Hits], sampled: Sequence[Sampled], relevant: Sequence[RelevantDocs], window: int
) -> tuple[list[Source], list[Offer]]:
    """Adds the source that raises the ceiling most, for as long as one raises it by more than chance would."""
    replay, kept, offers = _Replay(own, sampled, relevant, window), list[Source](), dict[str, Offer]()
    left, ceilings = list(sampled), replay.reaches([])[:, 1]
    while left:
        trials = []
        for each in left:
            forms = [(form, replay.reaches([*kept, form])[:, 1] - ceilings) for form in _forms(each, own, window)]
            most = max(gain.mean() for _, gain in forms)
            form, gain = next(pair for pair in forms if pair[1].mean() >= most - min(_LEAST_GAIN, abs(most) / 10))
            offers[form.name] = _offer(each, gain, relevant, window)
            trials.append((each, form, gain))
        if not (helpful := [trial for trial in trials if _is_clear_gain(trial[2])]):
            break
        each, form, gain = max(helpful, key=lambda trial: trial[2].mean())
        kept, ceilings, left = [*kept, form], ceilings + gain, [other for other in left if other is not each]
    return kept, list(offers.values())


def _is_clear_gain(gains: np.ndarray) -> bool:
    return bool(gains.mean() >= max(_LEAST_GAIN, _LEAST_ERRORS * gains.std() / np.sqrt(len(gains))))


def _offer(sampled: Sampled, gains: np.ndarray, relevant: Sequence[RelevantDocs], window: int) -> Offer:
    alone = mean_reach(sampled.source.name, relevant, (list(hits)[:window] for hits in sampled.hits))
    name, gain, helps = sampled.source.name, float(gains.mean()), _is_clear_gain(gains)
    reason = f"on {len(gains):,} validation queries it changes the best NDCG that the candidates allow by {gain:+.3f}"
    reason += "" if helps else ", which is too little to count on" if gain >= _LEAST_GAIN / 4 else ""
    return Offer(name, helps, reason, alone.recall, gain)


def _forms(sampled: Sampled, own: Sequence[Hits], window: int) -> Iterator[Source]:
    """At the first weight, a typical query's tenth hit scores as the user's search does far down the window."""
    scores = [np.fromiter(hits.values(), float) for hits in sampled.hits]
    levels = [list(hits.values())[: max(1, round(window * _LEVEL_SHARE))][-1] if hits else 0 for hits in own]
    floors = [np.quantile([score_at(each, share * window) for each in scores], part) for part, share in _FLOORS]
    # Where a few hits stand far above the rest, the best floor lies in the gap.
    floors.insert(0, (np.median([score_at(each, 1) for each in scores]) + max(floors[0], sampled.noise)) / 2)
    for floor in dict.fromkeys(_rounded(max(floor, sampled.noise)) for floor in floors):
        shift = floor * sampled.similarity
        tops = (each[(each >= floor) & (each > shift)][:_LEVEL_RANK] - shift for each in scores)
        ratios = [level / top[-1] for level, top in zip(levels, tops, strict=True) if level and len(top)]
        for times in _WEIGHTS:
            weight = _rounded(times * np.median(ratios or [1]))
            yield replace(sampled.source, weight=weight, floor=floor, shift=shift)


def score_at(scores: Sequence[float] | np.ndarray, rank: float) -> float:
    """0 where there are fewer hits."""
    return float(scores[place]) if len(scores) > (place := max(round(rank), 1) - 1) else 0.0


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")
