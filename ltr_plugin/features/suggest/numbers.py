"""Numbers. A score may not be negative, so a field's positive and negative parts are two features."""

from collections.abc import Iterator

from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.features.suggest.corpus import TEXT, Corpus, Suggestion, constant_score, on_field, scripted
from ltr_plugin.features.suggest.profiles import FieldProfile

_VALUES = """
    if (!doc.containsKey(params.field)) { return 0; }
    List values = doc[params.field];
    if (values.size() == 0) { return 0; }
"""
_SIGNED_VALUE = """
    def held = values.get(0);
    double value = held instanceof String ? Double.parseDouble(held) : held.doubleValue();
    return Math.min(Math.max(0.0, params.sign * value), 1e38);
"""
_NAMED = """
    String query = params.query, number = Long.toString(values.get(0).longValue());
    for (int at = query.indexOf(number); at >= 0; at = query.indexOf(number, at + 1)) {
      int end = at + number.length();
      int before = at > 0 ? (int) query.charAt(at - 1) : 32;
      int after = end < query.length() ? (int) query.charAt(end) : 32;
      if (!Character.isDigit(before) && !Character.isDigit(after)) { return 1; }
    }
    return 0;
"""
_LARGEST_TYPED = 10_000
_EPOCH_RANGES = ((9e8, 2.2e9), (9e11, 2.2e12))
_STEPS = 8


def number_features(corpus: Corpus) -> Iterator[Suggestion]:
    for profile in corpus.of_kind("number"):
        name, numbers = profile.name, profile.numbers
        if numbers and any(low < numbers[0] and numbers[-1] < high for low, high in _EPOCH_RANGES):
            continue
        if profile.field.type == "rank_feature":
            yield on_field(profile, "", {"rank_feature": {"field": name}}, 1, f"{name}, scaled to lie below 1.")
        elif not profile.has_doc_values:
            if numbers:
                yield _in_steps(profile)
        else:
            yield from _exact(corpus, profile)


def _exact(corpus: Corpus, profile: FieldProfile) -> Iterator[Suggestion]:
    name, numbers = profile.name, profile.numbers
    least = min([*numbers[:1], *([] if profile.minimum is None else [profile.minimum])], default=0)
    yield on_field(profile, "", _part(corpus, profile, 1), 1, f"The value of {name}; 0 if absent or negative.")
    if corpus.allows_scripts and not corpus.long_queries and _is_typed(profile):
        note = f"1 if the query has the value of {name} as a number."
        yield on_field(profile, "in_query", scripted(_VALUES + _NAMED, field=name, query=TEXT), 0.7, note)
    if least < 0:
        note = f"How far {name} is below zero; 0 if it is not."
        yield on_field(profile, "below_zero", _part(corpus, profile, -1), 0.9, note)
    if profile.share < 1 and least <= 0:
        present = constant_score({"exists": {"field": name}})
        yield on_field(profile, "present", present, 0.5, f"1 if the document has {name}: tells absent from 0.")


def _is_typed(profile: FieldProfile) -> bool:
    """Whether people may type it, as they do a year or a size: a small whole number that many documents share."""
    small = all(number.is_integer() and 0 <= number < _LARGEST_TYPED for number in map(float, profile.numbers))
    return small and profile.field.type != "token_count" and 2 < len(profile.counts) < len(profile.present) / 3


def _part(corpus: Corpus, profile: FieldProfile, sign: int) -> JsonObject:
    """Only a script stays safe when the field gets another type. Of several values, the engine reads the least."""
    if corpus.allows_scripts:
        return scripted(_VALUES + _SIGNED_VALUE, field=profile.name, sign=sign)
    value: JsonObject = {"field": profile.name, "missing": 0}
    if profile.field.type == "unsigned_long":
        return {"function_score": {"field_value_factor": value}}
    negative = {"range": {profile.name: {"lt": 0}}}
    scored = {"query": {"bool": {"must_not": negative}}, "field_value_factor": value}
    if sign < 0:
        scored = {"query": negative, "field_value_factor": value | {"factor": -1}}
    return {"function_score": scored | {"boost_mode": "replace"}}


def _in_steps(profile: FieldProfile) -> Suggestion:
    edges = sorted({profile.numbers[len(profile.numbers) * step // _STEPS] for step in range(_STEPS)})
    steps = [constant_score({"range": {profile.name: {"gte": edge}}}) for edge in edges]
    note = f"{profile.name} in {len(edges)} steps, since it has no doc values; 0 if absent."
    return on_field(profile, "level", {"bool": {"should": steps}}, 0.8, note)
