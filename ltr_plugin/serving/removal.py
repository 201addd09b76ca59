"""Removing versions, and nothing that anything else still calls."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ltr_plugin.backends import backend_storing
from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.serving import claims, experiments, history, numbering
from ltr_plugin.serving.version import DELETED, LOST, PENDING, Version


def remove(cluster: Cluster, versions: Sequence[Version], *, keep_numbers: bool = True, retire: bool = False) -> None:
    """Remove versions of one name. The live one is refused, unless the name itself is retired.

    So is an arm of a running experiment.
    """
    name = versions[0].name
    if retire:
        experiments.require_none_running(cluster, name)
    else:
        _refuse_live(cluster, versions)
    try:
        claims.take(cluster, claims.REMOVAL, {version.id: version.part_ids for version in versions}, overrule=retire)
        experiments.require_no_arm(cluster, versions)
        if retire:
            _retire(cluster, name)
        else:
            _refuse_live(cluster, versions)
        for version in versions:
            _disable(cluster, version)
            if version.template and keep_numbers and not retire:
                numbering.note_deleted(cluster, name, version.number)
            _remove_parts(cluster, version)
            _forget(cluster, version, keep_numbers)
    finally:
        with suppress(LtrError), cluster.pacer.without_retries():
            claims.release(cluster, claims.REMOVAL, [version.id for version in versions])


def _refuse_live(cluster: Cluster, versions: Sequence[Version]) -> None:
    name = versions[0].name
    if (current := history.live_number(cluster, name)) in [version.number for version in versions]:
        raise InputError(
            f"{name}@v{current} is live, so it is not deleted. Promote another version or roll back first, or use "
            f"`models delete {name} --all` once no application calls it."
        )


def _retire(cluster: Cluster, name: str) -> None:
    if history.live_template(cluster, name):
        scripts.delete(cluster, name)
    records.delete(cluster, name)
    numbering.drop_note(cluster, name)
    for template_id in experiments.leftovers(cluster, name):
        scripts.delete(cluster, template_id)


def _disable(cluster: Cluster, version: Version) -> None:
    """Turn it pending, so that a half-removed version cannot go live.

    If our claim has lapsed, it may just have done so. A promotion reads the record after its switch, and we read the
    name after this write, so at least one of the two sees the other.
    """
    was = records.change(
        cluster, version.id, lambda now: now | {"state": PENDING} if now and version.is_in(now) else None
    )
    try:
        _refuse_live(cluster, [version])
    except InputError:
        records.change(cluster, version.id, lambda now: was if version.is_in(now) else None)
        raise


def _remove_parts(cluster: Cluster, version: Version) -> None:
    if version.template and scripts.get_source(cluster, version.id) == version.template:
        scripts.delete(cluster, version.id)
    if not version.stored:
        return
    others = [record for record in records.named(cluster) if record["token"] != version.token]
    in_use = {part_id for record in others for _, part_id in record["stored"]}
    unused = defaultdict(list)
    for kind, part_id in version.stored:
        if part_id not in in_use:
            unused[kind].append(part_id)
    for kind, part_ids in unused.items():
        backend_storing(kind).remove(cluster.with_store(version.store), part_ids)


def _forget(cluster: Cluster, version: Version, keep_number: bool) -> None:
    if version.state != LOST and not version.is_in(records.get(cluster, version.id)):
        return
    if keep_number:
        gone = replace(version, state=DELETED, template=None, rescore=None, stored=())
        records.put(cluster, version.id, gone.to_record())
    else:
        records.delete(cluster, version.id)
