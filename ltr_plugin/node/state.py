"""What runs in a home. Every command asks, so this reads two small files and sends no request."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
import platformdirs
import psutil

from ltr_plugin.core.files import PathLike, write_json

HOST = "127.0.0.1"
PID_FILE = "node.json"
CONSOLE_LOG = "console.log"
# The engine writes its address here once it listens.
PORTS_FILE = "logs/http.ports"


@dataclass(frozen=True)
class NodeStatus:
    """A home's node. `url` is None until it listens."""

    running: bool
    url: str | None
    version: str | None
    pid: int | None
    plugins: tuple[str, ...]
    home: Path
    log: Path

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "plugins": list(self.plugins), "home": str(self.home), "log": str(self.log)}


def user_home() -> Path:
    return (platformdirs.user_data_path("ltr-plugin") / "node").resolve()


def resolve_home(home: PathLike | None) -> Path:
    return Path(home or os.environ.get("LTR_NODE_HOME") or user_home()).expanduser().resolve()


def process_mark(home: Path) -> str:
    """The argument that tells this home's process from any other that later gets the same pid."""
    return f"-Dltr_plugin.home={home}"


def record_process(home: Path, pid: int, version: str) -> None:
    write_json(home / PID_FILE, {"pid": pid, "version": version})


def find_process(home: Path) -> tuple[psutil.Process, str] | None:
    """The home's live process and its version. A stale or broken pid file counts as none."""
    try:
        record = orjson.loads((home / PID_FILE).read_bytes())
        process = psutil.Process(record["pid"])
        return (process, record["version"]) if process_mark(home) in process.cmdline() else None
    except (OSError, ValueError, KeyError, TypeError, psutil.Error):
        return None


def _listening_url(engine: Path) -> str | None:
    try:
        return f"http://{(engine / PORTS_FILE).read_text().split()[0]}"
    except (OSError, IndexError):
        return None


def status(home: PathLike | None = None) -> NodeStatus:
    """Say whether the home's node runs, where, and with which plugins."""
    home = resolve_home(home)
    found = find_process(home)
    if found is None:
        return NodeStatus(False, None, None, None, (), home, home / CONSOLE_LOG)
    process, version = found
    engine = home / version
    plugins = tuple(sorted(plugin.name for plugin in engine.glob("plugins/*/")))
    return NodeStatus(True, _listening_url(engine), version, process.pid, plugins, home, home / CONSOLE_LOG)


def running_url(home: PathLike | None = None) -> str | None:
    """The address of the home's node, or None if it does not run."""
    return status(home).url
