"""The one reader and writer of users' tables: delimited text, xlsx, Parquet, JSON Lines and frames."""

from ltr_plugin.core.sheets.reading import read_sheet, stream_sheets
from ltr_plugin.core.sheets.records import read_records, sheet_of_frame, sheet_of_records
from ltr_plugin.core.sheets.sheet import Sheet, name_key
from ltr_plugin.core.sheets.spaced import stream_fields
from ltr_plugin.core.sheets.writing import write_sheet

__all__ = [
    "Sheet",
    "name_key",
    "read_records",
    "read_sheet",
    "sheet_of_frame",
    "sheet_of_records",
    "stream_fields",
    "stream_sheets",
    "write_sheet",
]
