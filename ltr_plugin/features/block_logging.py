"""Logging one block of queries, asking the engine only for what the cache lacks."""

import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ltr_plugin.backends.feature_logger import FeatureLogger, Logged, LogRequest
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.hit_ids import HitIds
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.featureset import KEYWORDS, Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.features.document_values import DocumentValues, Log
from ltr_plugin.features.log_cache import Block, LogCache, checksum

_VALUES_PER_REQUEST = 40_000


class BlockLogger(ExitStack):
    """Use it in a `with` block. Safe to share between threads. `repeats` says that documents come up many times."""

    def __init__(
        self,
        cluster: Cluster,
        index: Index,
        featureset: FeatureSet,
        first_pass: FirstPass,
        top: int,
        cache: LogCache,
        repeats: bool,
    ) -> None:
        super().__init__()
        self._cluster, self._index, self._featureset, self._first_pass = cluster, index, featureset, first_pass
        self._top, self._cache, self._repeats = top, cache, repeats
        self._loggers = dict[tuple[str, ...], FeatureLogger]()
        self._logs = dict[tuple[str, ...], Log]()
        self._ids, self._lock = HitIds(cluster, index), threading.RLock()
        definition, parameters = _fingerprint(first_pass.inputs()) if top else ("", ())
        self._first_pass_fingerprint = definition + (repr(first_pass.fit) if first_pass.hybrid else ""), parameters
        self._fingerprints = [
            _fingerprint(
                featureset.select([feature.name]) if feature.language != "mustache" else FeatureSet((feature,))
            )
            for feature in featureset.features
        ]
        self.reused_values = 0

    def log(self, queries: Sequence[JsonMapping], judged: Sequence[Sequence[str]]) -> tuple[Block, np.ndarray]:
        """Each query's top hits, then its other judged documents, and a row of feature values for each."""
        seen: dict[tuple[str, ...], str] = {}

        def key(definition: str, parameters: tuple[str, ...]) -> str:
            if parameters not in seen:
                seen[parameters] = checksum([[values[name] for name in (KEYWORDS, *parameters)] for values in queries])
            return checksum(definition, seen[parameters])

        block_key = checksum(key(*self._first_pass_fingerprint), self._top, judged)
        keys = dict(zip(self._featureset.names, (key(*fingerprint) for fingerprint in self._fingerprints), strict=True))
        block = cached = self._cache.load(block_key)
        if block:
            missing = [name for name, column in keys.items() if column not in block.columns]
            self.reused_values += len(block.doc_ids) * (len(keys) - len(missing))
            block = self._add_features(block, queries, missing, keys) if missing else block
        block = block or self._log_all(queries, judged, keys)
        if block is not cached:
            self._cache.save(block_key, block)
        return block, np.array([block.columns[column] for column in keys.values()]).T

    def _log_all(
        self, queries: Sequence[JsonMapping], judged: Sequence[Sequence[str]], keys: Mapping[str, str]
    ) -> Block:
        parts = self._fetch(self._featureset, [LogRequest(values, top=self._top) for values in queries if self._top])
        if parts:
            judged = [sorted(set(ids).difference(top.doc_ids)) for ids, top in zip(judged, parts, strict=True)]
        others = self._fetch(self._featureset, list(map(LogRequest, queries, judged)))
        parts = [part for pair in zip(parts, others, strict=True) for part in pair] if parts else others
        sizes = np.array([len(part.doc_ids) for part in parts])
        part_of_row = np.repeat(np.arange(len(parts), dtype=np.int32), sizes)
        query, kind = np.divmod(part_of_row, 2) if self._top else (part_of_row, np.ones_like(part_of_row))
        in_top = kind == 0
        place = np.arange(len(part_of_row)) - np.repeat(sizes.cumsum() - sizes, sizes)
        whole = Logged.joined(parts)
        return Block(
            query,
            whole.doc_ids,
            ((place + 1) * in_top).astype(np.int32),
            whole.scores * in_top,
            dict(zip(keys.values(), np.ascontiguousarray(whole.values.T), strict=True)),
        )

    def _add_features(
        self, block: Block, queries: Sequence[JsonMapping], names: Sequence[str], keys: Mapping[str, str]
    ) -> Block | None:
        """None if a document has gone since the block was logged, or its id names several."""
        featureset = self._featureset.select(names)
        starts = np.searchsorted(block.query, np.arange(len(queries) + 1))
        requests = [
            LogRequest(values, block.doc_ids[start:end], any_order=True)
            for values, (start, end) in zip(queries, pairwise(starts), strict=True)
        ]
        logged = self._fetch(featureset, requests)
        if sum(len(part.doc_ids) for part in logged) != len(block.doc_ids) or any(part.copies for part in logged):
            return None
        rows = [part.rows_for(request.doc_ids) for request, part in zip(requests, logged, strict=True)]
        columns = np.ascontiguousarray(np.concatenate(rows).T)
        added = {keys[name]: column for name, column in zip(featureset.names, columns, strict=True)}
        return replace(block, columns=block.columns | added)

    def _log_for(self, featureset: FeatureSet) -> Log:
        with self._lock:
            if (names := tuple(featureset.names)) not in self._loggers:
                logger = FeatureLogger(self._cluster, self._index, featureset, self._first_pass, many=self._ids)
                self._loggers[names] = self.enter_context(logger)
            return self._loggers[names].log

    def _fetch(self, featureset: FeatureSet, requests: Sequence[LogRequest]) -> list[Logged]:
        with self._lock:
            if (names := tuple(featureset.names)) not in self._logs:
                log = DocumentValues(featureset, self._log_for).log if self._repeats else self._log_for(featureset)
                self._logs[names] = log
        logged: list[Logged] = []
        start = size = 0
        for end, request in enumerate(requests, 1):
            size += (request.top or len(request.doc_ids)) * len(featureset)
            if size >= _VALUES_PER_REQUEST or end == len(requests):
                logged += self._logs[names](requests[start:end])
                start, size = end, 0
        return logged


def _fingerprint(featureset: FeatureSet) -> tuple[str, tuple[str, ...]]:
    """A checksum of the definitions, and the parameters that they read."""
    definitions = [(feature.digest, _expiry(feature)) for feature in featureset.features]
    inputs = featureset.names[:-1]
    return checksum(definitions, inputs), tuple(featureset.parameters)


def _expiry(feature: Feature) -> str:
    """What makes a key expire, for a feature that can change while the index does not."""
    if feature.reads_elsewhere:
        return uuid.uuid4().hex
    return time.strftime("%Y-%m-%d %H", time.gmtime()) if feature.reads_clock else ""
