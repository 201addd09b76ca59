"""One node's folder, settings and Java command."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import write_json, write_text
from ltr_plugin.local.node import account
from ltr_plugin.local.node.distribution import Distribution
from ltr_plugin.local.node.state import HOST, process_marks, user_home

USUAL_PORTS = "9200-9299"
ANY_FREE_PORT = "0"
DEFAULT_SETTINGS = {
    "cluster.name": "ltr-plugin",
    "transport.port": ANY_FREE_PORT,
    # The watermarks are shares of the whole disk: at 90% full, a laptop could not make an index.
    "cluster.routing.allocation.disk.threshold_enabled": "false",
    # Under the parallel collector, garbage would count as memory in use.
    "indices.breaker.total.use_real_memory": "false",
}
# The LTR plugin counts garbage too, and would refuse every upload until the next full collection. It reads this
# setting only when the cluster's value changes, and never from opensearch.yml.
LTR_SETTINGS = {"ltr.breaker.enabled": "false"}
FIXED_SETTINGS = {"network.host": HOST, "node.portsfile": "true"}
RESERVED_SETTING = re.compile(r"(.+\.(bind_|publish_)?host|node\.portsfile|http\.port|path\.(home|logs))")
# On few cores the parallel collector gets more done than G1. Memory is taken only when needed.
JAVA_OPTIONS = ("-XX:+UseParallelGC", "-XX:-AlwaysPreTouch", "-XX:-HeapDumpOnOutOfMemoryError")
SERVER_JAVA_OPTION = re.compile(r"-Xlog:gc|G1|HeapOccupancy")


def check_heap(heap: str) -> None:
    if not re.fullmatch(r"[1-9]\d*[mg]", heap, re.IGNORECASE):
        raise InputError(f"The heap size '{heap}' is not understood. Write it like 512m or 2g.")


def node_settings(home: Path, port: int | None, extra: Mapping[str, str]) -> dict[str, str]:
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"{port} is not a port. Choose one from 1024 to 65535.")
    for name, value in extra.items():
        if isinstance(value, Mapping):
            raise InputError(f"The setting '{name}' is nested. Give each setting by its full dotted name.")
        if RESERVED_SETTING.fullmatch(name):
            raise InputError(
                f"The setting '{name}' cannot be changed: the local node has no security, so it listens "
                f"on {HOST} only, and it manages its own address and folders."
            )
    # Other homes leave 9200 alone, where their node would be taken for the user's.
    ports = USUAL_PORTS if home == user_home() else ANY_FREE_PORT
    if any(name.startswith(("discovery.", "cluster.initial_")) for name in extra):
        # The first node of a cluster must finish starting before its peers exist.
        discovery = {"discovery.initial_state_timeout": "0s", "discovery.seed_hosts": ""}
    else:
        discovery = {"discovery.type": "single-node"}
    http = {"http.port": ports if port is None else str(port)}
    return {**DEFAULT_SETTINGS, **discovery, **extra, **http, **FIXED_SETTINGS}


def lay_out(distribution: Distribution, folder: Path) -> Path:
    """Make an engine's folder: its own data, config and plugins, and links to the shared code."""
    engine = account.make_reachable(folder)
    account.share_with_engine(engine, writable=False)
    shutil.rmtree(engine / "tmp", ignore_errors=True)
    for name in ("config", "data", "logs", "tmp", "plugins", "extensions"):
        (engine / name).mkdir(exist_ok=True)
        account.share_with_engine(engine / name, writable=name not in ("plugins", "extensions"))
    for name in ("agent", "bin", "lib", "modules"):
        (engine / name).unlink(missing_ok=True)
        if (distribution.files / name).exists():
            (engine / name).symlink_to(distribution.files / name)
    logging = "config/log4j2.properties"
    if not (engine / logging).exists():
        shutil.copyfile(distribution.files / logging, engine / logging)
    return engine


def write_settings(engine: Path, settings: Mapping[str, str]) -> None:
    write_json(engine / "config/opensearch.yml", settings)  # JSON is YAML


def java_command(distribution: Distribution, home: Path, engine: Path, heap: str) -> list[str]:
    """The engine's own options for this version, less those that suit a server."""
    own = (distribution.files / "config/jvm.options").read_text().splitlines()
    kept = [line for line in own if not SERVER_JAVA_OPTION.search(line)]
    write_text(engine / "config/jvm.options", "\n".join([*kept, *JAVA_OPTIONS, f"-Xms{heap}", f"-Xmx{heap}"]))
    options = distribution.run_tool(
        engine,
        [*distribution.java_arguments(engine), "org.opensearch.tools.launchers.JvmOptionsParser", "config"],
        f"The Java runtime in {distribution.prefix} does not start",
    )
    return [
        str(distribution.java),
        *process_marks(home, distribution.version),
        *options.split(),
        f"-Djava.io.tmpdir={engine / 'tmp'}",
        *distribution.java_arguments(engine),
        "org.opensearch.bootstrap.OpenSearch",
    ]
