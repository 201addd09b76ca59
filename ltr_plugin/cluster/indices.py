"""What an index holds: its fields, its limits, its state, and documents by id."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster, Search, path
from ltr_plugin.core import past_fields
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject

TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
MAX_FIRST_PASS_FIELDS = 32
IDS_A_SEARCH = 1000
_DEFAULT_WINDOW_LIMIT = 10_000
_TITLE_NAMES = ("title", "name", "headline", "label", "subject")


@dataclass(frozen=True)
class Field:
    """A searchable name. `source` is where its value lies in `_source`; `nested` lists enclosing nested paths."""

    name: str
    type: str
    source: str
    nested: tuple[str, ...]
    mapping: JsonMapping

    @property
    def can_be_named(self) -> bool:
        """Whether a template can name it, without that being read as a tag or a boost."""
        return "{{" not in self.name and "^" not in self.name

    @property
    def takes_text(self) -> bool:
        return self.type in (*TEXT_TYPES, "keyword", "alias") and self.mapping.get("index", True)


@dataclass(frozen=True)
class Index:
    """An index, alias or pattern. `members` maps each concrete index to its mappings and flat settings."""

    name: str
    members: Mapping[str, JsonMapping]

    @cached_property
    def mappings_of(self) -> dict[str, list[Field]]:
        """Each field as every member that has it maps it. Behind an alias, they can disagree."""
        found: dict[str, list[Field]] = {}
        for member in self.members.values():
            for field in _fields(member["mappings"].get("properties", {}), "", ()):
                found.setdefault(field.name, []).append(field)
        return found

    @cached_property
    def fields(self) -> dict[str, Field]:
        """Every field, with multi-fields, and with an alias taking its target's type."""
        found = {name: mapped[-1] for name, mapped in self.mappings_of.items()}
        for name, field in found.items():
            if field.type == "alias" and (target := found.get(field.mapping["path"])):
                found[name] = Field(name, target.type, target.source, target.nested, field.mapping)
        return found

    @cached_property
    def field_types(self) -> dict[str, str]:
        return {name: field.type for name, field in self.fields.items()}

    def searched_by(self, first_pass: FirstPass) -> "Index":
        """The index as that search sees it: with the fields that its body defines, as if the mappings did."""
        defined = {key.removesuffix("_mappings"): fields for key, fields in first_pass.field_options.items()}
        members = {}
        for name, member in self.members.items():
            added = {key: member["mappings"].get(key, {}) | fields for key, fields in defined.items()}
            members[name] = {**member, "mappings": member["mappings"] | added}
        return Index(self.name, members) if defined else self

    @property
    def meta(self) -> JsonObject:
        return {
            key: value for member in self.members.values() for key, value in member["mappings"].get("_meta", {}).items()
        }

    @property
    def has_source(self) -> bool:
        return all(member["mappings"].get("_source", {}).get("enabled", True) for member in self.members.values())

    @property
    def shards(self) -> int:
        return sum(int(member["settings"].get("index.number_of_shards", 1)) for member in self.members.values())

    @cached_property
    def window_limit(self) -> int:
        return min(
            int(member["settings"].get(f"index.{setting}", _DEFAULT_WINDOW_LIMIT))
            for member in self.members.values()
            for setting in ("max_result_window", "max_rescore_window")
        )

    @property
    def text_fields(self) -> list[str]:
        """Text fields that a plain query reaches, without aliases or a text field's own variants."""
        texts = {
            name: field
            for name, field in self.fields.items()
            if field.type in TEXT_TYPES and not field.nested and "path" not in field.mapping and field.can_be_named
            if all(each.takes_text for each in self.mappings_of[name]) and not name.startswith(f"{past_fields.FIELD}.")
        }
        return [name for name, field in texts.items() if field.source == name or field.source not in texts]

    @property
    def title_field(self) -> str | None:
        """The `_source` field that best names a document to a person."""
        shown = [self.fields[name].source for name in self.text_fields]
        shown += [field.source for field in self.fields.values() if field.type == "keyword" and not field.nested]
        by_name = (source for word in _TITLE_NAMES for source in sorted(shown, key=len) if word in source.lower())
        return next(by_name, shown[0] if shown else None)


def describe(cluster: Cluster, name: str) -> Index:
    members = cluster.request("GET", path(name), params={"flat_settings": "true"}) if name.strip() else None
    if not members:
        raise ClusterError(f"{cluster.transport.label} has no index that matches '{name}'. Check --index.", 404)
    return Index(name, members)


def describe_if_permitted(cluster: Cluster, name: str) -> Index | None:
    """None for a user who may only search."""
    try:
        return describe(cluster, name)
    except ClusterError as error:
        if error.status != 403:
            raise
        return None


