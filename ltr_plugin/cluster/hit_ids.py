"""The ids of very many hits, found without reading each hit's stored fields.

Reading an `_id` decompresses a block of documents, which costs more than most searches. On one shard, hits can
come back as sequence numbers instead, and each number's id is then read only once. Asking for documents by number is
quicker too, since an id is looked up in every segment.
"""

from collections.abc import Iterable, Sequence

from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import IDS_A_SEARCH, Index
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.query.request import IDS

_MOST_REMEMBERED = 500_000


class HitIds:
    """Safe to share between threads."""

    def __init__(self, cluster: Cluster, index: Index) -> None:
        self._cluster, self._index = cluster, index
        self._ids: dict[int, str] = {}
        self._numbers: dict[str, int] = {}

    @property
    def worthwhile(self) -> bool:
        """Whether to ask for the next hits by number."""
        return self._index.shards == 1 and len(self._ids) <= _MOST_REMEMBERED

    def name(self, pages: Sequence[list[JsonObject]]) -> bool:
        """Give each hit its `_id`. False if a document was rewritten since, or an alias has moved."""
        hits = [hit for page in pages for hit in page if "_id" not in hit]
        numbers = [hit["_seq_no"] for hit in hits]
        self._look_up("_seq_no", set(numbers).difference(self._ids))
        ids = list(map(self._ids.get, numbers))
        if None in ids or {hit["_index"] for hit in hits}.difference(self._index.members):
            return False
        for hit, doc_id in zip(hits, ids, strict=True):
            hit["_id"] = doc_id
        return True

    def numbers(self, lists: Sequence[Sequence[str]]) -> list[list[int]] | None:
        """Those of the documents that exist, in each list. None if an alias has moved."""
        if not self._look_up("_id", set[str]().union(*lists).difference(self._numbers)):
            return None
        return [[number for number in map(self._numbers.get, ids) if number is not None] for ids in lists]

    def forget(self, doc_ids: Iterable[str]) -> None:
        """For documents that may have been rewritten, which gives them new numbers."""
        for doc_id in doc_ids:
            self._numbers.pop(doc_id, None)

    def _look_up(self, field: str, unknown: set[str] | set[int]) -> bool:
        for values in chunks(sorted(unknown), min(IDS_A_SEARCH, self._index.window_limit)):
            query = {"ids": {"values": values}} if field == "_id" else {"terms": {field: values}}
            body = {"size": len(values), "query": {"bool": {"filter": query}}, "seq_no_primary_term": True, **IDS}
            for hit in self._cluster.search(self._index.name, body)["hits"]["hits"]:
                if hit["_index"] not in self._index.members:
                    return False
                self._ids[hit["_seq_no"]], self._numbers[hit["_id"]] = hit["_id"], hit["_seq_no"]
        return True
