"""Finding out what this user may do, by requests that change nothing.

An engine checks the permission before it looks at a request, so each write here names something that does not
exist or is not valid. Any answer but 403 means that the permission is there.
"""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import NDJSON, Cluster, path
from ltr_plugin.core.errors import ClusterError

_ACTION = re.compile(r"\[((?:cluster|indices):[\w/*.-]+(?:\[\w+\])?)")
_GRANTING = re.compile(r"granted by the (?:cluster|index) privileges \[(\w+)")


@dataclass(frozen=True)
class Permission:
    """`missing` is what to ask for, in the engine's words; None if the user has it."""

    action: str
    needed_for: str
    required: bool
    missing: str | None


@dataclass(frozen=True)
class _Trial:
    action: str
    needed_for: str
    method: str
    route: str
    body: Any = None
    required: bool = True
    stands_for: str | None = None


def permissions(cluster: Cluster, backend: str | None, index: str | None) -> list[Permission]:
    return [
        Permission(trial.action, trial.needed_for, trial.required, _missing(cluster, trial))
        for trial in _trials(cluster, backend, index)
    ]


def _trials(cluster: Cluster, backend: str | None, index: str | None) -> Iterator[_Trial]:
    nothing = f"ltr-plugin-doctor-{uuid.uuid4().hex}"
    yield _Trial("see the version", "naming an upgrade as a cause", "GET", "/_nodes/_local/_none", required=False)
    if index:
        yield _Trial(f"read the mapping of {index}", "all but a search", "GET", path(index))
        yield _Trial(f"search {index}", "everything", "POST", path(index, "_search"), {"size": 0})
        yield _Trial("search in batches", "logging, evaluation", "POST", path(index, "_msearch"), b'{}\n{"size":0}\n')
        yield _Trial(f"see the statistics of {index}", "resuming a log", "GET", path(index, "_stats"), required=False)
    yield _Trial(f"read {records.INDEX}", "using a model", "GET", path(records.INDEX, "_doc", nothing))
    yield _Trial(f"read the mapping of {records.INDEX}", "upload", "GET", path(records.INDEX, "_mapping"))
    route, writing = path(records.INDEX, "_doc", nothing), "indices:data/write/* (privilege write)"
    yield _Trial(f"write to {records.INDEX}", "upload", "DELETE", route, stands_for=writing)
    if cluster.request("GET", path(records.INDEX, "_mapping"), absent=(400, 403, 404)) is None:
        no_shards = {"settings": {"number_of_shards": 0}}
        yield _Trial(f"create {records.INDEX}", "the first upload", "PUT", path(records.INDEX), no_shards)
    if backend != "client":
        no_language = {"script": {"lang": "none", "source": "0"}}
        yield _Trial("read stored scripts", "using a model", "GET", path("_scripts", nothing))
        yield _Trial("store scripts", "upload, promotion", "PUT", path("_scripts", nothing), no_language)
        yield _Trial("delete stored scripts", "deleting a model", "DELETE", path("_scripts", nothing))
        if index:
            route = path(index, "_search", "template")
            yield _Trial("search by template", "using a model", "POST", route, {"id": nothing})
    if backend == "plugin":
        route = path("_ltr", *([cluster.store] if cluster.store else []), "_featureset", nothing, "_createmodel")
        no_model = {"model": {"name": nothing, "model": {"type": "model/linear", "definition": {}}}}
        yield _Trial("list feature stores", "everything", "GET", "/_ltr")
        yield _Trial(
            "write to the feature store", "logging, upload", "POST", route, no_model, stands_for="cluster:admin/ltr/*"
        )
    if backend == "native":
        yield _Trial("manage trained models", "upload", "DELETE", path("_ml", "trained_models", nothing))


def _missing(cluster: Cluster, trial: _Trial) -> str | None:
    try:
        if isinstance(trial.body, bytes):
            cluster.request(trial.method, trial.route, trial.body, content_type=NDJSON)
        else:
            cluster.request(trial.method, trial.route, trial.body)
    except ClusterError as error:
        if error.status in (None, 401):
            raise
        if error.status == 403:
            action, granting = _ACTION.search(str(error)), _GRANTING.search(str(error))
            named = action[1] if action else f"{trial.method} {trial.route}"
            return trial.stands_for or named + (f" (privilege {granting[1]})" if granting else "")
    return None
