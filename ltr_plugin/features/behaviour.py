"""Click statistics kept in the index: their fields, their features, and the guard against training on their own clicks.

Each query is a nested entry, so the mapping stays a few fields wide and the user's own queries never match it. Its text
sits between two marker words, which makes a phrase query a match of the whole text under the standard analyzer.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.core import mustache
from ltr_plugin.core.click_fields import FIELD, QUERIES, WRITE_FIELD, reads_clicks
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.judging import CLICK_LABEL
from ltr_plugin.core.progress import log

_MARKER = "mapped"
_NUMBER = {"type": "float", "index": False}
PROPERTIES = {
    FIELD: {
        "properties": {
            "write": {"type": "keyword"},
            _MARKER: {"type": "alias", "path": WRITE_FIELD},
            "rate": _NUMBER,
            "queries": {
                "type": "nested",
                "properties": {
                    "text": {"type": "text", "analyzer": "standard", "norms": False},
                    "clicks": _NUMBER,
                    "rate": _NUMBER,
                },
            },
        }
    }
}


@dataclass(frozen=True)
class Span:
    """The period of an index's statistics: from `start` up to, but not at, `cutoff`. It is kept in `_meta`."""

    start: pd.Timestamp
    cutoff: pd.Timestamp
    complete: bool = True

    @property
    def length(self) -> np.timedelta64:
        return (self.cutoff - self.start).to_timedelta64()

    def to_dict(self) -> JsonObject:
        return {"start": self.start.isoformat(), "cutoff": self.cutoff.isoformat(), "complete": self.complete}


def span_of(mapping: JsonMapping) -> Span | None:
    """`mapping` is the object that holds `_meta`."""
    saved = (mapping.get("_meta") or {}).get(FIELD)
    return Span(pd.Timestamp(saved["start"]), pd.Timestamp(saved["cutoff"]), saved["complete"]) if saved else None


def stored_value(write: str, rate: float, queries: Iterable[tuple[str, int, float]]) -> JsonObject:
    entries = [{"text": _marked(text), "clicks": clicks, "rate": own_rate} for text, clicks, own_rate in queries]
    return {"write": write, "rate": rate, "queries": entries}


def behaviour_features(mapping: JsonMapping, judgments: pd.DataFrame | None = None) -> list[Feature]:
    """The features that the index offers: none without statistics, or if they would leak these judgments."""
    if (span := span_of(mapping)) is None:
        return []
    if reason := _leak(span, judgments):
        log.warning("The click features are left out: %s", reason)
        return []
    rate = {"function_score": {"field_value_factor": {"field": f"{FIELD}.rate", "missing": 1}}}
    marked = _MARKER in mapping.get("properties", {}).get(FIELD, {}).get("properties", {})
    clicks, query_rate = _for_query("clicks", marked), _for_query("rate", marked)
    return [
        Feature("click_rate", rate, note="The document's click rate, corrected for position; 1 is average."),
        Feature("query_clicks", clicks, note="The document's clicks for this query."),
        Feature("query_click_rate", query_rate, note="Its click rate for this query; 0 if never clicked."),
    ]


def check_no_leak(mapping: JsonMapping, featureset: FeatureSet, judgments: pd.DataFrame) -> None:
    """Refuse features that count the very clicks from which the judgments were made."""
    readers = [feature.name for feature in featureset.features if reads_clicks(feature)]
    if readers and (reason := _leak(span_of(mapping), judgments)):
        raise InputError(f"Feature '{readers[0]}' reads the index's click statistics, but {reason}")


def _leak(span: Span | None, judgments: pd.DataFrame | None) -> str | None:
    advice = "Run `features from-clicks LOG --index I --judgments FILE`, and use the judgments that it writes."
    if span is None:
        return f"the index does not record which searches they count. {advice}"
    if not span.complete:
        return f"their last write did not finish. {advice}"
    if judgments is None:
        return None
    blank = pd.Series(None, judgments.index, dtype=object)
    source = judgments.get("labelled_by", blank).astype("string").fillna("")
    dates = pd.to_datetime(judgments.get("date", blank), utc=True, format="mixed")
    from_clicks = source.str.startswith(CLICK_LABEL)
    if early := int(((dates < span.cutoff) & (from_clicks | (source == ""))).sum()):
        return (
            f"{early:,} judgments date from before their cut-off, {span.cutoff.isoformat()}, so the same clicks would "
            f"be both feature and label. {advice} If the grades are not from clicks, say so in a `labelled_by` column."
        )
    if undated := int((from_clicks & dates.isna()).sum()):
        return f"{undated:,} judgments from clicks have no date, so they may count the same clicks. {advice}"
    return None


def _marked(text: str) -> str:
    return f"ltrbegin {text} ltrend"


def _for_query(value: str, marked: bool) -> JsonObject:
    """Documents copied to another index make the queries a plain object, on which OpenSearch fails a nested query.

    Such an index lacks the marker, which no document holds, so there the engine never builds that query.
    """
    scored = {
        "query": {"match_phrase": {f"{QUERIES}.text": _marked(mustache.tag(KEYWORDS))}},
        "field_value_factor": {"field": f"{QUERIES}.{value}", "missing": 0},
        "boost_mode": "replace",
    }
    nested = {
        "nested": {"path": QUERIES, "score_mode": "max", "ignore_unmapped": True, "query": {"function_score": scored}}
    }
    return {"bool": {"must": nested, "filter": {"exists": {"field": f"{FIELD}.{_MARKER}"}}}} if marked else nested
