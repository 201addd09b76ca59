"""What is refused or survived before any engine starts."""

import json
import os
import socket
import subprocess
import sys

import pytest

from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.local import node
from ltr_plugin.local.node import account, distribution, lifecycle
from tests.servers import serving


def test_an_unused_home_has_no_node_and_is_not_made(tmp_path, monkeypatch):
    monkeypatch.setenv("LTR_NODE_HOME", str(tmp_path / "unused"))
    assert node.running_url() is None
    assert node.stop() == node.status()
    assert node.status().home == tmp_path / "unused"
    assert not (tmp_path / "unused").exists()


def test_stop_spares_a_process_that_took_over_the_pid(tmp_path):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        (tmp_path / "node.pid").write_text(str(stranger.pid))
        assert not node.stop(tmp_path).running
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


@pytest.mark.parametrize("text", ["", "x", "-1", "0", "99999999999999"])
def test_a_broken_pid_file_means_no_node(tmp_path, text):
    (tmp_path / "node.pid").write_text(text)
    assert not node.status(tmp_path).running


def test_a_taken_port_that_was_asked_for_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"port {port}: Address already in use"):
            node.start(home=tmp_path, port=port)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"version": "1.0"}, "Choose one of: 3.5.0, 2.19.1"),
        ({"heap": "lots"}, "512m or 2g"),
        ({"port": 70000}, "not a port"),
        ({"plugins": ["missing.zip"]}, "Cannot read missing.zip"),
        ({"plugins": [__file__]}, "is not a zip"),
        ({"settings": {"network.host": "_local_"}}, "127.0.0.1 only"),
        ({"settings": {"http.bind_host": "_local_"}}, "127.0.0.1 only"),
        ({"settings": {"http": {"host": "_local_"}}}, "dotted name"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_made(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        node.start(home=tmp_path / "home", **arguments)
    assert not (tmp_path / "home").exists()


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LtrError, match="file/home: Not a directory"):
        node.start(home=tmp_path / "file/home")


@pytest.mark.slow
def test_an_interrupted_install_is_done_again(tmp_path, monkeypatch):
    distribution.install("3.5.0")
    (tmp_path / "packages").symlink_to(distribution.cache_folder() / "packages")
    monkeypatch.setenv("LTR_NODE_CACHE", str(tmp_path))
    torn = tmp_path / "opensearch-3.5.0/libexec/opensearch/lib/torn.jar"
    torn.parent.mkdir(parents=True)
    torn.touch()

    installed = distribution.install("3.5.0")

    assert not torn.exists()
    assert "21." in installed.run_tool(tmp_path, ["--version"], "Java does not start")


@pytest.mark.skipif(not account.is_root(), reason="only root hands the engine to another user")
def test_root_links_a_closed_home_and_frees_only_deleted_temporary_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(account, "ROOT_NODES", tmp_path / "nodes")
    monkeypatch.setattr(account.tempfile, "tempdir", os.fspath(tmp_path / "temporary"))
    tmp_path.chmod(0o700)
    (tmp_path / "temporary").mkdir()
    kept, deleted, moved = (tmp_path / name for name in ("temporary/kept", "temporary/deleted", "moved"))
    real = {link: account.make_reachable(link) for link in (kept, deleted, moved)}
    deleted.unlink()
    moved.rename(tmp_path / "elsewhere")

    new = account.make_reachable(tmp_path / "new")

    assert set((tmp_path / "nodes").iterdir()) == {real[kept], real[moved], new}
    assert account.make_reachable(tmp_path / "elsewhere") == real[moved]


@pytest.mark.skipif(not account.is_root(), reason="only root hands the engine to another user")
def test_root_is_told_of_a_cache_that_the_engine_cannot_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("LTR_NODE_CACHE", str(tmp_path))
    tmp_path.chmod(0o700)
    with pytest.raises(InputError, match="cannot reach.*LTR_NODE_CACHE"):
        node.start(home=tmp_path / "home")


def test_asking_for_the_url_loads_no_installer():
    code = "import sys; from ltr_plugin import node; print({'rattler', 'filelock', 'asyncio'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("plugins", [(), ("opensearch-ltr",)])
def test_the_ltr_plugins_breaker_is_turned_off_through_the_cluster(plugins, tmp_path):
    sent = []
    with serving(lambda request: sent.append(request) or (200, {})) as url:
        lifecycle._make_ready(node.NodeStatus(True, url, "3.5.0", 1, plugins, tmp_path, tmp_path / "log"))
    changes = [json.loads(request.body) for request in sent if request.method == "PUT"]
    assert changes == [{"transient": {"ltr.breaker.enabled": "false"}}] * len(plugins)
