"""`models purge`: list what we left in a cluster and nothing needs, and remove it if asked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.api.purge.in_indices import left_indices, unread_statistics
from ltr_plugin.api.purge.leftover import Grace, Leftover
from ltr_plugin.api.purge.old_versions import VERSION, empty_histories, old_versions
from ltr_plugin.api.purge.stored import others_templates, stray_parts, stray_templates, unrecorded_names
from ltr_plugin.cluster import scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.serving import versions

GRACE_HOURS = 24.0


@dataclass(frozen=True)
class Purge:
    """The `unneeded` are gone if `removed`, but for those with `failures`."""

    unneeded: Sequence[Leftover]
    spared: Sequence[Leftover]
    removed: bool
    failures: Mapping[Leftover, str]

    def to_dict(self) -> JsonObject:
        return {
            "removed": self.removed,
            "unneeded": [
                {"kind": each.kind, "id": each.id, "error": self.failures.get(each)} for each in self.unneeded
            ],
            "spared": [{"kind": each.kind, "id": each.id, "reason": each.spared} for each in self.spared],
        }


def purge_models(
    name: str | None = None, *, remove: bool = False, grace_hours: float = GRACE_HOURS, cluster: ClusterLike = None
) -> Purge:
    """List old versions and all else of ours that nothing needs: of one `name`, or in the whole cluster.

    Nothing changes without `remove`. What another command may have made within `grace_hours` is spared.
    """
    if not 0 <= grace_hours < math.inf:
        raise InputError(f"--grace-hours must be 0 or more, not {grace_hours:g}.")
    if name and versions.parse_reference(name)[1]:
        raise InputError(f"Purge a name, not a version. To delete {name}, use `models delete`.")
    with progress.task("Looking for what is left"):
        found = list(_found(connect(cluster), name, Grace(grace_hours)))
    unneeded, failures = [each for each in found if not each.spared], {}
    for each in progress.each(unneeded, "Removing", "items") if remove and unneeded else ():
        try:
            each.remove()
        except LtrError as error:
            failures[each] = str(error)
    return Purge(unneeded, [each for each in found if each.spared], remove, failures)


def _found(cluster: Cluster, name: str | None, grace: Grace) -> Iterator[Leftover]:
    """In the order of removal: what calls or reads something goes before it."""
    sources = scripts.sources(cluster)
    names = sorted({version.name for version in versions.listed(cluster, name, with_deleted=True)})
    others = others_templates(cluster, sources or {})
    own = [each for owner in names for each in old_versions(cluster, owner, others, grace)]
    templates = list(stray_templates(cluster, sources or {}, name, grace))
    if name and not (own or templates or versions.unrecorded(cluster, name)):
        raise versions.no_such(cluster, name)
    yield from (*own, *templates)
    if name:
        return
    yield from empty_histories(cluster, names)
    if sources is None:
        progress.log.warning("Only versions are listed: without cluster:monitor/state, nothing shows what is in use.")
        return
    yield from stray_parts(cluster, sources, {each.id for each in templates if not each.spared}, grace)
    going = {each.id for each in own if each.kind == VERSION and not each.spared}
    staying = [version for version in versions.listed(cluster) if version.id not in going]
    if lost := unrecorded_names(cluster, sources):
        progress.log.warning("Indices are left alone, since the record of what '%s' reads is lost.", min(lost))
        return
    yield from unread_statistics(cluster, staying, grace)
    yield from left_indices(cluster, staying, grace)
