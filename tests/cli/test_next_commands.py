from contextvars import Context
from pathlib import Path

from ltr_plugin.cli.command import _connect, ask
from ltr_plugin.cli.next_commands import on_cluster


def test_a_suggested_command_repeats_the_typed_connection_but_no_secret(monkeypatch):
    monkeypatch.setenv("LTR_STORE", "mine")

    def suggested():
        _connect(ask, url="http://ann:hush@127.0.0.1:1", insecure=True, store="mine", backend=None)
        return on_cluster("run", "--config", Path("my runs/ranker.yaml"))

    connection = "--url http://127.0.0.1:1 --insecure"
    assert Context().run(suggested) == f"ltr-plugin run --config 'my runs/ranker.yaml' {connection}"
