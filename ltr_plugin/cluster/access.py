"""Who we are to a cluster, and how its certificate is checked. No secret here reaches a repr or a message."""

import base64
import ssl
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

from urllib3.exceptions import InsecureRequestWarning

from ltr_plugin.core.errors import InputError, import_extra
from ltr_plugin.core.progress import log
from ltr_plugin.core.redaction import keep_headers_secret, keep_secret, redacted


@dataclass(frozen=True)
class Access:
    """`ask` is given a question and returns a secret that is needed and missing, or None.

    `variables` is how the names of the environment's settings begin, for messages.
    """

    user: str | None = None
    password: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    aws_region: str | None = None
    aws_service: str = "es"
    ca_cert: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    client_key_password: str | None = field(default=None, repr=False)
    insecure: bool = False
    ask: Callable[[str], str | None] = field(default=lambda question: None, repr=False)
    variables: str = "LTR_"

    def __post_init__(self) -> None:
        keep_secret(self.password, self.api_key, self.token, self.client_key_password)
        keep_secret((self.user or "").partition(":")[2])  # as curl takes it

    @property
    def method(self) -> str | None:
        """The one way of signing in that is set."""
        ways = {
            "a user (LTR_USER or the URL)": self.user,
            "an API key (LTR_API_KEY)": self.api_key,
            "a bearer token (LTR_TOKEN)": self.token,
            "AWS signing (LTR_AWS_REGION)": self.aws_region,
        }
        given = [way for way, value in ways.items() if value]
        if len(given) > 1:
            raise InputError(f"Both {given[0]} and {given[1]} are set. Keep one.".replace("LTR_", self.variables))
        return given[0].partition(" (")[0] if given else None

    @property
    def has_credentials(self) -> bool:
        return bool(self.user or self.api_key or self.token or self.aws_region or self.client_cert)

    def with_login(self, login: str) -> "Access":
        """The `user:password` of a URL wins over the environment's credentials."""
        user, colon, password = login.partition(":")
        user = unquote(user)
        known = unquote(password) if colon else self.password if self.user in (None, user) else None
        return replace(self, user=user, password=known, api_key=None, token=None, aws_region=None)

    def headers(self) -> dict[str, str]:
        """Those that are the same for every request."""
        headers = {"authorization": self._authorization()} if self.method and not self.aws_region else {}
        keep_headers_secret(headers)
        return headers

    def _authorization(self) -> str:
        if self.user:
            if (password := self.password or self.ask("Password for the cluster: ")) is None:
                raise InputError(
                    f"A user is given, but no password. Set {self.variables}PASSWORD, or run in a terminal to type it."
                )
            return basic_authorization(self.user, password)
        scheme, variable = ("ApiKey", "API_KEY") if self.api_key else ("Bearer", "TOKEN")
        secret = str(self.api_key or self.token).strip().removeprefix(f"{scheme} ")
        _check_fits_header(self.variables + variable, secret)
        return f"{scheme} {_base64(secret) if self.api_key and ':' in secret else secret}"

    def tls(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_cert)
        except OSError as error:
            raise InputError(
                f"Cannot read a PEM certificate authority from {self.ca_cert}: {error.strerror}."
            ) from None
        # Python 3.13's strict checks refuse the authorities that the engines' own tools make.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.insecure:
            log.warning("The cluster's certificate is not checked. Give --ca-cert in place of --insecure.")
            warnings.filterwarnings("ignore", category=InsecureRequestWarning)
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.client_key and not self.client_cert:
            raise InputError("--client-key needs --client-cert.")
        if self.client_cert:
            try:
                context.load_cert_chain(self.client_cert, self.client_key, self._key_password)
            except OSError as error:
                raise InputError(
                    f"Cannot load the client certificate {self.client_cert} with the key in "
                    f"{self.client_key or 'that file'}: {error.strerror}. Both must be PEM, and an encrypted key "
                    "needs LTR_CLIENT_KEY_PASSWORD."
                ) from None
        return context

    def _key_password(self) -> str:
        return self.client_key_password or self.ask("Password for the client key: ") or ""


class AwsCredentials:
    """Found as AWS's own tools find them. opensearch-py's signer asks for them at each request, as they may rotate."""

    def __init__(self, region: str, service: str) -> None:
        self.region, self.service = region, service
        self._session = import_extra("botocore.session", "aws").get_session()
        self.get_frozen_credentials()

    def get_frozen_credentials(self) -> object:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            if found := self._session.get_credentials():
                frozen = found.get_frozen_credentials()
                keep_secret(frozen.access_key, frozen.secret_key, frozen.token)
                _check_fits_header("An AWS credential", f"{frozen.access_key}{frozen.token}")
                return frozen
            problem = "none were found"
        except (BotoCoreError, ClientError) as error:
            problem = redacted(str(error))
        raise InputError(f"Signing for AWS needs credentials: {problem}. Set AWS_PROFILE or AWS_ACCESS_KEY_ID.")


def basic_authorization(user: str, password: str) -> str:
    return f"Basic {_base64(f'{user}:{password}')}"


def _check_fits_header(name: str, secret: str) -> None:
    if not (secret.isascii() and secret.isprintable()):
        raise InputError(f"{name} holds a line break or another character that no header can. Set it again.")


def _base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()
