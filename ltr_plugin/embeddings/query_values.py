"""The parameter values of queries. Logging and serving both get them here, so they cannot differ."""

import math
from collections.abc import Sequence

import numpy as np

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import FIRST_PASS, KEYWORDS, FeatureSet
from ltr_plugin.core.frames import Query, parameter_value
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.past_fields import OWN_PARAMETERS


def values_for(inputs: FeatureSet, queries: Sequence[Query]) -> list[JsonObject]:
    encoders = {name: encoder for name, encoder in inputs.encoders.items() if name in inputs.parameters}
    # A judged query has an id, and its faults are errors in a file. A search fails only where its first pass would.
    strict = {name for feature in inputs.features if feature.name == FIRST_PASS for name in feature.parameters}
    lenient = inputs.parameters.keys() - strict - set(inputs.texts)
    return [inputs.values(query.text, _completed(query, encoders), () if query.id else lenient) for query in queries]


def _completed(query: Query, encoders: dict[str, str]) -> JsonObject:
    """The query's own parameters, with a vector for each encoder that it does not bring one for."""
    params = {
        name: value.tolist() if isinstance(value, np.ndarray | np.generic) else value
        for name, value in query.params.items()
    }
    params |= {name: list(value) for name, value in params.items() if isinstance(value, tuple)}
    for name, encoder in encoders.items():
        if mustache.is_absent(params.get(name)) or not (query.id or as_vector(params[name])):
            from ltr_plugin.embeddings.encoder import load_encoder

            params[name] = load_encoder(encoder).query(query.text)
        elif vector := as_vector(params[name]):
            params[name] = vector
        else:
            raise InputError(f"The query '{query.text}' gives a '{name}' that is not a list of finite numbers.")
    return params


def as_vector(value: Json) -> list[float] | None:
    """A list of finite numbers, or its JSON text, as floats; None for anything else."""
    value = parameter_value(value) if isinstance(value, str) else value
    if isinstance(value, list) and all(type(item) in (int, float) and math.isfinite(item) for item in value):
        return list(map(float, value))
    return None


def parameters_to_send(inputs: FeatureSet) -> list[JsonObject]:
    """What an application sends beside the query text. A `required` one has no default, and is not optional."""
    return [
        {
            "name": name,
            "required": name not in inputs.defaults and name not in inputs.optional,
            "default": inputs.defaults.get(name),
            "encoder": inputs.encoders.get(name),
        }
        for name in inputs.parameters
        if name not in (KEYWORDS, *OWN_PARAMETERS, *inputs.text_params)
    ]
