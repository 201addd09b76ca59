"""Finding the live version of a name, and switching to another."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ltr_plugin.cluster import indices, records, scripts
from ltr_plugin.cluster.batches import uninterrupted
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.warming import warm
from ltr_plugin.core.errors import ClusterError, LtrError, UnsupportedError
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.serving import claims, experiments, parts, versions
from ltr_plugin.serving.history import copy, history, live_number, live_template, marked
from ltr_plugin.serving.version import VERIFIED, Version

_HISTORY_KEPT = 20

# Counts this process's promotions, rollbacks and experiments, so that its own searches see them at once.
changes = 0


def resolve(cluster: Cluster, reference: str) -> tuple[Version, Model]:
    """The version that `NAME@v2` names, or the live one of `NAME`."""
    name, number = versions.parse_reference(reference)
    if (number := number or live_number(cluster, name)) is None:
        raise versions.no_such(cluster, name)
    return versions.load(cluster, name, number)


def is_intact(cluster: Cluster, version: Version) -> bool:
    """Whether the name's template is still the one that this version was verified with."""
    return live_template(cluster, version.name) == version.template


def make_live(
    cluster: Cluster,
    version: Version,
    earlier: Sequence[int],
    *,
    replacing: Sequence[int] | None = None,
    index: str | None = None,
) -> None:
    """Switch the name to a version, which `earlier` then precede in its history.

    Nothing changes if the version is being deleted, if the cluster cannot compile it now, or if the history is no
    longer `replacing`: by default, what it is at the start. A running experiment stops, if it allows the switch.
    """
    global changes
    name, numbers = version.name, [*earlier, version.number][-_HISTORY_KEPT:]
    replacing = history(cluster, name) if replacing is None else list(replacing)
    ended = experiments.ended_by(cluster, version, going_back=len(earlier) < len(replacing))
    model = versions.load(cluster, name, version.number)[1]
    source = version.template and marked(version.template, numbers)
    if source:
        warm(cluster, indices.describe(cluster, index or version.index), source, parts.sample_requests(version, model))
    elif live_template(cluster, name) is not None:
        raise UnsupportedError(
            f"Applications call '{name}' as a stored template, and {version.id} is rescored in the library, "
            "so it has none. Upload it under another name."
        )
    on_its_way = False
    try:
        # While the records are blocked no removal can begin, so there is nothing to claim against.
        records.if_writable(cluster, lambda each: claims.take(each, claims.PROMOTION, {version.id: ()}))
        if replacing:  # else a lost template is only being put back
            records.if_writable(cluster, lambda each: experiments.record_ends(each, name))
        if not _is_verified(cluster, version):
            raise LtrError(f"{version.id} was not made live: another command deleted it meanwhile.")
        if history(cluster, name) not in (replacing, numbers):
            raise LtrError(f"{version.id} was not made live: someone else changed the live version meanwhile.")
        on_its_way = True
        if source:
            uninterrupted(partial(scripts.put_template, cluster, name, source))
        else:
            uninterrupted(partial(records.put, cluster, name, {"history": numbers}))
        on_its_way = False
        changes += 1
        _undo_removal(cluster, version, model, index)
    except ClusterError as error:
        on_its_way &= error.status is None
        raise
    finally:
        with suppress(LtrError), cluster.pacer.without_retries():
            # A switch that got no reply may still arrive, so its claim is left to lapse.
            if not on_its_way or history(cluster, name) == numbers:
                records.if_writable(cluster, lambda each: claims.release(each, claims.PROMOTION, [version.id]))
    if source:
        with suppress(ClusterError), cluster.pacer.without_retries():
            copy(cluster, name, numbers)
    if ended:
        reason = f"v{version.number} was made live"
        with suppress(ClusterError), cluster.pacer.without_retries():
            records.if_writable(cluster, lambda each: experiments.stop(each, ended, reason))
        log.warning("%s", replace(ended, reason=reason).stop_message)


def take_back(cluster: Cluster, version: Version, replaced: Sequence[int], copied: Sequence[int]) -> None:
    """Undo a failed command's promotion, which can take effect although its reply never comes.

    `replaced` is the name's history before it, and `copied` the copy of that history.
    """
    global changes
    name = version.name
    if live_number(cluster, name) != version.number:
        return
    if replaced:
        make_live(cluster, versions.load(cluster, name, replaced[-1])[0], replaced[:-1])
    elif version.template:
        scripts.delete(cluster, name)
        copy(cluster, name, copied)
    else:
        records.delete(cluster, name)
    changes += 1


def _is_verified(cluster: Cluster, version: Version) -> bool:
    record = records.get(cluster, version.id) or {}
    return (record.get("token"), record.get("state")) == (version.token, VERIFIED)


def _undo_removal(cluster: Cluster, version: Version, model: Model, index: str | None) -> None:
    """If the switch took so long that its claim lapsed and the version was deleted, the version comes back."""
    if _is_verified(cluster, version):
        return
    claims.wait_for_removals(cluster, [version.id])
    log.warning("%s was deleted while it was being made live, so it is stored again.", version.id)
    records.put(cluster, version.id, version.to_record(model))
    restored, _ = parts.restore(cluster, version, model, index)
    if restored.template and restored.template != version.template:
        scripts.put_template(cluster, version.name, marked(restored.template, history(cluster, version.name)))
