"""Lists of pairs to grade: a sheet that waits for its grades, or judgments in any format."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import parameter_columns
from ltr_plugin.io.tables import Sheet, name_key, sheet_of_frame
from ltr_plugin.io.tables.reading import whole_sheet
from ltr_plugin.judgments.cleaning import grades_of
from ltr_plugin.judgments.columns import NAMES
from ltr_plugin.judgments.query_lists import QueryList
from ltr_plugin.judgments.reading import Cleaner, stream_judgments

_PLACEHOLDER = "ltr placeholder grade"


@dataclass(frozen=True, eq=False)
class PairList:
    sheet: Sheet
    path: PathLike | None

    @classmethod
    def of(cls, source: QueryList) -> "PairList | None":
        """None for what names no documents. A bare `id` with no grade beside it is a query's."""
        path = source if isinstance(source, str | os.PathLike) else None
        if isinstance(source, pd.DataFrame):
            sheet = sheet_of_frame(source, "The pairs")
        elif path is None:
            return None
        else:
            try:
                sheet = whole_sheet(path, stream_judgments(path, None))
            except InputError:  # lines of queries are no table
                return None
        column = sheet.find(*NAMES["doc_id"])
        has_documents = column and (name_key(column) != "id" or sheet.find(*NAMES["relevance"]))
        return cls(sheet, path) if has_documents and len(sheet.columns) > 1 else None

    @property
    def is_blank(self) -> bool:
        """Whether it has a column for grades, and nothing in it."""
        column = self.sheet.find(*NAMES["relevance"])
        return column is not None and self.sheet.text(column).null_count == len(self.sheet)

    def pairs(self, parameters: Collection[str]) -> pd.DataFrame:
        """One row a pair, graded or not, under the ids that reading it as judgments gives. It has no grades."""
        if not len(self.sheet):
            raise InputError(f"{self.sheet.source} has no pairs.")
        grades = {name_key(name) for name in (*NAMES["relevance"], "model_relevance")} - set(map(name_key, parameters))
        table = self.sheet.table.select(
            [n for n, name in enumerate(self.sheet.columns) if name_key(name) not in grades]
        )
        sheet = replace(self.sheet, table=table.append_column(_PLACEHOLDER, pa.array(np.zeros(len(table)))))
        rows = Cleaner(sheet, self.path, columns={"relevance": _PLACEHOLDER}, parameters=parameters)(sheet)
        return rows[["query_id", "query", "doc_id", *parameter_columns(rows)]]

    def judgments(self, parameters: Collection[str]) -> pd.DataFrame | None:
        """The grades that it already holds."""
        try:
            cleaner = Cleaner(self.sheet, self.path, parameters=parameters)
        except InputError:  # it has no column of grades
            return None
        try:
            return None if np.isnan(grades_of(self.sheet, cleaner.columns, {})).all() else cleaner(self.sheet)
        except InputError as error:
            raise InputError(f"{error} `judgments convert` takes that option, and writes a plain file.") from None
