"""What a rater is given: a sheet of pairs to grade, and the page beside it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import polars as pl

from ltr_plugin.api.evaluation.systems import Searcher
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.outputs import atomic_path, check_outputs
from ltr_plugin.evaluation.pooling import READING_AIDS, blank_sheet
from ltr_plugin.io.tables import read_sheet, write_sheet
from ltr_plugin.judgments.scale import rating_scale


def page_beside(sheet: PathLike) -> Path:
    return Path(sheet).with_suffix(".html")


def check_sheet_path(path: PathLike, replace: bool = False) -> None:
    """Refuse to write over a file that may hold grades, unless told to `replace` it, or over any other page."""
    from ltr_plugin.report.rating_page import is_rating_page

    page = page_beside(path)
    check_outputs([Path(path), page], ())
    if Path(path).exists() and not replace and not _is_blank(path):
        raise InputError(f"{path} exists, and may hold grades. Choose another name for the sheet, or move it.")
    if page.exists() and not is_rating_page(page):
        raise InputError(f"The rating page would replace {page}. Choose another name for the sheet.")


def write_rating_sheet(searcher: Searcher, pairs: pl.DataFrame, path: PathLike) -> pd.DataFrame:
    """Write pairs of `query` number and `doc_id` in their order, with no hint of a system. Returns the sheet."""
    check_sheet_path(path)
    return rating_sheet(searcher, pairs.select("query", "doc_id").unique(maintain_order=True), path)


def rating_sheet(
    searcher: Searcher, pairs: pl.DataFrame, path: PathLike | None, fields: Sequence[str] = ()
) -> pd.DataFrame:
    """The sheet, which is written with its page if there is a `path`. The page shows these `fields`, or all."""
    sheet, doc_ids = blank_sheet(searcher.judged, pairs), pairs["doc_id"].to_list()
    titles = searcher.titles(doc_ids)
    sheet["title"] = [titles.get(doc_id, "") for doc_id in doc_ids]
    if path:
        page = _page(searcher, Path(path).stem, sheet, doc_ids, fields)
        with atomic_path(page_beside(path)) as draft:
            draft.write_text(page, encoding="utf-8")
            write_sheet(sheet, path)
    return sheet


def _page(searcher: Searcher, name: str, sheet: pd.DataFrame, doc_ids: Sequence[str], fields: Sequence[str]) -> str:
    """`doc_ids` are the documents to show for the sheet's rows, which may name their groups."""
    from ltr_plugin.report.rating_page import MOST_PAIRS, rating_page

    found, shown = {}, doc_ids[:MOST_PAIRS]
    if searcher.index:
        from ltr_plugin.cluster.readable import readable_documents

        found = readable_documents(searcher.cluster, searcher.index, shown, fields)
    documents = {named: found.get(doc_id, {}) for named, doc_id in zip(sheet["doc_id"], shown, strict=False)}
    scale = rating_scale(searcher.judged.pairs["query"].to_numpy(), searcher.judged.pairs["grade"].to_numpy())
    return rating_page(name, sheet.drop(columns=list(READING_AIDS), errors="ignore"), documents, scale)


def _is_blank(path: PathLike) -> bool:
    """Whether it is a sheet as it was written, with no grade filled in."""
    try:
        sheet = read_sheet(path)
        return sheet.columns[0] == "query_id" and sheet.text(sheet.require("relevance")).null_count == len(sheet)
    except InputError:
        return False
