"""`models copy` and `models purge`."""

import shlex
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output, ask
from ltr_plugin.cli.models import Number, Reference, versioned
from ltr_plugin.cli.parameters import show_parameters


def copy(
    reference: Reference,
    cluster: Connection,
    to: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="The cluster to copy to. To sign in there, set LTR_TO_USER and LTR_TO_PASSWORD, LTR_TO_API_KEY or "
            "the like.",
        ),
    ],
    version: Number = None,
    index: Annotated[str | None, typer.Option(help="The index there. Default: the same name.")] = None,
    name: Annotated[str | None, typer.Option(help="The model's name there. Default: the same.")] = None,
    to_backend: Annotated[str | None, typer.Option(help="The back end there. Default: detected.")] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Make it live there once it has passed the check.")
    ] = False,
) -> Output:
    """Copy a version to another cluster, and check it there. Without a version, it takes the live one."""
    from ltr_plugin.api.connect import connect_destination
    from ltr_plugin.api.copy_model import copy_model

    destination = connect_destination(to, ask=ask, backend=to_backend)
    result = copy_model(
        versioned(reference, version), destination, index=index, name=name, promote=promote, cluster=cluster
    )
    done, copied = result.upload, result.upload.version

    def show() -> None:
        display.line(
            f"{result.source.id} {'was already' if result.existed else 'is now'} at {result.destination} as "
            f"{copied.id}, on '{copied.index}' (back end: {copied.backend}). There, {done.check.rows:,} served scores "
            f"are within {done.check.largest_difference:.0e} of the model's, and no feature's values have "
            "drifted."
        )
        still = f"v{done.live_number} is still live there" if done.live_number else "Nothing is live there yet"
        display.line("It is live there." if done.is_live else f"{still}. To release it, repeat this with --promote.")
        show_parameters(done.parameters)

    return Output(result.to_dict(), show)


def purge(
    cluster: Connection,
    name: Annotated[
        str | None, typer.Argument(help="Purge only this name's versions. Default: the whole cluster.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove what is listed. Without it, nothing changes.")] = False,
    grace_hours: Annotated[
        float,
        typer.Option(
            metavar="HOURS",
            help="Keep unfinished work that is younger than this. Give 0 only if no other command is running.",
        ),
    ] = 24,
) -> Output:
    """List the old versions and leftovers that nothing needs, and with --yes remove them."""
    from ltr_plugin.api.purge.purge import purge_models

    result = purge_models(name, remove=yes, grace_hours=grace_hours, cluster=cluster)

    def show() -> None:
        if result.spared:
            display.table(["Kind", "What", "Why"], [(e.kind, e.id, e.spared) for e in result.spared], "Kept:")
        if rows := [(each.kind, each.id) for each in result.unneeded if each not in result.failures]:
            display.table(["Kind", "What"], rows, "\nRemoved:" if yes else "\nNot needed:")
        for each, problem in result.failures.items():
            display.line(f"Could not remove {shlex.quote(each.id)}. {problem}")
        if not result.unneeded:
            display.line("\nThere is nothing to remove.")
        elif not yes:
            display.line("\nNothing was changed. To remove these, repeat the command with --yes.")

    return Output(result.to_dict(), show, exit_code=1 if result.failures else 0)
