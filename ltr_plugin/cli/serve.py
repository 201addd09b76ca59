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
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on. 0 takes any free one.")] = 9280
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. One that other machines can reach needs LTR_SERVE_TOKEN or "
            "--pass-credentials.",
        ),
    ] = "127.0.0.1"
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes answer requests.")] = 1
    names: Annotated[list[str] | None, typer.Option("--name", help="Serve only this model. Default: all.")] = None
    deadline_ms: Annotated[
        int,
        typer.Option(
            min=1, help="How many milliseconds to wait for the model's search before falling back to the first pass."
        ),
    ] = 1000
    timeout_seconds: Annotated[
        float,
        typer.Option(
            min=0.001, max=3600, metavar="SECONDS", help="How long to wait for the first pass before failing."
        ),
    ] = 10
    pass_credentials: Annotated[
        bool, typer.Option("--pass-credentials", help="Search with each caller's own Authorization header.")
    ] = False
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM certificate.")] = None
    tls_key: Annotated[Path | None, typer.Option(help="The certificate's key. Default: it is in the same file.")] = None


def serve(cluster: Connector, flags: ServeFlags) -> Output:
    """Run a service that answers your application's searches, and adds embeddings, all rules, experiments and a
    fall-back."""
    server = import_extra("ltr_plugin.service.server", "serve")
    url = server.serve(server.Settings(cluster, **vars(flags)))
    return Output({"url": url, "stopped": True}, lambda: display.line(f"Stopped serving at {url}."))
