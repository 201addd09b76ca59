"""From judgments to examples: each query's candidates and judged documents, with their feature values."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import DEFAULT_CONCURRENCY, in_order
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import mustache, progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import Dropped, feature_column
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.origin import Origin
from ltr_plugin.core.query_values import values_for
from ltr_plugin.core.tables import Query, queries_of
from ltr_plugin.features.block_logging import BlockLogger
from ltr_plugin.features.log_cache import Block, LogCache, checksum

NOT_IN_INDEX = "document not in the index"
_QUERIES_A_BLOCK = 64
_VALUES_A_FRAME = 2_000_000
_SCORE_SAMPLE = 50


@dataclass(frozen=True)
class _Rows:
    """A logged block. `query` and `judgment` are positions in the whole job; -1 is unjudged."""

    block: Block
    values: np.ndarray
    query: np.ndarray
    judgment: np.ndarray


@dataclass
class ExampleLog:
    """Iterate once for frames of examples, whole queries at a time; then read `origin` and `dropped`."""

    cluster: Cluster
    index: Index
    featureset: FeatureSet
    first_pass: FirstPass
    judgments: pd.DataFrame
    candidates: int
    concurrency: int = DEFAULT_CONCURRENCY
    use_cache: bool = True
    origin: Origin = field(init=False)
    dropped: Dropped = field(init=False)
    reused_values: int = field(init=False)

    def __post_init__(self) -> None:
        if not 0 <= self.candidates <= self.index.window_limit:
            raise InputError(f"--candidates must be 0 to {self.index.window_limit:,}, the index's result window.")
        self._inputs = self.first_pass.inputs(self.featureset)
        self._queries = queries_of(self.judgments, self._inputs.parameters)
        self._query_of_judgment = pd.factorize(self.judgments["query_id"])[0]
        self._order = np.argsort(self._query_of_judgment, kind="stable")
        self._starts = np.searchsorted(self._query_of_judgment[self._order], np.arange(len(self._queries) + 1))
        self._judged_ids = pa.array(self.judgments["doc_id"].array.take(self._order), pa.large_string())

    def __iter__(self) -> Iterator[pd.DataFrame]:
        cluster, engine = self.cluster, self.cluster.engine
        top_score = self._sample_top_score()
        state = indices.state(cluster, self.index)
        index_key = checksum(cluster.transport.label, self.index.name, cluster.backend == "plugin")
        cache = LogCache(index_key, state and self.use_cache and checksum(state, str(engine)) or None)
        logged = np.zeros(len(self.judgments), bool)
        waiting: list[_Rows] = []
        with (
            BlockLogger(cluster, self.index, self.featureset, self.first_pass, self.candidates, cache) as logger,
            progress.task("Logging features, by query", len(self._queries)) as advance,
        ):
            spans = list(_spans(self._queries))
            blocks = in_order(lambda span: self._log(logger, span), spans, self.concurrency)
            for span, rows in zip(spans, blocks, strict=True):
                waiting.append(rows)
                logged[rows.judgment[rows.judgment >= 0]] = True
                top_score = max(top_score, float(rows.block.score.max(initial=0)))
                advance(len(span))
                if (
                    span is spans[-1]
                    or sum(rows.values.size + 10 * len(rows.query) for rows in waiting) > _VALUES_A_FRAME
                ):
                    yield self._frame(waiting)
                    waiting = []
        self.reused_values = logger.reused_values
        self.dropped = self._dropped(logged)
        self.origin = Origin(
            self.featureset, self.first_pass, self.index.name, cluster.backend, engine.name, engine.version,
            self.candidates, state, top_score,
        )  # fmt: skip

    def _sample_top_score(self) -> float:
        """The first pass's scale. It also finds a faulty first pass before the long work starts."""
        sample = self._queries[:: max(1, len(self._queries) // _SCORE_SAMPLE)]
        body = {"size": 1, "stored_fields": "_none_", "query": self.first_pass.query}
        searches = [Search(mustache.render(body, values)) for values in values_for(self._inputs, sample)]
        return max(reply["hits"]["max_score"] or 0.0 for reply in self.cluster.msearch(self.index.name, searches))

    def _log(self, logger: BlockLogger, span: range) -> _Rows:
        first, starts = self._starts[span.start], self._starts[span.start : span.stop + 1]
        ids = self._judged_ids[first : starts[-1]].to_pylist()
        positions = self._order[first : starts[-1]].tolist()
        bounds = (starts - first).tolist()
        judged = [dict(zip(ids[a:b], positions[a:b], strict=True)) for a, b in zip(bounds, bounds[1:], strict=False)]
        values = values_for(self._inputs, self._queries[span.start : span.stop])
        block, matrix = logger.log(values, [sorted(docs) for docs in judged])
        pairs = zip(block.query.tolist(), block.doc_ids, strict=True)
        judgment = np.array([judged[query].get(doc_id, -1) for query, doc_id in pairs], np.int64)
        return _Rows(block, matrix, block.query + span.start, judgment)

    def _frame(self, parts: Sequence[_Rows]) -> pd.DataFrame:
        query = np.concatenate([part.query for part in parts])
        judgment = np.concatenate([part.judgment for part in parts])
        judged = judgment >= 0
        # An unjudged row takes what belongs to the query from one of its judgments.
        source = self.judgments.iloc[np.where(judged, judgment, self._order[self._starts[query]])].reset_index(
            drop=True
        )
        columns = {
            "query_id": source["query_id"],
            "query": source["query"],
            "doc_id": pd.array([doc_id for part in parts for doc_id in part.block.doc_ids], "str"),
            "relevance": source["relevance"].astype(float).where(judged),
            "judged": judged,
            "rank": np.concatenate([part.block.rank for part in parts]),
            "score": np.concatenate([part.block.score for part in parts]),
        }
        if self._queries[0].params:
            distinct, places = np.unique(query, return_inverse=True)
            columns["params"] = pd.array([json.dumps(self._queries[n].params) for n in distinct], "str").take(places)
        if "weight" in source:
            columns["weight"] = source["weight"].where(judged)
        columns |= {name: source[name] for name in ("date", "labelled_by") if name in source}
        matrix = np.concatenate([part.values for part in parts])
        columns |= {feature_column(name): matrix[:, place] for place, name in enumerate(self.featureset.names)}
        return pd.DataFrame(columns)

    def _dropped(self, logged: np.ndarray) -> Dropped:
        counts = dict(self.judgments.attrs.get("dropped", {}))
        absent = self.judgments["doc_id"][~logged].unique().tolist()
        if not logged.any():
            raise InputError(
                f"None of the judged ids is in index '{self.index.name}' (such as '{absent[0]}'). They must be the "
                "documents' _id: check --index, or load the index with --id-field."
            )
        if not absent:
            return Dropped(counts)
        return Dropped(counts | {NOT_IN_INDEX: int((~logged).sum())}, {NOT_IN_INDEX: absent})


def _spans(queries: Sequence[Query]) -> Iterator[range]:
    """Blocks that end where the text says, so that adding a query changes only its own block."""
    start = 0
    for end, query in enumerate(queries, 1):
        cut = zlib.crc32(query.text.encode()) % _QUERIES_A_BLOCK == 0 or end - start == 2 * _QUERIES_A_BLOCK
        if cut or end == len(queries):
            yield range(start, end)
            start = end
