"""Fields that hold one vector a document, and what the mapping's `_meta` records of them."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

META_KEY = "ltr_plugin_vectors"
# OpenSearch has no vector type without its k-NN plugin. There, doc values hold the floats' bytes.
PACKED = "binary"
_DIMENSION_KEYS = {"knn_vector": "dimension", "dense_vector": "dims"}


@dataclass(frozen=True)
class VectorField:
    """`encoder` embeds queries for it. `sources` are the text fields that `index` embeds into it, if it does.

    `has_graph` says that a `knn` query can search it, under a filter too. `has_length_alias`: see `length_alias`.
    """

    name: str
    type: str
    dimension: int
    encoder: str | None = None
    sources: tuple[str, ...] = ()
    has_graph: bool = False
    has_length_alias: bool = False
    nested: tuple[str, ...] = ()

    def stored(self, vector: Sequence[float]) -> Json:
        """The vector as a document's JSON holds it."""
        return base64.b64encode(np.array(vector, "<f4").tobytes()).decode() if self.type == PACKED else vector

    def added_to(self, definition: JsonMapping) -> JsonObject:
        """The body that creates an index, with this field and its record."""
        mappings, meta = definition["mappings"], definition["mappings"].get("_meta", {})
        properties = dict(mappings.get("properties", {}))
        if self.name not in Index("", {"": definition}).fields:
            properties[self.name] = self._mapping
            if self.has_graph:
                properties[length_alias(self.name, self.dimension)] = {"type": "alias", "path": self.name}
            if self.has_graph and self.type == "knn_vector":
                definition = {**definition, "settings": {**definition.get("settings", {}), "knn": True}}
        record = {"dimension": self.dimension, "encoder": self.encoder, "sources": list(self.sources)}
        meta = meta | {META_KEY: meta.get(META_KEY, {}) | {self.name: record}}
        return {**definition, "mappings": mappings | {"properties": properties, "_meta": meta}}

    @property
    def _mapping(self) -> JsonObject:
        """Embedded vectors have length 1, so the inner product is their cosine. Unlike that, it takes a zero vector."""
        if self.type == PACKED:
            return {"type": PACKED, "doc_values": True}
        mapping: JsonObject = {"type": self.type, _DIMENSION_KEYS[self.type]: self.dimension}
        if self.type == "dense_vector":
            similarity = {"similarity": "max_inner_product" if self.sources else "cosine"} if self.has_graph else {}
            return mapping | {"index": self.has_graph} | similarity
        method = {"name": "hnsw", "engine": "lucene", "space_type": "innerproduct" if self.sources else "cosinesimil"}
        return mapping | ({"method": method} if self.has_graph else {})


def length_alias(name: str, length: int | str) -> str:
    """A second name of a field with a graph. A template cannot compare a vector's length, but can put it in a name."""
    return f"ltr_{name.replace('.', '_')}_{length}"


def vector_fields(index: Index) -> dict[str, VectorField]:
    """The index's fields of floating-point vectors."""
    found, records = {}, index.meta.get(META_KEY, {})
    for name, field in index.fields.items():
        record, mapping = records.get(name, {}), field.mapping
        floats = mapping.get("data_type", mapping.get("element_type", "float")) in ("float", "bfloat16")
        if floats and "path" not in mapping and (field.type in _DIMENSION_KEYS or (field.type == PACKED and record)):
            dimension = mapping.get(_DIMENSION_KEYS.get(field.type, ""), record.get("dimension", 0))
            sources = tuple(record.get("sources", ()))
            aliased = len(index.mappings_of.get(length_alias(name, dimension), ())) == len(index.mappings_of[name])
            found[name] = VectorField(
                name,
                field.type,
                int(dimension),
                record.get("encoder"),
                sources,
                has_graph(index, name),
                aliased,
                field.nested,
            )
    return found


def has_graph(index: Index, name: str) -> bool:
    """In every member. The NMSLIB engine takes no filter, so it does not count."""
    mappings = [field.mapping for field in index.mappings_of[name]]
    if all(mapping.get("type") == "dense_vector" for mapping in mappings):
        return all(mapping.get("index") for mapping in mappings)
    switched_on = all(member.get("settings", {}).get("index.knn") == "true" for member in index.members.values())
    return switched_on and all(
        mapping.get("type") == "knn_vector" and mapping.get("method", {}).get("engine") != "nmslib"
        for mapping in mappings
    )


def vector_type(cluster: Cluster) -> str:
    """The type for a new vector field. A user who may not list the plugins gets the one that works without."""
    if cluster.engine.name == "Elasticsearch":
        return "dense_vector"
    wanted = {"filter_path": "nodes.*.name,nodes.*.plugins.name"}
    nodes = (cluster.request("GET", "/_nodes/plugins", params=wanted, absent=(400, 403, 404)) or {}).get("nodes", {})
    having = [{"name": "opensearch-knn"} in node.get("plugins", ()) for node in nodes.values()]
    return "knn_vector" if having and all(having) else PACKED
