"""Reading an application's request as its stored template would."""

import asyncio
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import orjson
from starlette.requests import Request

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.query.parameters import DEFAULTS, FROM, IDS_ONLY, OWN_QUERY, SIZE
from ltr_plugin.service.reach import refuse_lookups, unquoted_parameters
from ltr_plugin.service.refusals import Refusal, bad_request

MAX_BODY_BYTES = 2**20
USER = "user"
# These choose shards or spell the reply. Others could name a pipeline, open a scroll or cut what the rankers read.
URL_PARAMETERS = ("preference", "routing", "typed_keys", "rest_total_hits_as_int", "pretty")
_JSON = re.compile(r"application/(vnd\.\w+\+)?json\s*(;|$)", re.IGNORECASE)
_WHOLE = re.compile(r"([0-9]{1,9})(\.0)?")
_LONGEST_ID = 200
_GZIP = zlib.MAX_WBITS | 16


@dataclass(frozen=True, slots=True)
class SearchRequest:
    """`page` is what a ranker's `search` takes: the text, the parameters, the size, the start and `source`."""

    page: tuple[str, JsonMapping, int, int, bool]
    user: str | None


class Reader:
    """For the parameters of one or more rankers: those of an experiment's arms can differ."""

    def __init__(self, inputs: FeatureSet, *others: FeatureSet) -> None:
        every = (inputs, *others)
        self._names = {
            name: (name, *(alias for each in every for own, alias in each.aliases if own == name))
            for name in (KEYWORDS, FROM, SIZE)
        }
        self._defaults = {**DEFAULTS, **inputs.defaults}
        # A template writes nothing for a text that is left out, where the library would ask for it.
        self._texts = {name for each in every for name, structured in each.parameters.items() if not structured}
        self._unquoted = {name for each in every for name in unquoted_parameters(each)}

    def parse(self, params: JsonMapping, index: str) -> SearchRequest:
        refuse_lookups(params, index, self._unquoted)
        if OWN_QUERY in params:
            raise bad_request(f"'{OWN_QUERY}' is only for rendering a template, which the cluster itself does.")
        text, user = self._given(params, KEYWORDS), params.get(USER)
        if isinstance(text, dict | list):
            raise bad_request(f"The parameter '{KEYWORDS}' takes one text.")
        page = (
            text if isinstance(text, str) else mustache.escape(text),
            {**params, **{name: "" for name in self._texts if params.get(name) is None}},
            self._number(params, SIZE),
            self._number(params, FROM),
            mustache.is_absent(params.get(IDS_ONLY)),
        )
        return SearchRequest(page, str(user) if type(user) in (str, int) and user != "" else None)

    def _given(self, params: JsonMapping, name: str) -> Json:
        return next((params[each] for each in self._names[name] if params.get(each) not in (None, "")), None)

    def _number(self, params: JsonMapping, name: str) -> int:
        given = self._given(params, name)
        if not (digits := _WHOLE.fullmatch(str(self._defaults[name] if given is None else given))):
            raise bad_request(f"The parameter '{name}' takes a whole number from 0 up.")
        return int(digits[1])


def url_parameters(request: Request) -> dict[str, str]:
    given = dict(request.query_params) if request.scope["query_string"] else {}
    if others := given.keys() - URL_PARAMETERS:
        raise bad_request(
            f"The URL parameter '{min(others)}' is not passed on. These are: {', '.join(URL_PARAMETERS)}."
        )
    return given


async def template_call(request: Request, headers: Mapping[str, str], seconds: float) -> tuple[str, JsonObject]:
    """The body's `id` and `params`."""
    if not _JSON.match(headers.get("content-type", "")):
        raise Refusal(406, "illegal_argument_exception", "Send the header Content-Type: application/json.")
    try:
        async with asyncio.timeout(seconds):
            body = orjson.loads(await _body(request, headers))
    except TimeoutError:
        raise Refusal(408, "timeout_exception", f"The body did not arrive within {seconds:g} s.") from None
    except (orjson.JSONDecodeError, zlib.error) as error:
        raise Refusal(400, "parse_exception", f"The body is not JSON: {error}.") from None
    if not isinstance(body, dict):
        raise bad_request('The body must be an object, as in {"id": NAME, "params": {"keywords": "..."}}.')
    if others := [key for key, value in body.items() if key not in ("id", "params") and value is not False]:
        raise bad_request(f"The body takes only a model's name as 'id', and 'params'. It has '{others[0]}'.")
    reference, params = body.get("id"), body.get("params", {})
    if not (isinstance(reference, str) and len(reference) <= _LONGEST_ID and isinstance(params, dict)):
        raise bad_request("The body needs a model's name as 'id', and an object as 'params'.")
    return reference, params


async def _body(request: Request, headers: Mapping[str, str]) -> bytes | bytearray:
    _within_limit(int(headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _within_limit(len(body))
    if headers.get("content-encoding") != "gzip":
        return body
    unpacked = zlib.decompressobj(_GZIP).decompress(body, MAX_BODY_BYTES + 1)
    _within_limit(len(unpacked))
    return unpacked


def _within_limit(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, "content_too_long_exception", f"The body is over the limit of {MAX_BODY_BYTES:,} bytes.")
