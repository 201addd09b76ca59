"""A name's versions, and the records that only keep their numbers taken."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from ltr_plugin.api.purge.leftover import Grace, Leftover
from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.serving import experiments, history, numbering, removal, versions
from ltr_plugin.serving.version import DELETED, PENDING, VERIFIED, Version

VERSION = "version"


def old_versions(cluster: Cluster, name: str, others: Mapping[str, str], grace: Grace) -> Iterator[Leftover]:
    """`others` are the sources of the stored templates that are not ours, by id."""
    every = versions.listed(cluster, name, with_deleted=True)
    own = [version for version in every if version.state != DELETED]
    reasons = _called_by(others, own) | _reasons_to_stay(cluster, name, own, grace)
    staying = [each for each in own if each.state == VERIFIED and each.number in reasons]
    # New numbers start above the highest that stays, so lower ones need no record.
    highest = max((each.number for each in staying), default=0)
    for version in own:
        remove = partial(_remove, cluster, version, grace, version.number > highest)
        yield Leftover(VERSION, version.id, reasons.get(version.number), remove)
    deleted = [version for version in every if version.state == DELETED]
    for version in deleted:
        needed = version is deleted[-1] and version.number > highest
        spared = "it keeps that number from being used again" if needed else None
        yield Leftover("record of a deleted version", version.id, spared, partial(records.delete, cluster, version.id))
    noted = numbering.highest_deleted(cluster, name)
    if noted and any(each.template and each.number > noted for each in staying):
        yield Leftover("note of a deleted number", f"{name}@deleted", None, partial(numbering.drop_note, cluster, name))


def empty_histories(cluster: Cluster, names: Collection[str]) -> Iterator[Leftover]:
    """Those of other names than these, which have versions."""
    for name in set(history.empty_copies(cluster)).difference(names):
        yield Leftover("record of a name without versions", name, None, partial(records.delete, cluster, name))


def served_numbers(cluster: Cluster, name: str) -> list[int] | None:
    """None if someone else's script has taken the name."""
    try:
        return history.history(cluster, name) or history.copied(cluster, name)
    except InputError:
        return None


def _called_by(templates: Mapping[str, str], own: Sequence[Version]) -> dict[int, str]:
    """As by a template into which `models export` was pasted."""
    return {
        version.number: f"the stored template '{template_id}' calls it"
        for template_id, source in templates.items()
        for version in own
        if any(part in source for part in version.part_ids)
    }


def _reasons_to_stay(cluster: Cluster, name: str, own: Sequence[Version], grace: Grace) -> dict[int, str]:
    if (served := served_numbers(cluster, name)) is None:
        return {version.number: f"someone else's script has the name '{name}'" for version in own}
    live, verified = served[-1] if served else 0, [each.number for each in own if each.state == VERIFIED]
    arms = {
        arm: f"an arm of {each.id}" if each.is_running else f"an application may still call it for {each.id}"
        for each in experiments.listed(cluster, name)
        if each.is_running or grace.covers(each.stopped)
        for arm in each.arms
    }
    reasons = {}
    for version in own:
        number, young = version.number, grace.reason(version.created)
        if number == live:
            reasons[number] = "live"
        elif history.before_rollback(served, verified)[-1:] == [number]:
            reasons[number] = "needed for a rollback"
        elif version.id in arms:
            reasons[number] = arms[version.id]
        elif number > live and verified[-1:] == [number]:
            reasons[number] = "the newest, which may yet be promoted"
        elif young and (version.state == PENDING or number > live):
            reasons[number] = young
    return reasons


def _remove(cluster: Cluster, version: Version, grace: Grace, keep_number: bool) -> None:
    """A promotion or a rollback may have come since it was listed."""
    own = versions.listed(cluster, version.name)
    if reason := _reasons_to_stay(cluster, version.name, own, grace).get(version.number):
        raise InputError(f"It has changed meanwhile, and is now {reason}.")
    removal.remove(cluster, [version], keep_numbers=keep_number)
