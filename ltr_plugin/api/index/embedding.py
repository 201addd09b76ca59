"""The vectors of documents on their way to an index: made from their text, or their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import orjson

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.definitions import inherited_settings
from ltr_plugin.cluster.indices import Index, text_at
from ltr_plugin.cluster.vector_fields import META_KEY, PACKED, VectorField, length_alias, vector_fields, vector_type
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.progress import log, task
from ltr_plugin.embeddings.encoder import DEFAULT_ENCODER, load_encoder
from ltr_plugin.embeddings.query_values import as_vector
from ltr_plugin.embeddings.transformer import on_all_cores
from ltr_plugin.io.documents import Document, Documents, Rejected

DEFAULT_FIELD = "embedding"
_SAMPLE = 1000
_BATCH = 64
_KNN_QUERY_WITH_K = (8, 15)
Item = Document | Rejected


@dataclass(frozen=True)
class VectorSettings:
    """The options of `index`. With `embed` None, an index keeps the vectors that it has; with (), it does not."""

    embed: Sequence[str] | None = None
    encoder: str | None = None
    field: str | None = None

    @property
    def names_a_field(self) -> bool:
        return bool(self.embed or self.encoder or self.field)

    @property
    def stops(self) -> bool:
        return self.embed is not None and not self.embed


def without_outdated_vectors(definition: JsonObject, settings: VectorSettings) -> JsonObject:
    """An inherited mapping, less the vector fields that we added to it and that the options drop or describe anew."""
    mappings = definition["mappings"]
    records, properties = mappings.get("_meta", {}).get(META_KEY, {}), mappings.get("properties", {})
    dropped = {name for name, record in records.items() if record.get("sources") and settings.stops}
    name = settings.field or DEFAULT_FIELD
    is_plain = properties.get(name, {}).keys() <= {"type", "dimension", "dims", "index", "doc_values"}
    aliases = {each: length_alias(each, record.get("dimension")) for each, record in records.items()}
    if name in records and (is_plain or aliases[name] in properties) and settings.names_a_field:
        dropped.add(name)
    if not dropped:
        return definition
    meta = mappings["_meta"] | {META_KEY: {key: value for key, value in records.items() if key not in dropped}}
    dropped |= {aliases[each] for each in dropped}
    kept = {key: value for key, value in properties.items() if key not in dropped}
    return definition | {"mappings": mappings | {"_meta": meta, "properties": kept}}


def with_vectors(
    cluster: Cluster, opened: Documents, definition: JsonObject, old: Index, adding: bool, settings: VectorSettings
) -> tuple[Documents, JsonObject]:
    """The documents with their vectors, and the index's definition with their fields."""
    target = old if adding else Index("", {"": definition})
    had = vector_fields(old)
    mapped = vector_fields(target)
    known = had | {name: field for name, field in mapped.items() if field.encoder or name not in had}
    fields = {name: field for name, field in known.items() if field.encoder or field.type == PACKED}
    if settings.stops:
        fields = {name: field for name, field in fields.items() if not field.sources}
    if not (fields or settings.names_a_field):
        return opened, definition
    first = list(islice(opened.items, _SAMPLE))
    sample = [orjson.loads(item.body) for item in first if isinstance(item, Document)]
    if settings.names_a_field:
        name = settings.field or DEFAULT_FIELD
        fields[name] = _requested_field(name, settings, known.get(name), sample, opened.source)
    items: Iterator[Item] = chain(first, opened.items)
    graphs = _builds_graphs(cluster, definition, old, any(field.sources for field in fields.values()))
    for name, field in fields.items():
        if name in target.fields and name not in mapped:
            raise InputError(f"The mapping makes '{name}' a {target.fields[name].type}, which holds no vector.")
        if name in mapped and mapped[name].dimension not in (0, field.dimension):
            raise InputError(f"The mapping gives '{name}' {mapped[name].dimension} dimensions, not {field.dimension}.")
        field = replace(field, type=mapped[name].type if name in mapped else vector_type(cluster))
        field = replace(field, has_graph=graphs and field.type != PACKED)
        if adding and (
            name not in mapped or (field.encoder, field.sources) != (mapped[name].encoder, mapped[name].sources)
        ):
            raise InputError(f"The index's documents do not have these vectors in '{name}'. Load them with --replace.")
        if field.sources and not settings.embed:
            log.info(f"Embedding {', '.join(field.sources)} into '{name}', as before. --no-embed leaves it out.")
        definition = field.added_to(definition)
        items = _embedded(items, field) if field.sources else map(_own(field), items)
    properties = {name: mapping for name, mapping in opened.properties.items() if name not in fields}
    return replace(opened, items=items, properties=properties), definition


