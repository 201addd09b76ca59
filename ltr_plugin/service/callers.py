"""Who may call the service."""

import base64
import hmac
from collections.abc import Mapping
from contextlib import suppress

from ltr_plugin.service.refusals import Refusal
from ltr_plugin.service.settings import TOKEN_VARIABLE, Settings, is_loopback

TOKEN_HEADER = "x-ltr-token"
# Without one of these, a search would have more rights than its caller meant it to.
_RUN_AS = {"es-security-runas-user", "opendistro_security_impersonate_as"}


class Callers:
    """Headers are given by their names in lower case."""

    def __init__(self, settings: Settings) -> None:
        self._token, self._passes = settings.token.encode(), settings.pass_credentials
        self._trusts_address = is_loopback(settings.host) and not settings.token

    def refuse_browsers(self, headers: Mapping[str, str]) -> None:
        """Any web page can post to loopback, and one whose own name is made to lead there can read the reply."""
        if "origin" in headers:
            raise Refusal(403, "security_exception", "Web pages may not call this service.")
        host = headers.get("host", "localhost").lower()
        host = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._trusts_address and not is_loopback(host):
            reason = f"Call this service as localhost or 127.0.0.1. Under any other name it needs {TOKEN_VARIABLE}."
            raise Refusal(403, "security_exception", reason)

    def admit(self, headers: Mapping[str, str]) -> str | None:
        """The Authorization header that this caller's searches are to carry, if any."""
        self.refuse_browsers(headers)
        self._require_token(headers)
        if not _RUN_AS.isdisjoint(headers):
            raise Refusal(403, "security_exception", "This service does not search as another user.")
        if not self._passes:
            return None
        authorization = headers.get("authorization", "")
        if not (authorization and authorization.isascii() and authorization.isprintable()):
            raise Refusal(401, "security_exception", "Send your credentials for the cluster.")
        return authorization

    def admit_to_metrics(self, headers: Mapping[str, str], address: str) -> None:
        """Only the cluster can judge a caller's own credentials, so they do not count here."""
        self.refuse_browsers(headers)
        self._require_token(headers)
        if not (self._token or is_loopback(address)):
            raise Refusal(403, "security_exception", f"To read metrics from another machine, set {TOKEN_VARIABLE}.")

    def _require_token(self, headers: Mapping[str, str]) -> None:
        if not self._token:
            return
        given = headers.get(TOKEN_HEADER, "").encode()
        if not (given or self._passes):
            given = _secret_in(headers.get("authorization", ""))
        if not hmac.compare_digest(given, self._token):
            place = "the header X-LTR-Token" if self._passes else "a bearer token, or as the password"
            raise Refusal(401, "security_exception", f"Send the service's token as {place}.")


def _secret_in(authorization: str) -> bytes:
    """Every engine's client can send a password, but not each a bearer token."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(secret).partition(b":")[2]
    return secret.strip().encode()
