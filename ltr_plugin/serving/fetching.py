"""The first thing that a ranker does: fetch pages of hits, by a stored template or by a body of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ltr_plugin.cluster.connection import Cluster, Reply, Search
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import KEYWORDS, FeatureSet
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.query.parameters import BY_NUMBER, FROM, IDS_ONLY, SIZE, SORT
from ltr_plugin.query.request import Request, preference_for
from ltr_plugin.query.template import search_template
from ltr_plugin.serving import live
from ltr_plugin.serving.version import Version

CACHED_REQUESTS = 256


@dataclass(frozen=True, slots=True)
class Page:
    """The hits that are wanted of one query. `params` and `parts` are the application's own.

    `batched` pages share a request, and go to the replicas that logging uses. A `steady` page goes to those too.
    The others go as an application's would. Where the library rescores, `added` gives what rules add to a hit of the
    window.
    """

    request: Request
    params: JsonMapping
    start: int
    size: int
    ids_only: bool = False
    batched: bool = False
    by_number: bool = False
    use_model: bool = True
    steady: bool = False
    parts: JsonMapping = field(default_factory=dict)
    added: Callable[[JsonObject], float] | None = None

    @property
    def text(self) -> str:
        return self.params[KEYWORDS]

    @property
    def end(self) -> int:
        return self.start + self.size

    @property
    def is_arranged(self) -> bool:
        """Whether it is collapsed or sorted, so that a hit's place does not tell if it was in the window."""
        return bool(self.request.collapse or self.request.sort or SORT in self.parts)

    @property
    def preference(self) -> str | None:
        return preference_for(self.text) if self.batched or self.steady else None

    @property
    def template_params(self) -> JsonObject:
        flags = {name: True for name, is_set in ((IDS_ONLY, self.ids_only), (BY_NUMBER, self.by_number)) if is_set}
        return {**self.params, **self.parts, FROM: self.start, SIZE: self.size, **flags}


Fetch = Callable[[Sequence[Page]], list[Reply]]
"""Gives the engine's whole reply for each page."""


@dataclass(frozen=True)
class StoredTemplate:
    """Fetches as applications do. The request is the one that was stored, so no step can change it.

    `instead` fetches the pages with an application's own parts, where the template would ignore them.
    """

    cluster: Cluster
    index: str
    version: Version
    template_id: str
    instead: "InlineTemplate | None" = None

    def __call__(self, pages: Sequence[Page]) -> list[Reply]:
        if self.instead and any(page.parts for page in pages):
            return self.instead(pages)
        searches = [Search(self.body(page), page.preference) for page in pages]
        if any(page.batched for page in pages):
            return self.cluster.msearch(self.index, searches, template=True)
        return [self.cluster.search(self.index, search, template=True) for search in searches]

    def body(self, page: Page) -> JsonObject:
        return {"id": self.template_id, "params": page.template_params}

    def describe(self, page: Page) -> JsonObject:
        if self.instead and page.parts:
            return self.instead.describe(page)
        template_id = self.version.name if live.is_intact(self.cluster, self.version) else self.version.id
        body = {"id": template_id, "params": page.template_params}
        return {"method": "POST", "path": f"/{self.index}/_search/template", "body": body}


class InlineTemplate:
    """Makes the template that would be stored for a page's request, and fills it in itself.

    `send` takes the place of a plain search, where the reply must hold more than one gives.
    """

    def __init__(
        self,
        cluster: Cluster,
        index: str,
        inputs: FeatureSet,
        send: Callable[[str, Sequence[Search]], list[Reply]] | None = None,
    ) -> None:
        self._cluster, self._index, self._inputs, self._send = cluster, index, inputs, send
        self._compiled = lru_cache(CACHED_REQUESTS)(self._compile)

    def __call__(self, pages: Sequence[Page]) -> list[Reply]:
        searches = [Search(self._body(page), page.preference) for page in pages]
        if self._send:
            return self._send(self._index, searches)
        if any(page.batched for page in pages):
            return self._cluster.msearch(self._index, searches)
        return [self._cluster.search(self._index, search) for search in searches]

    def describe(self, page: Page) -> JsonObject:
        return {"method": "POST", "path": f"/{self._index}/_search", "body": mustache.as_object(self._body(page))}

    def _body(self, page: Page) -> str:
        return self._compiled(page.request)(page.template_params)

    def _compile(self, request: Request) -> mustache.Renderer:
        return mustache.compile_text(search_template(request, self._inputs))


def hits_of(reply: Reply) -> list[JsonObject]:
    """The reply's own list, so a step can change it in place."""
    return reply["hits"]["hits"]
