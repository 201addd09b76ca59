"""Rarity and positions of the query's words, which only the LTR plugin reports. An unseen word counts as 0."""

from collections.abc import Iterator

from ltr_plugin.backends import backend_of
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.features.suggest.corpus import TEXT, Corpus, Suggestion, match, on_field


def statistic_features(corpus: Corpus) -> Iterator[Suggestion]:
    backend = backend_of(corpus.cluster)
    return (suggestion for suggestion in _statistics(corpus) if backend.can_log(suggestion.feature))


def _statistics(corpus: Corpus) -> Iterator[Suggestion]:
    for profile in corpus.of_kind("text"):
        name, main = profile.name, profile is corpus.main_text
        if not main and not (profile.is_long and corpus.long_queries and not profile.field.nested):
            continue
        note = f"The query's summed IDF in {name}: the scale of its scores there."
        yield on_field(profile, "query_idf", _match_explorer(name, "sum_classic_idf"), 0.9, note)
        if profile.has_positions and profile.field.type == "text":
            # The plugin compiles the expression in every search. On a few words, BM25 and their count say as much.
            if corpus.long_queries:
                matched = {"expr": "tf > 0 ? idf : 0", "aggr": "sum", "terms": [TEXT], "fields": [name]}
                note = f"The summed IDF of the query words that {name} has, whatever its length."
                yield on_field(profile, "idf_matched", {"term_stat": matched}, 1.0, note)
            note = f"The position of the first query word in {name}, from 1; 0 if it has none."
            yield on_field(profile, "first_position", _match_explorer(name, "min_raw_tp"), 0.4, note)


def _match_explorer(name: str, statistic: str) -> JsonObject:
    return {"match_explorer": {"type": statistic, "query": match(name)}}
