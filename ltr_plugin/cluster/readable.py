"""Documents as a rater reads them: each field as a short text, and none that tells how a document has fared."""

import re
from collections.abc import Iterator, Sequence

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json, JsonMapping

MOST_FIELDS, MOST_CHARACTERS = 40, 4000
_LONGEST_NAME = 80
_UNREADABLE = ("binary", "dense_vector", "knn_vector", "rank_features", "rank_vectors", "sparse_vector")
_OWN_FIELDS = "ltr_*"
_BEHAVIOUR = re.compile(r"(^|[\W_])(clicks|click_?(count|rate)|ctr|impressions|(past|top)_?queries)($|[\W_])", re.I)
_VECTOR_FROM = 32


def readable_documents(
    cluster: Cluster, index: str, ids: Sequence[str], fields: Sequence[str] = ()
) -> dict[str, dict[str, str]]:
    """Those of these ids that exist. They have the named `fields`, or else the title, other text, and the rest."""
    described = indices.describe_if_permitted(cluster, index)
    if described and not described.has_source:
        return {}
    mapped = described.fields if described else {}
    hidden = [_OWN_FIELDS, *(field.source for field in mapped.values() if _is_unreadable(field))]
    sources = indices.documents(cluster, index, ids, {"includes": list(fields)} if fields else {"excludes": hidden})
    for name in fields:
        if mapped and name not in mapped and not any(indices.values_at(each, name) for each in sources.values()):
            raise InputError(f"Index '{index}' has no field '{name}'. Check --field.")
    first = fields or ([described.title_field or "", *described.text_fields] if described else [])
    return {doc_id: _shortened(_texts(source, first, every=bool(fields))) for doc_id, source in sources.items()}


def _is_unreadable(field: indices.Field) -> bool:
    return field.type in _UNREADABLE and field.name == field.source


def _texts(source: JsonMapping, first: Sequence[str], every: bool) -> dict[str, str]:
    texts = {name: _text(value) for name, value in _leaves(source) if every or not _BEHAVIOUR.search(name)}
    names = [name for name in dict.fromkeys([*first, *sorted(texts)]) if texts.get(name)]
    return {name[:_LONGEST_NAME]: texts[name] for name in names[:MOST_FIELDS]}


def _leaves(source: JsonMapping, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for key, value in source.items():
        yield from _leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _text(value: Json) -> str:
    """A list's objects get a line each, so that their values stay together."""
    if isinstance(value, dict):
        texts = _texts(value, (), every=False)
        return ", ".join(f"{name}: {text}" for name, text in texts.items())
    if isinstance(value, list):
        if len(value) >= _VECTOR_FROM and any(isinstance(each, float) for each in value):
            return ""
        separator = "\n" if any(isinstance(each, dict) for each in value) else ", "
        return separator.join(filter(None, map(_text, value)))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).strip()


def _shortened(texts: dict[str, str]) -> dict[str, str]:
    """The longest texts are cut to one length, at which all fit in `MOST_CHARACTERS`."""
    room, limit = MOST_CHARACTERS, MOST_CHARACTERS
    for left, length in zip(range(len(texts), 0, -1), sorted(map(len, texts.values())), strict=True):
        limit = room // left
        room -= min(length, limit)
    return {name: text if len(text) <= limit else text[: limit - 1] + "…" for name, text in texts.items()}
