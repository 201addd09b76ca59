"""Features as queries, and the parameters that they read."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ltr_plugin.core import mustache, script_params
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.queries import always_matching, checked_template, keep_text, walk

KEYWORDS = "keywords"
FIRST_PASS = "(first pass)"
"""The first pass's name among the features, where all that reads a search's parameters is listed."""
MAX_FEATURES = 10_000
LANGUAGES = ("mustache", "derived_expression", "script_feature")
PLUGIN_QUERIES = ("match_explorer", "term_stat", "sltr")


@dataclass(frozen=True)
class Feature:
    """A named query, or one of the plugin's derived or script features. `note` is for people."""

    name: str
    template: Json
    language: str = "mustache"
    declared: tuple[str, ...] = ()
    note: str = field(default="", compare=False)

    def __post_init__(self) -> None:
        where = f"Feature '{self.name}'"
        if self.language not in LANGUAGES:
            raise InputError(f"{where} has the language '{self.language}'. Use one of: {', '.join(LANGUAGES)}.")
        if not self.template or not isinstance(self.template, dict | str):
            raise InputError(f"{where} has no query.")
        if self.language == "mustache":
            object.__setattr__(self, "template", checked_template(self.template, where))
        elif self.language == "derived_expression":
            object.__setattr__(self, "declared", tuple(name for name in self.declared if _mentions(self.text, name)))

    @cached_property
    def text(self) -> str:
        return mustache.as_text(self.template)

    @cached_property
    def parameters(self) -> dict[str, bool]:
        """Each parameter that it reads, and whether that is a list or an object."""
        if self.language == "mustache":
            return mustache.parameters(self.template)
        term_lists = [value.get("terms") for key, value in walk(self.template) if key == "term_stat"]
        return {name: name in term_lists or script_params.is_list(self.text, name) for name in self.declared}

    @cached_property
    def plugin_only(self) -> str | None:
        """What in this feature only the LTR plugin can run, if anything."""
        if self.language != "mustache":
            return self.language
        return next((kind for kind in PLUGIN_QUERIES if re.search(rf'"{kind}"\s*:', self.text)), None)

    @cached_property
    def varies_in_shape(self) -> bool:
        """Whether parameters give parts of its query, not only the insides of its strings."""
        return self.language == "mustache" and (isinstance(self.template, str) or "{{#toJson}}" in self.text)

    @cached_property
    def reads_clock(self) -> bool:
        return bool(re.search(r'"now\b|"random_score"|currentTimeMillis', self.text)) or any(
            key in ("gauss", "exp", "linear") and '"origin"' not in mustache.as_text(value)
            for key, value in walk(self.template)
        )

    @cached_property
    def volatile(self) -> bool:
        """Whether its values can change while the index does not, as default fuzzy scores do on a restart."""
        fuzzy = re.search(r'"fuzz(y|iness)"', self.text) and not re.search(r'"top_terms_(boost_)?\d', self.text)
        return bool(fuzzy) or self.reads_clock

    @cached_property
    def reads_elsewhere(self) -> bool:
        """Whether it depends on a stored script, a stored model or another index."""
        return bool(re.search(r'"(script|indexed_shape)"\s*:\s*\{[^{}]*"id"|"(index|sltr)"\s*:', self.text))

    def keeping_text(self, text_params: Collection[str]) -> "Feature":
        if self.language != "mustache" or "query_string" not in self.text:
            return self
        return replace(self, template=keep_text(self.template, text_params, f"Feature '{self.name}'"))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(dump_json([self.language, self.text])).hexdigest()[:16]

    def to_dict(self) -> JsonObject:
        """The plugin's own form."""
        return {
            "name": self.name,
            "params": list(self.parameters),
            "template_language": self.language,
            "template": self.template,
        }

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "Feature":
        language = data.get("template_language") or "mustache"
        declared = () if language == "mustache" else tuple(data.get("params") or ())
        return cls(str(data["name"]), data.get("template"), language, declared)


