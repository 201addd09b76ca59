"""Keeping the best suggestions that fit in one search."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.progress import log
from ltr_plugin.features.clauses import MAX_CLAUSES, clauses_of
from ltr_plugin.features.suggest.survey import Suggestion

LEAST_WORTH = 0.1
_LEAST_QUERY_WORDS = 24
_HEADROOM = 1.25
_MUCH_WORTH = 0.8
_NAMES_SHOWN = 10


def choose_features(suggestions: Sequence[Suggestion], most: int, query_lengths: Iterable[int]) -> list[Suggestion]:
    """By falling worth, while a query longer than any that was judged stays within the engine's limit on clauses."""
    words = max(_LEAST_QUERY_WORDS, int(_HEADROOM * max(query_lengths, default=0)))
    kept: dict[str, int] = {}
    room, crowded_out = MAX_CLAUSES, []
    for place in sorted(range(len(suggestions)), key=lambda place: -suggestions[place].worth):
        feature = suggestions[place].feature
        if len(kept) == most or suggestions[place].worth < LEAST_WORTH:
            break
        clauses = clauses_of(feature, words)
        if feature.digest not in kept and (clauses <= room or not kept):
            kept[feature.digest] = place
            room -= clauses
        elif clauses > room and suggestions[place].worth >= _MUCH_WORTH:
            crowded_out.append(feature.name)
    if crowded_out:
        log.warning(
            "Left out, so that a query of %d words stays within the engine's %d clauses: %s.",
            words, MAX_CLAUSES, ", ".join(crowded_out[:_NAMES_SHOWN]),
        )  # fmt: skip
    chosen: dict[str, Suggestion] = {}
    for suggestion in (suggestions[place] for place in sorted(kept.values())):
        feature = _named_apart(suggestion.feature, chosen)
        chosen[feature.name] = replace(suggestion, feature=feature)
    return list(chosen.values())


def _named_apart(feature: Feature, taken: Iterable[str]) -> Feature:
    name, number = feature.name, 1
    while name in taken:
        name = f"{feature.name}_{(number := number + 1)}"
    return replace(feature, name=name)
