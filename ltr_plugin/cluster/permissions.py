"""Finding out what this user may do, by requests that change nothing.

An engine checks the permission before it looks at a request, so each write here names something that does not
exist or is not valid. Any answer but 403 means that the permission is there.
"""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from ltr_plugin.cluster import records, replies
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.refusals import is_from_opensearch, permission_in
from ltr_plugin.core.errors import BarredRouteError, ClusterError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import Json

NOTHING = f"ltr-plugin-doctor-{uuid.uuid4().hex}"
# The first makes no index, and the others match no document.
_NEVER_WRITTEN = {"require_alias": "true", "if_seq_no": str(2**62), "if_primary_term": str(2**62)}


@dataclass(frozen=True)
class Permission:
    """`missing` is what to ask for, in the engine's words; None if the user has it."""

    action: str
    needed_for: str
    required: bool
    missing: str | None


@dataclass(frozen=True)
class Trial:
    """A list as `body` is sent line by line. `stands_for` is what to ask for, if that is more than a refusal names."""

    action: str
    needed_for: str
    method: str
    route: str
    body: Json = None
    params: Mapping[str, str] | None = None
    required: bool = True
    stands_for: str | None = None


def permissions(cluster: Cluster, index: str | None, further: Iterable[Trial]) -> list[Permission]:
    trials = [
        Trial("see the version", "noticing an upgrade", "GET", "/_nodes/_local/_none", required=False),
        *(_on_index(index) if index else ()),
        *_on_records(cluster, index),
        *further,
    ]
    return [Permission(each.action, each.needed_for, each.required, _missing(cluster, each)) for each in trials]


def _on_index(index: str) -> Iterator[Trial]:
    yield Trial(f"read the mapping of {index}", "all but searching", "GET", path(index))
    yield Trial(f"search {index}", "everything", "POST", path(index, "_search"), {"size": 0})
    yield Trial(f"see the statistics of {index}", "reusing logged values", "GET", path(index, "_stats"), required=False)
    route, text = path(index, "_analyze"), {"text": "a"}
    yield Trial(f"analyze text on {index}", "counting a query's tokens", "POST", route, text, required=False)
    yield Trial(
        "scroll", "reading clicks from an index", "POST", "/_search/scroll", {"scroll_id": NOTHING}, required=False
    )


def _on_records(cluster: Cluster, index: str | None) -> Iterator[Trial]:
    name, record, search = records.INDEX, path(records.INDEX, "_doc", NOTHING), {"size": 0}
    yield Trial("search in batches", "logging, upload", "POST", path(index or name, "_msearch"), [{}, search])
    yield Trial(f"read {name}", "using a model", "GET", record)
    yield Trial(f"search {name}", "upload, listing models", "POST", path(name, "_search"), search)
    yield Trial(f"read the mapping of {name}", "upload", "GET", path(name, "_mapping"))
    writing = "indices:data/write/* (privilege write)"
    yield Trial(f"write to {name}", "upload", "PUT", record, {}, _NEVER_WRITTEN, stands_for=writing)
    yield Trial(f"delete from {name}", "upload", "DELETE", record, stands_for=writing)
    if cluster.engine.name == "OpenSearch":  # it runs even a single write as a bulk request
        deletion = {"delete": {"_id": NOTHING, "if_seq_no": 2**62, "if_primary_term": 2**62}}
        yield Trial("write in bulk", "upload, indexing", "POST", path(name, "_bulk"), [deletion])
    if cluster.request("GET", path(name, "_mapping"), absent=(400, 403, 404)) is None:
        yield Trial(f"create {name}", "the first upload", "PUT", path(name), {"settings": {"number_of_shards": 0}})


def on_scripts(index: str | None) -> Iterator[Trial]:
    route, no_language = path("_scripts", NOTHING), {"script": {"lang": "none", "source": "0"}}
    yield Trial("read stored scripts", "using a model", "GET", route)
    yield Trial("store scripts", "upload, promotion", "PUT", route, no_language)
    yield Trial("delete stored scripts", "deleting a model", "DELETE", route)
    if index:
        search = {"id": NOTHING}
        yield Trial("search by template", "using a model", "POST", path(index, "_search", "template"), search)
        route = path(index, "_msearch", "template")
        yield Trial("search by template in batches", "quicker checks", "POST", route, [{}, search], required=False)


def _missing(cluster: Cluster, trial: Trial) -> str | None:
    try:
        said = _refused_item(cluster, trial)
    except BarredRouteError:
        return f"the route {trial.route}, which the service allows to no user"
    except ClusterError as error:
        if error.status in (None, 401):
            raise
        said = str(error) if error.status == 403 else None
    if said is None:
        return None
    named = permission_in(said) or f"{trial.method} {trial.route}"
    # `privilege` is Elasticsearch's word, and on OpenSearch a write may lack a cluster permission instead.
    if not trial.stands_for or ("privilege" in trial.stands_for and is_from_opensearch(said)):
        return named
    return trial.stands_for


def _refused_item(cluster: Cluster, trial: Trial) -> str | None:
    """Send the trial. A batch is answered with HTTP 200 even when its one item is refused."""
    is_batch = isinstance(trial.body, list)
    body = b"".join(dump_json(line) + b"\n" for line in trial.body) if is_batch else trial.body
    reply = cluster.request(trial.method, trial.route, body, trial.params)
    items = [*reply.get("responses", ()), *(item["delete"] for item in reply.get("items", ()))] if is_batch else []
    return next((replies.reason(item) for item in items if "security_exception" in replies.error_types(item)), None)
