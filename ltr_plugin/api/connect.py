"""Finding the cluster, and the settings for reaching it."""

import math
import os
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ltr_plugin.backends import HOOKS
from ltr_plugin.cluster.access import Access
from ltr_plugin.cluster.addresses import Address
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.engine import NO_SERVERLESS
from ltr_plugin.cluster.pacing import RETRY_SECONDS, Pacer
from ltr_plugin.cluster.transport import Transport
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.files import PathLike

if TYPE_CHECKING:
    from elasticsearch import Elasticsearch
    from opensearchpy import OpenSearch

    from ltr_plugin.api.arguments.types import ClusterLike

DEFAULT_URL = "http://localhost:9200"
READ_SECONDS = 120.0
_OWN, _TO = "LTR_", "LTR_TO_"
_SERVERLESS_HOST = re.compile(r"(?i)\.aoss\.(amazonaws\.com|[\w-]+\.on\.aws)\b")
_STORE_NAME = re.compile(r"(?!(features?|feature_sets?|models?)$)[a-z0-9][a-z0-9_.-]{0,200}")


class ConnectionSettings(TypedDict, total=False):
    """The keyword arguments of `connect`. Each that is left out is read from its LTR_ variable."""

    backend: str | None
    store: str | None
    user: str | None
    password: str | None
    api_key: str | None
    token: str | None
    aws_region: str | None
    ca_cert: PathLike | None
    client_cert: PathLike | None
    client_key: PathLike | None
    insecure: bool | None
    rate_limit: float | None
    retry_seconds: float | None
    timeout_seconds: float | None


def connect(
    url: "str | Sequence[str] | Cluster | Callable[[], Cluster] | OpenSearch | Elasticsearch | None" = None,
    *,
    ask: Callable[[str], str | None] = lambda question: None,
    **settings: Unpack[ConnectionSettings],
) -> Cluster:
    """A cluster from one or more URLs, an opensearch-py or elasticsearch client, or a Cluster.

    With none, it is LTR_URL, else the local node if it runs, else localhost:9200. `ConnectionSettings` lists the
    settings. A client or a Cluster keeps its own credentials, TLS and proxy. `ask` is asked for a missing password.
    """
    return _connect(url, ask, settings, _OWN)


def connect_destination(
    url: "ClusterLike", *, ask: Callable[[str], str | None] = lambda question: None, backend: str | None = None
) -> Cluster:
    """A second cluster. Its credentials, TLS, back end and store are read from LTR_TO_ variables, and no others."""
    if not (url.strip() if isinstance(url, str) else url):
        raise InputError("Name the destination with --to.")
    return _connect(url, lambda question: ask(question.replace("cluster", "destination")), {"backend": backend}, _TO)


def _connect(
    url: "ClusterLike", ask: Callable[[str], str | None], settings: ConnectionSettings, prefix: str
) -> Cluster:
    if unknown := settings.keys() - ConnectionSettings.__annotations__.keys():
        raise TypeError(f"connect() got an unexpected keyword argument '{min(unknown)}'")
    if callable(url) and not isinstance(url, type):  # the command line connects only once it has to
        url = url()
    if isinstance(url, Cluster):
        return _adjusted(url, settings)
    read_seconds = _amount("timeout_seconds", settings.get("timeout_seconds")) or READ_SECONDS
    transport = _transport(_setting("url", url), _access(settings, ask, prefix), read_seconds)
    if _SERVERLESS_HOST.search(transport.label):
        raise UnsupportedError(f"Cannot use {transport.label}: {NO_SERVERLESS}")
    backend, store = (_setting(name, settings.get(name), prefix) for name in ("backend", "store"))
    return Cluster(
        transport, backend, _store(store), _pacer(settings.get("retry_seconds"), settings.get("rate_limit")), HOOKS
    )


def _adjusted(cluster: Cluster, settings: ConnectionSettings) -> Cluster:
    """The same connection, with another back end, store or pace if one is given."""
    backend, store = settings.get("backend"), settings.get("store")
    seconds, rate, pacer = settings.get("retry_seconds"), settings.get("rate_limit"), cluster.pacer
    if rate is not None or seconds is not None:
        pacer = _pacer(pacer.retry_seconds if seconds is None else seconds, rate or pacer.rate)
    elif backend is None and store is None:
        return cluster
    backend, store = backend or cluster.requested_backend, _store(store or cluster.store)
    return Cluster(cluster.transport, backend, store, pacer, HOOKS)


def _transport(target: object, access: Access, read_seconds: float) -> Transport:
    from ltr_plugin.cluster.clients.choice import UrlTransport, client_transport  # work on files needs no requests

    if not target:
        return UrlTransport(_local_node() or DEFAULT_URL, access, read_seconds, is_direct=lambda address: True)
    if isinstance(target, list | tuple) and all(isinstance(each, str) for each in target):
        target = ",".join(target)
    if isinstance(target, str):
        return UrlTransport(target, access, read_seconds, is_direct=_is_local_node)
    return client_transport(target)


def _access(settings: ConnectionSettings, ask: Callable[[str], str | None], prefix: str) -> Access:
    """A way of signing in that is given hides those of the environment."""
    setting = partial(_setting, prefix=prefix)
    given: dict[str, Any] = {name: settings.get(name) for name in ("user", "api_key", "token", "aws_region")}
    if not any(given.values()):
        given = {name: setting(name) for name in given}
    given |= {name: _path(setting(name, settings.get(name))) for name in ("ca_cert", "client_cert", "client_key")}
    return Access(
        **given,
        password=setting("password", settings.get("password")),
        aws_service=setting("aws_service") or "es",
        client_key_password=setting("client_key_password"),
        insecure=str(setting("insecure", settings.get("insecure"))).lower() in ("1", "true", "yes", "on"),
        ask=cache(ask),
        variables=prefix,
    )


def _setting(name: str, given: object = None, prefix: str = _OWN) -> Any:
    return (os.environ.get(prefix + name.upper()) or None) if given is None else given


def _path(text: PathLike | None) -> Path | None:
    return Path(text).expanduser() if text else None


def _amount(name: str, given: float | None) -> float | None:
    if (value := _setting(name, given)) is None:
        return None
    try:
        if 0 <= float(value) < math.inf:
            return float(value)
    except ValueError:
        pass
    raise InputError(f"The setting {name} (LTR_{name.upper()}) must be a number from 0 up, not '{value}'.")


def _pacer(retry_seconds: float | None, rate_limit: float | None) -> Pacer:
    seconds = _amount("retry_seconds", retry_seconds)
    return Pacer(RETRY_SECONDS if seconds is None else seconds, _amount("rate_limit", rate_limit) or None)


def _store(name: str | None) -> str | None:
    if not name or name == "_default_":
        return None
    if not _STORE_NAME.fullmatch(name):
        raise InputError(
            f"'{name}' cannot name a feature store. Use lower-case letters, digits, dots, dashes and underscores, "
            "and not feature, feature_set or model."
        )
    return name


def _is_local_node(address: Address) -> bool:
    return address.is_loopback and (_local_node() or "").endswith(f":{address.port}")


def _local_node() -> str | None:
    from ltr_plugin.local import node

    return node.running_url()
