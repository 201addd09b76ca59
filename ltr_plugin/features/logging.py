"""From judgments to examples: each query's candidates and judged documents, with their feature values."""

import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import chunks, in_order
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.groups import groups_in
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import Dropped, feature_column
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import Query, page_parameters, queries_of
from ltr_plugin.core.groups import Groups
from ltr_plugin.core.origin import Origin
from ltr_plugin.core.sources import OWN_SCORE
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.features.block_logging import BlockLogger
from ltr_plugin.features.collapsing import GroupedRows
from ltr_plugin.features.document_values import repeats_documents
from ltr_plugin.features.log_cache import Block, LogCache, checksum
from ltr_plugin.query.request import GIVEN_DOCUMENTS, IDS, NO_FIELDS, Request, preference_for

NOT_IN_INDEX = "document not in the index"
_QUERIES_PER_BLOCK = 64
_VALUES_PER_FRAME = 2_000_000
_SCORE_SAMPLE = 50


@dataclass(frozen=True)
class _Rows:
    """A logged block. `query` and `judgment` are positions in its part; -1 is unjudged.

    `used` are the judgments that gave an example. `groups` has the columns that a collapsing first pass adds.
    """

    block: Block
    values: np.ndarray
    query: np.ndarray
    judgment: np.ndarray
    used: np.ndarray
    groups: Mapping[str, np.ndarray]


class _Part:
    """Some queries. Those from a to b have the judgments from `starts[a]` to `starts[b]`."""

    def __init__(self, judgments: pd.DataFrame, inputs: FeatureSet, groups: Groups | None) -> None:
        self.inputs, self.queries = inputs, queries_of(judgments, inputs.parameters)
        numbers = pd.factorize(judgments["query_id"])[0]
        self.judgments = judgments.take(np.argsort(numbers, kind="stable"))
        self.starts = np.append(0, np.bincount(numbers).cumsum())
        self._doc_ids = pa.array(self.judgments["doc_id"], pa.large_string())
        self._grouped = groups and GroupedRows(groups, self.judgments)

    def log(self, logger: BlockLogger, span: range) -> _Rows:
        bounds = self.starts[span.start : span.stop + 1].tolist()
        ids = iter(self._doc_ids[bounds[0] : bounds[-1]].to_numpy(zero_copy_only=False))
        judged = [dict(zip(islice(ids, end - start), count(start))) for start, end in pairwise(bounds)]
        values = values_for(self.inputs, self.queries[span.start : span.stop])
        documents = list(map(self._grouped.documents, judged)) if self._grouped else judged
        block, matrix = logger.log(values, [sorted(docs) for docs in documents])
        pairs = zip(block.query.tolist(), block.doc_ids, strict=True)
        judgment = used = np.array([documents[query].get(doc_id, -1) for query, doc_id in pairs], np.int64)
        groups: dict[str, np.ndarray] = {}
        if self._grouped:
            judgment, of_group, groups = self._grouped.columns(block.query, block.doc_ids, judgment, judged)
            used = np.append(judgment, of_group)
        return _Rows(block, matrix, block.query + span.start, judgment, used[used >= 0], groups)

    def examples(self, logged: Sequence[_Rows], names: Sequence[str]) -> pd.DataFrame:
        query = np.concatenate([rows.query for rows in logged])
        judgment = np.concatenate([rows.judgment for rows in logged])
        judged = judgment >= 0
        # An unjudged row takes what belongs to the query from one of its judgments.
        origins = np.where(judged, judgment, self.starts[query])
        # Taking rows copies a text column's chunks into one, so the frame is first cut to the rows that are needed.
        first, last = origins.min(initial=len(self.judgments)), origins.max(initial=0)
        source = self.judgments.iloc[first : last + 1].take(origins - first).reset_index(drop=True)
        columns = {
            "query_id": source["query_id"],
            "query": source["query"],
            "doc_id": pd.array([doc_id for rows in logged for doc_id in rows.block.doc_ids], "str"),
            "relevance": source["relevance"].astype(float).where(judged),
            "judged": judged,
            "rank": np.concatenate([rows.block.rank for rows in logged]),
            "score": np.concatenate([rows.block.score for rows in logged]),
        }
        if self.queries[0].params:
            distinct, places = np.unique(query, return_inverse=True)
            columns["params"] = pd.array([json.dumps(self.queries[n].params) for n in distinct], "str").take(places)
        if "weight" in source:
            columns["weight"] = source["weight"].where(judged)
        columns |= {name: source[name] for name in ("date", "labelled_by") if name in source}
        columns |= {name: np.concatenate([rows.groups[name] for rows in logged]) for name in logged[0].groups}
        matrix = np.concatenate([rows.values for rows in logged])
        return pd.DataFrame(columns | {feature_column(name): matrix[:, place] for place, name in enumerate(names)})


