"""Reading a click log from a frame or from files, whose content tells their kind."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from ltr_plugin.clicks.assemble import Actions, assemble
from ltr_plugin.clicks.columns import KNOWN_NAMES, gather
from ltr_plugin.clicks.flat import flat_events
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.ubi import mark_keys, read_ubi
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.io.tables import read_records, sheet_of_frame, stream_sheets
from ltr_plugin.io.tables.reading import table_format
from ltr_plugin.io.tables.records import is_json_array

Source: TypeAlias = pd.DataFrame | PathLike | Sequence[PathLike]

_SAMPLE = 1000
_BULK_ACTIONS = ({"index"}, {"create"})
_UBI_KEYS = {"event_attributes", "query_attributes", "query_response_hit_ids", "query_response_object_ids"}


def read_clicks(
    source: Source,
    columns: Mapping[str, str] | None = None,
    actions: Mapping[str, str] | None = None,
    marked: bool = False,
) -> ClickLog:
    """Several files are parts of one log. `columns` maps a role, such as `doc_id`, to the table's name for it.

    A log is `marked` if an experiment's marks are to be read too.
    """
    meanings = Actions(actions)
    if isinstance(source, pd.DataFrame):
        where, sheets = "The click log", iter([sheet_of_frame(source, "The click log")])
    else:
        if not (paths := log_paths(source)):
            raise InputError("Name a click log, or read the cluster's User Behavior Insights indices with --ubi.")
        where = str(paths[0]) + (f" (and {len(paths) - 1} more)" if len(paths) > 1 else "")
        if any(map(_is_ubi, paths)):
            records = itertools.chain.from_iterable(map(_ubi_records, paths))
            return read_ubi(records, where, meanings, mark_keys(columns, marked))
        sheets = (sheet for path in paths for sheet in stream_sheets(path, [*KNOWN_NAMES, *(columns or {}).values()]))
    events = flat_events(gather(sheets, where, columns or {}, marked), meanings)
    return assemble(events, where, meanings.skipped())


def log_paths(source: PathLike | Sequence[PathLike]) -> list[PathLike]:
    return [source] if isinstance(source, str | os.PathLike) else list(source)


def _is_ubi(path: PathLike) -> bool:
    if table_format(path) != "json":
        return False
    keys = {key for _, record in itertools.islice(_ubi_records(path), _SAMPLE) for key in record}
    only_queries = {"query_id", "user_query"} <= keys and not keys & {"doc_id", "object_id", "rank", "position"}
    return only_queries or bool(keys & _UBI_KEYS)


def _ubi_records(path: PathLike) -> Iterator[tuple[str, JsonMapping]]:
    """Plain records, the body of a bulk request, or exported hits."""
    place = f"{path}, {'item' if is_json_array(path) else 'line'} "
    for number, record in read_records(path):
        if record.keys() not in _BULK_ACTIONS:
            source = record.get("_source")
            yield place + str(number), source if isinstance(source, dict) else record
