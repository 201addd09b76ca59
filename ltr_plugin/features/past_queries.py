"""A set of past queries: what each document keeps of them, and the features that read it. See core/past_fields.py.

A grade between the lowest and the highest counts partly as good and partly as bad. A grade for a collapsed group goes
to all its documents.
"""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ltr_plugin.core import past_fields, progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.frames import Query, queries_of
from ltr_plugin.core.judging import infer_judging
from ltr_plugin.core.past_fields import FOLDS, SALT_BITS, VECTORS, WORDS, fold_of, spelling_of, word_hash, words_of
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.features.suggest.vectors import PARAMETER

MOST_A_DOCUMENT = 500
_FORMAT = b"1"
NO_HIDDEN_FOLD = 1
_BEST, _LARGEST_BYTE = 100, 127
_HIDDEN_SHARE = 0.1
_NOTES: dict[past_fields.Measure, str] = {
    "bm25": "BM25 on the past queries for which the document was {}.",
    "count": "How many past queries it was {} for.",
    "likeness": "The same count, with each query weighed by its likeness to this one.",
    "share": "The share of like past queries for which it was {}; 0 if there are none.",
}

Values = Mapping[str, Mapping[str, str]]
"""By document id, the base64 of its words and perhaps its vectors."""


@dataclass(frozen=True)
class PastQueries:
    """The same judgments give the same `key` and `values`. `vector` is the query vector's parameter and length."""

    key: int
    values: Values
    features: tuple[Feature, ...]
    queries: int
    vector: tuple[str, int] | None = None


def past_queries_of(learning: pd.DataFrame, held_out: pd.DataFrame, featureset: FeatureSet) -> PastQueries:
    """No other spelling of a held-out query is among them. They have vectors if the features read a query's vector."""
    pairs = _graded_pairs(learning, set(map(spelling_of, held_out["query"].unique())))
    numbers, texts = pd.factorize(pairs["query"], sort=True)
    parameter = next(iter(featureset.encoders), PARAMETER)
    vectors = _vectors(learning, texts, featureset, parameter) if parameter in featureset.parameters else None
    content = pd.util.hash_pandas_object(pairs, index=False).to_numpy().tobytes()
    digest = hashlib.sha256(_FORMAT + content + (b"" if vectors is None else vectors.tobytes())).digest()
    key = key_of(digest)

    folds, grades = np.array([ord(fold_of(text)) for text in texts])[numbers], pairs["grade"].to_numpy()
    documents, words = pairs.groupby("doc_id").indices, _packed_words(texts, key)
    usual = bytes(_usual_count(pairs["doc_id"], side) for side in (grades, _BEST - grades))
    entries = [bytes((fold, grade)) + words[n] for fold, grade, n in zip(folds, grades, numbers, strict=True)]
    values = {}
    for doc_id, rows in documents.items():
        head = tag_of(key) + bytes([_hidden_fold(str(doc_id))])
        kept = {WORDS: head + usual + b"".join(entries[row] for row in rows)}
        if vectors is not None and len(good := rows[grades[rows] > 0]):
            kept[VECTORS] = head + _packed_means(vectors[numbers[good]] * grades[good, None], folds[good])
        values[str(doc_id)] = {name: base64.b64encode(data).decode() for name, data in kept.items()}
    features = list(_word_features(key, has_bad=bool((grades < _BEST).any())))
    if vectors is not None:
        note = f"1 + the cosine of {parameter} and the mean of the document's good past queries."
        features.append(Feature("past_good_cosine", past_fields.cosine(key, parameter, vectors.shape[1]), note=note))
    vector = None if vectors is None else (parameter, vectors.shape[1])
    return PastQueries(key, values, tuple(features), len(texts), vector)


def key_of(digest: bytes) -> int:
    return int.from_bytes(digest[:7]) >> 4  # JSON keeps 52 bits exactly


def tag_of(key: int) -> bytes:
    return (key >> SALT_BITS).to_bytes(3)


def with_features(featureset: FeatureSet, past: PastQueries | None) -> FeatureSet:
    """Features of an earlier run's past queries are left out: they would read grades of queries that are held out."""
    features = tuple(feature for feature in featureset.features if not past_fields.keys_in(feature.text))
    if past:
        defaults = {**featureset.defaults, **past_fields.DEFAULTS}
        return replace(featureset, features=features + past.features, defaults=defaults)
    if len(features) < len(featureset):
        progress.log.warning("The features that read past queries are left out. To use them, give --past-queries.")
    return replace(featureset, features=features)


