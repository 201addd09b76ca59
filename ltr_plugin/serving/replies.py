"""What the library's `search` returns: a page of hits, and the engine's whole reply."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ltr_plugin.cluster.connection import Reply
from ltr_plugin.core.experiment import MARKS
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.serving.steps import UNSCORED

_NOTES = {"_rules", "_added", "_pinned", UNSCORED}
# The named queries of features, of rules and of the version.
_OWN_NAME = re.compile(r"_\d+_\d+|_rule\d+|ltr:.+@v\d+")


@dataclass(slots=True)
class Hit:
    """`probability` is that of being relevant, where the model is calibrated and rescored the hit.

    `rules` names the business rules that moved it. In an interleaved list, `team` is the arm that picked it, and it is
    `contested` if the other arm wanted another hit.
    """

    doc_id: str
    rank: int
    score: float
    source: JsonObject = field(default_factory=dict)
    probability: float | None = None
    rules: Sequence[str] = ()
    added_by_rules: float = 0.0
    team: str | None = None
    contested: bool = False


class Hits(list[Hit]):
    """A page of hits. `version` is the one that served it, as NAME@v2, and None for the first pass alone.

    An interleaved list has its experiment's id there. `named_scores` is whether the search itself asked for its named
    queries' scores.
    """

    def __init__(self, hits: Iterable[Hit], reply: Reply, version: str | None, named_scores: bool = False) -> None:
        super().__init__(hits)
        self.version, self._marked, self._named_scores = version, reply, named_scores

    @cached_property
    def reply(self) -> Reply:
        """The engine's whole reply, with these hits in this order, and nothing that only the library asked for."""
        return {key: self._unmarked(value) for key, value in self._marked.items()}

    @property
    def marks(self) -> JsonObject:
        """What an application logs of the search, under an experiment."""
        return self._marked.get(MARKS, {})

    def marked(self, marks: JsonObject) -> "Hits":
        reply = {**self._marked, MARKS: marks | self.marks} if marks else self._marked
        return Hits(self, reply, self.version, self._named_scores)

    def only(self, kept: Sequence[Hit]) -> "Hits":
        """The same page with fewer hits."""
        ranks, found = {hit.rank for hit in kept}, self._marked["hits"]
        hits = [each for hit, each in zip(self, found["hits"], strict=True) if hit.rank in ranks]
        return Hits(kept, {**self._marked, "hits": {**found, "hits": hits}}, self.version, self._named_scores)

    def _unmarked(self, value: Json) -> Json:
        """Inner hits and a `top_hits` aggregation hold hits too."""
        if isinstance(value, list):
            return list(map(self._unmarked, value))
        if not isinstance(value, dict):
            return value
        if "max_score" in value and isinstance(value.get("hits"), list):
            return {**value, "hits": list(map(self._unmarked_hit, value["hits"]))}
        return {key: self._unmarked(child) for key, child in value.items()}

    def _unmarked_hit(self, marked: JsonObject) -> JsonObject:
        hit = {key: value for key, value in marked.items() if key not in _NOTES}
        matched = hit.pop("matched_queries", ())
        if names := [name for name in matched if not _OWN_NAME.fullmatch(name)]:
            scored = self._named_scores and isinstance(matched, dict)
            hit["matched_queries"] = {name: matched[name] for name in names} if scored else names
        return hit | {"inner_hits": self._unmarked(hit["inner_hits"])} if "inner_hits" in hit else hit
