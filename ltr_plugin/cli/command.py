"""What every command shares: `--json`, the cluster's options, the guard on its files, and one message for a failure."""

import functools
import getpass
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import typer

from ltr_plugin.cli.help import CONNECTION
from ltr_plugin.cli.judgment_options import ReadingFlags
from ltr_plugin.cli.next_commands import remember_connection
from ltr_plugin.cli.signals import exit_code
from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.json_types import Json
from ltr_plugin.io.judgment_file import JudgmentFile

if TYPE_CHECKING:
    from ltr_plugin.cluster.connection import Cluster

Connection: TypeAlias = "Cluster"
LazyConnection: TypeAlias = "Callable[[], Cluster]"  # for a command that often needs none, as the clients load slowly
Connector: TypeAlias = "functools.partial[Cluster]"  # for one that connects in other processes too
Group = TypeVar("Group")

# Each option's type, the name of its value, and its help. Its variable is its name in capitals, after LTR_.
_CLUSTER_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "url": (str, "URL", "The cluster, or several nodes as A,B. Default: the local node, else localhost:9200."),
    "user": (str, None, "The user. Set LTR_PASSWORD or type it when asked. LTR_API_KEY or LTR_TOKEN also signs in."),
    "aws_region": (str, "REGION", "Sign requests for Amazon OpenSearch Service in this region."),
    "ca_cert": (Path, None, "The certificate authority to trust, as PEM. Default: the system's."),
    "client_cert": (Path, None, "A client certificate, as PEM."),
    "client_key": (Path, None, "The client certificate's key. Default: it is in the same file."),
    "insecure": (bool, None, "Do not check the cluster's certificate."),
    "backend": (str, None, "How models are served: plugin, script, native or client. Default: detected."),
    "store": (str, None, "A named feature store of the LTR plugin. Default: its default store."),
    "rate_limit": (float, None, "The most searches to send in a second. Default: no limit."),
    "retry_seconds": (float, "SECONDS", "How long to retry a request that fails. Default: 60."),
}


@dataclass(frozen=True)
class Output:
    """A command's result: `data` is printed for `--json`, else `show` is called."""

    data: Json
    show: Callable[[], None]
    exit_code: int = 0


def _option(name: str, kind: Any, default: Any, *flags: str, **settings: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, **settings)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _options(group: type) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _taken(group: type[Group], arguments: dict[str, Any]) -> Group:
    return group(**{each.name: arguments.pop(each.name) for each in _options(group)})


def ask(question: str) -> str | None:
    return getpass.getpass(question) if sys.stdin.isatty() else None


def _connect(ask: Callable[[str], str | None], **settings: Any) -> "Cluster":
    from ltr_plugin.api.connect import connect

    cluster = connect(ask=ask, **settings)
    remember_connection(settings, cluster.transport.label)
    return cluster


def command(function: Callable[..., Output]) -> Callable[..., None]:
    """Make a function a command.

    A `cluster` parameter gets a connection. One whose type is a dataclass stands for that class's options.
    Such a group names its fields as the library names its keywords, so that a command passes it on whole.
    A command with `judgments` gains the ReadingFlags, which go along with that file unless it takes them itself.
    """
    own = inspect.signature(function).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    parameters = [
        each
        for name in own
        if name != "cluster"
        for each in (_options(groups[name]) if name in groups else [own[name]])
    ]
    if "cluster" in own:
        parameters += [
            _option(
                name,
                kind | None,
                None,
                envvar=f"LTR_{name.upper()}",
                metavar=value,
                help=text,
                rich_help_panel=CONNECTION,
            )
            for name, (kind, value, text) in _CLUSTER_OPTIONS.items()
        ]
    if reads := ReadingFlags not in groups.values() and any(each.name == "judgments" for each in parameters):
        parameters += _options(ReadingFlags)
    parameters.append(_option("as_json", bool, False, "--json", help="Print the result as one JSON document."))

    def call(arguments: dict[str, Any]) -> Output:
        if reads:
            path, options = arguments["judgments"], _taken(ReadingFlags, arguments).for_library()
            arguments["judgments"] = path and JudgmentFile(path, options)
        for name, group in groups.items():
            arguments[name] = _taken(group, arguments)
        if "cluster" in own:
            connect = functools.partial(_connect, ask=ask, **{name: arguments.pop(name) for name in _CLUSTER_OPTIONS})
            unmade = {LazyConnection: functools.cache(connect), Connector: connect}
            arguments["cluster"] = unmade.get(own["cluster"].annotation) or connect()
        return function(**arguments)

    @functools.wraps(function)
    def run(*, as_json: bool, **arguments: Any) -> None:
        from ltr_plugin.api.arguments.files import guarding
        from ltr_plugin.cli import display

        display.report_progress()
        try:
            with guarding(function, arguments):
                output = call(arguments)
        except (LtrError, OSError, MemoryError) as error:
            display.failure(str(error) or "Out of memory.", as_json)
            raise typer.Exit(1) from None
        except KeyboardInterrupt as interrupt:
            raise typer.Exit(exit_code(interrupt)) from None
        display.print_json(output.data) if as_json else output.show()
        raise typer.Exit(output.exit_code)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
