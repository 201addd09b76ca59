"""A ranker's steps for one search under an experiment. Pages must start at 0."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from ltr_plugin.cluster.connection import Reply
from ltr_plugin.core import swaps
from ltr_plugin.core.experiment import CONTESTED, MARKS, SWAP, TEAM
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.team_draft import Pick, team_draft
from ltr_plugin.query.parameters import AGGREGATIONS, AGGS
from ltr_plugin.serving.fetching import Fetch, Page, hits_of
from ltr_plugin.serving.rule_steps import ListRules


@dataclass(frozen=True)
class Interleave:
    """Drafts the hits together with a rival's. The reply keeps its own total and aggregations.

    `rival_page` is the same search as the rival makes it. `teams` names our side, then the rival's. `collapse` is the
    field that both collapse on. `caps` are those that both keep, which then hold for the drafted list too.
    """

    rival: Fetch
    rival_page: Page
    teams: tuple[str, str]
    seed: str
    collapse: str | None = None
    caps: ListRules | None = None

    def __call__(self, fetch: Fetch, pages: Sequence[Page]) -> list[Reply]:
        [page] = pages
        parts = {name: part for name, part in self.rival_page.parts.items() if name not in (AGGS, AGGREGATIONS)}
        asked = [page, replace(self.rival_page, start=0, size=page.size, parts=parts, steady=page.steady)]
        ours, theirs = map(self.caps.with_fields, asked) if self.caps else asked
        [reply], [other] = fetch([ours]), self.rival([theirs])
        picks = islice(self._draft(hits_of(reply), hits_of(other), page.text), page.size)
        hits = [hit | {MARKS: {TEAM: self.teams[side], CONTESTED: contested}} for hit, side, contested in picks]
        if self.caps:
            self.caps.drop_fields(hits, page.request)
        reply["hits"]["hits"] = hits
        return [reply]

    def _draft(self, ours: list[JsonObject], theirs: list[JsonObject], text: str) -> Iterator[Pick[JsonObject]]:
        """What either side pins comes first, and is no contest. A group that they show by different hits is one."""
        pins: dict[Hashable, Pick[JsonObject]] = {}
        for side, hits in enumerate((ours, theirs)):
            for hit in (hit for hit in hits if hit.get("_pinned")):
                pins.setdefault(self._key(hit), Pick(hit, side, False))
        ours, theirs = ([hit for hit in hits if self._key(hit) not in pins] for hits in (ours, theirs))
        pinned = [pick.item for pick in pins.values()]

        def choose(left: Iterator[JsonObject], picked: Sequence[JsonObject]) -> JsonObject:
            return self.caps.next_allowed(left, [*pinned, *picked], text) if self.caps else next(left)

        # Where both name a group, the coin has chosen whose hit stands for it.
        shown = {self._key(hit): _document(hit) for hit in ours}
        disputed = {self._key(hit) for hit in theirs if shown.get(self._key(hit)) not in (None, _document(hit))}
        picks = team_draft(ours, theirs, self.seed, self._key, choose)
        picks = (pick._replace(contested=True) if self._key(pick.item) in disputed else pick for pick in picks)
        return chain(pins.values(), picks)

    def _key(self, hit: JsonObject) -> Hashable:
        if self.collapse:
            return next(iter(hit.get("fields", {}).get(self.collapse) or ()), None)
        return _document(hit)


def _document(hit: JsonObject) -> tuple[str, str]:
    """Indices behind an alias can share an id."""
    return hit["_index"], hit["_id"]


@dataclass(frozen=True)
class Swap:
    """Puts the top hits in the order of a pattern, and marks the reply with it.

    A short list, or one with a pin, is neither swapped nor marked, so that those marked differ by chance alone.
    """

    pattern: int

    def __call__(self, fetch: Fetch, pages: Sequence[Page]) -> list[Reply]:
        replies = fetch(pages)
        for reply in replies:
            top = hits_of(reply)[: swaps.DEPTH]
            if len(top) == swaps.DEPTH and not any(hit.get("_pinned") for hit in top):
                hits_of(reply)[: swaps.DEPTH] = [top[rank] for rank in swaps.ORDERS[self.pattern]]
                reply[MARKS] = {SWAP: self.pattern}
        return replies


def on_one_replica(fetch: Fetch, pages: Sequence[Page]) -> list[Reply]:
    """Replicas can rank differently, and one changed hit would change the rest of a draft."""
    return fetch([replace(page, steady=True) for page in pages])
