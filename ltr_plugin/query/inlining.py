"""Features that a stock engine can serve without a scored sub-query of their own.

One that only reads doc values is computed inside the trees' script, with the engine's own arithmetic.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.json_types import Json, JsonObject

MAX_SOURCE_BYTES = 2000

_MODIFIERS = {
    "none": "v",
    "log": "Math.log10(v)",
    "log1p": "Math.log10(v+1)",
    "log2p": "Math.log10(v+2)",
    "ln": "Math.log(v)",
    "ln1p": "Math.log1p(v)",
    "ln2p": "Math.log1p(v+1)",
    "square": "Math.pow(v,2)",
    "sqrt": "Math.sqrt(v)",
    "reciprocal": "1.0/v",
}
_FIELD = re.compile(r"[\w.@-]+")
# These names, and functions called bare, exist only at the top level of a script.
_OUT_OF_REACH = re.compile(r"\b(_score|_source|_fields|_doc|explanation|_termStats)\b|params\W+doc\b")
_BARE_CALL = re.compile(r"(?<![\w.$])(?<!new )(?!(?:if|for|while|return|catch|else)\b)[\w$]+\s*\(")


@dataclass(frozen=True)
class Inlined:
    """The body of a Painless function of `doc` and `params` that returns the feature's value."""

    source: str
    params: JsonObject = field(default_factory=dict)


def inlined_columns(features: Sequence[Feature]) -> dict[int, Inlined]:
    """The code of each feature that has some, by its column."""
    return {column: code for column, feature in enumerate(features) if (code := inlined(feature))}


def inlined(feature: Feature) -> Inlined | None:
    """The feature as Painless, if it is a `script_score` or a `function_score` that only reads doc values.

    The inner query must be `match_all`, or `exists` on the field that is read. A `function_score` must have one
    function (`field_value_factor` or `script_score`) and no boost, weight or filter. A script must be short Painless
    with no Mustache tag, and must not use `_score`, `_source` or a bare function such as `saturation()`.
    """
    kind, body = _only(feature.template) if feature.language == "mustache" else ("", {})
    if kind == "script_score" and body.keys() == {"query", "script"}:
        return _script(body["script"], body["query"])
    if kind != "function_score" or body.get("boost_mode", "multiply") not in ("multiply", "replace"):
        return None
    query = body.get("query", {"match_all": {}})
    function: Json = {key: value for key, value in body.items() if key not in ("query", "boost_mode")}
    if function.keys() == {"functions"} and isinstance(function["functions"], list) and len(function["functions"]) == 1:
        function = function["functions"][0]
    kind, body = _only(function)
    if kind == "script_score" and body.keys() == {"script"}:
        return _script(body["script"], query)
    return _field_value(body, query) if kind == "field_value_factor" else None


def constant_value(feature: Feature) -> float | None:
    """The score of every match, for a `constant_score` feature."""
    kind, body = _only(feature.template) if feature.language == "mustache" else ("", {})
    boost = body.get("boost", 1)
    return boost if kind == "constant_score" and "filter" in body and _is_number(boost) else None


def _only(query: Json) -> tuple[str, JsonObject]:
    """The one key of a query, and its object."""
    if isinstance(query, dict) and len(query) == 1:
        [(kind, body)] = query.items()
        if isinstance(body, dict):
            return kind, body
    return "", {}


def _is_number(value: Json) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _absent(name: str) -> str:
    return f"if(!doc.containsKey('{name}')||doc['{name}'].size()==0)"


def _script(script: Json, query: Json) -> Inlined | None:
    script = {"source": script} if isinstance(script, str) else script
    if not isinstance(script, dict) or script.keys() - {"source", "params", "lang"}:
        return None
    source, params = script.get("source"), script.get("params", {})
    if script.get("lang", "painless") != "painless" or not isinstance(source, str) or not isinstance(params, dict):
        return None
    if len(source.encode()) > MAX_SOURCE_BYTES or any(
        pattern.search(source) for pattern in (mustache.TAG, _OUT_OF_REACH, _BARE_CALL)
    ):
        return None
    if query == {"match_all": {}}:
        return Inlined(source, params)
    for name in re.findall(rf"""doc\[['"]({_FIELD.pattern})['"]\]""", source):
        if query == {"exists": {"field": name}}:
            return Inlined(f"{_absent(name)}{{return 0;}}{source}", params)
    return None


def _field_value(options: JsonObject, query: Json) -> Inlined | None:
    factor = options.get("factor", 1)
    source = field_value_source(options, query, f"{float(factor)!r}f") if _is_number(factor) else None
    return Inlined(source) if source else None


def field_value_source(options: JsonObject, query: Json, factor: str, weighting: str = "") -> str | None:
    """A `field_value_factor` as Painless. `factor` is an expression, and `weighting` follows the result."""
    name, missing = str(options.get("field", "")), options.get("missing", 0)
    modifier = _MODIFIERS.get(str(options.get("modifier", "none")).lower())
    if not (modifier and _FIELD.fullmatch(name) and _is_number(missing)):
        return None
    if query not in ({"match_all": {}}, {"exists": {"field": name}}):
        return None
    # With no `missing`, the engine fails the search; here such a document has the value 0.
    fallback = f"v={float(missing)!r}" if "missing" in options and "match_all" in query else "return 0"
    return (
        f"double v=0;{_absent(name)}{{{fallback};}}else{{def r=doc['{name}'].get(0);"
        "if(r instanceof Number){v=r.doubleValue();}else if(r instanceof Boolean){v=r?1:0;}"
        f"else{{v=r.toInstant().toEpochMilli();}}}}v*={factor};return {modifier}{weighting};"
    )
