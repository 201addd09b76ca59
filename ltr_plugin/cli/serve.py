"""`serve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connector, Output
from ltr_plugin.core.errors import import_extra


@dataclass(frozen=True)
class ServeFlags:
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 9280
    host: Annotated[str, typer.Option(help="Off loopback, it needs LTR_SERVE_TOKEN or --pass-credentials.")] = (
        "127.0.0.1"
    )
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes that answer.")] = 1
    names: Annotated[list[str] | None, typer.Option("--name", help="Serve only this name. Can be repeated.")] = None
    deadline_ms: Annotated[int, typer.Option(min=1, help="When to give up on the model, for the first pass.")] = 1000
    timeout_seconds: Annotated[float, typer.Option(min=0.001, max=3600, help="When to give up on the first pass.")] = 10
    pass_credentials: Annotated[
        bool, typer.Option("--pass-credentials", help="Search with each caller's own Authorization header.")
    ] = False
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM certificate.")] = None
    tls_key: Annotated[Path | None, typer.Option(help="Its key, if that is in another file.")] = None


def serve(cluster: Connector, flags: ServeFlags) -> Output:
    """Answer your application's template request, with embeddings, all rules, experiments and a fall-back."""
    server = import_extra("ltr_plugin.service.server", "serve")
    url = server.serve(server.Settings(cluster, **vars(flags)))
    return Output({"url": url, "stopped": True}, lambda: display.line(f"Stopped serving at {url}."))
