"""Click statistics kept in the index: their fields, their features, and the guard against training on their own clicks.

Each query is a nested entry, so the mapping stays five fields wide and the user's own queries never match it. Its text
sits between two marker words, which makes a phrase query a match of the whole text under the standard analyzer.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ltr_plugin.clicks import CLICK_LABEL
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.progress import log

FIELD = "ltr_clicks"
WRITE_FIELD = f"{FIELD}.write"
_QUERIES = f"{FIELD}.queries"
_NUMBER = {"type": "float", "index": False}
PROPERTIES = {
    FIELD: {
        "properties": {
            "write": {"type": "keyword"},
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
    """The searches behind an index's statistics: from `start` up to, but not at, `cutoff`. It is kept in `_meta`."""

    start: pd.Timestamp
    cutoff: pd.Timestamp
    complete: bool = True

    def to_dict(self) -> dict[str, Any]:
        return {"start": self.start.isoformat(), "cutoff": self.cutoff.isoformat(), "complete": self.complete}


def span_of(mapping: Mapping[str, Any]) -> Span | None:
    """`mapping` is the object that holds `_meta`."""
    saved = (mapping.get("_meta") or {}).get(FIELD)
    return Span(pd.Timestamp(saved["start"]), pd.Timestamp(saved["cutoff"]), saved["complete"]) if saved else None


def is_behaviour_field(name: str) -> bool:
    return name.partition(".")[0] == FIELD


def stored_value(write: str, rate: float, queries: Iterable[tuple[str, int, float]]) -> dict[str, Any]:
    entries = [{"text": _marked(text), "clicks": clicks, "rate": own_rate} for text, clicks, own_rate in queries]
    return {FIELD: {"write": write, "rate": rate, "queries": entries}}


def behaviour_features(mapping: Mapping[str, Any], judgments: pd.DataFrame | None = None) -> list[Feature]:
    """The features that the index offers: none without statistics, or if they would leak these judgments."""
    if (span := span_of(mapping)) is None:
        return []
    if reason := _leak(span, judgments):
        log.warning("The click features are left out: %s", reason)
        return []
    rate = {"function_score": {"field_value_factor": {"field": f"{FIELD}.rate", "missing": 1}}}
    return [
        Feature("click_rate", rate, note="The document's click rate, corrected for position; 1 is average."),
        Feature("query_clicks", _for_query("clicks"), note="The document's clicks for this query."),
        Feature("query_click_rate", _for_query("rate"), note="Its click rate for this query; 0 if never clicked."),
    ]


def check_no_leak(mapping: Mapping[str, Any], featureset: FeatureSet, judgments: pd.DataFrame) -> None:
    """Refuse features that count the very clicks from which the judgments were made."""
    readers = [feature.name for feature in featureset.features if f"{FIELD}." in feature.text]
    if readers and (reason := _leak(span_of(mapping), judgments)):
        raise InputError(f"Feature '{readers[0]}' reads the index's click statistics, but {reason}")


def _leak(span: Span | None, judgments: pd.DataFrame | None) -> str | None:
    mend = "Run `features from-clicks LOG --index I --judgments FILE`, and use the judgments that it writes."
    if span is None:
        return f"the index does not record which searches they count. {mend}"
    if not span.complete:
        return f"their last write did not finish. {mend}"
    if judgments is None:
        return None
    blank = pd.Series(None, judgments.index, dtype=object)
    source = judgments.get("labelled_by", blank).astype("string").fillna("")
    dates = pd.to_datetime(judgments.get("date", blank), utc=True, format="mixed")
    from_clicks = source.str.startswith(CLICK_LABEL)
    if early := int(((dates < span.cutoff) & (from_clicks | (source == ""))).sum()):
        return (
            f"{early:,} judgments date from before their cut-off, {span.cutoff.isoformat()}, so the same clicks would "
            f"be both feature and label. {mend} If the grades are not from clicks, say so in a `labelled_by` column."
        )
    if undated := int((from_clicks & dates.isna()).sum()):
        return f"{undated:,} judgments from clicks have no date, so they may count the same clicks. {mend}"
    return None


def _marked(text: str) -> str:
    return f"ltrbegin {text} ltrend"


def _for_query(value: str) -> dict[str, Any]:
    scored = {
        "query": {"match_phrase": {f"{_QUERIES}.text": _marked(f"{{{{{KEYWORDS}}}}}")}},
        "field_value_factor": {"field": f"{_QUERIES}.{value}", "missing": 0},
        "boost_mode": "replace",
    }
    return {"nested": {"path": _QUERIES, "score_mode": "max", "query": {"function_score": scored}}}
