"""Runs from clicks take turns on an index, also from different machines.

Each rewrites documents, so two at once could lose each other's values. A turn is a record that its holder keeps
renewing. That of a killed run lapses.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import LtrError
from ltr_plugin.serving import claims

_RECORD = "@turns"
_POLL_SECONDS = 1.0


@contextmanager
def turn_on(cluster: Cluster, index: Index) -> Iterator[None]:
    token, ended = uuid.uuid4().hex, threading.Event()

    def take() -> bool:
        def with_ours(record: records.Record | None) -> records.Record | None:
            ours = {"token": token, "indices": list(index.members), "at": int(time.time())}
            return None if _any_on(index, others(record)) else {"claims": [*others(record), ours]}

        return not _any_on(index, others(records.change(cluster, _RECORD, with_ours)))

    def others(record: records.Record | None) -> list[records.Record]:
        return [turn for turn in claims.held(record) if turn["token"] != token]

    def renew() -> None:
        while not ended.wait(claims.LAPSE_SECONDS / 4):
            with suppress(LtrError):
                take()

    renewing = threading.Thread(target=renew, daemon=True)
    try:
        while not take():
            cluster.pacer.say_once(f"Waiting for another command that is writing to '{index.name}'.")
            time.sleep(_POLL_SECONDS)
        renewing.start()
        yield
    finally:
        ended.set()
        if renewing.is_alive():
            renewing.join(_POLL_SECONDS)
        with suppress(LtrError), cluster.pacer.without_retries():
            records.change(cluster, _RECORD, lambda record: record and {"claims": others(record)})


def is_taken(cluster: Cluster, index: Index) -> bool:
    return _any_on(index, claims.held(records.get(cluster, _RECORD)))


def _any_on(index: Index, turns: list[records.Record]) -> bool:
    return any(not index.members.keys().isdisjoint(turn["indices"]) for turn in turns)
