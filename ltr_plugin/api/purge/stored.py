"""Stored templates, scripts, feature sets and models that no version lists.

A version's record is written before anything is stored for it. So what is stored is listed first and the records
after, and an upload that begins meanwhile is never taken for a leftover.
"""

import re
import uuid
from collections.abc import Iterator, Mapping
from functools import partial

from ltr_plugin.api.purge.leftover import Grace, Leftover
from ltr_plugin.api.purge.old_versions import served_numbers
from ltr_plugin.backends import BACKENDS, Backend, offered_backends
from ltr_plugin.cluster import dated_ids, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.warming import TRIAL_PREFIX
from ltr_plugin.serving import claims, experiments, history, numbering, versions

_OWN_TEMPLATE = re.compile(r"(.+)@v(\d+)")


def unrecorded_names(cluster: Cluster, sources: Mapping[str, str]) -> set[str]:
    """Those that serve although the live version's record is lost, so that nothing tells what they read."""
    return {
        name for name, source in sources.items() if history.is_marked(source) and versions.unrecorded(cluster, name)
    }


def others_templates(cluster: Cluster, sources: Mapping[str, str]) -> dict[str, str]:
    """The sources of all that is stored and is no name, version, part or trial that we know of."""
    ours = {each for version in versions.listed(cluster) for each in (version.name, version.id, *version.part_ids)}
    return {
        key: source for key, source in sources.items() if not (key in ours or dated_ids.is_id_of(TRIAL_PREFIX, key))
    }


def stray_templates(cluster: Cluster, sources: Mapping[str, str], name: str | None, grace: Grace) -> Iterator[Leftover]:
    recorded = {version.id for version in versions.listed(cluster)} | experiments.needed(cluster)
    for template_id, source in sources.items():
        match = _OWN_TEMPLATE.fullmatch(template_id)
        if match and f'"ltr:{template_id}"' in source and template_id not in recorded and name in (None, match[1]):
            owner, number = match[1], int(match[2])
            served = served_numbers(cluster, owner) or []
            spared = "its name has lately served it" if number in served[-2:] else None
            remove = partial(_remove_template, cluster, owner, number)
            yield Leftover("template without a record", template_id, spared, remove)
        elif not name and dated_ids.is_id_of(TRIAL_PREFIX, template_id):
            spared = grace.reason(dated_ids.made_at(template_id))
            yield Leftover("trial template", template_id, spared, partial(scripts.delete, cluster, template_id))
    left = experiments.leftovers(cluster, name)
    for each in experiments.listed(cluster, name):
        for template_id in (each.template(arm) for arm in each.arms if each.template(arm) in left):
            spared = f"an application may still call it for {each.id}" if grace.covers(each.stopped) else None
            yield Leftover("experiment's template", template_id, spared, partial(scripts.delete, cluster, template_id))


def stray_parts(cluster: Cluster, sources: Mapping[str, str], going: set[str], grace: Grace) -> Iterator[Leftover]:
    """`going` are the ids of the templates that this purge removes."""
    known = versions.listed(cluster, with_deleted=True)
    names = {each.name for each in known} | {each.partition("@")[0] for each in going}
    stems = {name[:40].lower() for name in names}
    staying = [source for script_id, source in sources.items() if script_id not in going]
    for backend in (BACKENDS[name] for name in offered_backends(cluster)):
        stores = {cluster.store, *(each.store for each in known if each.backend == backend.name)}
        places = {part: store for store in stores for part in backend.own_parts(cluster.with_store(store), stems)}
        listed = _listed_parts(cluster)
        for part, store in places.items():
            if part not in listed and not any(part in source for source in staying):
                is_temporary = backend.is_temporary(part)
                spared = grace.reason(dated_ids.made_at(part)) if is_temporary else None
                kind = "feature set for logging" if is_temporary else f"unused {backend.part_kind.replace('_', ' ')}"
                yield Leftover(kind, part, spared, partial(_remove_part, cluster.with_store(store), backend, part))


def _listed_parts(cluster: Cluster) -> set[str]:
    return {part for version in versions.listed(cluster) for part in version.part_ids}


def _remove_template(cluster: Cluster, name: str, number: int) -> None:
    numbering.note_deleted(cluster, name, number)
    scripts.delete(cluster, f"{name}@v{number}")


def _remove_part(cluster: Cluster, backend: Backend, part: str) -> None:
    """Equal models share scripts, so an upload waits for this claim before it relies on one."""
    claim = f"purge-{uuid.uuid4().hex}"
    try:
        claims.take(cluster, claims.REMOVAL, {claim: [part]})
        if part not in _listed_parts(cluster):
            backend.remove(cluster, [part])
    finally:
        claims.release(cluster, claims.REMOVAL, [claim])
