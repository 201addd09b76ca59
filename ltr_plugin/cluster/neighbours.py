"""Queries by the similarity of vectors: the cosine for every document, and the nearest neighbours."""

from collections.abc import Sequence

from ltr_plugin.cluster.vector_fields import PACKED, VectorField, length_alias
from ltr_plugin.core import mustache
from ltr_plugin.core.facets import NONE
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.mustache import IF_NUMBER, IF_SCALAR, section

_MOST_CANDIDATES = 10_000
_ABOVE_ZERO = 1e-6
# The engines' own cosineSimilarity fails on zero vectors, and a script back end's trees cannot call it.
_COSINE = """
    if (!doc.containsKey(params.field) || doc[params.field].size() == 0) { return 0; }
    List query = params.vector; OPEN
    if (query.size() != size) {
        MISMATCH
    }
    double dot = 0, qq = 0, dd = 0;
    for (int i = 0; i < size; ++i) {
        double q = ((Number) query.get(i)).doubleValue(); READ
        dot += q * d; qq += q * q; dd += d * d;
    }
    return qq * dd > 0 ? Math.max(0, 1 + dot / Math.sqrt(qq * dd)) : 0;
"""
_THROW = "throw new IllegalArgumentException('The query vector has ' + query.size() + ' numbers, not ' + size);"
_ELEMENT = "double d = v[i];"
_READERS = {
    "knn_vector": ("float[] v = (float[]) doc[params.field].value; int size = v.length;", _ELEMENT),
    "dense_vector": ("float[] v = doc[params.field].vectorValue; int size = v.length;", _ELEMENT),
    PACKED: (
        "BytesRef held = doc[params.field].value; byte[] v = held.bytes; int at = held.offset, size = held.length / 4;",
        "double d = Float.intBitsToFloat(v[at] & 255 | (v[at + 1] & 255) << 8 | (v[at + 2] & 255) << 16 "
        "| v[at + 3] << 24); at += 4;",
    ),
}


def cosine_script(field: VectorField, on_other_length: str = _THROW) -> str:
    """1 + the cosine of `params.vector` and `params.field`, since a score may not be negative; 0 without a vector."""
    opening, reading = _READERS[field.type]
    return " ".join(_COSINE.replace("OPEN", opening).replace("READ", reading).split()).replace(
        "MISMATCH", on_other_length
    )


def nearest(field: VectorField, parameter: str, k: int, filters: Sequence[Json] = ()) -> JsonObject:
    """The neighbours of the vector in `parameter` that pass the filters. Its score rises with their similarity.

    On a graph it matches `k` documents a shard. No query can cut an exact search at k, so without a graph it matches
    every document that has a vector, and scores 1 + the cosine. It matches nothing where `parameter` is no vector.
    """
    clause = _on_graph(field, parameter, k, filters) if field.has_graph else _exact(field, parameter)
    for path in reversed(field.nested):
        clause = {"nested": {"path": path, "score_mode": "max", "ignore_unmapped": True, "query": clause}}
    if filters and not field.has_graph:
        clause = {"bool": {"must": clause, "filter": list(filters)}}
    return given_vector(parameter, clause)


def given_vector(parameter: str, clause: JsonObject) -> JsonObject:
    """The clause, or one that matches nothing where the parameter is no list of numbers."""
    # An item that is no number makes a comment of the clause, up to a line break. Only probes can tell one.
    start, end = (
        section(parameter, *section(IF_NUMBER, *section(f"{parameter}.size.{IF_SCALAR}", mark), inverted=True))
        for mark in ("//", "//\n")
    )
    listed = section(f"{parameter}.size", ",", [clause])
    return {"bool": {"should": mustache.spliced("[", [NONE], *start, *listed, *end, "]")}}


def _on_graph(field: VectorField, parameter: str, k: int, filters: Sequence[Json]) -> JsonObject:
    options: JsonObject = {"k": k} | ({"filter": {"bool": {"filter": list(filters)}}} if filters else {})
    if field.type == "dense_vector":
        candidates = min(max(2 * k, 100), _MOST_CANDIDATES)
        knn = {"field": field.name, "query_vector": _vector(parameter), "num_candidates": candidates, **options}
    else:
        knn = {field.name: {"vector": _vector(parameter), **options}}
    # On a name that is not mapped, the engine rewrites the whole `bool` to "no match" before it reads the vector.
    name = length_alias(field.name, mustache.tag(f"{parameter}.size")) if field.has_length_alias else field.name
    name += mustache.section_text(parameter, "_without_a_vector", inverted=True)
    return {"bool": {"must": {"knn": knn}, "filter": {"exists": {"field": name}}}}


def _exact(field: VectorField, parameter: str) -> JsonObject:
    source = f"try {{ {cosine_script(field, 'return 0;')} }} catch (Exception fault) {{ return 0; }}"
    script = {"source": source, "params": {"field": field.name, "vector": mustache.to_json(parameter)}}
    return {"script_score": {"query": {"exists": {"field": field.name}}, "script": script, "min_score": _ABOVE_ZERO}}


def _vector(parameter: str) -> JsonObject:
    """An engine cannot parse an empty vector, and no section can leave one out. So it becomes the clause's name."""
    before, after = (section(parameter, text, inverted=True) for text in ('[1], "_name": "', '"'))
    return mustache.spliced(*before, mustache.to_json(parameter), *after)
