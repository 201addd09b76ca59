"""`node start`, `stop` and `status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Output

if TYPE_CHECKING:
    from ltr_plugin.local.node import NodeStatus

_NOT_RUNNING = "No local node is running."


def start(
    version: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The version of OpenSearch: 3.5.0 or 2.19.1. Default: 3.5.0.")
    ] = None,
    plugin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ZIP",
            help="A plugin to install: a zip file, its URL or its Maven coordinates. Default: those of the last start.",
        ),
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port to listen on. Default: 9200, or the next free one.")
    ] = None,
) -> Output:
    """Start a local OpenSearch node, and install it first if need be.

    It listens only on this machine. Other commands use it unless you give them --url.
    """
    from ltr_plugin.local import node

    return _output(node.start(version, plugin or (), port=port))


def stop() -> Output:
    """Stop the local node. Its data is kept."""
    from ltr_plugin.local import node

    was_running = node.status().running
    return _output(node.stop(), "The local node has stopped. Its data is kept." if was_running else _NOT_RUNNING)


def status() -> Output:
    """Say whether the local node runs, and where."""
    from ltr_plugin.local import node

    return _output(node.status())


def _output(state: "NodeStatus", otherwise: str = _NOT_RUNNING) -> Output:
    plugins = ", ".join(state.plugins) or "no plugins"
    running = f"OpenSearch {state.version} runs at {state.url} with {plugins}. Log: {state.log}"
    return Output(state.to_dict(), lambda: display.line(running if state.running else otherwise))
