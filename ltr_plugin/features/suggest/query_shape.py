"""The query alone. It orders nothing by itself, but tells trees what to expect of the other features."""

from collections.abc import Iterator

from ltr_plugin.core.featureset import Feature
from ltr_plugin.features.suggest.survey import TEXT, Suggestion, Survey, scripted

_WORDS = "return new StringTokenizer(params.query).countTokens();"


def query_features(survey: Survey) -> Iterator[Suggestion]:
    if survey.scripts:
        yield Suggestion(Feature("query_words", scripted(_WORDS, query=TEXT), note="The query's length in words."), 0.8)
