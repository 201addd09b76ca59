"""Keeping queries within the engine's limit on clauses, which counts all of a rescorer's features together."""

import fnmatch
import math
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import TEXT_TYPES, Index
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.query.text_queries import DEFAULT_SPELLINGS, TextQuery, rewritten, text_queries
from ltr_plugin.query.words import count_words

DEFAULT_LIMIT = 1024
_SETTING = "indices.query.bool.max_clause_count"
_SHARE_USED = 0.95
_SAMPLE_CHARACTERS = 500
_ANY_QUERY = "some ordinary words that people type"
_HEADROOM = 1.25
_A_TOKEN_A_WORD = ("standard", "english", "simple", "stop", "whitespace", "keyword")
_LEAF = re.compile(r'"(match_all|terms?|exists|prefix|wildcard|regexp|ids|range|script|match\w*|\w+_feature|geo_\w+)":')
_SELECTED_TERMS = re.compile(r'"max_query_terms": *(\d+)')


def is_too_many_clauses(error: ClusterError) -> bool:
    return "maxClauseCount" in str(error)


@dataclass(frozen=True)
class _Analysis:
    """`positions` for each word of a query, and `terms` at each position."""

    positions: float = 1.0
    terms: float = 1.0


@dataclass
class ClauseBudget:
    """Counts are the most that a query can need. `samples` are query texts that show what the analyzers make."""

    cluster: Cluster
    index: Index
    samples: Sequence[str]
    _analyses: dict[str, _Analysis] = field(default_factory=dict)

    @cached_property
    def limit(self) -> int:
        """Elasticsearch sets its own, which is never below the default."""
        if self.cluster.engine.name == "Elasticsearch":
            return DEFAULT_LIMIT
        params = {"include_defaults": "true", "filter_path": f"*.{_SETTING}"}
        found = self.cluster.request("GET", "/_cluster/settings", params=params, absent=(400, 403, 404)) or {}
        scopes = (found[scope] for scope in ("transient", "persistent", "defaults") if scope in found)
        return next((int(scope["indices"]["query"]["bool"]["max_clause_count"]) for scope in scopes), DEFAULT_LIMIT)

    def share(self, template: str, words: int) -> float:
        """The part of the limit that a template takes for a query of this many words."""
        leaves = len(_LEAF.findall(template)) + template.count('"range":') + 1
        chosen = sum(map(int, _SELECTED_TERMS.findall(template))) + DEFAULT_SPELLINGS * template.count('"fuzzy":')
        growing = sum(self._clauses(query, words) for query in text_queries(template))
        return (leaves + chosen + growing) / (_SHARE_USED * self.limit)

    def most_words(self, templates: Sequence[str]) -> int | None:
        """The longest query that these take together; None if its length does not matter."""
        joined = " ".join(templates)
        if not any(map(self._grows, text_queries(joined))):
            return None
        return max(bisect_left(range(1, self.limit), True, key=lambda words: self.share(joined, words) > 1), 1)

    def guarded(self, template: str, words: int | None) -> str:
        """The template, in which no query goes on growing past what this many words need."""

        def guard(query: TextQuery) -> dict[str, object] | None:
            if not words or not self._grows(query):
                return None
            # A filter on its words would drop the hits that an operator, or a word that is a whole keyword, finds.
            loses_hits = query.has_syntax or (query.kind == "simple_query_string" and self._split(query)[1])
            return (query.filtered_within if query.needs_filter and not loses_hits else query.within)(
                self._tokens(query, words)
            )

        return rewritten(template, guard)

    def analyzers(self, query: TextQuery) -> list[str]:
        return self._split(query)[0]

    def growing_analyzers(self, templates: Sequence[str]) -> set[str]:
        """Those whose tokens add clauses to these templates."""
        queries = filter(self._grows, text_queries(" ".join(templates)))
        return {name for query in queries for name in self.analyzers(query)}

    def tokens_a_word(self, query: TextQuery) -> float:
        return max((self._analysis(name).positions for name in self.analyzers(query)), default=1)

    def _tokens(self, query: TextQuery, words: int) -> int:
        return math.ceil(words * self.tokens_a_word(query))

    def _grows(self, query: TextQuery) -> bool:
        """A phrase is one clause, unless its analyzer puts several terms at a position."""
        analyzers = self._split(query)[0]
        return any(map(self.is_custom, analyzers)) if query.form == "phrase" else bool(analyzers)

    def _clauses(self, query: TextQuery, words: int) -> float:
        analyzers, whole = self._split(query)
        if not self._grows(query):
            return (len(analyzers) + whole) * query.spellings
        terms = sum(self._analysis(name).terms if query.form == "cross_fields" else 1 for name in analyzers)
        a_token = terms * query.spellings * (2 if query.needs_filter else 1)
        return min(self._tokens(query, words), query.most_tokens) * a_token + whole * query.spellings

    def _split(self, query: TextQuery) -> tuple[list[str], int]:
        """The analyzer of each field that splits the text, and the number of fields that take it whole."""
        known = self.index.fields
        patterns = query.fields or self._setting("index.query.default_field") or "*"
        analyzers, whole = [], 0
        for pattern in [patterns] if isinstance(patterns, str) else patterns:
            for name in fnmatch.filter(known, pattern) if "*" in pattern else [pattern]:
                found = known.get(name)
                mapping = known.get(found.mapping.get("path", name), found).mapping if found else {}
                splits = not found or found.type in TEXT_TYPES or mapping.get("split_queries_on_whitespace")
                if splits or "analyzer" in query.options or query.kind == "simple_query_string":
                    own = mapping.get("search_analyzer") or mapping.get("analyzer") or self._default_analyzer
                    analyzers.append(query.options.get("analyzer") or own)
                whole += not splits
        return analyzers, whole

    @cached_property
    def _default_analyzer(self) -> str:
        return next(filter(self.is_custom, ("default_search", "default")), "standard")

    def is_custom(self, analyzer: str) -> bool:
        return analyzer in self._custom_analyzers

    @cached_property
    def _custom_analyzers(self) -> dict[str, str]:
        """Each one's name, with an index that defines it."""
        return {
            key.split(".")[3]: name
            for name, member in self.index.members.items()
            for key in member["settings"]
            if key.startswith("index.analysis.analyzer.")
        }

    def _setting(self, name: str) -> str | list[str] | None:
        return next(iter(self.index.members.values()))["settings"].get(name)

    def _analysis(self, analyzer: str) -> _Analysis:
        if analyzer not in self._analyses:
            plain = analyzer in _A_TOKEN_A_WORD and not self.is_custom(analyzer)
            self._analyses[analyzer] = _Analysis() if plain else self._measured(analyzer)
        return self._analyses[analyzer]

    def _measured(self, analyzer: str) -> _Analysis:
        """On the queries with the longest words, which an analyzer is likeliest to split."""
        longest = sorted(self.samples, key=lambda text: -len(text) / max(count_words(text), 1))
        text = " ".join(longest[:_SAMPLE_CHARACTERS] or [_ANY_QUERY])[:_SAMPLE_CHARACTERS]
        route = path(self._custom_analyzers.get(analyzer) or next(iter(self.index.members)), "_analyze")
        reply = self.cluster.request("POST", route, {"analyzer": analyzer, "text": text}, absent=(400, 403, 404, 500))
        tokens = [token["position"] for token in reply["tokens"]] if reply else []
        if not tokens or not count_words(text):
            return _Analysis()
        positions = len(set(tokens))
        return _Analysis(_HEADROOM * positions / count_words(text), _HEADROOM * len(tokens) / positions)
