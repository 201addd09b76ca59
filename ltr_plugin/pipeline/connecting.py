"""Finding the cluster."""

import os
from pathlib import Path
from typing import Any

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.transport import transport_for

DEFAULT_URL = "http://localhost:9200"


def connect(
    url: Any = None, *, backend: str | None = None, store: str | None = None, ca_cert: Path | None = None
) -> Cluster:
    """A cluster from a URL, an opensearch-py or elasticsearch client, or a Cluster.

    With none, it is LTR_URL, else the local node if it runs, else localhost:9200.
    """
    if isinstance(url, Cluster):
        if backend is None and store is None:
            return url
        return Cluster(url.transport, backend or url.requested_backend, store or url.store, url.pacer)
    if url is None:
        url = os.environ.get("LTR_URL") or _local_node() or DEFAULT_URL
    return Cluster(
        transport_for(url, ca_cert), backend or os.environ.get("LTR_BACKEND"), store or os.environ.get("LTR_STORE")
    )


def _local_node() -> str | None:
    from ltr_plugin import node

    return node.running_url()
