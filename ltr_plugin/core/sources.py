"""Sources of candidates beside a first pass's own query, and the one query that finds them all.

union = should: the user's query, and (should: the added sources;  filter: the user's filters)

The window is cut on the sum of their scores, so a source's `weight` decides how much of the window it gets.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

from ltr_plugin.core import mustache
from ltr_plugin.core.facets import ALL, NONE
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

SOURCES = "(sources)"
"""Stands for the sources among the features that read a search's parameters."""
OWN_SCORE = "own_score"
"""The examples' column for the score that the user's search gives, where `score` is that of the widened one.

It has no value for a document that only an added source finds."""
OWN_SEARCH = "first pass"
"""The user's search, among the names of sources."""
_ABOVE = "Math.max(0, _score - params.shift)"


@dataclass(frozen=True)
class Source:
    """It finds the matches of `query` whose score s is at least `floor`, and gives each `weight` * (s - `shift`).

    `encoders` and `defaults` are those of the query's parameters. An `own` source is part of the user's search.
    """

    name: str
    query: JsonObject
    weight: float = 1.0
    floor: float = 0.0
    shift: float = 0.0
    encoders: Mapping[str, str] = field(default_factory=dict)
    defaults: JsonMapping = field(default_factory=dict)
    own: bool = False

    @property
    def clause(self) -> JsonObject:
        clause = self.query
        if self.floor:
            clause = {"function_score": {"query": clause, "min_score": self.floor}}
        if self.shift:
            script = {"script": {"source": _ABOVE, "params": {"shift": self.shift}}}
            clause = {"function_score": {"query": clause, "script_score": script, "boost_mode": "replace"}}
        # A `boost` would not reach the functions of a function_score.
        return clause if self.weight == 1 else {"function_score": {"query": clause, "weight": self.weight}}

    def to_dict(self) -> JsonObject:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "Source":
        return cls(**data)


def bounded(sources: Sequence[Source], bounds: Sequence[Json]) -> JsonObject:
    """What these sources find among the documents that pass the filters. A search with no text gets nothing."""
    unless_blank = mustache.section(KEYWORDS, ",", [NONE], inverted=True)
    filters = mustache.spliced("[", [{"bool": {"filter": [ALL, *bounds]}}], *unless_blank, "]")
    # They score 0. The engine rewrites `must` first, so where it matches nothing no spelling is looked up.
    return {"bool": {"must": filters, "should": [each.clause for each in sources], "minimum_should_match": 1}}


def union(query: JsonObject, sources: Sequence[Source], bounds: Sequence[Json]) -> JsonObject:
    clauses = [each.clause for each in sources if each.own]
    if added := [each for each in sources if not each.own]:
        clauses.append(bounded(added, bounds))
    return {"bool": {"should": [query, *clauses]}} if clauses else query
