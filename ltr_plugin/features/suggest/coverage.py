"""How much of the query a field covers, whatever its length. letters.py has the reverse."""

from collections.abc import Iterator

from ltr_plugin.features.suggest.survey import Suggestion, Survey, match, on_field, yes_or_no

# With no edits allowed, this rewrite scores each analysed word that matches as 1.
_COUNTING = {"fuzziness": 0, "fuzzy_rewrite": "top_terms_boost_1"}


def coverage_features(survey: Survey) -> Iterator[Suggestion]:
    if main := survey.main_text:
        shares = (25, 50, 75) if survey.long_queries else (50, 75, 100)
        steps = [yes_or_no(match(main.name, minimum_should_match=f"{share}%")) for share in shares]
        note = f"The share of the query's words that {main.name} has: a step each at {', '.join(map(str, shares))}%."
        yield on_field(main, "query_share", {"bool": {"should": steps}}, 0.3 if survey.long_queries else 0.9, note)
    for profile in survey.of_kind("text"):
        if survey.costly_queries:
            worth = 0.6 if profile is main or survey.long_queries else 0.3
            note = f"How many of the query's words {profile.name} has."
            yield on_field(profile, "words_matched", match(profile.name, **_COUNTING), worth, note)
