"""An OpenAI-compatible chat endpoint. It gets its own key and no other credential, and nothing else gets its key."""

import os
import random
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import orjson
import requests
from requests.utils import get_environ_proxies
from urllib3.exceptions import InvalidHeader, NewConnectionError
from urllib3.util import Retry

from ltr_plugin.cluster.addresses import Address, parse_address
from ltr_plugin.cluster.clients.logs import masked_logs
from ltr_plugin.cluster.clients.proxies import proxy_for
from ltr_plugin.cluster.pacing import this_thread
from ltr_plugin.cluster.replies import safe_text
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.core.redaction import keep_secret

KEY_VARIABLE = "LTR_ENDPOINT_KEY"
MAX_CONCURRENCY = 64
PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 30.0)
_LONGEST_PAUSE = 120
_TIMEOUTS = (10, 300)
_ROUTE = "/chat/completions"
_REPLY_TOKENS = 2048  # a model that reasons needs room before its grade
_MAX_REPLY_BYTES = 2**20
_REFUSED, _PASSING = (400, 413, 422), (0, 408, 409, 429, 500, 502, 503, 504, 529)
# Endpoints differ in which of these they take, and name the one that they refuse.
_SETTINGS = {
    "response_format": "response.format|schema",
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_completion_tokens",
}


@dataclass(frozen=True)
class Reply:
    """With `refused`, the text is the endpoint's reason for not answering this one request."""

    text: str
    tokens: int | None = None
    refused: bool = False


@dataclass(frozen=True)
class _Response:
    """The status is 0 if none came."""

    status: int
    text: str
    wait: float = 0


class ChatEndpoint:
    """Threads may share it. `schema` is that of the JSON to reply with, which the endpoint enforces if it can."""

    def __init__(self, url: str, model: str, schema: JsonObject) -> None:
        self.address, self.model = _address(url), model
        self.url = self.address.origin + (self.address.prefix or "/v1").removesuffix(_ROUTE) + _ROUTE
        shape = {"type": "json_schema", "json_schema": {"name": "grade", "strict": True, "schema": schema}}
        self._settings: JsonObject = {"temperature": 0, "max_tokens": _REPLY_TOKENS, "response_format": shape}
        self._session, self._answers, self._reached = _session(self.address), 0, False

    def close(self) -> None:
        self._session.close()

    def ask(self, messages: Sequence[JsonObject]) -> Reply:
        pauses, answers_before = list(PAUSES), self._answers
        while True:
            settings = dict(self._settings)
            response = self._post({"model": self.model, "messages": messages, **settings})
            if response.status == 200:
                self._answers += 1
                return self._reply(response.text)
            if response.status in _REFUSED:
                if self._drop_named(settings, response.text):
                    continue
                return Reply(f"HTTP {response.status}: {response.text}", refused=True)
            if response.status == 500 and not pauses and self._answers > answers_before:
                return Reply(f"HTTP 500: {response.text}", refused=True)  # it fails on this request alone
            passing = response.status in _PASSING and "insufficient_quota" not in response.text
            if not (passing and pauses and self._reached and response.wait <= _LONGEST_PAUSE):
                raise LtrError(self._failure(response))
            if this_thread.stop.wait(max(response.wait, pauses.pop(0) * random.uniform(0.5, 1))):
                raise LtrError("The work was stopped.")

    def _post(self, body: JsonObject) -> _Response:
        data = b""
        try:
            with (
                masked_logs,
                self._session.post(self.url, json=body, timeout=_TIMEOUTS, allow_redirects=False, stream=True) as got,
            ):
                self._reached = True
                for part in got.iter_content(2**16):
                    if len(data := data + part) > _MAX_REPLY_BYTES:
                        return _Response(413, "The reply is longer than the limit of 1 MB.")
        except OSError as error:  # which those of requests are
            cause = getattr(error.args[0], "reason", error.args[0]) if error.args else error
            self._reached |= not isinstance(cause, NewConnectionError) and not isinstance(
                error, requests.exceptions.SSLError | requests.exceptions.ProxyError
            )
            return _Response(0, str(cause))
        wait = 0.0
        with suppress(InvalidHeader):
            wait = Retry().parse_retry_after(got.headers.get("Retry-After", "0"))
        return _Response(
            got.status_code, got.headers["Location"] if got.is_redirect else data.decode(errors="replace"), wait
        )

    def _reply(self, body: str) -> Reply:
        try:
            data = orjson.loads(body)
            choice, tokens = data["choices"][0], (data.get("usage") or {}).get("total_tokens")
            content = choice["message"].get("content") or ""
            text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        except (ValueError, LookupError, TypeError, AttributeError):
            return Reply(f"This is no chat completion: {body}", refused=True)
        if choice.get("finish_reason") == "length":
            text = text.rpartition("\n")[0]  # its last line was cut short
        return Reply(text, tokens if isinstance(tokens, int) else None)

    def _drop_named(self, sent: JsonObject, refusal: str) -> bool:
        name = next((name for name in sent if re.search(_SETTINGS[name], refusal)), None)
        if name and self._settings.pop(name, None) and name == "max_tokens":
            self._settings["max_completion_tokens"] = _REPLY_TOKENS
        return bool(name)

    def _failure(self, response: _Response) -> str:
        said, status = quoted(response.text), response.status
        if not status:
            return f"No reply from {self.url}: {said}"
        if 300 <= status < 400:
            return f"{self.url} redirects to {said}, which is not followed. If you trust that, name it as --endpoint."
        hint = f" It asks to wait {response.wait:,.0f} seconds." if response.wait else ""
        if status in (401, 403):
            hint = f" The key is read from {KEY_VARIABLE}."
        elif status in (404, 405):
            hint = " Check --model, and --endpoint, which mostly ends in /v1."
        return f"{self.url} answered HTTP {status}: {said}{hint}"


def quoted(said: str) -> str:
    """What an endpoint said, short and without credentials."""
    return repr(" ".join(safe_text(said).split())[:300])


def _address(url: str) -> Address:
    """The URL may hold a secret, so no message repeats it."""
    if not re.search(r"[@?#\\]", url):
        with suppress(InputError):
            return parse_address(url.strip(), has_credentials=True)
    raise InputError(
        f"--endpoint must look like http://localhost:8080/v1, with no password and no ? part. Set {KEY_VARIABLE} "
        "to the key."
    )


def _key(address: Address) -> str:
    """OpenAI's own variable is for OpenAI alone."""
    is_openai = address.is_secure and address.host == "api.openai.com"
    key = (os.environ.get(KEY_VARIABLE) or os.environ.get("OPENAI_API_KEY", "") * is_openai).strip()
    keep_secret(key)
    if not re.fullmatch(r"[!-~]*", key):
        raise InputError(f"The key has a space or a character that no key has. Set {KEY_VARIABLE} to the key alone.")
    if key and not (address.is_secure or address.is_loopback):
        log.warning(f"The key goes to {address.origin} unencrypted. Use https if the endpoint has it.")
    return key


def _session(address: Address) -> requests.Session:
    session = requests.Session()
    session.trust_env = False  # or a login in ~/.netrc, which may be the cluster's, would be sent
    session.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
    session.proxies = get_environ_proxies(address.origin) if proxy_for(address) else {}
    session.mount(f"{address.scheme}://", requests.adapters.HTTPAdapter(pool_maxsize=MAX_CONCURRENCY))
    if key := _key(address):
        session.headers["Authorization"] = f"Bearer {key}"
    return session
