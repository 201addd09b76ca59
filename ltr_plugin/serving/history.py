"""The versions of a name that have been live.

The name's stored template is the record: a comment in it lists them, so a promotion or rollback is one write, and a
kill leaves either the old state or the new. A name that the library rescores has no template, and keeps that list in
one record instead. For the others, that record holds a copy, in case the template is lost.
"""

import re
from collections.abc import Collection, Sequence

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import ClusterError, InputError

_MARK = re.compile(r"\{\{! ltr-plugin live: ([\d ]+) \}\}")


def history(cluster: Cluster, name: str) -> list[int]:
    """The versions that have been live, the current one last."""
    source = _source(cluster, name)
    if source is None:
        return (records.get(cluster, name) or {}).get("history", [])
    if not (mark := _MARK.match(source)):
        raise InputError(
            f"The cluster has a stored script '{name}' that ltr-plugin did not write. Choose another name."
        )
    return list(map(int, mark[1].split()))


def live_number(cluster: Cluster, name: str) -> int | None:
    return next(reversed(history(cluster, name)), None)


def before_rollback(served: Sequence[int], usable: Collection[int]) -> list[int]:
    """The history as a rollback would leave it. It is empty if no earlier version is `usable`."""
    earlier = list(served[:-1])
    while earlier and (earlier[-1] not in usable or earlier[-1] == served[-1]):
        earlier.pop()
    return earlier


def is_marked(source: str) -> bool:
    return bool(_MARK.match(source))


def copied(cluster: Cluster, name: str) -> list[int]:
    """The history when it was last copied from the name's template."""
    return (records.get(cluster, name) or {}).get("copied_history", [])


def copy(cluster: Cluster, name: str, numbers: Sequence[int]) -> None:
    records.if_writable(cluster, lambda each: records.change(each, name, lambda _: {"copied_history": list(numbers)}))


def empty_copies(cluster: Cluster) -> list[str]:
    """The names whose record lists nothing, since their first promotion was taken back."""
    found = records.unnamed(cluster, ["history", "copied_history"])
    return [name for name, record in found.items() if record == {"copied_history": []}]


def marked(template: str, numbers: Sequence[int]) -> str:
    return f"{{{{! ltr-plugin live: {' '.join(map(str, numbers))} }}}}{template}"


def live_template(cluster: Cluster, name: str) -> str | None:
    """The name's template, without the list."""
    source = _source(cluster, name)
    return source and _MARK.sub("", source, 1)


def _source(cluster: Cluster, name: str) -> str | None:
    """A user who may not read stored scripts can still use a name none of whose versions has one."""
    try:
        return scripts.get_source(cluster, name)
    except ClusterError as error:
        if error.status != 403 or any(record["template"] for record in records.named(cluster, name)):
            raise
        return None
