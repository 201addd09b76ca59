"""TREC qrels: `query_id 0 doc_id grade`, with the texts in a file of their own."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.outputs import writing
from ltr_plugin.io.tables import Sheet, name_key, stream_fields, write_sheet
from ltr_plugin.io.tables.header import known_names
from ltr_plugin.io.text import create_bytes, leading_text
from ltr_plugin.judgments.formats import needs
from ltr_plugin.judgments.query_texts import queries_path

FIELDS = ("query_id", "iteration", "doc_id", "relevance")
_QRELS = re.compile(r"\S+\s+(Q?0|[\d.]+)\s+\S+\s+[-+]?[\d.]+", re.IGNORECASE)
_RUN = re.compile(r"\S+\s+Q?0\s+\S+\s+\d+\s+\S+\s+\S+", re.IGNORECASE)
_BARE = re.compile(r"[^\s,;]*\d[^\s,;]*\s+[^\s,;]+\s+-?[\d.]+")


def fields_of(path: PathLike, known: Collection[str]) -> Sequence[str] | None:
    """The fields of a file that has no header and is laid out as qrels; None for any other."""
    lines = [line.strip() for line in leading_text(path, 2**13).split("\n")]
    rows = [line for line in lines if line and not line.startswith("#")][:20]
    keys = set(map(name_key, known))
    if not rows or any(known_names(re.split(r"[,;|\t]", line), keys) > 1 for line in lines[:20]):
        return None
    if all(_RUN.fullmatch(row) for row in rows):
        raise InputError(
            f"{path} is a TREC run, not judgments. It holds search results, which `evaluate --run` and `compare` take."
        )
    if 2 * sum(bool(_QRELS.fullmatch(row)) for row in rows) >= len(rows):
        return FIELDS
    return ("query_id", "doc_id", "relevance") if all(_BARE.fullmatch(row) for row in rows) else None


def stream(path: PathLike, fields: Sequence[str]) -> Iterator[Sheet]:
    for sheet in stream_fields(path, fields):
        yield replace(sheet, table=sheet.table.select(["query_id", "doc_id", "relevance"]))


def write(judgments: pd.DataFrame, path: PathLike) -> None:
    needs.one_word_ids(judgments, "TREC qrels")
    judgments = needs.numbered(needs.whole_grades(judgments, "trec_eval"), r"[^\s#]+")
    rows = zip(*(judgments[column].tolist() for column in ("query_id", "doc_id", "relevance")), strict=True)
    with texts_beside(judgments, path), create_bytes(path) as file:
        file.writelines(f"{query_id} 0 {doc_id} {grade}\n".encode() for query_id, doc_id, grade in rows)


@contextmanager
def texts_beside(judgments: pd.DataFrame, path: PathLike) -> Iterator[None]:
    """Put the texts beside the judgments that the block writes, where reading finds them. Earlier ones go."""
    texts, beside = needs.texts_by_id(judgments), queries_path(path)
    with writing([Path(path), beside]):
        yield
        if texts:
            write_sheet(pd.DataFrame(texts.items(), columns=["query_id", "query"]), beside)
    if not texts:
        beside.unlink(missing_ok=True)