@dataclass(frozen=True)
class FeatureSet:
    """Features in order, with where each of their parameters comes from.

    `text_params` take the query text, as `keywords` always does. `defaults` stand in for values that a
    query leaves out. `encoders` maps a vector parameter to the model that embeds the query text for it.
    The last two are a first pass's, and are not saved: `optional` parameters need no value, and `aliases` pairs a
    template's parameter with the name that the application already has for it.
    """

    features: tuple[Feature, ...]
    name: str = "features"
    text_params: tuple[str, ...] = ()
    defaults: JsonMapping = field(default_factory=dict)
    encoders: Mapping[str, str] = field(default_factory=dict)
    optional: frozenset[str] = frozenset()
    aliases: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", tuple(feature.keeping_text(self.texts) for feature in self.features))
        if flags := [name for name, default in self.defaults.items() if default is True or default == "true"]:
            raise InputError(f"The default of '{flags[0]}' is true, but a template reads false as absent. Invert it.")
        if not 0 < len(self.features) <= MAX_FEATURES:
            raise InputError(f"A feature set holds 1 to {MAX_FEATURES:,} features, not {len(self.features):,}.")
        if repeated := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"Feature '{repeated[0]}' is defined twice. Give each feature its own name.")

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @property
    def texts(self) -> tuple[str, ...]:
        """Every parameter that takes the query text."""
        return (KEYWORDS, *self.text_params)

    @cached_property
    def parameters(self) -> dict[str, bool]:
        merged: dict[str, bool] = {}
        for feature in self.features:
            for name, structured in feature.parameters.items():
                merged[name] = structured or merged.get(name, isinstance(self.defaults.get(name), list | dict))
        return merged | dict.fromkeys(merged.keys() & self.numeric_params, False)

    @cached_property
    def numeric_params(self) -> set[str]:
        """Parameters that an expression or script computes with, which must reach it as numbers."""
        found = set()
        for feature in self.features:
            uses = [(name, feature.language == "derived_expression") for name in feature.declared]
            for name, computed in uses or script_params.json_parameters(feature.template):
                default = self.defaults.get(name)
                if type(default) in (int, float) or (
                    computed and "." not in name and not isinstance(default, list | dict)
                ):
                    found.add(name)
        return found

    @cached_property
    def expression_params(self) -> list[str]:
        derived = (feature for feature in self.features if feature.language == "derived_expression")
        return list(dict.fromkeys(name for feature in derived for name in feature.declared))

    def bind(self, columns: Collection[str]) -> "FeatureSet":
        """Settle which parameter takes the query text, given the columns that the judgments offer."""
        known = {KEYWORDS, *self.text_params, *self.defaults, *self.encoders, *self.optional, *columns}
        unknown = [name for name in self.parameters if name not in known]
        if not unknown:
            return self
        has_text = KEYWORDS in self.parameters or self.text_params
        if unknown == ["query"] or (len(unknown) == 1 and not has_text and unknown[0] not in self.numeric_params):
            return replace(self, text_params=(*self.text_params, unknown[0]))
        reader = next(feature.name for feature in self.features if unknown[-1] in feature.parameters)
        raise InputError(
            f"Nothing gives a value for {', '.join(map(repr, unknown))} (read by feature '{reader}'). Add a column of "
            "that name to the judgments, or give it a value under `defaults` in the feature set. If it is the query "
            "text, list it there under `text_params`."
        )

    def values(self, text: str, params: JsonMapping, lenient: Collection[str] = ()) -> JsonObject:
        """Every parameter's value for one query. A `lenient` one may lack a value, or have one of the wrong kind."""
        values = {name: value for name, value in params.items() if value is not None}
        for name, default in self.defaults.items():
            if mustache.is_absent(params.get(name)) and params.get(name) != []:
                values[name] = default
        values[KEYWORDS] = text
        values.update(dict.fromkeys(self.text_params, text))
        for name, structured in self.parameters.items():
            if name in lenient:
                values[name] = self._usable(name, values.get(name))
            elif name in self.optional and values.get(name) in (None, ""):
                values[name] = self._usable(name, None) if name in self._shared else None
            elif name not in values:
                raise InputError(
                    f"The query '{text:.200}' has no value for the parameter '{name}'. Give it one (to `search`, with "
                    f"--param {name}=VALUE), or a default under `defaults` in the feature set."
                )
            elif structured and not isinstance(values[name], list | dict):
                values[name] = [values[name]]
            elif name in self.numeric_params:
                if (number := _number(values[name])) is None:
                    raise InputError(
                        f"The query '{text:.200}' gives '{values[name]!s:.200}' for '{name}', which must be a number."
                    )
                values[name] = number
        return values

    @cached_property
    def _shared(self) -> set[str]:
        """The parameters that more than the first pass reads."""
        return {name for feature in self.features if feature.name != FIRST_PASS for name in feature.parameters}

    def _usable(self, name: str, value: Json) -> Json:
        """The value as a stored template would read it."""
        default = self.defaults.get(name)
        if name in self.numeric_params and (number := _number(value)) is not None:
            return number
        if name in self.numeric_params:
            return _number(default) or (0.0 if name in self.expression_params or default is not None else "")
        if not self.parameters[name]:
            return "" if value is None else value
        if isinstance(value, list | dict) or (isinstance(default, dict) and value is not None):
            return value if isinstance(value, list | dict) else default
        return [] if mustache.is_absent(value) else [value]

    def inputs_of(self, feature: Feature) -> list[Feature]:
        """The features that a derived or script feature reads directly."""
        if feature.language == "mustache":
            return []
        return [other for other in self.features if other is not feature and _mentions(feature.text, other.name)]

    def select(self, names: Iterable[str]) -> "FeatureSet":
        """These features and those that they read, in the set's order."""
        wanted = set(names)
        for feature in reversed(self.features):
            if feature.name in wanted:
                wanted.update(other.name for other in self.inputs_of(feature))
        kept = tuple(feature for feature in self.features if feature.name in wanted)
        read = {name for feature in kept for name in feature.parameters}
        return replace(self, features=kept, encoders={k: v for k, v in self.encoders.items() if k in read})

    def for_plugin(self, *, logging: bool = False) -> list[JsonObject]:
        """The features as the plugin is sent them: each query wrapped so that it always matches.

        A log shows no match as 0 by itself. Unless other features read them, queries are logged bare
        and under short names, which is quicker.
        """
        bare = logging and all(feature.language == "mustache" for feature in self.features)
        sent = [feature.to_dict() for feature in self.features]
        for place, (feature, entry) in enumerate(zip(self.features, sent, strict=True)):
            if bare:
                entry.update(name=str(place), template=feature.text)
            elif feature.language == "mustache":
                entry.update(template=always_matching(feature.template))
        return sent

    def to_dict(self) -> JsonObject:
        return {
            "name": self.name,
            "features": [feature.to_dict() for feature in self.features],
            "text_params": list(self.text_params),
            "defaults": dict(self.defaults),
            "encoders": dict(self.encoders),
        }

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "FeatureSet":
        return cls(
            tuple(Feature.from_dict(feature) for feature in data["features"]),
            data.get("name") or "features",
            tuple(data.get("text_params") or ()),
            data.get("defaults") or {},
            data.get("encoders") or {},
        )


def _mentions(text: str, name: str) -> bool:
    return name in text and bool(re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", text))


def _number(value: Json) -> float | None:
    try:
        return float(value) if not isinstance(value, bool) and math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None
