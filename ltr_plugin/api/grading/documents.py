"""Finding the documents to grade, and the text of them that a model reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ltr_plugin.api.arguments.inputs import first_pass_from
from ltr_plugin.api.arguments.types import ClusterLike, FirstPassLike
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import groups_in, judged_documents
from ltr_plugin.cluster.hybrid import with_graphs_of
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.readable import readable_documents
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import parameter_columns, queries_of
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.progress import task
from ltr_plugin.features.references import resolved_fields
from ltr_plugin.judgments.passages import passage
from ltr_plugin.serving.ranker import Ranker

_QUERIES_A_BATCH = 20


@dataclass(frozen=True, eq=False)
class Documents:
    """Those of an index, read by their `fields`."""

    cluster: Cluster
    index: Index
    first_pass: FirstPass
    fields: list[str]

    @classmethod
    def of(
        cls, cluster: ClusterLike, index: str, first_pass: FirstPassLike | None, fields: Sequence[str] | None
    ) -> "Documents":
        cluster = connect(cluster)
        described = indices.describe(cluster, index)
        first_pass = first_pass_from(first_pass, cluster) or indices.default_first_pass(cluster, described)
        first_pass = with_graphs_of(described, first_pass)
        return cls(cluster, described, first_pass, _fields(described, first_pass, fields))

    def hits(self, listed: pd.DataFrame, depth: int) -> pd.DataFrame:
        """Each listed query's row, once for each `doc_id` of its top hits."""
        if not 2 <= depth <= self.index.window_limit:
            raise InputError(f"--depth must be 2 to {self.index.window_limit:,}, the index's result window.")
        name, inputs = self.index.name, self.first_pass.bound_inputs(None, parameter_columns(listed))
        ranker, rows = Ranker.as_it_was(self.cluster, name, self.first_pass, inputs), []
        with task("Searching", len(listed), "queries") as advance:
            for batch in chunks(queries_of(listed, inputs.parameters), _QUERIES_A_BATCH):
                pages = zip(batch, ranker.pages(batch, depth), strict=True)
                rows += [(query.id, hit["_id"]) for query, page in pages for hit in page]
                advance(len(batch))
        if not rows:
            raise InputError(f"The first pass finds nothing in '{name}' for any query. Check --index and --first-pass.")
        return pd.DataFrame(rows, columns=["query_id", "doc_id"]).drop_duplicates().merge(listed, on="query_id")

    def passages(self, pairs: pd.DataFrame) -> Iterator[tuple[str, str, dict[str, str]]]:
        """Each query's id and text, with a passage for each of its documents that exists."""
        queries = pairs.groupby(["query_id", "query"], sort=False)["doc_id"].agg(list)
        for batch in chunks(list(queries.items()), _QUERIES_A_BATCH):
            ids = [doc_id for _, page in batch for doc_id in page]
            sources = judged_documents(self.cluster, self.index.name, self.first_pass, ids, self.fields)
            texts = {
                doc_id: {name: list(map(str, indices.values_at(source, name))) for name in self.fields}
                for doc_id, source in sources.items()
            }
            if texts and not any(values for text in texts.values() for values in text.values()):
                raise InputError(
                    f"The hits have none of {', '.join(self.fields)} in their _source. Name others with --field."
                )
            for (query_id, text), page in batch:
                yield query_id, text, {doc_id: passage(text, texts[doc_id]) for doc_id in page if doc_id in texts}

    def readable(self, ids: Sequence[str]) -> dict[str, dict[str, str]]:
        """Each document's fields as text. An id that names a group has those of one of its documents."""
        groups = groups_in(self.cluster, self.index.name, self.first_pass)
        members = {name: member.doc_id for name, member in groups.named_in(ids).items()} if groups else {}
        doc_ids = [members.get(name, name) for name in ids]
        with task("Reading the documents"):
            found = readable_documents(self.cluster, self.index.name, doc_ids, self.fields)
        return {name: found[doc_id] for name, doc_id in zip(ids, doc_ids, strict=True) if doc_id in found}


def _fields(index: Index, first_pass: FirstPass, named: Sequence[str] | None) -> list[str]:
    """By default, the title and then the other text fields that the first pass searches."""
    if named:
        mapped = [name for name in named if name in index.fields]
        if len(mapped) < len(named):
            unknown = next(name for name in named if name not in mapped)
            raise InputError(f"Index '{index.name}' has no field '{unknown}'. It has: {', '.join(index.text_fields)}.")
        return list(dict.fromkeys(index.fields[name].source for name in named))
    searched = resolved_fields(first_pass.query, index)
    texts = [name for name, found in index.fields.items() if name in searched and found.type in indices.TEXT_TYPES]
    gathered = [name for name, found in index.fields.items() if searched & _copies(found.mapping)]
    sources = [index.title_field, *(index.fields[name].source for name in texts + gathered or index.text_fields)]
    if not any(sources):
        raise InputError(f"Index '{index.name}' has no text field for the model to read. Name one with --field.")
    return list(dict.fromkeys(filter(None, sources)))


def _copies(mapping: JsonMapping) -> set[str]:
    targets = mapping.get("copy_to", ())
    return {targets} if isinstance(targets, str) else set(targets)
