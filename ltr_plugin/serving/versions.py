"""Finding, adding and removing the versions that a cluster records."""

import re

from ltr_plugin.backends import BACKENDS
from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.model import Model
from ltr_plugin.serving import history, numbering, removal
from ltr_plugin.serving.version import DELETED, LOST, PENDING, VERIFIED, Version

_REFERENCE = re.compile(r"([A-Za-z0-9][\w.-]{0,99})(?:@v?(\d{1,9}))?", re.ASCII)
_NAMES_SHOWN = 20


def parse_reference(reference: str) -> tuple[str, int | None]:
    """`shop` or `shop@v3` as a name and a version number."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise InputError(
            f"'{reference}' is not a model's name. A name is up to 100 letters, digits, dots, dashes and "
            "underscores, and a version is written NAME@v2."
        )
    if match[2] and not int(match[2]):
        raise InputError(f"There is no '{reference}': versions count from v1.")
    return match[1], int(match[2]) if match[2] else None


def listed(cluster: Cluster, name: str | None = None, *, with_deleted: bool = False) -> list[Version]:
    versions = map(Version.from_record, records.named(cluster, name))
    kept = (version for version in versions if with_deleted or version.state != DELETED)
    return sorted(kept, key=lambda version: (version.name, version.number))


def load(cluster: Cluster, name: str, number: int) -> tuple[Version, Model]:
    record = records.get(cluster, f"{name}@v{number}", with_model=True)
    if record is None or record["state"] != VERIFIED:
        raise no_such(cluster, name, number)
    return Version.from_record(record), Model.from_dict(record["model"], f"The record of {name}@v{number}")


def no_such(cluster: Cluster, name: str, number: int | None = None) -> InputError:
    if (lost := unrecorded(cluster, name)) and number in (None, lost.number):
        return InputError(
            f"{lost.id} is live and its template still serves, but its record is gone from {records.INDEX}. Restore "
            "that index, or upload a model under this name, with its --rules if it had any, and promote it."
        )
    versions = [version for version in listed(cluster) if version.state == VERIFIED]
    last = f"{name}@v{next(reversed(history.copied(cluster, name)), 0)}"
    if not number and last in [version.id for version in versions]:
        return InputError(f"The stored template '{name}' is gone, so its searches fail. Promote {last} to restore it.")
    if own := [f"v{version.number}" for version in versions if version.name == name]:
        lacking = f"verified version v{number}" if number else "live version"
        advice = "" if number else f" Name one, as in {name}@{own[-1]}, or make one live with `models promote`."
        return InputError(f"Model '{name}' has no {lacking}. It has: {', '.join(own)}.{advice}")
    names = list(dict.fromkeys(version.name for version in versions))
    more = ", and more; see `ltr-plugin models list`" * (len(names) > _NAMES_SHOWN)
    others = (
        f"It has: {', '.join(names[:_NAMES_SHOWN])}{more}." if names else "Make one with `ltr-plugin run` or `upload`."
    )
    return InputError(f"{cluster.transport.label} has no model named '{name}'. {others}")


def unrecorded(cluster: Cluster, name: str) -> Version | None:
    """The live version, as far as its template tells, if it has no record."""
    number = history.live_number(cluster, name)
    if number is None or records.get(cluster, f"{name}@v{number}"):
        return None
    template = history.live_template(cluster, name)
    stored = [part for backend in BACKENDS.values() for part in backend.parts_called_by(template or "")]
    return Version(name, number, LOST, "", "", "", "", template, stored=stored)


def reserve(cluster: Cluster, draft: Version) -> Version:
    """Record a pending version under the name's next number, also when another upload races for it."""
    numbers = numbering.unused(cluster, draft.name)
    while True:
        version = draft.numbered(next(numbers))
        if records.create(cluster, version.id, version.to_record()) or version.is_in(records.get(cluster, version.id)):
            return version


def save(cluster: Cluster, version: Version, model: Model | None = None) -> None:
    """Write over the version's own record, unless it has been deleted, or a removal has begun."""

    def updated(record: records.Record | None) -> records.Record:
        if not version.is_in(record) or record and record["state"] == PENDING and record["model"]:
            raise LtrError(f"{version.id} was deleted by another command meanwhile.")
        return version.to_record(model)

    records.change(cluster, version.id, updated)


def remove(cluster: Cluster, version: Version) -> None:
    """Remove a version, unless it is live. One that is given as `pending` frees its number, if it never served."""
    served = history.history(cluster, version.name)
    removal.remove(cluster, [version], keep_numbers=version.state != PENDING or version.number in served)


def withdraw(cluster: Cluster, draft: Version) -> None:
    """Remove what a failed upload stored. It may have been stopped before it learnt its number."""
    found = [draft] if draft.number else [each for each in listed(cluster, draft.name) if each.token == draft.token]
    for version in found:
        remove(cluster, version)
