"""The experiments that a cluster records.

They share one record, which is written on the condition that nobody else has, and has no `name`: an earlier release
never takes it for a version. An experiment with arms runs only while the version that was live at its start still
is. So it also ends with a rollback that cannot write here, or that an earlier release makes.
"""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import FIRST_PASS_ARM, Experiment
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.serving import history
from ltr_plugin.serving.version import Version

RECORD = "@experiments"
_REFERENCE = re.compile(r"(.+)@e(\d{1,9})", re.ASCII)


def listed(cluster: Cluster, name: str | None = None) -> list[Experiment]:
    """Those of one name, or all, the oldest first."""
    found = map(Experiment.from_dict, _entries(records.get(cluster, RECORD)))
    return [_as_it_stands(cluster, each) for each in found if name in (None, each.name)]


def running(cluster: Cluster, name: str) -> Experiment | None:
    return next((each for each in listed(cluster, name) if each.is_running), None)


def holding(cluster: Cluster, name: str) -> Experiment | None:
    """The running experiment, if a new live version would end it."""
    return found if (found := running(cluster, name)) and found.arms else None


def ended_by(cluster: Cluster, version: Version, *, going_back: bool = False) -> Experiment | None:
    """The experiment that stops if the version goes live. Only its own arms, and a rollback, may stop it."""
    if not (held := holding(cluster, version.name)) or held.live == version.number:
        return None
    if not going_back and version.id not in held.arms:
        raise InputError(f"{version.id} was not made live, since it is no arm of {held.id}. {_how_to_stop(held)}")
    return held


def require_no_arm(cluster: Cluster, doomed: Sequence[Version]) -> None:
    record_ends(cluster, doomed[0].name)
    held = holding(cluster, doomed[0].name)
    if held and (arms := [version.id for version in doomed if version.id in held.arms]):
        raise InputError(f"{arms[0]} is an arm of {held.id}, so it is not deleted. {_how_to_stop(held)}")


def find(cluster: Cluster, reference: str) -> Experiment:
    """`NAME@e2`, or the latest experiment of `NAME`."""
    match = _REFERENCE.fullmatch(reference)
    own = listed(cluster, match[1] if match else reference)
    if found := [each for each in own if not match or each.number == int(match[2])]:
        return found[-1]
    others = ", ".join(each.id for each in own or listed(cluster))
    advice = f"It has: {others}." if others else "Start one with `ltr-plugin experiment start`."
    raise InputError(f"{cluster.transport.label} has no experiment '{reference}'. {advice}")


def needed(cluster: Cluster, name: str | None = None) -> set[str]:
    """The ids of the versions and first-pass templates that are arms of running experiments."""
    return {each.template(arm) for each in listed(cluster, name) if each.is_running for arm in each.arms}


def leftovers(cluster: Cluster, name: str | None = None) -> list[str]:
    """The first-pass templates that stopped experiments have left, since an application may still call them."""
    stopped = [each for each in listed(cluster, name) if not each.is_running and FIRST_PASS_ARM in each.arms]
    ids = [each.template(FIRST_PASS_ARM) for each in stopped if each.has_templates]
    return [each for each in ids if scripts.get_source(cluster, each) is not None]


def require_none_running(cluster: Cluster, name: str) -> None:
    record_ends(cluster, name)
    if found := running(cluster, name):
        raise InputError(f"{found.id} is running. {_how_to_stop(found)}")


def record_ends(cluster: Cluster, name: str) -> None:
    """So that one which a new live version overtook does not run again when the old version comes back."""
    for each in listed(cluster, name):
        if each.reason and not each.stopped:
            stop(cluster, each, each.reason)


def add(cluster: Cluster, experiment: Experiment) -> None:
    """Its number must still be the name's next."""
    entry = asdict(experiment)

    def with_ours(entries: list[JsonObject]) -> list[JsonObject]:
        if entry in entries:  # a try whose reply was lost
            return entries
        if any(each["name"] == experiment.name and each["number"] >= experiment.number for each in entries):
            raise InputError(f"Another command has just started {experiment.id}, so this one started nothing.")
        return [*entries, entry]

    _change(cluster, with_ours)


def discard(cluster: Cluster, experiment: Experiment) -> None:
    """Undo a start that failed."""
    if records.get(cluster, RECORD):
        _change(cluster, lambda entries: [each for each in entries if each != asdict(experiment)])


def stop(cluster: Cluster, experiment: Experiment, reason: str) -> Experiment:
    """Record its end, unless that is recorded already."""
    end, key = {"stopped": now(), "reason": reason}, (experiment.name, experiment.number, None)
    _change(cluster, lambda found: [e | end if (e["name"], e["number"], e["reason"]) == key else e for e in found])
    return find(cluster, experiment.id)


def record_report(cluster: Cluster, experiment: Experiment, summary: JsonObject) -> bool:
    """Keep a report's verdict in place of the last. False if the records cannot be written."""
    report, key = summary | {"reported": now()}, (experiment.name, experiment.number)

    def with_report(entries: list[JsonObject]) -> list[JsonObject]:
        return [each | {"report": report} if (each["name"], each["number"]) == key else each for each in entries]

    records.if_writable(cluster, lambda each: _change(each, with_report))
    return find(cluster, experiment.id).report == report


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _how_to_stop(experiment: Experiment) -> str:
    return f"First end the experiment with `ltr-plugin experiment stop {experiment.name}`."


def _as_it_stands(cluster: Cluster, experiment: Experiment) -> Experiment:
    if not experiment.is_running or (live := history.live_number(cluster, experiment.name)) == experiment.live:
        return experiment
    return replace(experiment, reason="the live version changed") if experiment.arms else replace(experiment, live=live)


def _entries(record: records.Record | None) -> list[JsonObject]:
    return (record or {}).get("experiments", [])


def _change(cluster: Cluster, changed: Callable[[list[JsonObject]], list[JsonObject]]) -> None:
    records.change(cluster, RECORD, lambda record: (record or {}) | {"experiments": changed(_entries(record))})