def default_first_pass(cluster: Cluster, index: Index) -> FirstPass:
    """A multi_match over the text fields; of very many, those that the most documents have."""
    fields = index.text_fields
    if not fields:
        raise InputError(f"Index '{index.name}' has no text field to search. Give your query with --first-pass.")
    if len(fields) > MAX_FIRST_PASS_FIELDS:
        having = field_counts(cluster, index.name, fields)
        fields = sorted(fields, key=lambda name: (name != index.title_field, -having[name]))[:MAX_FIRST_PASS_FIELDS]
    return FirstPass.over(fields)


def field_counts(cluster: Cluster, index: str, fields: Sequence[str]) -> dict[str, int]:
    """How many documents have each field."""
    searches = [Search({"size": 0, "track_total_hits": True, "query": {"exists": {"field": name}}}) for name in fields]
    replies = [reply for batch in chunks(searches, 100) for reply in cluster.msearch(index, batch)]
    return {name: reply["hits"]["total"]["value"] for name, reply in zip(fields, replies, strict=True)}


def state(cluster: Cluster, index: Index) -> str | None:
    """A checksum that changes with any write, refresh, merge or mapping change; None if not permitted."""
    params = {"level": "shards", "filter_path": "indices.*.shards.*.docs,indices.*.shards.*.seq_no.max_seq_no"}
    stats = cluster.request("GET", path(index.name, "_stats", "docs"), params=params, absent=(400, 403, 404))
    if not stats:
        return None
    copies = {
        (name, shard, copy["docs"]["count"], copy["docs"]["deleted"], copy["seq_no"]["max_seq_no"])
        for name, member in stats["indices"].items()
        for shard, shard_copies in member["shards"].items()
        for copy in shard_copies
    }
    definitions = [
        (
            name,
            member["aliases"],
            member["mappings"],
            sorted(item for item in member["settings"].items() if _affects_scores(item[0])),
        )
        for name, member in sorted(index.members.items())
    ]
    return hashlib.sha256(dump_json([sorted(copies), definitions])).hexdigest()[:20]


def documents(cluster: Cluster, index: str, ids: Sequence[str], source: Json = True) -> dict[str, JsonObject]:
    """The `_source` of those of these ids that exist."""
    return {name: hit.get("_source", {}) for name, hit in hits_by_id(cluster, index, ids, {"_source": source}).items()}


def hits_by_id(cluster: Cluster, index: str, ids: Sequence[str], options: JsonMapping) -> dict[str, JsonObject]:
    """A hit for each of these ids that exists, from a search with these other keys."""
    found: dict[str, JsonObject] = {}
    waiting = list(chunks(list(dict.fromkeys(ids)), IDS_A_SEARCH))
    for batch in waiting:
        try:
            reply = cluster.search(index, {"size": len(batch), "query": {"ids": {"values": batch}}, **options})
        except ClusterError as error:
            if "max_result_window" not in str(error) or len(batch) == 1:
                raise
            waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
            continue
        hits = reply["hits"]["hits"]
        found.update((hit["_id"], hit) for hit in hits)
        # Indices behind an alias can share an id, and its copies then crowd others off the page.
        if len(hits) == len(batch) and (left := [doc_id for doc_id in batch if doc_id not in found]):
            waiting.append(left)
    return found


def titles(cluster: Cluster, index: str, ids: Sequence[str], field: str | None = None) -> dict[str, str]:
    if not field and (described := describe_if_permitted(cluster, index)):
        field = described.title_field if described.has_source else None
    if field is None:
        return {}
    return {doc_id: text_at(source, field) for doc_id, source in documents(cluster, index, ids, [field]).items()}


def values_at(source: Json, name: str) -> list[Json]:
    """Every value under a dotted name, whether the dots are objects, lists or part of a key."""
    if isinstance(source, list):
        return [value for item in source for value in values_at(item, name)]
    if not name:
        return [] if source is None else [source]
    if not isinstance(source, dict):
        return []
    heads = (key for key in source if name == key or name.startswith(f"{key}."))
    return [value for head in heads for value in values_at(source[head], name[len(head) + 1 :])]


def text_at(source: JsonMapping, name: str) -> str:
    return ", ".join(map(str, values_at(source, name)))


def _affects_scores(setting: str) -> bool:
    return setting.startswith(("index.uuid", "index.analysis", "index.similarity", "index.query"))


def _fields(properties: JsonMapping, prefix: str, nested: tuple[str, ...]) -> Iterator[Field]:
    for key, mapping in properties.items():
        name, kind = prefix + key, mapping.get("type", "object")
        yield Field(name, kind, name, nested, mapping)
        yield from _fields(mapping.get("properties", {}), f"{name}.", (*nested, name) if kind == "nested" else nested)
        for variant, variant_mapping in mapping.get("fields", {}).items():
            yield Field(f"{name}.{variant}", variant_mapping["type"], name, nested, variant_mapping)