def _word_features(key: int, *, has_bad: bool) -> Iterator[Feature]:
    for side in ("good", "bad") if has_bad else ("good",):
        for measure, note in _NOTES.items():
            if measure != "share" or (has_bad and side == "good"):
                query = past_fields.word_measure(key, side, measure)
                yield Feature(f"past_{side}_{measure}", query, note=note.format(side))


def _graded_pairs(judgments: pd.DataFrame, left_out: set[str]) -> pd.DataFrame:
    """`query`, `doc_id` and `grade` in percent, by document and best grade first.

    Where a document has too many, no grade decides which it keeps, since a count would then tell a query's own.
    """
    texts = [text for text in judgments["query"].unique() if words_of(text) and spelling_of(text) not in left_out]
    rated = judgments[judgments["query"].isin(texts)].dropna(subset="relevance")
    grades = rated["relevance"].to_numpy(float).clip(0)
    if not grades.any():
        raise InputError("--past-queries needs queries with words, and a grade above 0 for some. These have none.")
    only_good = infer_judging(pd.factorize(rated["query_id"])[0], grades).kind == "positives"
    worst = 0 if only_good else grades.min()
    rated = rated.assign(grade=_BEST * (grades - worst) / (grades.max() - worst))
    pairs = rated.groupby(["doc_id", "query"], as_index=False, observed=True)["grade"].mean()
    pairs = pairs.assign(
        grade=np.ceil(pairs["grade"].round(6)).astype(int), lot=pd.util.hash_array(pairs["query"].to_numpy())
    )
    pairs = pairs.sort_values("lot", kind="stable").groupby("doc_id").head(MOST_A_DOCUMENT)
    return pairs.sort_values(["doc_id", "grade", "lot"], ascending=[True, False, True], ignore_index=True)


def _packed_words(texts: Sequence[str] | pd.Index, key: int) -> list[bytes]:
    """A word's IDF is among the queries, so it owes nothing to their grades."""
    words = list(map(words_of, texts))
    packed = {
        word: word_hash(word, key).to_bytes(3) + bytes([_byte(10 * np.log1p(len(texts) / (count + 1)))])
        for word, count in Counter(word for each in words for word in each).items()
    }
    return [bytes([len(each)]) + b"".join(packed[word] for word in each) for each in words]


def _usual_count(doc_ids: pd.Series, percents: np.ndarray) -> int:
    return _byte(percents.sum() / _BEST / max(doc_ids[percents > 0].nunique(), 1))


def _byte(value: float) -> int:
    return min(max(round(value), 1), _LARGEST_BYTE)


def _hidden_fold(doc_id: str) -> int:
    lot = int.from_bytes(hashlib.sha256(doc_id.encode()).digest()[:4]) % round(1 / _HIDDEN_SHARE)
    return ord(FOLDS[lot]) if lot < len(FOLDS) else NO_HIDDEN_FOLD


def _vectors(judgments: pd.DataFrame, texts: pd.Index, featureset: FeatureSet, parameter: str) -> np.ndarray:
    """Of length 1, a row for each text."""
    reader = next(feature.name for feature in featureset.features if parameter in feature.parameters)
    inputs, vectors = featureset.select([reader]), []
    queries: dict[str, Query] = {query.text: query for query in queries_of(judgments, inputs.parameters)}
    with progress.task("Embedding past queries", len(texts), "queries") as advance:
        for text in texts:
            vectors.append(np.array(values_for(inputs, [queries[text]])[0][parameter], np.float32))
            advance(1)
    if len({vector.shape for vector in vectors}) > 1:
        raise InputError(f"The judged queries' values of '{parameter}' differ in length. Give all the same model's.")
    return np.array([vector / (np.linalg.norm(vector) or 1) for vector in vectors])


def _packed_means(vectors: np.ndarray, folds: np.ndarray) -> bytes:
    """A cosine needs no scale, so each mean is scaled to fill a byte."""
    means = {fold: vectors[folds != fold].sum(axis=0) for fold in (*np.unique(folds).tolist(), NO_HIDDEN_FOLD)}
    return b"".join(
        bytes([fold]) + np.rint(mean * _LARGEST_BYTE / (np.abs(mean).max() or 1)).astype(np.int8).tobytes()
        for fold, mean in means.items()
    )
