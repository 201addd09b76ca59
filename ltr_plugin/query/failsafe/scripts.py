"""Scripts, which fail the search if they throw, or return a negative number or NaN."""

import re
from dataclasses import dataclass, field

from ltr_plugin.core import mustache, script_params
from ltr_plugin.core.featureset import Feature
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.query.failsafe.context import Clause, Context, has_tags
from ltr_plugin.query.failsafe.statements import STRING, with_returns, without_comments
from ltr_plugin.query.inlining import Inlined

_LARGEST_FLOAT = "3.4028234663852886E38"
_VARIABLE = r"\{\{\s*[\w.-]+\s*\}\}"
_IN_SOURCE = re.compile(rf"({STRING})|(?<![\w.}}])({_VARIABLE})(?:{re.escape(mustache.BARE)})?(?![\w.{{])")

# Statements that turn `ltrText` into a parameter's value, or throw.
_AS_DOUBLE = "VALUE=new BigDecimal(ltrText).doubleValue();"
_AS_NUMERAL = "new BigDecimal(ltrText).signum();"
_AS_BOOLEAN_OR = "if(ltrText=='true'||ltrText=='false'){VALUE=ltrText=='true';}else "
_AS_LITERAL = (
    f"if(ltrText.contains('.')||ltrText.toLowerCase().contains('e')){{{_AS_DOUBLE}}}"
    "else if(ltrText.length()>9){VALUE=Long.parseLong(ltrText);}else{VALUE=Integer.parseInt(ltrText);}"
)
# An id has a leading zero, or more digits than a double holds.
_AS_IT_LOOKS = (
    f"VALUE=ltrText;{_AS_BOOLEAN_OR}"
    "if(ltrText.contains('.')||ltrText=='0'||!ltrText.startsWith('0')&&ltrText.length()<16)"
    f"{{{_AS_DOUBLE}}}"
)
_AS_TEXT = "VALUE=VALUE.toString();"


@dataclass
class _Inputs:
    """How to read a script's parameters, and their defaults, by their keys in `params`."""

    readings: dict[str, str] = field(default_factory=dict)
    defaults: JsonObject = field(default_factory=dict)
    retried: list[str] = field(default_factory=list)


def safe_script(script: Json, context: Context, *, is_filter: bool = False) -> Json:
    """A stored script, or one in another language, stays as it is."""
    written: Json = {"source": script} if isinstance(script, str) else script
    if isinstance(written, dict) and written.get("lang") == "expression" and not is_filter and "source" in written:
        source = written["source"]
        return written | {"source": f"({source}\n) >= 0 ? ({source}\n) : {context.fallback}"}
    if not (source := script_params.painless_source(written)) or re.search(r"\{\{[#^]", source):
        return script
    source, lifted = _without_tags(source, context)
    params, inputs = _inputs(source, written.get("params", {}) | lifted, context)
    fallback = "false" if is_filter else str(context.fallback)
    return _guarded(written, source, params, inputs, fallback, clamped=not is_filter) or script


def safe_inlined(code: Inlined, context: Context) -> Inlined:
    """Its caller clamps the result, which takes fewer of a script's bytes."""
    script = _guarded({}, code.source, *_inputs(code.source, code.params, context), "0", clamped=False)
    return Inlined(script["source"], script.get("params", {})) if script else code


def _inputs(source: str, written: JsonMapping, context: Context) -> tuple[JsonObject, _Inputs]:
    """The script's `params` as they are sent, and how it is to read them."""
    params, inputs = dict(written), _Inputs()
    for key, value in params.items():
        name, default = mustache.json_parameter(value), context.default_of(value)
        if name in context.featureset.numeric_params:
            params[key], inputs.readings[key] = f"{{{{{name}}}}}", _AS_DOUBLE
        elif isinstance(value, str) and value.endswith(mustache.BARE):
            params[key], default = value.removesuffix(mustache.BARE), _as_json(default)
            inputs.readings[key] = _AS_BOOLEAN_OR * (type(default) not in (int, float)) + _AS_LITERAL
        elif default is not None:
            inputs.retried.append(key)
            if script_params.is_parsed(source, key) and default != "":
                inputs.readings[key] = _AS_NUMERAL
        if default is not None:
            inputs.defaults[key] = float(default) if inputs.readings.get(key) == _AS_DOUBLE else default
    return params, inputs


