"""Booleans, and the frequent values of keywords."""

from collections.abc import Iterator

from ltr_plugin.backends import backend_of
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.features.suggest.corpus import Corpus, Suggestion, constant_score, on_field, scripted
from ltr_plugin.features.suggest.profiles import FieldProfile, value_label

_HAS_VALUE = "return doc.containsKey(params.field) && doc[params.field].contains(params.value) ? 1 : 0;"
_VALUES_PER_FIELD = 4
_MIN_SHARE = 0.04


def category_features(corpus: Corpus) -> Iterator[Suggestion]:
    for profile in corpus.of_kind("boolean"):
        yield on_field(profile, "", _has(corpus, profile, True), 1, f"1 if {profile.name} is true.")
        if profile.share < 1 and profile.counts["false"]:
            note = f"1 if {profile.name} is false: tells false from absent."
            yield on_field(profile, "false", _has(corpus, profile, False), 0.5, note)
    for profile in corpus.of_kind("keyword"):
        sampled = len(profile.sample)
        frequent = [
            value
            for value, count in profile.counts.most_common(_VALUES_PER_FIELD + 1)
            if max(2, _MIN_SHARE * sampled) <= count < sampled and "{{" not in value and not profile.is_long
        ]
        for place, value in enumerate(frequent[:_VALUES_PER_FIELD]):
            suffix = f"is_{value_label(value)}"
            note = f"1 if {profile.name} has the value '{value}'."
            yield on_field(profile, suffix, _has(corpus, profile, value), 0.6 * 0.85**place, note)


def _has(corpus: Corpus, profile: FieldProfile, value: str | bool) -> JsonObject:
    as_indexed = profile.has_doc_values and "normalizer" not in profile.field.mapping
    if corpus.allows_scripts and backend_of(corpus.cluster).inlines_scripts and as_indexed and not profile.is_list:
        return scripted(_HAS_VALUE, field=profile.name, value=value)
    return constant_score({"term": {profile.name: value}})
