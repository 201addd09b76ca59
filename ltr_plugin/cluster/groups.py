"""Reading documents' groups from an index, as `collapse` does: from doc values."""

from collections import defaultdict
from collections.abc import Sequence

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.groups import NO_GROUP, Groups, Member, collapse_field
from ltr_plugin.core.json_types import Json, JsonObject

_MOST_REMEMBERED = 500_000
_GROUPS_A_SEARCH, _SEARCHES_A_REQUEST = 10, 100  # no index has a result window below the default page


class IndexGroups(Groups):
    def __init__(self, cluster: Cluster, index: str, first_pass: FirstPass, field: str) -> None:
        self.field, self._cluster, self._index = field, cluster, index
        self._options = {"_source": False, **first_pass.field_options}
        self._known: dict[str, str] = {}

    def of(self, doc_ids: Sequence[str]) -> dict[str, str]:
        if len(self._known) > _MOST_REMEMBERED:
            self._known = {}
        known, options = self._known, self._options | {"docvalue_fields": [self.field]}
        hits = indices.hits_by_id(self._cluster, self._index, [each for each in doc_ids if each not in known], options)
        known.update((doc_id, group_of(hit, self.field)) for doc_id, hit in hits.items())
        return {doc_id: known[doc_id] for doc_id in doc_ids if doc_id in known}

    def members(self, ids: Sequence[str]) -> dict[str, Member]:
        searches = [Search(self._one_of_each(batch)) for batch in chunks(ids, _GROUPS_A_SEARCH)]
        return {
            name: Member(hit["_id"], group_of(hit, self.field))
            for batch in chunks(searches, _SEARCHES_A_REQUEST)
            for reply in self._cluster.msearch(self._index, batch)
            for hit in reply["hits"]["hits"]
            for name in hit.get("matched_queries", ())
        }

    def _one_of_each(self, ids: Sequence[str]) -> JsonObject:
        """The engine reads each id as the field's type. One that is no number finds nothing in a numeric field."""
        named = [{"match": {self.field: {"query": name, "lenient": True, "_name": name}}} for name in ids]
        query = {"bool": {"filter": {"bool": {"should": named}}}}
        return {"size": len(ids), "query": query, "collapse": {"field": self.field}, **self._options}


def groups_in(cluster: Cluster, index: str, first_pass: FirstPass) -> IndexGroups | None:
    """None for a first pass that does not collapse."""
    field = collapse_field(first_pass)
    return IndexGroups(cluster, index, first_pass, field) if field else None


def documents_of_groups(
    cluster: Cluster, index: indices.Index, first_pass: FirstPass, ids: Sequence[str]
) -> dict[str, list[str]]:
    """All the documents of each judged id that names a group."""
    if not (groups := groups_in(cluster, index.name, first_pass)):
        return {}
    named, found = groups.named_in(ids), defaultdict(list)
    for batch in chunks(list({member.group for member in named.values()}), indices.IDS_A_SEARCH):
        for hits in scroll(cluster, index.name, {"terms": {groups.field: batch}}, False, index.window_limit):
            for doc_id, group in groups.of([hit["_id"] for hit in hits]).items():
                found[group].append(doc_id)
    return {name: found[member.group] for name, member in named.items()}


def judged_documents(
    cluster: Cluster, index: str, first_pass: FirstPass, ids: Sequence[str], source: Json
) -> dict[str, JsonObject]:
    """The `_source` for each judged id that exists. For one that names a group, it is that of one of its documents."""
    ids, groups = list(dict.fromkeys(ids)), groups_in(cluster, index, first_pass)
    named = groups.named_in(ids) if groups else {}
    doc_ids = {name: named[name].doc_id if name in named else name for name in ids}
    found = indices.documents(cluster, index, list(doc_ids.values()), source)
    return {name: found[doc_id] for name, doc_id in doc_ids.items() if doc_id in found}


def group_of(hit: JsonObject, field: str) -> str:
    [value, *_] = hit.get("fields", {}).get(field) or [None]
    return NO_GROUP if value is None else str(value)