def safe_script_feature(feature: Feature, context: Context) -> Json:
    """The plugin's own kind. A stored template hands it every single value as text."""
    written, featureset, inputs = mustache.as_object(feature.template), context.featureset, _Inputs()
    if not isinstance(written, dict) or "lang" not in written or not (source := script_params.painless_source(written)):
        return feature.template
    params = written.get("params", {})
    for name in (name for name in feature.declared if name not in featureset.texts):
        key, default = params.get("extra_script_params", {}).get(name, name), featureset.defaults.get(name)
        if name in featureset.numeric_params and type(default) in (int, float):
            inputs.readings[key], inputs.defaults[key] = _AS_DOUBLE, float(featureset.defaults[name])
            continue
        if not featureset.parameters[name]:
            is_text = isinstance(default, str) or script_params.is_text(source, key)
            inputs.readings[key] = _AS_TEXT if is_text else _AS_IT_LOOKS
        if default is not None:
            inputs.defaults[key] = default
            inputs.retried.append(key)
    return _guarded(written, source, params, inputs, str(context.fallback)) or feature.template


def _without_tags(source: str, context: Context) -> tuple[str, dict[str, str]]:
    """A tag in the source becomes a parameter: its value could otherwise break the syntax, and must be compiled."""
    keys: dict[str, str] = {}

    def read(tag: str) -> str:
        return "params." + keys.setdefault(tag, f"ltr_{len(keys)}")

    def lift(found: re.Match[str]) -> str:
        if string := found[1]:
            joined = re.sub(_VARIABLE, lambda tag: f"{string[0]}+{read(tag[0])}+{string[0]}", string)
            return string if joined == string else f"({joined})"
        default = context.default_of(found[2])
        is_code = default is not None and _as_json(default) is None
        return found[0] if is_code else read(found[2] + mustache.BARE)

    lifted = _IN_SOURCE.sub(lift, without_comments(source)) if has_tags(source) else source
    return lifted, {key: tag for tag, key in keys.items()}


def _as_json(text: str | None) -> Json:
    """The number or boolean that a default is when it stands outside quotes."""
    value = mustache.as_object(f'{{"": {text} }}')
    return value[""] if isinstance(value, dict) and isinstance(value[""], int | float) else None


def _guarded(
    script: Clause, source: str, params: JsonMapping, inputs: _Inputs, fallback: str, *, clamped: bool = True
) -> Clause | None:
    """The body under try and catch: once with the parameters as given, and then with their defaults."""
    clamp = f"(ltrScore=Math.min({{}},{_LARGEST_FLOAT}))>=0?ltrScore:{fallback}" if clamped else "{}"
    if not (parts := with_returns(source, clamp.format)):
        return None
    functions, body = parts
    # A script that ends without a result scores 0, which is no fault.
    ending = "" if fallback in ("0", "false") else "if(!ltrThrew){return 0;}"
    attempt = f"try{{{body} }}catch(Exception ltrFault){{{'ltrThrew=true;' * bool(ending)} }}"
    opening = "".join(_reading(key, how, key in inputs.defaults) for key, how in inputs.readings.items())
    if inputs.retried:
        attempt = f"for(def ltrTry:[params.ltr_given,params.ltr_defaults]){{params.putAll(ltrTry);{attempt} }}"
    if opening or inputs.retried:
        # A script has its own copy of `params` for each segment, so this runs once there.
        given = ",".join(f"{key!r}:params[{key!r}]" for key in inputs.defaults) or ":"
        opening = f"if(params.ltr_given==null){{{opening}params.ltr_given=[{given}];}}"
    declared = "double ltrScore=0;" * clamped + "boolean ltrThrew=false;" * bool(ending)
    source = f"{functions}{declared}{opening}{attempt}{ending}return {fallback};"
    params = {**params, **({"ltr_defaults": inputs.defaults} if inputs.defaults else {})}
    kept = {key: value for key, value in script.items() if key != "inline"}
    return kept | {"source": source} | ({"params": params} if params else {})


def _reading(key: str, how: str, has_default: bool) -> str:
    otherwise = f"VALUE=params.ltr_defaults[{key!r}];" if has_default else " "
    code = f"try{{String ltrText=VALUE.toString().trim();{how} }}catch(Exception ltrFault){{{otherwise}}}"
    return code.replace("VALUE", f"params[{key!r}]")
