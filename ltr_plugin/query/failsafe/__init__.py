"""Features in the form in which an engine is sent them, at logging and at serving alike.

The form has the value of the feature as written wherever that works. Where that would fail the search, a parameter
takes its default, an absent field is no data, and a document that cannot be scored has the value 0.
docs/features.md lists what can still fail.

Only OpenSearch 3 lets a template test a value's type. On other engines a list that holds a null or an object is used
as it is, an object for one value is read as text, and one value for an object fails unless that object is a place.
Each item of a list for `terms` on whole numbers then takes a clause. The plugin for OpenSearch 2 also refuses a
`terms` lookup that is given as a parameter.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.query.failsafe.clauses import safe_query
from ltr_plugin.query.failsafe.context import Context
from ltr_plugin.query.failsafe.scripts import safe_script_feature
from ltr_plugin.query.failsafe.sections import safe_text


class _SafeFeature(Feature):
    """It was checked as it was written. Its own query strings and `url` tags would not pass as a user's."""

    def __post_init__(self) -> None:
        if isinstance(self.template, str) and mustache.ESCAPED_BRACE not in self.template:
            object.__setattr__(self, "template", mustache.as_object(self.template))

    def keeping_text(self, text_params: Collection[str]) -> Feature:
        return self


def failsafe(
    featureset: FeatureSet, field_types: Mapping[str, str], *, scripts: bool = True, fallback: int = 0
) -> FeatureSet:
    """`field_types` is empty for a user who may not read the mapping.

    Without `scripts`, no feature gains one. Another `fallback` than 0 shows which documents cannot be scored.
    """
    context = Context(featureset, field_types, scripts, fallback)
    return replace(featureset, features=tuple(_safe(feature, context) for feature in featureset.features))


def without_probes(featureset: FeatureSet) -> FeatureSet:
    """Safe features, for an engine whose templates cannot test a value's type."""

    def plain(feature: Feature) -> Feature:
        text = mustache.without_probes(feature.text) if isinstance(feature, _SafeFeature) else feature.text
        return feature if text == feature.text else _SafeFeature(feature.name, text)

    return replace(featureset, features=tuple(map(plain, featureset.features)))


def _safe(feature: Feature, context: Context) -> Feature:
    if feature.language == "script_feature":
        return replace(feature, template=safe_script_feature(feature, context))
    if feature.language != "mustache":
        return feature
    rewrite = safe_text if isinstance(feature.template, str) else safe_query
    template = rewrite(feature.template, context)
    return feature if template == feature.template else _SafeFeature(feature.name, template)
