"""Making an index so that a failure leaves the cluster as it was."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ltr_plugin.cluster.batches import uninterrupted
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.creation import create_index
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.progress import log

_NAME = re.compile(r'[^-_+\\/*?"<>|\s,#:][^\\/*?"<>|\s,#:]*')


@dataclass(frozen=True)
class Target:
    """An index to load. Writes that require its `alias` cannot make it again once it has been deleted."""

    name: str
    alias: str | None = None


def existing(cluster: Cluster, name: str) -> JsonObject | None:
    """The indices that this name stands for, if any."""
    if not _NAME.fullmatch(name) or name != name.lower() or name in (".", ".."):
        raise InputError(f"'{name}' cannot name an index. Use lower-case letters, digits, - and _.")
    return cluster.request("GET", path(name), params={"flat_settings": "true"}, absent=(404,)) or None


@contextmanager
def new_index(
    cluster: Cluster,
    name: str,
    definition: JsonMapping,
    old: JsonMapping | None,
    inherited: JsonMapping,
) -> Iterator[Target]:
    """Yield the index to load into, with the `inherited` settings too. It is deleted if the block fails.

    To replace `old`, it is an index beside it; then, in one step, `name` becomes its alias and `old` is deleted.
    """
    if old and not (len(old) == 1 and re.fullmatch(rf"{re.escape(name)}(-ltr-[0-9a-f]{{8}})?", next(iter(old)))):
        raise InputError(f"'{name}' is an alias of {', '.join(old)}. Name the index itself, or a new one.")
    beside = f"{name}-ltr-{uuid.uuid4().hex[:8]}"
    index, body = beside if old else name, {part: definition[part] for part in definition if part != "aliases"}
    ours, switching = True, False

    def create() -> None:
        nonlocal ours
        if not (ours := create_index(cluster, index, body, inherited)):
            raise InputError(f"The index '{name}' was made meanwhile. Add --append or --replace.")

    try:
        uninterrupted(create)
        target = Target(index, _loading_alias(cluster, index, f"{beside}-load"))
        yield target
        if actions := _actions(cluster, name, target, definition.get("aliases", {}), bool(old)):
            switching = bool(old)
            done_before = () if old else (404,)  # a try whose reply was lost has removed the loading alias
            uninterrupted(lambda: cluster.request("POST", "/_aliases", {"actions": actions}, absent=done_before))
    except BaseException as error:
        # If only the reply to the switch was lost, the new index is now the only copy.
        if not (switching and index in (existing(cluster, name) or {})):
            if ours:
                _discard(cluster, index)
            raise
        if not isinstance(error, ClusterError):
            log.warning(f"'{name}' had already been replaced.")
            raise


def _loading_alias(cluster: Cluster, index: str, alias: str) -> str | None:
    """None for a user who may not make aliases."""
    made = cluster.request("PUT", path(index, "_alias", alias), absent=(403,))
    return None if made is None else alias


def _actions(cluster: Cluster, name: str, target: Target, aliases: JsonMapping, replacing: bool) -> list[JsonObject]:
    """The old index's aliases are read now, since a load can be long."""
    actions: list[JsonObject] = [{"remove": {"index": target.name, "alias": target.alias}}] if target.alias else []
    if replacing:
        aliases = {name: {}, **aliases}
        for index, description in (existing(cluster, name) or {}).items():
            aliases = description["aliases"] | aliases | {name: aliases[name] or description["aliases"].get(name, {})}
            actions.append({"remove_index": {"index": index}})
    return actions + [{"add": {"index": target.name, "alias": alias, **options}} for alias, options in aliases.items()]


def _discard(cluster: Cluster, index: str) -> None:
    try:
        with cluster.pacer.without_retries():
            cluster.request("DELETE", path(index), absent=(404,))
    except ClusterError:
        log.warning(f"The unfinished index '{index}' could not be removed. Delete it once the cluster is back.")