def _builds_graphs(cluster: Cluster, definition: JsonObject, old: Index, embeds: bool) -> bool:
    """Whether new vector fields get a neighbour graph.

    OpenSearch's switch is for the whole index, and gives a field with no method a graph that needs a native library.
    """
    if cluster.engine.name == "Elasticsearch":
        return embeds and not cluster.engine.is_before(*_KNN_QUERY_WITH_K)
    settings = inherited_settings(old, definition) | definition["settings"]
    if "knn" in settings:
        return str(settings["knn"]).lower() == "true"
    others = (field for field in Index("", {"": definition}).fields.values() if field.type == "knn_vector")
    return embeds and not any(others)


def _requested_field(
    name: str, settings: VectorSettings, before: VectorField | None, sample: list[JsonObject], source: str
) -> VectorField:
    named = settings.encoder or (before and before.encoder) or (DEFAULT_ENCODER if settings.embed else None)
    sources = tuple(settings.embed or ())
    own = next((document[name] for document in sample if document.get(name)), None)
    if sources and own and not (before and before.sources):
        raise InputError(f"{source}: the documents have their own '{name}'. Name a new field with --vector-field.")
    for field in sources:
        if not any(text_at(document, field) for document in sample):
            found = ", ".join(list(dict.fromkeys(chain.from_iterable(sample)))[:30])
            raise InputError(f"{source}: none of the first documents has '{field}' to embed. They have: {found}.")
    if not sources and as_vector(own) is None:
        raise InputError(
            f"{source}: the documents have no list of numbers in '{name}'. Name their vectors with --vector-field, "
            "or the text to embed with --embed."
        )
    if not named:
        return VectorField(name, "", len(as_vector(own) or ()))
    encoder = load_encoder(named)
    if not sources and (size := len(as_vector(own) or ())) != encoder.dimension:
        raise InputError(f"'{named}' gives {encoder.dimension} numbers, but the vectors in '{name}' have {size}.")
    return VectorField(name, "", encoder.dimension, encoder.name, sources)


def _embedded(items: Iterator[Item], field: VectorField) -> Iterator[Item]:
    encoder = load_encoder(field.encoder or DEFAULT_ENCODER)

    def embed(item: Item) -> Item:
        if isinstance(item, Rejected):
            return item
        document = orjson.loads(item.body)
        text = "\n".join(filter(None, (text_at(document, source).strip() for source in field.sources)))
        return _holding(item, document, field, encoder.document(text) if text else None)

    with task(f"Embedding into '{field.name}'", unit="documents") as advance:
        while batch := list(islice(items, _BATCH)):
            yield from on_all_cores(embed, batch)
            advance(len(batch))


def _own(field: VectorField) -> Callable[[Item], Item]:
    def check(item: Item) -> Item:
        if isinstance(item, Rejected) or (value := (document := orjson.loads(item.body)).get(field.name)) is None:
            return item
        vector = as_vector(value)
        if value not in ("", []) and len(vector or ()) != field.dimension:
            return Rejected(item.line, item.id, f"its '{field.name}' is not a list of {field.dimension} numbers")
        return _holding(item, document, field, vector)

    return check


def _holding(item: Document, document: JsonMapping, field: VectorField, vector: list[float] | None) -> Document:
    """A zero vector has no direction, and some engines refuse it, so it is left out."""
    fields = {name: value for name, value in document.items() if name != field.name}
    return item._replace(
        body=orjson.dumps(fields | ({field.name: field.stored(vector)} if vector and any(vector) else {}))
    )
