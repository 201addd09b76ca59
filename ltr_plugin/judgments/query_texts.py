"""Files of query ids and texts, which go with TREC and BEIR judgments."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, parse_json
from ltr_plugin.io.tables import Sheet, name_key, read_sheet, sheet_of_frame
from ltr_plugin.io.tables.delimited import stream_delimited
from ltr_plugin.io.tables.reading import join_sheets, table_format
from ltr_plugin.io.text import MAX_JSON, leading_text, numbered_lines, whole_text
from ltr_plugin.judgments.columns import NAMES

Queries: TypeAlias = PathLike | Mapping[str, str] | pd.DataFrame

_IDS = (*NAMES["query_id"], "id", "topic", "number")
_TEXTS = (*NAMES["query"], "text", "title")
_TOPIC = re.compile(
    r"<num>\s*(?:Number:)?\s*([^\s<]+)|<topic number=\"([^\"]+)\"|<(?:title|query)>(?:\s*Topic:)?([^<]*)"
)
_QUOTED_TEXT = re.compile(r'"?([^"\t]+)"?\t"((?:[^"]|"")*+)"(?:\t.*)?')


def queries_path(judgments: PathLike) -> Path:
    """Where a format without query texts has them written beside it."""
    path = Path(judgments)
    return path.with_name(f"{path.name.removesuffix('.gz')}.queries.tsv")


def queries_beside(judgments: PathLike) -> Path | None:
    """The file that we wrote beside these judgments, or that of their BEIR data set."""
    folder = Path(judgments).absolute().parent
    beir = [folder.parent / "queries.jsonl"] if folder.name == "qrels" else []
    return next((path for path in (queries_path(judgments), *beir) if path.is_file()), None)


def read_query_texts(queries: Queries) -> dict[str, str]:
    if isinstance(queries, Mapping):
        return {str(query_id): str(text) for query_id, text in queries.items()}
    if isinstance(queries, pd.DataFrame):
        return _unique(_of_sheet(sheet_of_frame(queries, "The queries")), "The queries")
    return _unique(_of_file(queries), str(queries))


def _unique(pairs: Iterable[tuple[str, str | None]], source: str) -> dict[str, str]:
    texts: dict[str, str] = {}
    for query_id, text in pairs:
        if text and texts.setdefault(query_id, text) != text:
            raise InputError(f"{source} has two texts for the query '{query_id}'.")
    return texts


def _of_sheet(sheet: Sheet) -> Iterable[tuple[str, str | None]]:
    ids, texts = sheet.ids(sheet.require(*_IDS)), sheet.text(sheet.require(*_TEXTS))
    return zip(ids.to_pylist(), texts.to_pylist(), strict=True)


def _of_file(path: PathLike) -> Iterable[tuple[str, str | None]]:
    form = table_format(path)
    sample = leading_text(path) if form in ("delimited", "json") else ""
    if form == "json" and sample.lstrip()[:1] == "{" and not re.search(r"\}\s*\n\s*\{", sample):
        texts = parse_json(whole_text(path, MAX_JSON), path)
        if not set(map(name_key, texts)) & set(map(name_key, _IDS)):
            return [(query_id, text) for query_id, text in texts.items() if isinstance(text, str)]
    if form != "delimited" or any(_is_header(line) for line in sample.split("\n")[:20]):
        return _of_sheet(read_sheet(path, _IDS + _TEXTS))
    if re.search(r"<top>|<topic ", sample):
        return _of_topics(whole_text(path, MAX_JSON))
    if all(re.match(r'"?[^\s,;]+[,;]', line) for line in sample.splitlines() if line.strip()):
        return _of_sheet(join_sheets(stream_delimited(path, (), names=["query_id", "query"])))
    return _of_lines(path)


def _is_header(line: str) -> bool:
    keys = set(map(name_key, re.split(r"[,;|\t]", line)))
    return all(keys & set(map(name_key, names)) for names in (_IDS, _TEXTS))


def _of_topics(text: str) -> Iterator[tuple[str, str]]:
    query_id = None
    for number, attribute, title in _TOPIC.findall(text):
        if number or attribute:
            query_id = number or attribute
        elif query_id:
            yield query_id, " ".join(title.split())
            query_id = None


def _of_lines(path: PathLike) -> Iterator[tuple[str, str]]:
    """`id<TAB>text`, `id text` or `id:text`. Once a line has a tab, the rest need one too."""
    tabbed = False
    for number, line in numbered_lines(path):
        if line.startswith("# "):
            continue
        tabbed |= "\t" in line.strip()
        # A spreadsheet quotes every cell, or those with a quote, comma or tab. Other quotes are the query's own.
        if (quoted := _QUOTED_TEXT.fullmatch(line.rstrip())) and (line[0] == '"' or re.search('[",\t]', quoted[2])):
            yield quoted[1].strip(), quoted[2].replace('""', '"').strip()
            continue
        match = re.fullmatch(r"([^\t]+)\t([^\t]*).*", line) or re.fullmatch(r"\s*(\d+(?=:)|\S+):?\s*(.+)", line)
        if not match or tabbed and "\t" not in line or match[0].strip() == line.split()[0] and ":" not in line:
            raise InputError(f"{path}, line {number}: expected a query's id, a tab and its text.")
        yield match[1].strip(), match[2].strip()
