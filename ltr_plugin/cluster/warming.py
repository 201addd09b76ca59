"""Compiling a search template, and the scripts that it calls, before applications need them.

Storing a script caches nothing. Each node compiles on first use, from a small allowance, and caches by the source's
exact text. So searches with that text leave nothing to compile for a stored template that is then given it.
"""

from collections.abc import Mapping, Sequence

from ltr_plugin.cluster import scripts
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.dated_ids import dated_id
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.json_types import JsonMapping

# A preference picks one copy of each shard by its hash. This many for each copy miss one about once in 100,000 times.
_PREFERENCES_A_COPY = 12
TRIAL_PREFIX = "ltr-plugin-warming-"


def warm(cluster: Cluster, index: Index, source: str, requests: Sequence[JsonMapping]) -> None:
    """Search with the template's text, with each of `requests` as its parameters. A spent allowance is waited for."""
    try:
        _search(cluster, index, {"source": source}, requests)
    except ClusterError as error:
        if "cannot execute [inline] scripts" not in str(error):
            raise
        trial_id = dated_id(TRIAL_PREFIX)
        try:
            scripts.put_template(cluster, trial_id, source)
            _search(cluster, index, {"id": trial_id}, requests)
        finally:
            scripts.delete(cluster, trial_id)


def compile_stored(cluster: Cluster, index: str, template_id: str, request: JsonMapping) -> None:
    """Wait until a stored template is compiled. Json other fault is left for the searches that follow to name."""
    try:
        _on_named_nodes(cluster, index, Search({"id": template_id, "params": request}))
    except ClusterError as error:
        if error.status is None:
            raise


def _on_named_nodes(cluster: Cluster, index: str, search: Search) -> None:
    """Requests go to them in turn. Each is sent alone, since a batch hides that the allowance is spent."""
    for _ in cluster.transport.label.split(","):
        cluster.search(index, search, template=True)


def _search(cluster: Cluster, index: Index, template: Mapping[str, str], requests: Sequence[JsonMapping]) -> None:
    """The node that takes a request compiles the template, and each node with a shard compiles the scripts."""
    copies = 1 + max(int(member["settings"].get("index.number_of_replicas", 0)) for member in index.members.values())
    preferences = [f"warming-{n}" for n in range(_PREFERENCES_A_COPY * copies if copies > 1 else 1)]
    searches = [Search({**template, "params": each}, preference) for each in requests for preference in preferences]
    _on_named_nodes(cluster, index.name, searches[0])
    cluster.msearch(index.name, searches, template=True)
    # Applications may call nodes that we do not. A phrase suggester makes each node with a shard compile its
    # `collate` template, and with no text it never runs it.
    suggester = {"text": "", "phrase": {"field": "_id", "collate": {"query": template}}}
    try:
        cluster.msearch(index.name, [Search({"size": 0, "suggest": {"-": suggester}}, each) for each in preferences])
    except ClusterError as error:
        if error.status != 400:
            raise
