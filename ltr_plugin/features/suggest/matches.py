"""How one field matches the query: BM25, all terms, phrases, fuzzy and exact."""

from collections.abc import Iterator

from ltr_plugin.features.suggest.corpus import TEXT, Corpus, Suggestion, constant_score, match, on_field
from ltr_plugin.features.suggest.profiles import FieldProfile

# The default rewrite blends term statistics in an order that changes when a node restarts.
# One edit, from four letters up, mends most misspellings. Allowing two takes five times as long.
_FUZZY = {"fuzziness": "AUTO:4,99", "fuzzy_rewrite": "top_terms_4", "prefix_length": 1}
_SLOP = 5


def match_features(corpus: Corpus) -> Iterator[Suggestion]:
    for profile in corpus.of_kind("text"):
        yield on_field(profile, "bm25", match(profile.name), 1.5, f"BM25 of the query in {profile.name}.")
        if not corpus.long_queries:
            yield from _strict_and_loose(corpus, profile)
    for profile in corpus.of_kind("keyword"):
        if profile.indexed and not profile.is_long and not corpus.long_queries:
            note = f"1 if the query is a whole value of {profile.name}."
            of_main = corpus.main_text and corpus.main_text.field.source == profile.field.source
            priority = 0.6 if of_main else 0.2 if profile.is_multi_field else 0.3
            yield on_field(profile, "exact", constant_score(match(profile.name)), priority, note)


def _strict_and_loose(corpus: Corpus, profile: FieldProfile) -> Iterator[Suggestion]:
    name, main = profile.name, profile is corpus.main_text
    every = constant_score(match(name, operator="and"))
    yield on_field(profile, "all_terms", every, 0.5 if main else 0.25, f"1 if {name} has every query word.")
    if profile.has_positions:
        phrase = constant_score({"match_phrase": {name: TEXT}})
        yield on_field(profile, "phrase", phrase, 0.5 if main else 0.25, f"1 if {name} has the query as a phrase.")
        near = {"match_phrase": {name: {"query": TEXT, "slop": _SLOP}}}
        note = f"Higher as the query's words lie closer together in {name}; 0 unless it has them all."
        yield on_field(profile, "proximity", near, 0.3 if main else 0.12, note)
    if main and not profile.is_long and corpus.allows_expensive_queries:
        yield on_field(profile, "fuzzy", match(name, **_FUZZY), 0.9, f"BM25 in {name}, allowing for one slip a word.")
        if profile.has_positions:
            note = f"BM25 in {name}, with the query's last word as the start of a word."
            yield on_field(profile, "prefix", {"match_bool_prefix": {name: TEXT}}, 0.6, note)
