"""`index`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.core.plurals import counted

_embedding = partial(typer.Option, rich_help_panel="Embeddings")
_SHOWN = 20


@dataclass(frozen=True)
class IndexFlags:
    mapping: Annotated[
        Path | None,
        typer.Option(
            help="The index's mappings and settings, as JSON. Default: those of the index that is replaced, else "
            "one shard with types worked out from the documents."
        ),
    ] = None
    id_field: Annotated[
        str | None, typer.Option(help="The field that holds the ids. Default: _id, id, doc_id, sku or the like.")
    ] = None
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an index that exists, once the new one is whole.")
    ] = False
    append: Annotated[
        bool,
        typer.Option("--append", help="Add to an index that exists, and update the documents that it already has."),
    ] = False
    allow_rejected: Annotated[
        bool, typer.Option("--allow-rejected", help="Succeed even if the engine rejects some documents.")
    ] = False
    encoder: Annotated[
        str | None,
        _embedding(
            metavar="MODEL",
            help="The embedding model: a folder, or a name on the Hugging Face Hub. Default: Xenova/all-MiniLM-L6-v2.",
        ),
    ] = None
    vector_field: Annotated[str | None, _embedding(help="The field that holds the vectors. Default: embedding.")] = None
    concurrency: Annotated[int, typer.Option(help="How many requests to send at a time. 1 keeps the file's order.")] = 4


def index(
    documents: Annotated[
        Path, typer.Argument(help="The documents: JSON Lines or CSV, which may be gzipped, or Parquet or xlsx.")
    ],
    index: Annotated[str, typer.Option(help="The index to load them into.")],
    cluster: Connection,
    flags: IndexFlags,
    embed: Annotated[
        list[str] | None,
        _embedding(
            metavar="FIELDS",
            help="Embed these text fields as one vector, as in title,description. Default: those that the index "
            "already embeds.",
        ),
    ] = None,
    no_embed: Annotated[
        bool, _embedding("--no-embed", help="Stop embedding the documents of an index that has embeddings.")
    ] = False,
) -> Output:
    """Load documents from a file into an index."""
    from ltr_plugin.api.index.index_documents import index_documents

    backend = cluster.backend
    fields = [] if no_embed else embed and [name.strip() for names in embed for name in names.split(",")]
    result = index_documents(documents, index, embed=fields, cluster=cluster, **vars(flags))

    def show() -> None:
        display.line(
            f"Indexed {counted(result.indexed, 'document')} into '{index}', with ids from "
            f"'{result.id_field}' (back end: {backend})."
        )
        if result.rejected:
            title = f"Rejected {result.rejected:,}" + ("; --json lists more:" if result.rejected > _SHOWN else ":")
            display.table(["Line", "Id", "Reason"], result.rejections[:_SHOWN], title)

    return Output(result.to_dict() | {"backend": backend}, show, int(result.rejected > 0 and not flags.allow_rejected))