@dataclass
class ExampleLog:
    """Iterate once for frames of examples, whole queries at a time; then read `origin` and `dropped`.

    `parts` are judgments that share no query.
    """

    cluster: Cluster
    index: Index
    featureset: FeatureSet
    first_pass: FirstPass
    parts: Iterable[pd.DataFrame]
    candidates: int
    concurrency: int
    use_cache: bool
    origin: Origin = field(init=False)
    dropped: Dropped = field(init=False)
    reused_values: int = field(init=False)

    def __post_init__(self) -> None:
        if not 0 <= self.candidates <= self.index.window_limit:
            raise InputError(f"--candidates must be 0 to {self.index.window_limit:,}, the index's result window.")
        self._inputs = self.first_pass.inputs(self.featureset)
        self._top_score, self._any_logged = 0.0, False
        self._counts, self._absent = Counter[str](), dict[str, None]()
        self._page_parameters = dict[str, None]()
        self._position: tuple[_Part, int] | None = None

    @property
    def remaining(self) -> pd.DataFrame | None:
        """The judgments of the queries that are being logged, and of some that follow."""
        if self._position is None:
            return None
        part, query = self._position
        return part.judgments.iloc[part.starts[query] :]

    def __iter__(self) -> Iterator[pd.DataFrame]:
        cluster, engine = self.cluster, self.cluster.engine
        state = indices.state(cluster, self.index)
        index_key = checksum(cluster.transport.label, self.index.name, not backend_of(cluster).logs_named_scores)
        cache = LogCache(index_key, state and self.use_cache and checksum(state, str(engine)) or None)
        groups = groups_in(cluster, self.index.name, self.first_pass)
        sizes = [(judgments["query_id"].nunique(), len(judgments)) for judgments in self.parts]
        total, pairs = map(sum, zip(*sizes, strict=True))
        repeats = repeats_documents(cluster, self.index, self.first_pass, max(pairs, total * self.candidates))
        with (
            BlockLogger(
                cluster, self.index, self.featureset, self.first_pass, self.candidates, cache, repeats
            ) as logger,
            progress.task("Logging features", total, "queries") as advance,
        ):
            for judgments in self.parts:
                self._counts.update(judgments.attrs.get("dropped", {}))
                self._page_parameters |= dict.fromkeys(page_parameters(judgments, self.first_pass.parameters))
                yield from self._frames(_Part(judgments, self._inputs, groups), logger, advance)
        if not self._any_logged:
            raise InputError(
                f"None of the judged ids is in index '{self.index.name}' (such as '{next(iter(self._absent))}'). They "
                "must be the documents' _id: check --index, or load the index with `index --id-field`."
            )
        self.reused_values = logger.reused_values
        self.dropped = Dropped(dict(+self._counts), {NOT_IN_INDEX: list(self._absent)} if self._absent else {})
        self.origin = Origin(
            self.featureset,
            self.first_pass,
            self.index.name,
            cluster.backend,
            engine.name,
            engine.version,
            self.candidates,
            state,
            self._top_score,
            tuple(self._page_parameters),
            self.index.shards,
        )

    def _frames(self, part: _Part, logger: BlockLogger, advance: progress.Advance) -> Iterator[pd.DataFrame]:
        self._top_score = max(self._top_score, self._sample_top_score(part.queries))
        self._position = part, 0
        spans, logged, waiting = list(_spans(part.queries)), np.zeros(len(part.judgments), bool), list[_Rows]()
        for span, rows in zip(spans, in_order(partial(part.log, logger), spans, self.concurrency), strict=True):
            waiting.append(rows)
            logged[rows.used] = True
            self._top_score = max(self._top_score, float(rows.block.score.max(initial=0)))
            self._position = part, span.stop
            advance(len(span))
            size = sum(rows.values.size + 10 * len(rows.query) for rows in waiting)
            if span is spans[-1] or size > _VALUES_PER_FRAME:
                examples = part.examples(waiting, self.featureset.names)
                reshaped = self.first_pass.added or self.first_pass.fit.shares
                yield self._with_own_scores(examples, part.queries) if reshaped else examples
                waiting = []
        self._position, self._any_logged = None, self._any_logged or bool(logged.any())
        self._counts[NOT_IN_INDEX] += int((~logged).sum())
        self._absent |= dict.fromkeys(part.judgments["doc_id"][~logged].unique().tolist())

    def _with_own_scores(self, examples: pd.DataFrame, queries: Sequence[Query]) -> pd.DataFrame:
        """What the user's search gives each candidate of a widened one, so that it can still be the baseline."""
        own_search = self.first_pass.as_it_was if self.first_pass.is_fused else self.first_pass.summed
        request = Request.top_hits(own_search, IDS)
        request = request if own_search.is_fused else request.filtered(GIVEN_DOCUMENTS)
        doc_ids = examples[examples["rank"] > 0].groupby("query_id")["doc_id"].agg(list).to_dict()
        scores: dict[tuple[str, str], float] = {}
        for batch in chunks([query for query in queries if query.id in doc_ids], _QUERIES_PER_BLOCK):
            searches = [
                Search(request.render(values, len(doc_ids[query.id]), doc_ids[query.id]), preference_for(query.text))
                for query, values in zip(batch, values_for(self._inputs, batch), strict=True)
            ]
            for query, reply in zip(batch, self.cluster.msearch(self.index.name, searches), strict=True):
                scores |= {(query.id, hit["_id"]): hit["_score"] for hit in reply["hits"]["hits"]}
        own = [scores.get(pair, np.nan) for pair in zip(examples["query_id"], examples["doc_id"], strict=True)]
        examples.insert(list(examples.columns).index("score") + 1, OWN_SCORE, np.array(own, np.float32))
        return examples

    def _sample_top_score(self, queries: Sequence[Query]) -> float:
        """The first pass's scale. It also finds a faulty first pass before the long work starts."""
        sample = queries[:: max(1, len(queries) // _SCORE_SAMPLE)]
        request = Request.top_hits(self.first_pass, NO_FIELDS)
        searches = [Search(request.render(values, 1)) for values in values_for(self._inputs, sample)]
        return max(reply["hits"]["max_score"] or 0.0 for reply in self.cluster.msearch(self.index.name, searches))


def _spans(queries: Sequence[Query]) -> Iterator[range]:
    """Blocks whose ends depend on a hash of the query text, so that adding a query changes only its own block."""
    start = 0
    for end, query in enumerate(queries, 1):
        cut = zlib.crc32(query.text.encode()) % _QUERIES_PER_BLOCK == 0 or end - start == 2 * _QUERIES_PER_BLOCK
        if cut or end == len(queries):
            yield range(start, end)
            start = end
