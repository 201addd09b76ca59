"""Which sets of past queries the cluster's versions read."""

from collections.abc import Iterable
from itertools import groupby

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.serving import experiments, history, versions
from ltr_plugin.serving.version import PAST_QUERIES, Version


def keys_of(readers: Iterable[Version]) -> set[int]:
    return {key for version in readers for key in version.figures.get(PAST_QUERIES, ())}


def current_versions(cluster: Cluster, name: str | None = None) -> list[Version]:
    """Those whose past queries an index keeps: a name's live version, the one before it, its newest, and arms."""
    current = []
    for each, listed in groupby(versions.listed(cluster, name), lambda version: version.name):
        own = {version.number: version for version in listed}
        if keys_of(own.values()):
            served = [
                number for number in history.history(cluster, each) or history.copied(cluster, each) if number in own
            ]
            needed = experiments.needed(cluster, each)
            arms = [number for number, version in own.items() if version.id in needed]
            current += [own[number] for number in {*list(dict.fromkeys(reversed(served)))[:2], max(own), *arms}]
    return [version for version in current if keys_of([version])]
