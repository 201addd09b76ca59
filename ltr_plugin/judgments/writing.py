"""Writing judgments in the formats that other tools import."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.files import PathLike, format_suffix
from ltr_plugin.core.frames import model_labellers
from ltr_plugin.io.tables import write_sheet
from ltr_plugin.io.tables.writing import WRITERS as TABLE_WRITERS
from ltr_plugin.judgments.formats import beir, quepid, rank_eval, ranklib, rre, trec, workbench

WRITERS: dict[str, Callable[..., None]] = {
    **{suffix[1:]: partial(write_sheet, suffix=suffix) for suffix in TABLE_WRITERS},
    "trec": trec.write,
    "beir": beir.write,
    "ranklib": ranklib.write,
    "quepid": quepid.write,
    "workbench": workbench.write,
    "rre": rre.write,
    "rank_eval": rank_eval.write,
}
TABLE_FORMATS = [suffix[1:] for suffix in TABLE_WRITERS]
MARKED_FORMATS = (*TABLE_FORMATS, "workbench")
NEED_INDEX = ("rre", "rank_eval")
_SUFFIXES = {"qrels": "trec", "qrel": "trec", "txt": "ranklib", "json": "workbench", "ndjson": "jsonl"}


def format_for(path: PathLike, to: str | None = None) -> str:
    """The format that was asked for, else the one that the path's name implies."""
    suffix = format_suffix(path)[1:]
    if to is None and suffix in ("txt", "") and "qrel" in str(path).rpartition("/")[2].lower():
        return "trec"
    name = to.lower().replace("-", "_") if to else _SUFFIXES.get(suffix, suffix)
    if to is None and name not in WRITERS:
        raise InputError(
            f"The name {path} does not say which format to write. End it in .csv, .xlsx or .parquet. `judgments "
            f"convert --to FORMAT` writes any of: {', '.join(WRITERS)}."
        )
    choose(WRITERS, name, "format")
    return name


def check_holds_mark(name: str) -> None:
    """Refuse a format that cannot record that the grades came from a model."""
    if name not in MARKED_FORMATS:
        raise InputError(
            f"The {name} format cannot say that grades are model-labelled. Write one of: {', '.join(MARKED_FORMATS)}. "
            "`judgments convert --drop-mark` makes a copy without the mark."
        )


def write_judgments(judgments: pd.DataFrame, path: PathLike, to: str | None = None, index: str | None = None) -> None:
    """Tables keep every column. RRE and `_rank_eval` files name the `index` that the documents are in."""
    name = format_for(path, to)
    if model_labellers(judgments):
        check_holds_mark(name)
    if name in NEED_INDEX and not index:
        raise InputError(f"The {name} format names the documents' index. Add --index.")
    WRITERS[name](judgments, path, *([index] if name in NEED_INDEX else []))
