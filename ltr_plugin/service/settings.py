"""How a service is set up."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from ipaddress import ip_address
from pathlib import Path

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.serving.versions import parse_reference

TOKEN_VARIABLE = "LTR_SERVE_TOKEN"
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Settings:
    """Each worker gets a copy, and calls `connect` for itself. With no `names`, it serves every name."""

    connect: partial[Cluster] = field(repr=False)
    host: str
    port: int
    workers: int
    names: Sequence[str] | None
    deadline_ms: int
    timeout_seconds: float
    pass_credentials: bool
    tls_cert: Path | None
    tls_key: Path | None
    token: str = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip(), repr=False)

    def __post_init__(self) -> None:
        if not (is_loopback(self.host) or self.token or self.pass_credentials):
            raise InputError(
                f"On '{self.host}', other machines could search with this user's rights. Set {TOKEN_VARIABLE} to a "
                "secret that callers must send, or give --pass-credentials to search with each caller's own."
            )
        if self.token and not (len(self.token) >= _SHORTEST_TOKEN and all("!" <= each <= "~" for each in self.token)):
            raise InputError(f"{TOKEN_VARIABLE} needs at least {_SHORTEST_TOKEN} ASCII characters, and no space.")
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert.")
        if versioned := [name for name in self.names or () if parse_reference(name)[1]]:
            raise InputError(f"--name takes a name, and serves all its versions. Leave the version off {versioned[0]}.")


@lru_cache(16)
def is_loopback(host: str) -> bool:
    """No other name is looked up, since whoever owns it decides where it leads."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
