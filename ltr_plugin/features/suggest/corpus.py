"""The index and queries that features are suggested for, and the parts that suggestions are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.features.suggest.profiles import FieldProfile, words_of

TEXT = mustache.tag(KEYWORDS)
_LONG_QUERY_WORDS = 8  # on average; longer queries get no fuzzy, phrase or all-terms features


@dataclass(frozen=True)
class Corpus:
    """`profiles` are in falling order of weight. `allows_scripts` is whether features may use them.

    `inputs` declares the first pass's parameters. `fillers` are as fillers.py finds them, with spaces between.
    """

    cluster: Cluster
    index: Index
    first_pass: FirstPass
    inputs: FeatureSet
    judgments: pd.DataFrame | None
    profiles: Sequence[FieldProfile]
    query_texts: Sequence[str]
    allows_scripts: bool
    allows_expensive_queries: bool
    fillers: str = ""

    def of_kind(self, kind: str) -> list[FieldProfile]:
        return [profile for profile in self.profiles if profile.kind == kind]

    @property
    def main_text(self) -> FieldProfile | None:
        """The short text field that matters most, such as a title; failing that, the best long one."""
        texts = [profile for profile in self.of_kind("text") if not profile.field.nested]
        return min(texts, key=lambda profile: profile.is_long, default=None)

    @cached_property
    def long_queries(self) -> bool:
        """Whether queries are sentences, which no field matches whole and which are seldom misspelt."""
        return sum(len(words_of(text)) for text in self.query_texts) > _LONG_QUERY_WORDS * len(self.query_texts)


@dataclass(frozen=True)
class Suggestion:
    """The highest `priority` is kept first; 1 is likely to help. `defaults` and `encoders` join the feature set's."""

    feature: Feature
    priority: float
    defaults: JsonMapping = field(default_factory=dict)
    encoders: Mapping[str, str] = field(default_factory=dict)


def on_field(profile: FieldProfile, suffix: str, query: JsonMapping, priority: float, note: str) -> Suggestion:
    """A suggestion named after its field, with its priority scaled by the field's weight."""
    name = "_".join(filter(None, (profile.label, suffix)))
    return Suggestion(Feature(name, profile.from_root(query), note=note), priority * profile.weight)


def match(name: str, **options: Json) -> JsonObject:
    return {"match": {name: {"query": TEXT, **options} if options else TEXT}}


def constant_score(query: JsonMapping) -> JsonObject:
    return {"constant_score": {"filter": query}}


def scripted(source: str, among: JsonObject | None = None, /, **params: Json) -> JsonObject:
    """One source is compiled once. It runs on the matches of `among`.

    Without that, it has the shape that the script back end computes inside its trees.
    """
    script = {"source": " ".join(source.split()), "params": params}
    return {"script_score": {"query": among or {"match_all": {}}, "script": script}}
