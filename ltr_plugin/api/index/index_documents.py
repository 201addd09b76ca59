"""`index`: load documents into an index."""

from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import TypedDict, Unpack

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.api.index.embedding import VectorSettings, with_vectors, without_outdated_vectors
from ltr_plugin.cluster import definitions, new_index
from ltr_plugin.cluster.batches import DEFAULT_CONCURRENCY
from ltr_plugin.cluster.bulk import send_documents
from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.new_index import Target
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, read_json
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.progress import log, read_ahead, task
from ltr_plugin.core.queries import check_nesting
from ltr_plugin.io.documents import Documents, Rejected, Source, open_documents

MAX_LISTED = 1000


@dataclass
class Indexed:
    """`rejections` lists the first of the `rejected` documents. `repeated` ones gave way to a later line's id."""

    index: str
    id_field: str
    indexed: int = 0
    repeated: int = 0
    rejected: int = 0
    rejections: list[Rejected] = field(default_factory=list, repr=False)

    def to_dict(self) -> JsonObject:
        return vars(self) | {"rejections": [rejected._asdict() for rejected in self.rejections]}


class VectorOptions(TypedDict, total=False):
    embed: Sequence[str] | None
    encoder: str | None
    vector_field: str | None


def index_documents(
    documents: Source,
    index: str,
    *,
    mapping: JsonMapping | PathLike | None = None,
    id_field: str | None = None,
    replace: bool = False,
    append: bool = False,
    allow_rejected: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    cluster: ClusterLike = None,
    **options: Unpack[VectorOptions],
) -> Indexed:
    """Load a file, a frame or an iterable of dicts, and make it searchable.

    An index that exists is changed only with `append` or `replace`. It is replaced only once every document
    has been taken, or, with `allow_rejected`, once the rest have.

    The new index keeps the old one's mapping and settings, but for those given, and its aliases and click
    statistics. It is refused if a live model's searches would fail on it.

    `embed` names text fields for the `encoder` to embed into the `vector_field`. Without it, those two describe
    the documents' own vectors. An index goes on being embedded as it was, unless `embed` is empty.
    """
    if replace and append:
        raise InputError("Give --replace or --append, but not both.")
    if concurrency < 1:
        raise InputError("--concurrency must be 1 or more.")
    given = _definition(mapping)
    cluster = connect(cluster)
    old = new_index.existing(cluster, index)
    if old and not (replace or append):
        raise InputError(f"The index '{index}' exists. Add --append to add to it, or --replace to replace it.")
    adding = bool(old and append)
    if adding and mapping is not None:
        log.warning(f"'{index}' exists and keeps its own mapping.")
    before, replacing = Index(index, old or {}), bool(old and replace)
    inherited = replacing and "mappings" not in given
    definition = given | {"mappings": definitions.mappings_after(before, given)}
    embed = options.get("embed")
    vectors = VectorSettings(
        [embed] if isinstance(embed, str) else embed, options.get("encoder"), options.get("vector_field")
    )
    if inherited:
        definition = without_outdated_vectors(definition, vectors)
    opened = open_documents(documents, id_field, _fields(before if adding else Index(index, {index: definition})))
    opened, definition = with_vectors(cluster, opened, definition, before, adding, vectors)
    id_property = {} if opened.id_field == "_id" else {opened.id_field: {"type": "keyword"}}
    definition = definitions.with_fields(definition, opened.properties | id_property, inherited=inherited)
    if replacing:  # these are slow to import
        from ltr_plugin.api.index.replacement_check import check_live_models
        from ltr_plugin.features.click_statistics import CLICKS
        from ltr_plugin.features.past_statistics import PAST_QUERIES
        from ltr_plugin.features.statistics import carried_over

        for kind in (CLICKS, PAST_QUERIES):
            opened, definition = carried_over(cluster, opened, definition, before, kind)
    settings = definitions.inherited_settings(before, given)
    result = Indexed(index, opened.id_field)
    making = nullcontext(Target(index)) if adding else new_index.new_index(cluster, index, definition, old, settings)
    with making as target:
        _load(cluster, target, opened, result, fresh=not adding, concurrency=concurrency)
        if result.rejected and replacing and not allow_rejected:
            raise InputError(
                f"{_first_rejection(opened, result)} '{index}' is as it was. Mend the documents, "
                f"{'give another --mapping, ' * inherited}or add --allow-rejected."
            )
        if replacing:
            check_live_models(cluster, before, target.name)
    if result.rejected:
        log.warning(_first_rejection(opened, result))
    if result.repeated:
        log.warning(f"{result.repeated:,} documents repeat an earlier id; the last with each id was kept.")
    return result


def _definition(mapping: JsonMapping | PathLike | None) -> JsonObject:
    given = mapping is None or isinstance(mapping, Mapping)
    data = mapping or {} if given else read_json(mapping)  # type: ignore[arg-type]
    check_nesting(data, where := "The mapping" if given else str(mapping))
    return definitions.definition_of(data, where)


def _fields(index: Index) -> dict[str, JsonMapping]:
    try:
        return {name: found.mapping for name, found in index.fields.items() if found.source == name}
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError('The mapping must give each field an object, like "title": {"type": "text"}.') from error


def _load(
    cluster: Cluster, target: Target, opened: Documents, result: Indexed, *, fresh: bool, concurrency: int
) -> None:
    batches = send_documents(cluster, target, read_ahead(opened.items), fresh=fresh, concurrency=concurrency)
    with task("Indexing", opened.count, "documents") as advance, closing(batches):
        for sent in batches:
            result.indexed += sent.accepted
            result.rejected += len(sent.rejected)
            result.rejections += sent.rejected[: MAX_LISTED - len(result.rejections)]
            advance(sent.accepted + len(sent.rejected))
            if not result.indexed and result.rejected >= MAX_LISTED:
                break
    if not result.indexed:
        raise InputError(f"{_first_rejection(opened, result)} None was indexed.")
    cluster.request("POST", path(target.name, "_refresh"))
    if fresh:
        count = cluster.search(target.name, {"size": 0, "track_total_hits": True})["hits"]["total"]["value"]
        result.indexed, result.repeated = count, max(result.indexed - count, 0)


def _first_rejection(opened: Documents, result: Indexed) -> str:
    first = result.rejections[0]
    return f"{opened.source}: {result.rejected:,} rejected, the first at line {first.line}: {first.reason}."
