"""`export_model`: the model's part of a request, for an application that builds its own."""

from collections.abc import Mapping
from dataclasses import dataclass

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.files import PathLike, read_json
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.past_fields import OWN_PARAMETERS
from ltr_plugin.core.progress import log
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.query.application_parts import given_parts
from ltr_plugin.query.parameters import HIGHLIGHT, OWN_QUERY, SORT
from ltr_plugin.query.template import parts_taken
from ltr_plugin.serving import engine_rules, live
from ltr_plugin.serving.version import Version

_OUTPUT = "template_output"


@dataclass(frozen=True)
class Export:
    """`body` holds the members to put in a search body. `fixed` holds the parameters that it has no tags for."""

    version: Version
    body: JsonObject
    fixed: JsonMapping

    def to_dict(self) -> JsonObject:
        return {"model": self.version.id, "backend": self.version.backend, **self.body, "fixed": self.fixed}


def export_model(
    reference: str,
    text: str | None = None,
    *,
    query: JsonMapping | PathLike | None = None,
    params: JsonMapping | None = None,
    collapse: bool = False,
    cluster: ClusterLike = None,
) -> Export:
    """The `query` and `rescore` of the live version, or of `NAME@v2`, with the rules that the engine applies.

    `query` is the application's own; by default it is the first pass's. With `collapse` the model is part of the
    query, which a search with `collapse` or `sort` needs. With no `text`, tags stand for it and for other texts.
    """
    cluster = connect(cluster)
    version, model = live.resolve(cluster, reference)
    if not version.template:
        raise UnsupportedError(
            f"{version.id} is rescored in the library (back end: {version.backend}), so no part of a request holds "
            "it. Search through `ltr-plugin serve` or the library, or upload the model to a back end that scores in "
            "the engine."
        )
    if not version.takes_parts:
        raise UnsupportedError(f"{version.id} has a template from 0.1.0. `models promote {version.id}` renews it.")
    inputs, params = engine_rules.ruled_inputs(version.served_rules, model), dict(params or {})
    if unknown := params.keys() - {*inputs.parameters, *parts_taken(inputs)}:
        raise InputError(f"{version.id} has no parameter '{unknown.pop()}'. It has: {', '.join(inputs.parameters)}.")
    if collapse:
        params.setdefault(SORT, ["_score"])
    tags = {} if text is not None else _tags(inputs, params)
    [values] = values_for(inputs, [Query("", mustache.tag(KEYWORDS) if text is None else text, tags | params)])
    values = {name: values[name] for name in (KEYWORDS, *inputs.parameters) if values[name] is not None}
    own = {} if query is None else {OWN_QUERY: _own_query(query)}
    request = {"id": version.id, "params": values | given_parts(params, parts_taken(inputs)) | own}
    # A filtered reply is parsed and written again, which drops the template's comments.
    body = cluster.request("POST", "/_render/template", request, {"filter_path": _OUTPUT})[_OUTPUT]
    if collapse and not version.request(model.served_origin.first_pass).in_query:
        raise UnsupportedError(f"{version.id} can only be a rescorer, which no engine allows beside `collapse`.")
    # With the model in the query, a highlight needs to be told which words to mark.
    keys = ("query", "rescore") if "rescore" in body else ("query", HIGHLIGHT)
    fixed = {
        name: value for name, value in values.items() if name not in (KEYWORDS, *OWN_PARAMETERS, *inputs.texts, *tags)
    }
    if unasked := fixed.keys() - params.keys():
        log.warning("This holds the default of %s. Give other values with --param.", ", ".join(sorted(unasked)))
    return Export(version, {key: body[key] for key in keys if key in body}, fixed)


def _tags(inputs: FeatureSet, given: JsonMapping) -> dict[str, str]:
    """A tag for each parameter that is plain text. A list or a number cannot be one in JSON."""
    if embedded := inputs.encoders.keys() & inputs.parameters.keys() - given.keys():
        raise InputError(f"'{embedded.pop()}' is a vector of the query text, so give that text with --text.")
    others = {KEYWORDS, *OWN_PARAMETERS, *inputs.texts, *inputs.numeric_params, *inputs.optional, *given}
    return {name: mustache.tag(name) for name, listed in inputs.parameters.items() if not listed and name not in others}


def _own_query(given: JsonMapping | PathLike) -> JsonMapping:
    query = given if isinstance(given, Mapping) else read_json(given)
    query = query.get("query", query) if isinstance(query, Mapping) else query
    if not isinstance(query, Mapping) or len(query) != 1:
        raise InputError('Your own query must be one query clause, or a search body with a "query".')
    return query
