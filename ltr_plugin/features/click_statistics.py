"""Putting a log's click statistics in an index."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import replace

from ltr_plugin.clicks.history import document_histories
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import pbm
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.dated_ids import dated_id
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.click_fields import FIELD, QUERIES, WRITE_FIELD
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.progress import log
from ltr_plugin.features import behaviour
from ltr_plugin.features.behaviour import Span
from ltr_plugin.features.statistics import Statistics, Write, Written, written

CLICKS = Statistics("click statistics", FIELD, WRITE_FIELD, lambda _: behaviour.PROPERTIES)


def statistics_written(
    cluster: Cluster, index: Index, history: ClickLog, span: Span
) -> AbstractContextManager[Written]:
    """The span is marked incomplete meanwhile, so a process that is killed cannot cause a leak."""
    histories = {doc_id: (rate, queries) for doc_id, rate, queries in document_histories(history, pbm.fit(history))}
    token = dated_id()

    def value_of(doc_id: str, _: Json) -> Json:
        return behaviour.stored_value(token, *histories[doc_id]) if doc_id in histories else None

    return _written(cluster, index, histories, value_of, span)


def statistics_copied(source: Cluster, old: Index, cluster: Cluster, index: Index) -> AbstractContextManager[Written]:
    """Write those of an index in another cluster."""
    if not (span := behaviour.span_of({"_meta": old.meta})) or not span.complete:
        raise InputError(
            f"Neither '{old.name}' nor the destination's '{index.name}' has the click statistics that the model reads. "
            "Write them with `features from-clicks LOG --refresh`."
        )
    pages = scroll(source, old.name, CLICKS.holders, [FIELD], old.window_limit)
    values = {hit["_id"]: hit["_source"][FIELD] for hits in pages for hit in hits}
    log.warning(
        f"The documents of '{index.name}' get `{FIELD}`, with query texts. Keep it out of hits that you pass on."
    )
    return _written(cluster, index, values, lambda doc_id, _: values.get(doc_id), span)


def _written(
    cluster: Cluster, index: Index, doc_ids: Collection[str], value_of: Callable[[str, Json], Json], span: Span
) -> AbstractContextManager[Written]:
    _check_mapping(index)
    write = Write(doc_ids, value_of, behaviour.PROPERTIES, replace(span, complete=False).to_dict(), span.to_dict())
    return written(cluster, index, CLICKS, write)


def _check_mapping(index: Index) -> None:
    for name, member in index.members.items():
        if Index(name, {name: member}).field_types.get(QUERIES, "nested") != "nested":
            raise InputError(
                f"Index '{name}' got `{FIELD}` from copied documents, without its mapping, and an engine cannot "
                f'change that. Make the index again: leave the field out ("_source": {{"excludes": ["{FIELD}"]}} '
                "in the source of a _reindex), or give it the old index's mapping of that field."
            )
