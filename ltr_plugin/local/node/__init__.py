"""A real OpenSearch node on this machine, with no Docker and no Java to install first.

It is the minimal distribution from conda-forge, which has no plugins and reports a version such as 3.5.0-SNAPSHOT.
A home is the folder of one node, with a subfolder for each version's data, config, plugins and logs. Several homes
can run at once. Each start writes `opensearch.yml` and `jvm.options` anew, and leaves other files in `config/` alone.
"""

from ltr_plugin.local.node.distribution import DEFAULT_VERSION, VERSIONS
from ltr_plugin.local.node.lifecycle import DEFAULT_HEAP, start, stop
from ltr_plugin.local.node.state import NodeStatus, running_url, status

__all__ = [
    "DEFAULT_HEAP",
    "DEFAULT_VERSION",
    "VERSIONS",
    "NodeStatus",
    "running_url",
    "start",
    "status",
    "stop",
]
