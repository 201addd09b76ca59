"""A version's own click statistics: what each document keeps, and the features that read it. See core/click_sets.py."""

import base64
import hashlib
from dataclasses import dataclass, replace
from functools import cache

import msgspec
import numpy as np
import pandas as pd

from ltr_plugin.clicks.history import document_histories, document_rates
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import pbm
from ltr_plugin.core.click_fields import reads_clicks
from ltr_plugin.core.click_sets import RATE_STEPS, Measure, click_measure, matched_form
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.frames import INFERRED
from ltr_plugin.core.past_fields import AS_NEW, FOLDS, NO_FOLD, WORDS, fnv_hash, fold_of
from ltr_plugin.features.past_queries import NO_HIDDEN_FOLD, Values, key_of, tag_of

_NOTES: dict[Measure, str] = {
    "click_rate": "The document's recent click rate, corrected for position; 1 is average, and 0 is no data.",
    "query_clicks": "Its recent clicks for this query.",
    "query_click_rate": "Its recent click rate for this query; 0 if never clicked.",
}


@dataclass(frozen=True)
class ClickSet:
    """The same searches give the same `key` and `values`. `searched` holds the `matched_form` of their queries."""

    key: int
    values: Values
    searched: frozenset[str]

    @classmethod
    def of(cls, history: ClickLog) -> "ClickSet":
        fit, texts = pbm.fit(history), history.queries["query"].fillna("").astype(str)
        documents = list(document_histories(history, fit))
        key = key_of(hashlib.sha256(b"clicks 1" + msgspec.json.encode(documents)).digest())
        folds = texts.map(fold_of).to_numpy()[history.pairs["query"]]
        without = np.column_stack([document_rates(history, fit, folds != fold) for fold in FOLDS])
        numbers = history.docs.get_indexer([doc_id for doc_id, *_ in documents])
        hashed = cache(lambda text: fnv_hash(matched_form(text), key).to_bytes(4))
        values = {}
        for (doc_id, rate, queries), others in zip(documents, without[numbers].tolist(), strict=True):
            parts = [tag_of(key), bytes([NO_HIDDEN_FOLD]), *map(_rate, (*others, rate))]
            parts += [hashed(text) + min(clicks, 2**24 - 1).to_bytes(3) + _rate(own) for text, clicks, own in queries]
            values[doc_id] = {WORDS: base64.b64encode(b"".join(parts)).decode()}
        return cls(key, values, frozenset(map(matched_form, texts[history.searches_by_query() > 0])))

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(Feature(f"recent_{name}", click_measure(self.key, name), note=_NOTES[name]) for name in _NOTES)

    def added_to(self, featureset: FeatureSet) -> FeatureSet:
        """They take the place of the features that read the statistics which an index's versions share."""
        others = tuple(feature for feature in featureset.features if not reads_clicks(feature))
        return replace(featureset, features=others + self.features, defaults={**featureset.defaults, AS_NEW: NO_FOLD})

    def with_new_twins(self, judgments: pd.DataFrame) -> pd.DataFrame:
        """Each query that has been searched before comes again as a new one.

        Earlier clicks foretell later ones so well that a model would otherwise learn little else, and rank badly
        whatever is typed for the first time.
        """
        known = [text for text in judgments["query"].unique() if matched_form(text) in self.searched]
        twins = as_new(judgments[judgments["query"].isin(known)])
        twins["query_id"] += " as new"
        both = pd.concat([judgments.assign(**{AS_NEW: NO_FOLD}), twins], ignore_index=True)
        both.attrs = judgments.attrs | {INFERRED: [*judgments.attrs.get(INFERRED, ()), AS_NEW]}
        return both


def as_new(judgments: pd.DataFrame) -> pd.DataFrame:
    """The judgments with the parameter that hides each query's own earlier clicks from every version."""
    folds = {text: fold_of(text) for text in judgments["query"].unique()}
    return judgments.assign(**{AS_NEW: judgments["query"].map(folds).astype("str")})


def _rate(rate: float) -> bytes:
    return min(round(rate * RATE_STEPS), 2**16 - 1).to_bytes(2)
