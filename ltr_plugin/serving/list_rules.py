"""The rules that compare hits with one another, which only the library can apply.

Each reorders a fixed head of the list, whatever page is asked for, so pages repeat and lose nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence

from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.rules import Rule


def penalise_near_duplicates(hits: list[JsonObject], rule: Rule, spread: float) -> list[JsonObject]:
    """Lower each hit whose words overlap (by Jaccard's index) with those of a better one."""
    better: list[set[str]] = []
    for hit in hits:
        words = set(re.findall(r"\w+", " ".join(map(str, _values(hit, rule))).casefold()))
        alike = (len(words & other) >= rule.settings["similarity"] * len(words | other) for other in better)
        if words and not hit.get("_pinned") and any(alike):
            penalty = abs(rule.settings["by"]) * spread
            hit["_score"] -= penalty
            hit["_rules"][rule.name] = -penalty
            hit["_added"] -= penalty
        better.append(words)
    return sorted(hits, key=lambda hit: -hit["_score"])


def cap(hits: list[JsonObject], rule: Rule) -> list[JsonObject]:
    """Hold back the hits that would put too many of one value in the top; they come right after it."""
    counts: Counter[str] = Counter()
    top: list[JsonObject] = []
    held: list[JsonObject] = []
    for place, hit in enumerate(hits):
        if len(top) == rule.settings["in_top"]:
            return top + held + hits[place:]
        values = set(map(str, _values(hit, rule)))
        if not hit.get("_pinned") and any(counts[value] >= rule.settings["at_most"] for value in values):
            hit["_rules"][rule.name] = 0.0
            held.append(hit)
        else:
            counts.update(values)
            top.append(hit)
    return top + held


def has_room(top: Sequence[JsonObject], hit: JsonObject, rule: Rule) -> bool:
    """Whether a cap lets the hit follow these."""
    if len(top) >= rule.settings["in_top"]:
        return True
    return all(
        sum(value in _values(each, rule) for each in top) < rule.settings["at_most"] for value in _values(hit, rule)
    )


def _values(hit: JsonObject, rule: Rule) -> list[Json]:
    return hit.get("fields", {}).get(rule.target, [])
