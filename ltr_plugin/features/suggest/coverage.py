"""How much of the query a field covers, and how much of the field the query covers. BM25 mixes the two."""

from collections.abc import Iterator

from ltr_plugin.features.suggest.survey import Suggestion, Survey, match, on_field

# With no edits allowed, this rewrite scores each analysed word that matches as 1.
_COUNTING = {"fuzziness": 0, "fuzzy_rewrite": "top_terms_boost_1"}


def coverage_features(survey: Survey) -> Iterator[Suggestion]:
    for profile in survey.of_kind("text"):
        if survey.costly_queries:
            worth = 1.0 if profile is survey.main_text else 0.5
            note = f"How many of the query's words {profile.name} has."
            yield on_field(profile, "words_matched", match(profile.name, **_COUNTING), worth, note)
