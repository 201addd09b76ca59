"""Which arguments of a command or a public verb name files that it writes, and which name files that it reads.

They are known by their names, which are the same on the command line and in the library.
"""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set, ValuesView
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeVar

from ltr_plugin.api.arguments.keywords import full_signature, refuse_unknown
from ltr_plugin.core.outputs import writing
from ltr_plugin.core.request_forms import is_text
from ltr_plugin.io.judgment_file import JudgmentFile

Result = TypeVar("Result")

OUTPUTS = ("output", "per_query", "plot", "report", "to_rate")
_SYSTEMS = ("baseline", "model", "more_systems", "systems")
_LISTS = ("examples", "log", "logs", "more_systems", "sheets", "systems")
_FILES = ("featureset", "first_pass", "judgments", "mapping", "queries", "query", "rules", "run", "source")
_CERTIFICATES = ("ca_cert", "client_cert", "client_key", "tls_cert", "tls_key")
INPUTS = frozenset(
    (*_SYSTEMS, *_LISTS, *_FILES, *_CERTIFICATES, "config", "documents", "guidelines", "people", "validation")
)
# The output of `run` and `demo` is a folder, in which they reuse files and replace none that is the user's.
# `promote` writes its sheet only when it fails.
_OTHER_OUTPUTS: dict[str, tuple[str, ...]] = {
    "run": (),
    "demo": (),
    "promote": (),
    "features_from_clicks": ("judgments",),
}


def outputs_of(verb: Callable[..., object]) -> tuple[str, ...]:
    return _OTHER_OUTPUTS.get(verb.__name__, OUTPUTS)


def guarding(verb: Callable[..., object], arguments: Mapping[str, object]) -> AbstractContextManager[None]:
    """The block in which to call the verb; see `writing`."""
    written = outputs_of(verb)
    outputs = [Path(path) for name in written if isinstance(path := arguments.get(name), str | os.PathLike) and path]
    if not outputs:
        return nullcontext()
    read = {name: value for name, value in arguments.items() if name not in written}
    return writing(outputs, input_paths(**read))


def input_paths(**arguments: object) -> list[Path]:
    """The files that these arguments name, and those that are read along with them."""
    return [path for name, value in arguments.items() if name in INPUTS for path in _inputs(name, value)]


def guarded(verb: Callable[..., Result]) -> Callable[..., Result]:
    """The verb as the library offers it: it refuses a misspelt keyword, and guards its output files.

    Those are cleaned up after any exception. Unlike the command line, the library installs no signal handler.
    """
    signature = full_signature(verb)
    names = signature.parameters.keys()

    @functools.wraps(verb)
    def call(*positional: object, **named: object) -> Result:
        refuse_unknown(verb, named, names)
        positional = (*map(_listed, names, positional), *positional[len(names) :])
        named = {name: _listed(name, value) for name, value in named.items()}
        with guarding(verb, dict(zip(names, positional, strict=False)) | named):
            return verb(*positional, **named)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def _listed(name: str, value: object) -> object:
    """An iterator of files, as from `Path.glob`, can be gone through only once."""
    return list(value) if name in _LISTS and isinstance(value, Iterator) else value


def _inputs(name: str, value: object) -> Iterator[Path]:
    if isinstance(value, JudgmentFile):
        yield from _inputs("queries", value.options.get("queries"))
    if isinstance(value, str | os.PathLike) and not (name == "first_pass" and is_text(value)):
        path = Path(value)
        if name in _SYSTEMS and value == path.stem and path.is_dir():
            return  # a live name, whatever folder shares it
        yield path
        if name in ("judgments", "people", "sheets") and path.is_file():
            from ltr_plugin.judgments.query_texts import queries_beside

            yield from filter(None, [queries_beside(path)])
    elif name in _LISTS and isinstance(value, Mapping | Sequence | Set | ValuesView):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _inputs(name, each)
