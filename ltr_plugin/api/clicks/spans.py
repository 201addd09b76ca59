"""Which searches of a log the click statistics count."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd

from ltr_plugin.api.arguments.types import DateLike
from ltr_plugin.api.clicks.judgments import instant, times_of
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.click_fields import counts_clicks, reads_clicks
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.features.behaviour import span_of
from ltr_plugin.serving.live_models import live_models

_SECOND = np.timedelta64(1, "s")
_SHARE_REPRODUCED = 0.95


def earlier_span(times: np.ndarray, cutoff: DateLike | None = None) -> tuple[np.datetime64, np.datetime64]:
    """From the first search to `cutoff`, or else to the median one."""
    known = np.sort(times[~np.isnat(times)])
    if cutoff is not None:
        return known[0], instant(cutoff, "--cutoff")
    if known[0] == known[-1]:
        raise InputError(f"Every search in the log has the time {known[0]}, so it has no earlier and later part.")
    return known[0], max(known[len(known) // 2], known[known > known[0]][0])


def latest_span(cluster: Cluster, index: Index, clicks: ClickLog) -> tuple[np.datetime64, np.datetime64]:
    """As long as the span that the model was trained on, so that counts of clicks keep their meaning."""
    times = times_of(clicks)
    if (length := next(_trained_lengths(cluster, index, clicks), None)) is None:
        start, cutoff = earlier_span(times)
        length = cutoff - start
        log.warning(
            f"Neither '{index.name}' nor a live model records how long a span of searches the statistics count. They "
            f"now count {pd.Timedelta(length)}, as they would without --refresh."
        )
    end = np.fmax.reduce(times) + _SECOND
    if (covered := (end - np.fmin.reduce(times)) / length) < 0.5:
        raise InputError(
            f"The log covers only {covered:.0%} of the {pd.Timedelta(length)} that the statistics "
            "count, so every count of clicks would fall. Give a longer log."
        )
    return end - length, end


def _trained_lengths(cluster: Cluster, index: Index, clicks: ClickLog) -> Iterator[np.timedelta64]:
    """The best sources first. A new index may not have its alias yet, so models of other indices come last."""
    if span := span_of({"_meta": index.meta}):
        yield span.length
    for version, model in chain(live_models(cluster, index), live_models(cluster)):
        if not any(map(reads_clicks, model.served_origin.featureset.features)) or not _shares_documents(model, clicks):
            continue
        for name in (version.index, model.served_origin.index):
            members = cluster.request("GET", path(name, "_mapping"), absent=(400, 403, 404)) or {}
            yield from (span.length for member in members.values() if (span := span_of(member["mappings"])))
        if (length := _length_from_probes(model, clicks)) is not None:
            yield length


def _shares_documents(model: Model, clicks: ClickLog) -> bool:
    return bool(clicks.docs.isin([doc_id for probe in model.probes for doc_id in probe.doc_ids]).any())


def _length_from_probes(model: Model, clicks: ClickLog) -> np.timedelta64 | None:
    """A model keeps some of its training rows. This is the length that gives those rows as many clicks as then."""
    column = next((n for n, each in enumerate(model.served_origin.featureset.features) if counts_clicks(each)), None)
    if column is None or clicks.times is None:
        return None
    trained = {
        (normalize_query(probe.query.text, "clicks"), doc_id): float(count)
        for probe in model.probes
        for doc_id, count in zip(probe.doc_ids, probe.values[:, column], strict=True)
    }
    pairs = clicks.pairs[clicks.docs.isin([doc_id for _, doc_id in trained])[clicks.pairs["doc"]]]
    texts = clicks.queries["query"].iloc[pairs["query"]].astype(str).map(lambda text: normalize_query(text, "clicks"))
    counts = np.full(len(clicks.pairs), np.nan)
    counts[pairs.index] = [trained.get(key, np.nan) for key in zip(texts, clicks.docs[pairs["doc"]], strict=True)]
    moments = clicks.times[clicks.search]
    probed = clicks.clicked & ~np.isnan(counts)[clicks.pair] & ~np.isnat(moments)
    if not probed.any() or not (total := np.nansum(counts)):
        return None
    times = times_of(clicks)
    start, cutoff = earlier_span(times)
    earlier = clicks.by_pair(clicks.pair, probed & (moments < cutoff))
    if np.mean((earlier == counts)[counts > 0]) >= _SHARE_REPRODUCED:  # this is the log that it was trained on
        return cutoff - start
    return (np.fmax.reduce(times) + _SECOND - start) * (total / np.count_nonzero(probed))
