"""The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give for an address."""

from dataclasses import dataclass, field
from urllib.parse import unquote

from requests.utils import get_environ_proxies

from ltr_plugin.cluster.access import basic_authorization
from ltr_plugin.cluster.addresses import Address, parse_address
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.redaction import keep_headers_secret


@dataclass(frozen=True)
class Proxy:
    """The login is in `headers` and not in `url`, which libraries repeat in their errors."""

    url: str
    variable: str
    headers: dict[str, str] = field(repr=False)

    def __str__(self) -> str:
        return f"the proxy {self.url} ({self.variable})"


def proxy_for(address: Address) -> Proxy | None:
    """A proxy on another machine is not used for a loopback address, which would be that machine's own."""
    if not (setting := get_environ_proxies(address.origin).get(address.scheme)):
        return None
    variable = f"{address.scheme.upper()}_PROXY"
    try:
        proxy = parse_address(setting.strip())
    except InputError:
        if address.is_loopback:
            return None
        raise InputError(
            f"{variable} is not an HTTP proxy's URL. Write it like http://user:password@proxy:3128, with the password "
            f"percent-encoded. To go without it, add {address.host} to NO_PROXY."
        ) from None
    if address.is_loopback and not proxy.is_loopback:
        return None
    headers = {}
    if proxy.login:
        user, _, password = proxy.login.partition(":")
        headers["Proxy-Authorization"] = basic_authorization(unquote(user), unquote(password))
        keep_headers_secret(headers)
    return Proxy(proxy.origin, variable, headers)
