"""What a sample of documents says about each field."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ltr_plugin.cluster.indices import TEXT_TYPES, Field, Index
from ltr_plugin.core import click_fields, past_fields
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

Document = Mapping[str, Sequence[Json]]

_NUMBER_TYPES = ("long", "integer", "short", "byte", "double", "float", "half_float", "scaled_float", "unsigned_long")
_KINDS = (
    dict.fromkeys(TEXT_TYPES, "text")
    | dict.fromkeys((*_NUMBER_TYPES, "token_count", "rank_feature"), "number")
    | {"keyword": "keyword", "boolean": "boolean", "date": "date", "date_nanos": "date"}
)
_KEY_WORDS = re.compile(
    "ids?|uid|uuid|guid|urls?|uri|href|link|sku|asin|isbn|ean|upc|gtin|doi|pmid|hash|checksum|md5|sha1|sha256|slug"
    "|email|phone|zip|zipcode|postcode|key"
)
_WORD = re.compile(r"[^\W_]+")
_ADDRESS = re.compile(r"(\w+://|www\.|/)\S+|\S+@\S+\.\w+")
_LONG_FIELD_WORDS = 30


def words_of(text: object) -> list[str]:
    return _WORD.findall(str(text).lower())


def name_words(name: str) -> list[str]:
    """The words of a name in snake case or camel case."""
    return words_of(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def value_label(value: str) -> str:
    """A value as a part of a feature's name."""
    return re.sub(r"\W+", "_", value.lower()).strip("_")[:30] or "other"


def flattened(source: JsonMapping) -> Document:
    """Every value of a document, by its dotted name."""
    found = defaultdict(list)
    waiting = list(source.items())
    for name, value in waiting:
        if isinstance(value, dict):
            waiting += [(f"{name}.{key}", child) for key, child in value.items()]
        elif isinstance(value, list):
            waiting += [(name, child) for child in value]
        elif value is not None and value != "":
            found[name].append(value)
    return dict(found)


@dataclass
class FieldProfile:
    """`sources` are the `_source` names that feed the field. `weight` is its expected usefulness, from 0 to 1."""

    field: Field
    kind: str
    sources: Sequence[str]
    sample: Sequence[Document]
    share: float = 0.0
    weight: float = 0.0
    minimum: float | None = None

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def label(self) -> str:
        """The name as part of a feature's."""
        return re.sub(r"\W+", "_", self.name).strip("_") or "field"

    @property
    def indexed(self) -> bool:
        return self.field.mapping.get("index", True)

    @property
    def has_doc_values(self) -> bool:
        return self.kind != "text" and self.field.mapping.get("doc_values", True)

    @property
    def has_positions(self) -> bool:
        options = self.field.mapping.get("index_options", "positions")
        return self.field.type != "match_only_text" and options in ("positions", "offsets")

    @property
    def is_multi_field(self) -> bool:
        """Whether it is a multi-field."""
        return self.field.source != self.name

    def values_in(self, document: Document) -> list[Json]:
        return [value for source in self.sources for value in document.get(source, ())]

    def numbers_in(self, document: Document) -> list[float]:
        if self.field.type == "token_count":
            return [len(words_of(value)) for value in self.values_in(document)]
        return [number for number in map(_number, self.values_in(document)) if math.isfinite(number)]

    @cached_property
    def present(self) -> list[list[Json]]:
        """The values of each sampled document that has any."""
        return [values for document in self.sample if (values := self.values_in(document))]

    @cached_property
    def numbers(self) -> list[float]:
        return sorted(number for document in self.sample for number in self.numbers_in(document))

    @cached_property
    def counts(self) -> Counter[str]:
        """How many sampled documents have each value."""
        return Counter(text for values in self.present for text in dict.fromkeys(map(as_term, values)))

    @cached_property
    def words(self) -> float:
        """The mean number of words in one value."""
        return sum(len(text.split()) for text in self.counts) / max(len(self.counts), 1)

    @property
    def is_long(self) -> bool:
        return self.words > _LONG_FIELD_WORDS

    @property
    def is_list(self) -> bool:
        """Whether documents tend to have several values."""
        return self.counts.total() > 2 * len(self.present)

    @property
    def is_key(self) -> bool:
        """Whether it identifies documents rather than describes them: a model could only memorise it."""
        words = name_words(self.field.source)
        if self.kind in ("boolean", "date"):
            return False
        if words and _KEY_WORDS.fullmatch(words[-1]):
            return True
        if self.kind == "number" or not self.counts:
            return False
        codes = sum(" " not in text and bool(re.search(r"\d", text)) for text in self.counts)
        addresses = sum(bool(_ADDRESS.fullmatch(text)) for text in self.counts)
        unique = len(self.counts) > 0.95 * self.counts.total()
        return addresses > len(self.counts) / 2 or (unique and codes > 0.8 * len(self.counts))

    def from_root(self, query: JsonMapping) -> JsonObject:
        """A query on the field, made to score its root document: by the best of its nested objects."""
        for path in reversed(self.field.nested):
            query = {"nested": {"path": path, "score_mode": "max", "ignore_unmapped": True, "query": query}}
        return dict(query)


def as_term(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def profiles_of(index: Index, sample: Sequence[Document]) -> list[FieldProfile]:
    """A profile of each field that a query can read. An alias is left to its target."""
    copied = defaultdict(list)
    for field in index.fields.values():
        targets = field.mapping.get("copy_to", ())
        for target in [targets] if isinstance(targets, str) else targets:
            copied[target].append(field.source)
    profiles = [
        FieldProfile(field, _KINDS[field.type], [field.source, *copied[field.source]], sample)
        for name, field in index.fields.items()
        if field.type in _KINDS and "path" not in field.mapping and field.can_be_named
        if name.partition(".")[0] not in (click_fields.FIELD, past_fields.FIELD)
        if len({_access(each) for each in index.mappings_of[name]}) == 1
    ]
    for profile in profiles:
        profile.share = len(profile.present) / max(len(sample), 1)
    return [profile for profile in profiles if (profile.indexed or profile.has_doc_values) and not profile.is_key]


def _access(field: Field) -> tuple[object, ...]:
    """What decides the queries that can read a field. Indices behind an alias must agree on it."""
    kind = "rank_feature" if field.type == "rank_feature" else _KINDS.get(field.type)
    return kind, field.nested, field.mapping.get("index", True), field.mapping.get("doc_values", True)


def _number(value: Json) -> float:
    try:
        return float(value == "true" if value in ("true", "false") else value)
    except (ValueError, OverflowError):
        return math.nan
