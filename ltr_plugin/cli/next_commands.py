"""Commands that the output suggests. Each can be pasted, and reaches the cluster that this command did."""

import os
import shlex
from collections.abc import Mapping
from contextvars import ContextVar

_connection_flags: ContextVar[tuple[str, ...]] = ContextVar("connection_flags", default=())


def remember_connection(settings: Mapping[str, object], address: str) -> None:
    """Keep the options that were typed, and not taken from their variables. `address` is the URL without secrets."""
    flags: list[str] = []
    for name, value in settings.items():
        if value and str(value) != os.environ.get(f"LTR_{name.upper()}"):
            flags += [f"--{name.replace('_', '-')}", *[address if name == "url" else str(value)] * (value is not True)]
    _connection_flags.set(tuple(flags))


def command_line(*words: object) -> str:
    return shlex.join(["ltr-plugin", *map(str, words)])


def on_cluster(*words: object) -> str:
    return command_line(*words, *_connection_flags.get())
