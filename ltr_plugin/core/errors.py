"""The errors that users see. A message says what went wrong, where, and how to mend it."""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import TypeVar

from ltr_plugin.core.redaction import without_logins

T = TypeVar("T")


class LtrError(Exception):
    """Any failure that the user can act on."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_logins(message))


class InputError(LtrError):
    """A file, frame or option is wrong."""


class ClusterError(LtrError):
    """The cluster cannot be reached, or refused a request."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class BarredRouteError(ClusterError):
    """A managed service lets no user ask this. To a caller, it is a permission that is missing."""


class UnsupportedError(LtrError):
    """The back end cannot serve this feature or model exactly."""


class VerificationError(LtrError):
    """The engine's scores are not the model's."""


def choose(table: Mapping[str, T], name: str, kind: str) -> T:
    """Look a variant up by name, or fail with the choices."""
    if name not in table:
        raise InputError(f"Unknown {kind} '{name}'. Choose one of: {', '.join(table)}.")
    return table[name]


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LtrError(
            f"This needs the '{extra}' extra ({error}). In a checkout, run `uv sync --extra {extra}` or `pip install "
            f"'.[{extra}]'`. Otherwise install the wheel again, with [{extra}] after its name."
        ) from error
