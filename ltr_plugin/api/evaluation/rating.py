"""What a rater is given: a sheet of pairs to grade, and the page beside it."""

from pathlib import Path

import pandas as pd
import polars as pl

from ltr_plugin.api.evaluation.systems import Searcher
from ltr_plugin.core.files import PathLike
from ltr_plugin.evaluation.pooling import blank_sheet
from ltr_plugin.io.tables import write_sheet


def page_beside(sheet: PathLike) -> Path:
    return Path(sheet).with_suffix(".html")


def write_rating_sheet(searcher: Searcher, pairs: pl.DataFrame, path: PathLike) -> pd.DataFrame:
    """Write pairs of `query` number and `doc_id` in their order, with no hint of a system. Returns the sheet."""
    sheet = blank_sheet(searcher.judged, pairs.select("query", "doc_id").unique(maintain_order=True))
    titles = searcher.titles(sheet["doc_id"].unique().tolist())
    sheet = sheet.assign(title=[titles.get(doc_id, "") for doc_id in sheet["doc_id"].tolist()])
    write_sheet(sheet, path)
    return sheet
