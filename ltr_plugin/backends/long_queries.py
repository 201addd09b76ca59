"""A query that is too long for a model's features is ranked by the first pass alone.

Each full-text query is guarded, by its own analyzer's count, so that no search fails. A model whose text features
are all 0 would rank badly, so a script also turns its score to 0 there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ltr_plugin.cluster import sampling
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.spellings import with_room
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.json_types import Json, JsonMapping
from ltr_plugin.core.model import Model
from ltr_plugin.query.words import IS_SHORT, count_words

MOST_WORDS = "most_words"
_COUNTERS = ("standard", "english", "whitespace")


@dataclass(frozen=True)
class LengthLimit:
    """`words` is None where a query's length does not matter.

    `words_in_query` is the same where the model is part of the query, and `counters` are analyzers to count them by.
    """

    budget: ClauseBudget
    words: int | None
    words_in_query: int | None = None
    counters: Sequence[str] = ()

    @classmethod
    def of(cls, cluster: Cluster, index: Index, model: Model, groups: Sequence[Sequence[str]]) -> "LengthLimit":
        """The engine counts the clauses of each group of templates together, and in a query all with the first pass."""
        budget, first_pass = _budget(cluster, index, model), model.served_origin.first_pass
        everything = [first_pass.text, *(template for group in groups for template in group)]
        in_query = budget.most_words(everything)
        apart = min(filter(None, map(budget.most_words, groups)), default=None)
        return cls(budget, in_query if first_pass.is_arranged else apart, in_query, counters_for(budget, everything))

    @property
    def figures(self) -> dict[str, int]:
        return {MOST_WORDS: self.words} if self.words else {}

    def guarded(self, template: str) -> str:
        return self.budget.guarded(template, self.words)

    def guarded_features(self, featureset: FeatureSet) -> FeatureSet:
        features = (
            replace(feature, template=self.guarded(feature.text)) if feature.language == "mustache" else feature
            for feature in featureset.features
        )
        return replace(featureset, features=tuple(features))

    def switched(self, queries: Sequence[Json]) -> Sequence[Json]:
        """The model's rescore queries, scoring 0 on a longer query where the cluster runs scripts."""
        if not self.words or not sampling.allows_scripts(self.budget.cluster, self.budget.index.name):
            return queries
        script = {"source": IS_SHORT, "params": {"text": f"{{{{{KEYWORDS}}}}}", "words": self.words}}
        return [{"function_score": {"query": query, "script_score": {"script": script}}} for query in queries]


def with_room_for_queries(cluster: Cluster, index: Index, model: Model) -> Model:
    """Logging leaves room beside fuzzy matches, but a model from an earlier release may have none."""
    origin = model.served_origin
    featureset = with_room(origin.featureset, _budget(cluster, index, model), trained=True)
    return model if featureset is origin.featureset else replace(model, origin=replace(origin, featureset=featureset))


def counters_for(budget: ClauseBudget, templates: Sequence[str]) -> list[str]:
    """Only built-in ones, which an index that replaces this one has too."""
    used = budget.growing_analyzers(templates)
    return sorted({name if name in _COUNTERS and not budget.is_custom(name) else _COUNTERS[0] for name in used})


def _budget(cluster: Cluster, index: Index, model: Model) -> ClauseBudget:
    return ClauseBudget(cluster, index, [probe.query.text for probe in model.probes])


def is_too_long(text: str, figures: JsonMapping) -> bool:
    """Whether the version with these figures leaves this query to the first pass."""
    return MOST_WORDS in figures and count_words(text) > figures[MOST_WORDS]
