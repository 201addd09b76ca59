"""Reading `--url`. It may hold a password, so no message repeats it."""

import re
from dataclasses import dataclass, field

import urllib3

from ltr_plugin.core.errors import InputError

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")


@dataclass(frozen=True)
class Address:
    """`origin` is the scheme, host and port as they were written. `login` is what stood before the `@`."""

    origin: str
    scheme: str
    host: str
    port: int
    prefix: str
    is_loopback: bool
    login: str = field(repr=False)

    @property
    def is_secure(self) -> bool:
        return self.scheme == "https"

    def __str__(self) -> str:
        return self.origin + self.prefix


def parse_addresses(urls: str, has_credentials: bool = False) -> list[Address]:
    """Commas part several URLs. One with no scheme is https if credentials would leave this machine."""
    has_login = "@" in urls
    parts = re.split(r",\s*(?=https?://)" if has_login else ",", urls.strip().rstrip(","))
    if has_login and any("@" not in part for part in parts[: max(n for n, part in enumerate(parts) if "@" in part)]):
        raise InputError(
            "Of several URLs, the first must hold the user and password. Or set LTR_USER and LTR_PASSWORD."
        )
    return [parse_address(part.strip(), has_credentials or has_login) for part in parts]


def parse_address(url: str, has_credentials: bool = False) -> Address:
    scheme, _, rest = url.partition("://") if "://" in url else ("", "", url)
    login, _, place = rest.rpartition("@")
    if re.search(r"[/?#]", login):
        raise InputError(
            "The URL has /, ? or # before its @. Percent-encode the password, or set LTR_USER and LTR_PASSWORD."
        )
    try:
        parts = urllib3.util.parse_url(f"//{place}")
    except ValueError:
        parts = None
    if not parts or not parts.host or parts.query or parts.fragment or not re.fullmatch(r"(?i)(https?)?", scheme):
        raise InputError("The cluster's URL is not valid. Write it like http://localhost:9200.")
    is_loopback = bool(_LOOPBACK.fullmatch(parts.host))
    scheme = scheme.lower() or ("https" if has_credentials and not is_loopback else "http")
    port, prefix = parts.port or (443 if scheme == "https" else 80), (parts.path or "").rstrip("/")
    return Address(f"{scheme}://{parts.netloc}", scheme, parts.host.strip("[]"), port, prefix, is_loopback, login)
