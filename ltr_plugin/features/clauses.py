"""How many Lucene clauses a feature becomes. The engine's limit is on all of a rescore query's clauses together."""

from collections.abc import Sequence
from typing import Any

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.inlining import inlined
from ltr_plugin.core.queries import walk

MAX_CLAUSES = 1024
_BY_WORD = ("match", "match_bool_prefix", "multi_match", "combined_fields", "query_string", "simple_query_string")
_FUZZY_SPELLINGS = 3
_FIELDS_A_PATTERN = 5
_WRAPPER_CLAUSES = 2


def clauses_of(feature: Feature, words: int) -> int:
    """An estimate, for a query of this many words."""
    if inlined(feature):
        return _WRAPPER_CLAUSES
    queries = [options for key, options in walk(feature.template) if key in _BY_WORD and isinstance(options, dict)]
    return _WRAPPER_CLAUSES + words * sum(map(_clauses_a_word, queries))


def most_words(features: Sequence[Feature]) -> int | None:
    """About how long a query these features can take together; None if its length does not matter."""
    fixed, with_one = (sum(clauses_of(feature, words) for feature in features) for words in (0, 1))
    return max(MAX_CLAUSES - fixed, 0) // (with_one - fixed) if with_one > fixed else None


def _clauses_a_word(options: dict[str, Any]) -> int:
    if not mustache.parameters(options) or options.get("type") == "phrase":
        return 0
    fields = sum(_FIELDS_A_PATTERN if "*" in str(name) else 1 for name in options.get("fields", ())) or 1
    fuzzy = any(key == "fuzziness" and value not in (0, "0") for key, value in walk(options))
    return fields * (_FUZZY_SPELLINGS if fuzzy else 1)
