"""Which fields tell better hits from worse, on a sample of the judged queries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.cluster import sampling
from ltr_plugin.cluster.batches import even_sample
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import groups_in, judged_documents
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query
from ltr_plugin.core.judging import judging_in
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.evaluation import Qrels, ResultLists
from ltr_plugin.features.suggest.dates import days_of
from ltr_plugin.features.suggest.profiles import Document, FieldProfile, as_term, flattened
from ltr_plugin.judgments.passages import stems

_QUERIES = 120
_HITS = 10
_BEST_JUDGED = 3
_FREQUENT_VALUES = 5


@dataclass(frozen=True)
class GradedSample:
    """Graded documents. Row by row, `query` is a position in `query_words` and `document` one in `documents`."""

    query_words: Sequence[set[str]]
    documents: Sequence[Document]
    query: np.ndarray
    document: np.ndarray
    grade: np.ndarray

    def strength(self, profile: FieldProfile) -> float:
        """The best correlation with the grade, within queries, of anything that a feature could read from the field."""
        return max(self._correlation(np.asarray(values, float)) for values in self._signals(profile))

    def _signals(self, profile: FieldProfile) -> list[Sequence[float] | np.ndarray]:
        held = [profile.values_in(document) for document in self.documents]
        signals: list[Sequence[float] | np.ndarray] = []
        if profile.kind in ("text", "keyword"):
            words = [stems(" ".join(map(str, values))) for values in held]
            pairs = zip(self.query.tolist(), self.document.tolist(), strict=True)
            signals.append([len(self.query_words[query] & words[document]) for query, document in pairs])
        if profile.kind == "keyword":
            terms = [set(map(as_term, values)) for values in held]
            for value, _ in profile.counts.most_common(_FREQUENT_VALUES):
                signals.append(np.array([value in own for own in terms])[self.document])
        elif profile.kind == "date":
            days = days_of([values[0] if values else None for values in held])
            signals.append(_ranks(days)[self.document])
        elif profile.kind != "text":
            numbers = [min(profile.numbers_in(document), default=np.nan) for document in self.documents]
            signals.append(_ranks(np.array(numbers))[self.document])
        return signals

    def _correlation(self, values: np.ndarray) -> float:
        values, grades = self._centred(values), self._centred(self.grade)
        scale = np.sqrt((values @ values) * (grades @ grades))
        return float(abs(values @ grades) / scale) if scale > 1e-9 else 0.0

    def _centred(self, values: np.ndarray) -> np.ndarray:
        means = np.bincount(self.query, values) / np.maximum(np.bincount(self.query), 1)
        return values - means[self.query]


def sample_graded(
    cluster: Cluster,
    index: Index,
    first_pass: FirstPass,
    inputs: FeatureSet,
    queries: Sequence[Query],
    judgments: pd.DataFrame,
) -> GradedSample | None:
    """Some queries' top hits and their best documents. None if their grades never differ.

    An unjudged hit has the grade 0. Of a shallow pool it is left out, and other judged documents take its place.
    """
    queries = even_sample(queries, _QUERIES)
    judged = judgments[judgments["query_id"].isin([query.id for query in queries])]
    grades = {
        query_id: dict(zip(rows["doc_id"], rows["relevance"], strict=True))
        for query_id, rows in judged.sort_values("relevance", ascending=False, kind="stable").groupby("query_id")
    }
    values = values_for(inputs, queries)
    tops = sampling.first_pass_ids(cluster, index.name, first_pass, values, min(_HITS, index.window_limit))
    if groups := groups_in(cluster, index.name, first_pass):
        qrels = Qrels.of(judged).collapsed(groups)
        hits = [(query.id, *hit) for query, top in zip(queries, tops, strict=True) for hit in enumerate(top)]
        shown = ResultLists.of(qrels, pd.DataFrame(hits, columns=["query_id", "rank", "doc_id"])).hits
        for number, doc_id, grade in shown.select("query", "doc_id", "grade").drop_nulls().iter_rows():
            grades[qrels.query_ids[number]][doc_id] = grade
    known = [doc_id in grades[query.id] for query, top in zip(queries, tops, strict=True) for doc_id in top]
    if judging_in(judgments, sum(known) / max(len(known), 1)).kind == "shallow":
        tops = [_judged_hits(top, list(grades[query.id])) for query, top in zip(queries, tops, strict=True)]
    pairs = [
        (place, doc_id, grades[query.id].get(doc_id, 0))
        for place, (query, top) in enumerate(zip(queries, tops, strict=True))
        for doc_id in dict.fromkeys([*top, *list(grades[query.id])[:_BEST_JUDGED]])
    ]
    ids = [doc_id for _, doc_id, _ in pairs]
    sources = judged_documents(cluster, index.name, first_pass, ids, sampling.readable_source(index))
    places = {doc_id: place for place, doc_id in enumerate(sources)}
    rows = [(query, places[doc_id], grade) for query, doc_id, grade in pairs if doc_id in places]
    if len({grade for _, _, grade in rows}) < 2:
        return None
    query, document, grade = map(np.array, zip(*rows, strict=True))
    words = [stems(query.text) for query in queries]
    return GradedSample(words, list(map(flattened, sources.values())), query, document, _ranks(grade))


def _judged_hits(top: Sequence[str], judged: Sequence[str]) -> list[str]:
    hits, others = [each for each in top if each in judged], [each for each in judged if each not in top]
    return hits + (even_sample(others, _HITS - len(hits)) if len(hits) < _HITS else [])


def _ranks(values: np.ndarray) -> np.ndarray:
    return pd.Series(values).rank(na_option="top").to_numpy()
