"""`judgments pool` and `merge`: a sheet of the unjudged documents that systems show, and reading it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import polars as pl

from ltr_plugin.api.arguments.inputs import judgments_from
from ltr_plugin.api.arguments.types import ClusterLike, FirstPassLike, JudgmentsLike
from ltr_plugin.api.evaluation.rating import check_sheet_path, page_beside, rating_sheet
from ltr_plugin.api.evaluation.systems import FIRST_PASS, Searcher, System, Systems, named
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.evaluation.pooling import DEEPEST, PAGE, READING_AIDS, unjudged_pool
from ltr_plugin.io.judgment_file import JudgmentFile
from ltr_plugin.judgments import merging
from ltr_plugin.judgments.writing import write_judgments

USUAL_PAIRS = 200
MANY_QUERIES = 2000


@dataclass(frozen=True, eq=False)
class Pool:
    """`sheet` holds the most valuable of the `unjudged` pairs on the first pages, and then some `deeper` ones."""

    sheet: pd.DataFrame = field(repr=False)
    unjudged: int
    backend: str | None
    deeper: int
    page: Path | None


def pool(
    judgments: JudgmentsLike,
    systems: Systems = (),
    *,
    index: str | None = None,
    depth: int | None = None,
    limit: int | None = None,
    fields: Sequence[str] | None = None,
    output: PathLike | None = None,
    replace: bool = False,
    first_pass: FirstPassLike | None = None,
    cluster: ClusterLike = None,
) -> Pool:
    """Systems are named as for `compare`; with none, it is the first pass. Titles and `fields` come from the `index`.

    Without a `depth` it takes the top 10, and makes up the `limit`, or else 200 pairs, from the top 50.
    """
    if output and Path(output).exists() and not replace:
        raise InputError(f"{output} exists, and may hold grades. Choose another name, or add --replace.")
    if output:
        check_sheet_path(output, replace)
    if any(number is not None and number < 1 for number in (depth, limit)):
        raise InputError("--depth and --limit must be at least 1.")
    searcher = Searcher(judgments, index=index, first_pass=first_pass, cluster=cluster)
    opened = searcher.open(named(systems or [FIRST_PASS]))
    # The first pages of many queries seldom give too few pairs, and are much quicker to search.
    pairs = unjudged_pairs(searcher, opened, depth or PAGE) if depth or len(searcher.judged) > MANY_QUERIES else None
    if pairs is None or (not depth and len(pairs) < (limit or USUAL_PAIRS)):
        pairs = unjudged_pairs(searcher, opened, DEEPEST)
    unjudged = int((pairs["rank"] <= (depth or PAGE)).sum())
    pairs = pairs.head(limit or max(unjudged, USUAL_PAIRS))
    sheet = rating_sheet(searcher, pairs, output, [fields] if isinstance(fields, str) else fields or ())
    page = page_beside(output) if output else None
    return Pool(sheet, unjudged, searcher.backend(opened), max(len(sheet) - unjudged, 0), page)


def unjudged_pairs(searcher: Searcher, systems: Mapping[str, System], depth: int) -> pl.DataFrame:
    lists = {name: searcher.lists(name, system, depth, top=depth) for name, system in systems.items()}
    return unjudged_pool(searcher.judged, lists, depth)


@dataclass(frozen=True, eq=False)
class Merged:
    """`added` counts the pairs that the first source lacked, and `changed` its grades that were replaced."""

    judgments: pd.DataFrame = field(repr=False)
    added: int
    changed: int


def merge_judgments(
    judgments: JudgmentsLike, sheets: Sequence[JudgmentsLike], output: PathLike | None = None
) -> Merged:
    """Add the grades of filled-in sheets, or of any other judgments.

    For a pair in several, the last grade holds, except that a model's goes beside people's.
    """
    words = judgments.options.get("grades") if isinstance(judgments, JudgmentFile) else None
    later = [judgments_from(sheet, grades=words) for sheet in sheets]
    first = _read_as_for(later, judgments)
    aids = [column for column in READING_AIDS if column not in first.columns]
    names = ["A sheet" if isinstance(sheet, pd.DataFrame) else str(sheet) for sheet in sheets]
    later = [frame.drop(columns=aids, errors="ignore") for frame in later]
    merged = judgments_from(merging.merged(first, list(zip(names, later, strict=True))))
    both = first.merge(merged, on=["query_id", "doc_id"])
    if output:
        write_judgments(merged, output)
    return Merged(merged, len(merged) - len(first), int((both["relevance_x"] != both["relevance_y"]).sum()))


def _read_as_for(sheets: Sequence[pd.DataFrame], judgments: JudgmentsLike) -> pd.DataFrame:
    """With the parameters that told its queries apart when the sheets were made, which a file with no ids needs."""
    try:
        return judgments_from(judgments, {name for sheet in sheets for name in merging.naming_parameters(sheet)})
    except InputError:  # it may have pages with no text, of which the sheets have none
        if not (columns := {name for sheet in sheets for name in parameter_columns(sheet)} - {*READING_AIDS}):
            raise
        return judgments_from(judgments, columns)
