"""A small RankLib model for the shop, as a team might have stored it in the LTR plugin."""

from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.local.shop.features import FEATURES

# Each tree adds its weight to a hit whose feature is above the threshold.
_TREES = {
    "title_all_words": (0, 1),
    "brand": (0, 2),
    "colour": (0, 2),
    "accessory": (0, -0.5),
    "rating": (4, 1),
}
_TREE = (
    '<tree id="{number}" weight="1"><split><feature>{number}</feature><threshold>{threshold}</threshold>'
    '<split pos="left"><output>1</output></split><split pos="right"><output>{above}</output></split></split></tree>'
)


def plugin_model() -> JsonObject:
    """The body of `PUT _ltr/_model/NAME`, which holds the feature set too."""
    features = {feature.name: feature.to_dict() for feature in FEATURES.features}
    trees = (
        _TREE.format(number=number, threshold=threshold, above=1 + weight)
        for number, (threshold, weight) in enumerate(_TREES.values(), 1)
    )
    definition = "\n".join(["## LambdaMART", "<ensemble>", *trees, "</ensemble>"])
    featureset = {"name": "old-features", "features": [features[name] for name in _TREES]}
    return {"model": {"feature_set": featureset, "model": {"type": "model/ranklib", "definition": definition}}}
