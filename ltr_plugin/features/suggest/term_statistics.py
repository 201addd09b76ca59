"""Rarity and positions of the query's words, which only the LTR plugin reports. An unseen word counts as 0."""

from collections.abc import Iterator
from typing import Any

from ltr_plugin.features.suggest.survey import TEXT, Suggestion, Survey, match, on_field


def statistic_features(survey: Survey) -> Iterator[Suggestion]:
    if survey.cluster.backend != "plugin" or not (main := survey.main_text):
        return
    name = main.name
    yield on_field(main, "query_idf", _explored(name, "sum_classic_idf"), 0.9, f"The query's summed IDF in {name}.")
    if main.has_positions:
        note = f"The position of the first query word in {name}, from 1; 0 if it has none."
        yield on_field(main, "first_position", _explored(name, "min_raw_tp"), 0.7, note)
        note = f"The summed IDF of the query words that {name} has."
        yield on_field(main, "idf_matched", _summed(name, "tf > 0 ? idf : 0"), 0.8, note)
        note = f"The summed IDF of the query words that {name} lacks."
        yield on_field(main, "idf_missed", _summed(name, "tf > 0 ? 0 : idf"), 0.8, note)


def _explored(name: str, statistic: str) -> dict[str, Any]:
    return {"match_explorer": {"type": statistic, "query": match(name)}}


def _summed(name: str, expression: str) -> dict[str, Any]:
    return {"term_stat": {"expr": expression, "aggr": "sum", "terms": [TEXT], "fields": [name]}}
