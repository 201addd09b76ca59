"""Keeping a version from being made live and deleted at once.

A stored template cannot be written on a condition, so each command first claims the version in a record, which can.
Claims for one purpose do not exclude each other, so a killed command never holds up its own repetition, and all lapse.
"""

import time
from collections.abc import Collection, Mapping, Sequence

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.json_types import JsonObject

PROMOTION, REMOVAL = "made live", "deleted"
LAPSE_SECONDS = 60.0
_RECORD = "@claims"
_POLL_SECONDS = 0.2


def take(
    cluster: Cluster, purpose: str, parts_by_version: Mapping[str, Sequence[str]], *, overrule: bool = False
) -> None:
    """Claim all these versions or none. Each comes with the ids of what is stored for it."""
    ours = [
        {"version": version, "purpose": purpose, "parts": list(parts), "at": int(time.time())}
        for version, parts in parts_by_version.items()
    ]

    def with_ours(record: records.Record | None) -> records.Record:
        current = held(record)
        for claim in current:
            if claim["version"] in parts_by_version and claim["purpose"] != purpose and not overrule:
                raise LtrError(
                    f"{claim['version']} is being {claim['purpose']} by another command, so it was not {purpose}. "
                    f"If that command was killed, try again in {LAPSE_SECONDS:g} s."
                )
        return {"claims": [claim for claim in current if claim["version"] not in parts_by_version] + ours}

    records.change(cluster, _RECORD, with_ours)


def release(cluster: Cluster, purpose: str, version_ids: Collection[str]) -> None:
    def without_ours(record: records.Record | None) -> records.Record | None:
        kept = [claim for claim in held(record) if claim["version"] not in version_ids or claim["purpose"] != purpose]
        return record and {"claims": kept}

    records.change(cluster, _RECORD, without_ours)


def wait_for_removals(cluster: Cluster, ids: Collection[str]) -> None:
    """Wait while any of these versions or stored parts may be about to go."""
    while any(
        claim["purpose"] == REMOVAL and not {claim["version"], *claim["parts"]}.isdisjoint(ids)
        for claim in held(records.get(cluster, _RECORD))
    ):
        cluster.pacer.say_once(f"Waiting up to {LAPSE_SECONDS:g} s for another command to finish deleting a version.")
        time.sleep(_POLL_SECONDS)


def held(record: records.Record | None) -> list[JsonObject]:
    """A claim from a clock that runs far ahead has lapsed too."""
    return [claim for claim in (record or {}).get("claims", []) if abs(time.time() - claim["at"]) < LAPSE_SECONDS]
