"""The sources of candidates that an index offers, before any is measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ltr_plugin.backends.long_queries import counters_for
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.indices import TEXT_TYPES
from ltr_plugin.cluster.neighbours import given_vector, nearest
from ltr_plugin.cluster.spellings import ordinary_length
from ltr_plugin.cluster.vector_fields import VectorField, vector_fields
from ltr_plugin.core import past_fields
from ltr_plugin.core.facets import ALL
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.queries import counted_alone, walk
from ltr_plugin.core.sources import Source
from ltr_plugin.core.user_filters import split_first_pass
from ltr_plugin.embeddings import encoder
from ltr_plugin.evaluation.ceiling import Offer
from ltr_plugin.features.past_queries import PastQueries
from ltr_plugin.features.references import fields_in, resolved_fields
from ltr_plugin.features.suggest.corpus import TEXT
from ltr_plugin.features.suggest.vectors import PARAMETER, similarity
from ltr_plugin.query.in_query import InQuery
from ltr_plugin.query.text_queries import TextQuery

VECTORS, PAST_QUERIES, MISSPELLINGS = "nearest vectors", "past queries", "misspellings"
NEAR_QUERIES = "past queries by meaning"
MOST_FOR_EXACT_SEARCH = 20_000
"""Documents. docs/benchmarks.md has the times."""
_FUZZY = {"fuzziness": "AUTO", "fuzzy_rewrite": "top_terms_10", "prefix_length": 1, "lenient": True}
_FUZZY_FIELDS, _FUZZY_WORDS, _TOKENS_A_WORD = 3, 6, 1.5


@dataclass(frozen=True)
class ProposedSource:
    """A source, and a feature by which a model can judge what it finds, if the feature set has none."""

    source: Source
    feature: Feature | None = None
    similarity: bool = False


@dataclass(frozen=True)
class Offers:
    """`budget` has the cluster, the index and the judged texts. The index holds `documents`.

    `has_vectors` is whether the judged queries bring their own.
    """

    budget: ClauseBudget
    first_pass: FirstPass
    featureset: FeatureSet
    window: int
    documents: int
    has_vectors: bool = False

    @cached_property
    def _split(self) -> tuple[Json, list[JsonObject]]:
        return split_first_pass(self.first_pass, self.first_pass.inputs(self.featureset).texts)

    @cached_property
    def bounds(self) -> list[Json]:
        """The user's filters, and guards that turn the sources off on a text that is too long for the model."""
        filters, texts = self._split[0], [self.first_pass.text]
        guards = []
        if room := self.budget.most_words(texts):
            for_model = self.budget.most_words([each.text for each in self.featureset.features]) or room
            words = min(room, max(for_model, ordinary_length(self.budget.samples)))
            guards = InQuery(self.window, None, words, counters_for(self.budget, texts)).length_guards
        return [*[counted_alone(filters)] * (filters != ALL), *guards]

    def all(self, past: PastQueries | None) -> Iterator[ProposedSource | Offer]:
        """An Offer says why a source is left out."""
        fields = list(vector_fields(self.budget.index).values())
        if not fields:
            yield Offer(VECTORS, False, "the index has no vectors; add them with `index --embed`")
        for place, field in enumerate(fields):
            yield self._vectors(field, f"{VECTORS} in {field.name}" if fields[1:] else VECTORS, place)
        yield from self._past_queries(past) if past else [Offer(PAST_QUERIES, False, "this needs --past-queries")]
        yield self._misspellings()

    def _vectors(self, field: VectorField, name: str, place: int) -> ProposedSource | Offer:
        featureset, feature = self.featureset, None
        if self.budget.index.fields[field.name].nested:
            return Offer(name, False, "the field is nested")
        if not field.has_graph and self.documents > MOST_FOR_EXACT_SEARCH:
            return Offer(
                name,
                False,
                f"the field has no neighbour graph, and exact search is too slow past {MOST_FOR_EXACT_SEARCH:,} "
                "documents; load the index with `index --embed` on a cluster that has k-NN",
            )
        reading = (each for each in featureset.features if field.name in fields_in(each.template))
        if parameter := next((key for each in reading for key, listed in each.parameters.items() if listed), None):
            model = featureset.encoders.get(parameter)
        elif not (model := field.encoder) and not self.has_vectors:
            return Offer(name, False, f"nothing gives the queries' vectors; give --encoder {field.name}=MODEL")
        elif model and not encoder.is_installed():
            return Offer(name, False, f"embedding the queries needs the '{encoder.EXTRA}' extra")
        else:
            taken = place or PARAMETER in self.first_pass.inputs(featureset).parameters
            parameter = f"{PARAMETER}_for_{place + 1}" if model and taken else PARAMETER
            feature = Feature(f"vector_{place + 1}_cosine", similarity(field, parameter))
        filters = [self._split[0]] if field.has_graph and self._split[0] != ALL else []
        query = nearest(field, parameter, self.window, filters)
        return ProposedSource(
            Source(name, query, encoders={parameter: model} if model else {}), feature, similarity=True
        )

    def _past_queries(self, past: PastQueries) -> Iterator[ProposedSource]:
        yield ProposedSource(Source(PAST_QUERIES, past_fields.good_match(past.key), defaults=past_fields.DEFAULTS))
        if past.vector and len(past.values) <= MOST_FOR_EXACT_SEARCH:
            parameter, size = past.vector
            query = given_vector(parameter, past_fields.near_match(past.key, parameter, size))
            encoders = {name: model for name, model in self.featureset.encoders.items() if name == parameter}
            yield ProposedSource(
                Source(NEAR_QUERIES, query, encoders=encoders, defaults=past_fields.DEFAULTS), similarity=True
            )

    def _misspellings(self) -> ProposedSource | Offer:
        """It asks for as many of the words as the user's search does."""
        matching = self._split[1]
        if not (fields := self._fuzzy_fields(matching)):
            return Offer(MISSPELLINGS, False, "the first pass searches no plain text field")
        asked = [
            (key.removeprefix("default_"), value)
            for key, value in walk(matching[0])
            if key in ("operator", "default_operator", "minimum_should_match") and isinstance(value, str | int)
            if "{{" not in str(value)
        ]
        any_word = TextQuery("multi_match", None, {"query": TEXT, "fields": fields, **_FUZZY})
        strict = replace(any_word, options=any_word.options | dict(asked))
        feature = Feature("misspellings", strict.within(_FUZZY_WORDS))
        if self.budget.share(self.first_pass.text + feature.text, _FUZZY_WORDS) > 1:
            return Offer(MISSPELLINGS, False, "the first pass leaves too little of the engine's limit on clauses")
        return ProposedSource(Source(MISSPELLINGS, strict.within(_FUZZY_WORDS)), feature)

    def _fuzzy_fields(self, matching: Sequence[JsonObject]) -> list[str]:
        index = self.budget.index
        named = resolved_fields({"bool": {"should": list(matching)}}, index) or index.text_fields
        fields = [
            name
            for name in named
            if (field := index.fields[name]).type in TEXT_TYPES and field.can_be_named and not field.nested
            if self.budget.tokens_a_word(TextQuery("match", name, {})) <= _TOKENS_A_WORD
        ]
        return sorted(fields, key=lambda name: (index.fields[name].source != index.title_field, name))[:_FUZZY_FIELDS]
