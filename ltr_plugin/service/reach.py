"""Refusing parameters by which a search would read an index other than its own.

A parameter can stand anywhere in a query, so a lookup is known by its keys, wherever they are.
"""

import re
from collections.abc import Collection

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import MAX_NESTING
from ltr_plugin.core.json_types import Json, JsonMapping
from ltr_plugin.service.refusals import Refusal, bad_request

# The key that names an index, with those that make it a lookup: of terms, of a shape, of a document to percolate or
# to find more like, or of a runtime field.
_LOOKUPS = {"index": {"id", "path", "query"}, "_index": {"_id", "doc"}, "target_index": {"target_field"}}
_JSON_KEY = re.compile(r'"\s*(:|/[*/])')


def unquoted_parameters(inputs: FeatureSet) -> list[str]:
    """Those that may have a member written by `toJson`, which the engine does without quotes if it is text."""
    written = (found for feature in inputs.features for found in mustache.FUNCTION.finditer(feature.text))
    has_members = any(found[1] == "toJson" and "." in found[3] for found in written)
    return [name for name, listed in inputs.parameters.items() if has_members and listed and name not in inputs.texts]


def refuse_lookups(params: JsonMapping, index: str, unquoted: Collection[str]) -> None:
    waiting: list[tuple[str, Json, int]] = [(name, value, 1) for name, value in params.items()]
    while waiting:
        name, value, depth = waiting.pop()
        if depth > MAX_NESTING:
            raise bad_request(f"The parameter '{name}' is nested deeper than the limit of {MAX_NESTING} levels.")
        if isinstance(value, dict):
            if way := _way_out(value, index):
                raise Refusal(403, "security_exception", f"The parameter '{name}' has {way}. Put it in the first pass.")
            value = list(value.values())
        if isinstance(value, list):
            waiting += [(name, each, depth + 1) for each in value if isinstance(each, dict | list | str)]
        elif name in unquoted and isinstance(value, str) and _JSON_KEY.search(value):
            raise bad_request(f"The parameter '{name}' holds JSON as text. Pass it as JSON.")


def _way_out(clause: JsonMapping, index: str) -> str | None:
    if any(key in clause and clause[key] != index and others & clause.keys() for key, others in _LOOKUPS.items()):
        return "a lookup in another index"
    if isinstance(shape := clause.get("indexed_shape"), dict) and shape.get("index") != index:  # by default, `shapes`
        return "a shape from another index"
    if isinstance(wrapper := clause.get("wrapper"), dict) and "query" in wrapper:
        return "a `wrapper` query, which could hide a lookup in another index"
    return None
