"""Immutable model versions, as the cluster records them."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import Model
from ltr_plugin.serving.backends import REMOVERS

FORMAT_VERSION = 1
PENDING, VERIFIED, DELETED = "pending", "verified", "deleted"
_REFERENCE = re.compile(r"([A-Za-z0-9][\w.-]{0,99})(?:@v?(\d{1,9}))?", re.ASCII)


@dataclass(frozen=True)
class Version:
    """`template` and its `rescore` clause are None where the library rescores.

    `stored` lists what the back end keeps for it. A version is `pending` until it passes the score check. A
    `deleted` one only keeps its number taken.
    """

    name: str
    number: int
    state: str
    backend: str
    index: str
    engine: str
    created: str
    template: str | None = None
    rescore: str | None = None
    stored: Sequence[Sequence[str]] = ()
    store: str | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    rules: Sequence[Mapping[str, Any]] = ()
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def id(self) -> str:
        """Also the id of its own stored template."""
        return f"{self.name}@v{self.number}"

    def to_record(self, model: Model | None = None) -> dict[str, Any]:
        return {"format": FORMAT_VERSION, **asdict(self), "model": model and model.to_dict()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Version":
        if record["format"] > FORMAT_VERSION:
            raise InputError(f"Model '{record['name']}' was uploaded by a later ltr-plugin. Upgrade this one.")
        return cls(**{key: value for key, value in record.items() if key not in ("format", "model")})


def parse_reference(reference: str) -> tuple[str, int | None]:
    """`shop` or `shop@v3` as a name and a version number."""
    if not (match := _REFERENCE.fullmatch(reference)):
        raise InputError(
            f"'{reference}' is not a model's name. A name is up to 100 letters, digits, dots, dashes and "
            "underscores, and a version is written NAME@v2."
        )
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
    versions = [version for version in listed(cluster) if version.state == VERIFIED]
    if own := [f"v{version.number}" for version in versions if version.name == name]:
        lacking = f"verified version v{number}" if number else "live version; promote one"
        return InputError(f"Model '{name}' has no {lacking}. It has: {', '.join(own)}.")
    names = ", ".join(dict.fromkeys(version.name for version in versions))
    others = f"It has: {names}." if names else "Make one with `ltr-plugin run` or `upload`."
    return InputError(f"{cluster.transport.label} has no model named '{name}'. {others}")


def reserve(cluster: Cluster, draft: Version) -> Version:
    """Record a pending version under the name's next number, also when another upload races for it."""
    number = max((version.number for version in listed(cluster, draft.name, with_deleted=True)), default=0)
    while True:
        version = replace(draft, number=(number := number + 1))
        if records.create(cluster, version.id, version.to_record()):
            return version
        if (records.get(cluster, version.id) or {}).get("token") == version.token:
            return version


def save(cluster: Cluster, version: Version, model: Model | None = None) -> None:
    records.put(cluster, version.id, version.to_record(model))


def remove(cluster: Cluster, version: Version) -> None:
    """Remove what only this version uses. It turns pending first, so a half-removed one cannot go live."""
    save(cluster, replace(version, state=PENDING))
    in_use = {tuple(item) for other in listed(cluster) if other.id != version.id for item in other.stored}
    if version.template:
        scripts.delete(cluster, version.id)
    for kind, item_id in version.stored:
        if (kind, item_id) not in in_use:
            REMOVERS[kind](cluster.with_store(version.store), item_id)
    if version.state == PENDING:
        records.delete(cluster, version.id)
    else:
        save(cluster, replace(version, state=DELETED, template=None, rescore=None, stored=()))
