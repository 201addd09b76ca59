"""`features from-clicks`: the earlier part of a log goes into the index, and the later part gives the judgments."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ltr_plugin.clicks.grades import Worth
from ltr_plugin.clicks.history import document_histories
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import DEFAULT_MODEL, MODELS
from ltr_plugin.clicks.reading import Source
from ltr_plugin.cluster import updates
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import IDS_A_SEARCH, Index, describe
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike, atomic_path
from ltr_plugin.core.sheets import write_sheet
from ltr_plugin.features import behaviour
from ltr_plugin.features.behaviour import FIELD, WRITE_FIELD, Span
from ltr_plugin.pipeline.connecting import connect
from ltr_plugin.pipeline.from_clicks import (
    ClickJudgments,
    check_output,
    instant,
    judge_clicks,
    load_clicks,
    searches_where,
    times_of,
)

_LISTED_IDS = 20


@dataclass(frozen=True)
class Behaviour:
    """What was written. `cleared` documents lost stale values; `absent` ids are not in the index."""

    index: str
    span: Span
    searches: int
    updated: int
    cleared: int
    absent: Sequence[str]
    featureset: FeatureSet
    labels: ClickJudgments | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "start": self.span.start.isoformat(),
            "cutoff": self.span.cutoff.isoformat(),
            "searches": self.searches,
            "updated": self.updated,
            "cleared": self.cleared,
            "absent": len(self.absent),
            "absent_ids": self.absent[:_LISTED_IDS],
            "features": [feature.to_dict() for feature in self.featureset.features],
            "labels": self.labels and self.labels.to_dict(),
        }


def features_from_clicks(
    log: Source | None = None,
    *,
    index: str,
    judgments: PathLike | None = None,
    cutoff: Any = None,
    refresh: bool = False,
    model: str = DEFAULT_MODEL,
    worth: Worth = Worth(),  # noqa: B008
    columns: Mapping[str, str] | None = None,
    actions: Mapping[str, str] | None = None,
    since: Any = None,
    query_frequency: bool = False,
    ubi_indices: Sequence[str] = (),
    cluster: Any = None,
) -> Behaviour:
    """Write click statistics from the searches before `cutoff` (default: half of them), and grade the rest.

    With `refresh`, write instead the log's latest span of the same length as before, and grade nothing.
    """
    choose(MODELS, model, "click model")
    if refresh and (judgments or cutoff is not None):
        raise InputError("--refresh writes the latest searches, which leaves none for --judgments or --cutoff.")
    check_output(judgments, log)
    cluster = connect(cluster)
    target = describe(cluster, index)
    updates.check_updatable(target)
    clicks = load_clicks(log, columns, actions, since, ubi_indices, cluster)
    times = times_of(clicks)
    start, end = _latest_span(times, target) if refresh else _earlier_span(times, cutoff)
    span = Span(pd.Timestamp(start, tz="UTC"), pd.Timestamp(end, tz="UTC"))
    history = searches_where(clicks, (times >= start) & (times < end), f"before {span.cutoff.isoformat()}")

    labels = None
    with ExitStack() as files:
        if not refresh:
            later = searches_where(clicks, times >= end, f"from {span.cutoff.isoformat()} on")
            labels = judge_clicks(later, model, worth, frequencies=history if query_frequency else None)
            if judgments:
                write_sheet(labels.judgments, files.enter_context(atomic_path(judgments)))
        updated, cleared, absent = _write(cluster, target, history, span)
    features = behaviour.behaviour_features({"_meta": {FIELD: span.to_dict()}})
    return Behaviour(index, span, len(history.starts), updated, cleared, absent, FeatureSet(tuple(features)), labels)


def _earlier_span(times: np.ndarray, cutoff: Any) -> tuple[np.datetime64, np.datetime64]:
    known = np.sort(times[~np.isnat(times)])
    if cutoff is not None:
        return known[0], instant(cutoff, "--cutoff")
    if known[0] == known[-1]:
        raise InputError(f"Every search in the log has the time {known[0]}, so it has no earlier and later part.")
    return known[0], max(known[len(known) // 2], known[known > known[0]][0])


def _latest_span(times: np.ndarray, index: Index) -> tuple[np.datetime64, np.datetime64]:
    """As long as the span that the model was trained on, so that counts of clicks keep their meaning."""
    if (trained_on := behaviour.span_of({"_meta": index.meta})) is None:
        raise InputError(f"Index '{index.name}' has no click statistics to refresh. Run this first with --judgments.")
    end = np.fmax.reduce(times) + np.timedelta64(1, "s")
    start = end - (trained_on.cutoff - trained_on.start).to_timedelta64()
    if (covered := (end - np.fmin.reduce(times)) / (end - start)) < 0.5:
        raise InputError(
            f"The log covers only {covered:.0%} of the {trained_on.cutoff - trained_on.start} that the statistics "
            "count, so every count of clicks would fall. Give a longer log."
        )
    return start, end


def _write(cluster: Cluster, index: Index, history: ClickLog, span: Span) -> tuple[int, int, list[str]]:
    """The span is marked incomplete until the last stale value is gone, so a failure cannot lead to a leak."""
    histories = {doc_id: (rate, queries) for doc_id, rate, queries in document_histories(history)}
    updates.refresh(cluster, index.name)
    with progress.task("Finding documents", len(histories)) as advance:
        found: list[updates.Address] = []
        for ids in chunks(list(histories), IDS_A_SEARCH):
            found += updates.addresses(cluster, index.name, {"ids": {"values": ids}})
            advance(len(ids))
    present = {address["_id"] for address in found}
    absent = [doc_id for doc_id in histories if doc_id not in present]
    if not found:
        raise InputError(
            f"None of the log's {len(absent):,} documents, such as '{absent[0]}', is in '{index.name}'. "
            "The log's ids must be the documents' `_id`."
        )

    write = uuid.uuid4().hex[:12]
    updates.extend_mapping(cluster, index, behaviour.PROPERTIES, {FIELD: replace(span, complete=False).to_dict()})
    with progress.task("Writing click statistics", len(found)) as advance:

        def changes() -> Iterator[tuple[updates.Address, dict[str, Any]]]:
            for address in found:
                yield address, behaviour.stored_value(write, *histories[address["_id"]])
                advance(1)

        updated = updates.update_documents(cluster, changes())
    updates.refresh(cluster, index.name)
    stale = {"bool": {"filter": {"exists": {"field": WRITE_FIELD}}, "must_not": {"term": {WRITE_FIELD: write}}}}
    cleared = updates.update_documents(
        cluster, ((address, {FIELD: None}) for address in updates.addresses(cluster, index.name, stale))
    )
    updates.refresh(cluster, index.name)
    updates.extend_mapping(cluster, index, {}, {FIELD: span.to_dict()})
    return updated, cleared, absent
