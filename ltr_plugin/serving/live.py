"""Which version of a name is live.

The name's stored template is the record: a comment in it holds the versions that have been live, so a
promotion or rollback is one write, and a kill leaves either the old state or the new. A name that the
library rescores has no template, and keeps that list in one record instead.
"""

import re
from collections.abc import Sequence

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import ClusterError, InputError, UnsupportedError
from ltr_plugin.core.model import Model
from ltr_plugin.serving import versions
from ltr_plugin.serving.versions import Version

_MARK = re.compile(r"\{\{! ltr-plugin live: ([\d ]+) \}\}")
_HISTORY_KEPT = 20

# Counts this process's promotions and rollbacks, so that its own searches see them at once.
changes = 0


def history(cluster: Cluster, name: str) -> list[int]:
    """The versions that have been live, the current one last."""
    source = _template(cluster, name)
    if source is None:
        return (records.get(cluster, name) or {}).get("history", [])
    if not (mark := _MARK.match(source)):
        raise InputError(
            f"The cluster has a stored script '{name}' that ltr-plugin did not write. Choose another name."
        )
    return list(map(int, mark[1].split()))


def live_number(cluster: Cluster, name: str) -> int | None:
    return next(reversed(history(cluster, name)), None)


def resolve(cluster: Cluster, reference: str) -> tuple[Version, Model]:
    """The version that `NAME@v2` names, or the live one of `NAME`."""
    name, number = versions.parse_reference(reference)
    if (number := number or live_number(cluster, name)) is None:
        raise versions.no_such(cluster, name)
    return versions.load(cluster, name, number)


def make_live(cluster: Cluster, version: Version, earlier: Sequence[int]) -> None:
    global changes
    numbers = [*earlier, version.number][-_HISTORY_KEPT:]
    if version.template:
        mark = f"{{{{! ltr-plugin live: {' '.join(map(str, numbers))} }}}}"
        scripts.put_template(cluster, version.name, mark + version.template)
    elif _template(cluster, version.name) is None:
        records.put(cluster, version.name, {"history": numbers})
    else:
        raise UnsupportedError(
            f"Applications call '{version.name}' as a stored template, and {version.id} is rescored in the library, "
            "so it has none. Upload it under another name."
        )
    changes += 1


def is_intact(cluster: Cluster, version: Version) -> bool:
    """Whether the name's template is still the one that this version was verified with."""
    source = _template(cluster, version.name)
    return (source and _MARK.sub("", source, 1)) == version.template


def _template(cluster: Cluster, name: str) -> str | None:
    """A user who may not read stored scripts can still use a name none of whose versions has one."""
    try:
        return scripts.get_source(cluster, name)
    except ClusterError as error:
        if error.status != 403 or any(version.template for version in versions.listed(cluster, name)):
            raise
        return None
