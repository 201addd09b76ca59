"""The versions that a run uploads, which stay only if the run finishes."""

from dataclasses import replace
from typing import Self

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.serving import history, live, versions
from ltr_plugin.serving.upload import Upload, upload
from ltr_plugin.serving.versions import Version


class RunVersions:
    """Use it in a `with` block. `live_number` is the version that was live when the run began."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self._cluster, self._name = cluster, name
        self._history = history.history(cluster, name)
        self._served = self._history or history.copied(cluster, name)
        self.live_number = self._history[-1] if self._history else None
        self._uploaded: dict[str, Version] = {}
        self._released: Version | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None or not self._uploaded:
            return
        try:
            with self._cluster.pacer.without_retries():
                self._withdraw()
        except LtrError as error:
            left = ", ".join(dict.fromkeys(version.id for version in self._uploaded.values()))
            log.warning("This run's %s could not be removed; see `ltr-plugin models list`. %s", left, error)

    def upload(self, setup: Setup, saved: JsonMapping, model: Model) -> Upload:
        """`saved` is the set-up as its file has it, which the version keeps."""
        rules, figures = setup.rules or (), {"setup": saved}
        done = upload(self._cluster, model, setup.name, setup.index, rules, first_goes_live=False, figures=figures)
        self._uploaded[done.version.token] = done.version
        return done

    def require_unchanged(self) -> None:
        if history.live_number(self._cluster, self._name) != self.live_number:
            raise InputError(f"Someone else changed the live version of '{self._name}' during this run. Run again.")

    def make_live(self, done: Upload) -> Upload:
        self._released = done.version
        live.make_live(self._cluster, done.version, self._served, replacing=self._history)
        return replace(done, live_number=done.version.number)

    def _withdraw(self) -> None:
        """A version that never served frees its number, as after a failed upload."""
        cluster, name = self._cluster, self._name
        if self._released:
            live.take_back(cluster, self._released, self._history, self._served)
        for version in versions.listed(cluster, name):
            if version.token in self._uploaded and version.number != history.live_number(cluster, name):
                has_served = self._released and self._released.token == version.token
                versions.remove(cluster, version if has_served else replace(version, state=versions.PENDING))
