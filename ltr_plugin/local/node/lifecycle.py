"""Starting and stopping a home's node."""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ltr_plugin.core.errors import InputError, LtrError, choose
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.progress import log, task
from ltr_plugin.local.node import account, configuration, distribution, state
from ltr_plugin.local.node import plugins as plugin_folder
from ltr_plugin.local.node.state import NodeStatus, status

DEFAULT_HEAP = "1g"
START_SECONDS = 300
RECOVERY_SECONDS = 60
STOP_SECONDS = 60
POLL_SECONDS = 0.05


def start(
    version: str | None = None,
    plugins: Sequence[PathLike] = (),
    *,
    home: PathLike | None = None,
    port: int | None = None,
    heap: str = DEFAULT_HEAP,
    settings: Mapping[str, str] | None = None,
) -> NodeStatus:
    """Install OpenSearch if need be, start it in the background, and return once it serves.

    A node that already runs in `home` is returned, unless it has another version, plugins or port
    than those asked for. `plugins` replaces the home's plugins; without it, the home keeps them.
    A plugin is a zip file, its URL or its Maven coordinates, and must be built for the engine's exact version.
    To remove all plugins, stop the node and delete `plugins/` from the version's folder.

    `settings` are the engine's own. To form a cluster, give each home the same `discovery.seed_hosts` and
    `cluster.initial_cluster_manager_nodes`, and give the first home that `node.name` and `transport.port`.
    """
    if os.name != "posix":
        raise LtrError("The local node needs Linux or macOS. On Windows, use WSL or a cluster of your own.")
    if version is not None:
        choose(dict.fromkeys(distribution.VERSIONS), version, "OpenSearch version")
    configuration.check_heap(heap)
    home = state.resolve_home(home)
    all_settings = configuration.node_settings(home, port, settings or {})
    wanted = [plugin_folder.locate(plugin) for plugin in plugins]
    with _locked(home):
        state.recover_pid_file(home)
        if pid := status(home).pid:
            node = _wait_until_listening(home, pid)
            _check_same(node, version, wanted, port)
            return node
        _check_free(port)
        _check_cache()
        version = version or distribution.DEFAULT_VERSION
        with account.readable_by_engine():
            installed = distribution.install(version)
            engine = configuration.lay_out(installed, home / version)
            command = configuration.java_command(installed, home, engine, heap)
        with plugin_folder.installed(installed, engine, wanted), task(f"Starting OpenSearch {version}"):
            with account.readable_by_engine():
                configuration.write_settings(engine, all_settings)
            process = _spawn(command, home, engine)
            try:
                state.record_process(home, process.pid)
                node = _wait_until_listening(home, process.pid)
                if all_settings.get("discovery.type") == "single-node":
                    _make_ready(node)
            except BaseException:
                process.kill()
                process.wait()
                raise
        return node


def stop(home: PathLike | None = None) -> NodeStatus:
    """End the home's node, and no other process. Its data stays."""
    home = state.resolve_home(home)
    state.recover_pid_file(home)
    if pid := status(home).pid:
        try:
            with task("Stopping OpenSearch"), suppress(psutil.NoSuchProcess):
                process = psutil.Process(pid)
                process.terminate()
                if not _ends(pid):
                    log.warning("The node did not stop in %d s, so it was killed.", STOP_SECONDS)
                    process.kill()
                    _ends(pid)
        except psutil.AccessDenied:
            raise LtrError(f"The node in {home} (pid {pid}) belongs to another user.") from None
    return status(home)


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    from filelock import FileLock

    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(home / "start.lock"):
            yield
    except OSError as error:
        raise LtrError(
            f"Cannot start the node: {error.filename or home}: {error.strerror or error}. LTR_NODE_HOME "
            "and LTR_NODE_CACHE choose the folders for its data and its installation."
        ) from error


def _check_same(
    node: NodeStatus, version: str | None, plugins: Sequence[plugin_folder.Plugin], port: int | None
) -> None:
    if version not in (None, node.version):
        difference = f"version {node.version}, not {version}"
    elif not plugin_folder.are_installed(node.home / str(node.version), plugins):
        difference = f"other plugins ({', '.join(node.plugins) or 'none'})"
    elif port and node.url != f"http://{state.HOST}:{port}":
        difference = f"another port than {port}"
    else:
        return
    raise InputError(
        f"A node already runs at {node.url} with {difference}. Run `ltr-plugin node stop` first, "
        "or set LTR_NODE_HOME to another folder to run both."
    )


def _check_free(port: int | None) -> None:
    try:
        socket.create_server((state.HOST, port or 0)).close()
    except OSError as error:
        raise InputError(
            f"The node cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another port, or give none and a free one is taken."
        ) from error


def _check_cache() -> None:
    cache = distribution.cache_folder()
    if account.is_closed_to_engine(cache / "any"):
        raise InputError(
            f"OpenSearch does not run as root, and the user '{account.ENGINE_USER}' cannot reach {cache}. "
            "Set LTR_NODE_CACHE to a folder that all users can read."
        )


def _spawn(command: list[str], home: Path, engine: Path) -> subprocess.Popen[bytes]:
    (engine / state.PORTS_FILE).unlink(missing_ok=True)
    with (home / state.CONSOLE_LOG).open("wb") as console:
        process = subprocess.Popen(
            command,
            cwd=engine,
            # The caller's environment may hold credentials, and Java options meant for other programs.
            env={"PATH": os.defpath, "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            start_new_session=True,
            **account.engine_credentials(),
        )
    # Reaps the node if it ends while the caller still runs.
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def _wait_until_listening(home: Path, pid: int) -> NodeStatus:
    deadline = time.monotonic() + START_SECONDS
    while (node := status(home)).url is None:
        if not _is_alive(pid):
            cause = distribution.failure_cause(node.log.read_text(errors="replace"))
            raise LtrError(f"OpenSearch stopped while starting: {cause} Its log is {node.log}.")
        if time.monotonic() > deadline:
            raise LtrError(f"OpenSearch did not start in {START_SECONDS} s. Its log is {node.log}.")
        time.sleep(POLL_SECONDS)
    return node


def _make_ready(node: NodeStatus) -> None:
    """Wait for the indices of earlier starts, which recover after the port opens, and give the plugin its settings."""
    import requests

    health = f"{node.url}/_cluster/health?wait_for_status=yellow&timeout={RECOVERY_SECONDS}s"
    try:
        with requests.Session() as session:
            session.trust_env = False  # no proxy, and no login from .netrc
            if session.get(health, timeout=START_SECONDS).status_code == 408:
                log.warning("Some of the node's indices are not ready. Its log is %s.", node.log)
            if "opensearch-ltr" in node.plugins:
                settings = {"transient": configuration.LTR_SETTINGS}
                session.put(f"{node.url}/_cluster/settings", json=settings, timeout=START_SECONDS).raise_for_status()
    except requests.RequestException as error:
        raise LtrError(f"OpenSearch does not answer at {node.url}: {error}. Its log is {node.log}.") from error


def _is_alive(pid: int) -> bool:
    """In a container with no init, a process that has ended stays behind as a zombie."""
    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def _ends(pid: int) -> bool:
    deadline = time.monotonic() + STOP_SECONDS
    while _is_alive(pid):
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True
