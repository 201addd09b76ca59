"""Giving each version a number that its name has never had, even after the records are lost."""

import re
from collections.abc import Iterator
from itertools import count

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.serving import history

_NOTE = re.compile(r"\{\{! ltr-plugin deleted: (\d+) \}\}")


def unused(cluster: Cluster, name: str) -> Iterator[int]:
    """Numbers above all that the records and the stored templates show, whoever wrote those."""
    own_template = re.compile(rf"{re.escape(name)}@v(\d{{1,8}})", re.ASCII)
    used = [
        *(record["number"] for record in records.named(cluster, name)),
        *history.history(cluster, name),
        *history.copied(cluster, name),
        *(int(match[1]) for match in map(own_template.fullmatch, scripts.ids(cluster) or ()) if match),
        highest_deleted(cluster, name) or 0,
    ]
    return (number for number in count(max(used) + 1) if _source(cluster, f"{name}@v{number}") is None)


def note_deleted(cluster: Cluster, name: str, number: int) -> None:
    """Before a version's template goes, keep its number among the stored scripts."""
    if (highest := highest_deleted(cluster, name)) is not None and number > highest:
        scripts.put_template(cluster, _note_id(name), f"{{{{! ltr-plugin deleted: {number} }}}}")


def drop_note(cluster: Cluster, name: str) -> None:
    if highest_deleted(cluster, name):
        scripts.delete(cluster, _note_id(name))


def _note_id(name: str) -> str:
    return f"{name}@deleted"


def highest_deleted(cluster: Cluster, name: str) -> int | None:
    """None if someone else's script has the note's id."""
    if (source := _source(cluster, _note_id(name))) is None:
        return 0
    return int(note[1]) if (note := _NOTE.fullmatch(source)) else None


def _source(cluster: Cluster, script_id: str) -> str | None:
    """The client back end needs no right to read scripts."""
    try:
        return scripts.get_source(cluster, script_id)
    except ClusterError as error:
        if error.status != 403:
            raise
        return None
