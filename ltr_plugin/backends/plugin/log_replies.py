"""The shape of a reply with the plugin's feature logs. Parsing these is most of the library's work in logging."""

from typing import TypedDict

from msgspec import Struct, field

from ltr_plugin.core.json_types import Json, JsonObject


class _Entry(Struct, gc=False):
    """A feature that does not match has no value. A script's `extra_logging` has an object."""

    value: float | JsonObject = 0.0


class _Log(Struct, gc=False):
    f: list[_Entry]


class _Logs(Struct, gc=False, array_like=True):
    first: _Log


class _Fields(Struct, gc=False):
    logs: _Logs | None = field(default=None, name="_ltrlog")


class _Hit(TypedDict, total=False):
    _index: str
    _id: str
    _seq_no: int
    _score: float
    fields: _Fields


class _Hits(TypedDict):
    hits: list[_Hit]


class _Item(TypedDict, total=False):
    hits: _Hits
    timed_out: bool
    _shards: Json
    error: Json
    status: int


class LogReplies(TypedDict):
    responses: list[_Item]
