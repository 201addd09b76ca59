"""`doctor`."""

from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output


def doctor(
    cluster: Connection, index: Annotated[str | None, typer.Option(help="Also check this index or alias.")] = None
) -> Output:
    """Check the connection, what the cluster supports, and your permissions."""
    from ltr_plugin.api.doctor import doctor as diagnose

    found = diagnose(index, cluster=cluster)

    def show() -> None:
        display.line(f"{found.engine} at {found.url} (back end: {found.backend or 'none'}).")
        display.line(f"Credentials: {found.signs_in_with or 'none'}.")
        for note in found.notes:
            display.line(note)
        display.line()
        offers = [[name, f"no: {obstacle}" if obstacle else "yes"] for name, obstacle in found.obstacles.items()]
        display.table(["Back end", "Offered"], offers)
        display.line()
        rows = [[p.action, p.needed_for, f"no: {p.missing}" if p.missing else "yes"] for p in found.permissions]
        display.table(["May this user", "Needed for", "Allowed"], rows)
        display.line()
        for problem in found.problems or ["Nothing that is needed is missing."]:
            display.line(problem)

    return Output(found.to_dict(), show, exit_code=0 if found.ok else 1)
