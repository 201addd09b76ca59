"""Why a hit has its score, and why a document is not on the page."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ltr_plugin.backends.feature_logger import LogRequest
from ltr_plugin.backends.long_queries import is_too_long
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Search
from ltr_plugin.core import mustache
from ltr_plugin.core.attribution import contributions
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.queries import unreported
from ltr_plugin.core.rules import Rule
from ltr_plugin.core.sources import OWN_SEARCH, bounded
from ltr_plugin.query.application_parts import given_parts
from ltr_plugin.query.parameters import FILTER, POST_FILTER
from ltr_plugin.query.request import GIVEN_DOCUMENTS, NO_SOURCE, Request, preference_for
from ltr_plugin.serving.fetching import hits_of
from ltr_plugin.serving.opening import version_logger
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.replies import Hit

_DEEPEST_LOOK = 1000


@dataclass(frozen=True)
class FeaturePart:
    name: str
    value: float
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """The served score is `base`, plus each feature's contribution, plus `first_pass` and `rules`.

    `first_pass` is that score's tiny share, which orders ties; past the window it is the whole score.
    """

    base: float
    features: Sequence[FeaturePart]
    first_pass: float
    rules: float

    @property
    def total(self) -> float:
        return self.base + sum(part.contribution for part in self.features) + self.first_pass + self.rules


@dataclass(frozen=True)
class Whereabouts:
    """`reason` is shown, not_in_index, excluded, not_matched, collapsed, outside_window or scored_low."""

    doc_id: str
    reason: str
    message: str
    hit: Hit | None = None
    found_by: Sequence[str] = ()

    def with_sources(self, names: Sequence[str]) -> "Whereabouts":
        """Where the first pass has several sources, those that find a document which the search can show."""
        if not names or self.reason in ("not_matched", "excluded"):
            return self
        return replace(self, message=f"{self.message}; it is found by: {', '.join(names)}", found_by=names)


def explain(ranker: Ranker, query: Query, hits: Sequence[Hit]) -> dict[str, Explanation]:
    assert ranker.model and ranker.version
    model, origin = ranker.model, ranker.model.served_origin
    ids = [hit.doc_id for hit in hits]
    with version_logger(
        ranker.cluster, indices.describe(ranker.cluster, ranker.index), ranker.version, model
    ) as logger:
        logged = logger.log([LogRequest(ranker.values([query])[0], ids)])[0]
    columns, own_scores = model.columns_in(origin.featureset), {h.doc_id: h.score - h.added_by_rules for h in hits}
    values = logged.closest(lambda doc_id, rows: abs(model.predict(rows[:, columns]) - own_scores[doc_id]))[:, columns]
    added, base = contributions(model, values)
    first_scores = _first_pass_scores(ranker, query, ids)
    explanations = {}
    for hit in hits:
        if not ranker.rescored(hit) or hit.doc_id not in logged.doc_ids:
            explanations[hit.doc_id] = Explanation(0.0, (), hit.score, 0.0)
            continue
        row = logged.doc_ids.index(hit.doc_id)
        parts = map(FeaturePart, model.features, values[row].tolist(), added[row].tolist())
        ordered = sorted(parts, key=lambda part: -abs(part.contribution))
        tie_part = first_scores.get(hit.doc_id, 0.0) * ranker.tie_weight
        explanations[hit.doc_id] = Explanation(float(base), ordered, tie_part, hit.added_by_rules)
    return explanations


def found_by(ranker: Ranker, query: Query, ids: Sequence[str], in_window: Collection[str]) -> dict[str, list[str]]:
    """The sources that find each document. The user's search counts if it has it `in_window`, or if no other does."""
    first_pass, found = ranker.first_pass, {doc_id: list[str]() for doc_id in ids}
    if not first_pass.sources or not ids:
        return {}
    whole = Request.top_hits(first_pass).filtered(GIVEN_DOCUMENTS)
    for source in first_pass.sources:
        clause = source.clause if source.own else bounded([source], first_pass.bounds)
        for doc_id in _scores(ranker, query, replace(whole, query=unreported(clause)), ids):
            found[doc_id].append(source.name)
    for doc_id in _scores(ranker, query, replace(whole, query=unreported(first_pass.query)), ids):
        if doc_id in in_window or not found[doc_id]:
            found[doc_id].insert(0, OWN_SEARCH)
    return found


def locate(ranker: Ranker, query: Query, doc_id: str, page: Sequence[Hit]) -> Whereabouts:
    """Where a document stands for this search, and why it is not on the page if it is not."""
    for hit in page:
        if hit.doc_id == doc_id:
            return Whereabouts(doc_id, "shown", f"is on this page, at rank {hit.rank}", hit)
    if not indices.documents(ranker.cluster, ranker.index, [doc_id], source=False):
        return Whereabouts(doc_id, "not_in_index", f"is not in index '{ranker.index}'")
    for rule in ranker.rules:
        if _excludes(ranker, query, rule, doc_id):
            return Whereabouts(doc_id, "excluded", f"is excluded by the rule '{rule.name}'")
    window = ranker.model.window if ranker.model else 0
    depth = min(max(_DEEPEST_LOOK, window), indices.describe(ranker.cluster, ranker.index).window_limit)
    ranked = ranker.search(query.text, query.params, depth, source=False)
    found = next((hit for hit in ranked if hit.doc_id == doc_id), None)
    if found is None and not _first_pass_scores(ranker, query, [doc_id]):
        nor = " or any source that widens it" * bool(ranker.first_pass.added)
        return Whereabouts(doc_id, "not_matched", f"does not match the first pass{nor}, so no model sees it")
    parts = given_parts(query.params, ranker.parts)
    if found is None and (filters := [parts[name] for name in (FILTER, POST_FILTER) if parts.get(name)]):
        passing = mustache.untagged({"bool": {"filter": [{"bool": {"filter": each}} for each in filters]}})
        if not _scores(ranker, query, Request.documents(ranker.first_pass, passing), [doc_id]):
            return Whereabouts(doc_id, "not_matched", "does not match this search's filter")
    if found is None and (shown := _shown_of_its_group(ranker, query, doc_id, ranked[: depth - 1])):
        return Whereabouts(doc_id, "collapsed", f"is collapsed into '{shown}', which stands for its group")
    place = f"at rank {found.rank:,}" if found else f"below rank {depth:,}"
    if ranker.version and is_too_long(query.text, ranker.version.figures):
        return Whereabouts(doc_id, "scored_low", f"stands {place}; the first pass alone ranks so long a query", found)
    if ranker.model and not (found and ranker.rescored(found)):
        return Whereabouts(
            doc_id, "outside_window", f"matches {place}, outside the window of {window:,} that is rescored", found
        )
    moved = f", moved by {', '.join(map(repr, found.rules))}" if found and found.rules else ""
    return Whereabouts(doc_id, "scored_low", f"is scored, and stands {place}{moved}", found)


def _first_pass_scores(ranker: Ranker, query: Query, ids: Sequence[str]) -> dict[str, float]:
    return _scores(ranker, query, Request.top_hits(ranker.first_pass).filtered(GIVEN_DOCUMENTS), ids)


def _shown_of_its_group(ranker: Ranker, query: Query, doc_id: str, shown: Sequence[Hit]) -> str | None:
    """Which of these hits has the same value as this document in the field that the search collapses on."""
    capped = [{"field": rule.target} for rule in ranker.rules if rule.collapses]
    if not (collapse := ranker.first_pass.collapse or next(iter(capped), None)):
        return None
    ids = [doc_id, *(hit.doc_id for hit in shown)]
    request = Request.documents(ranker.first_pass, decorations=NO_SOURCE | {"docvalue_fields": [collapse["field"]]})
    groups = {hit["_id"]: hit.get("fields") for hit in _hits(ranker, query, request, ids)}
    return next((each for each in ids[1:] if groups.get(each) == groups.get(doc_id)), None)


def _excludes(ranker: Ranker, query: Query, rule: Rule, doc_id: str) -> bool:
    if rule.action != "exclude" or not rule.applies_to(query.text):
        return False
    return bool(_scores(ranker, query, Request.documents(ranker.first_pass, rule.target), [doc_id]))


def _scores(ranker: Ranker, query: Query, request: Request, ids: Sequence[str]) -> dict[str, float]:
    """The scores of those of these documents that the request finds."""
    return {hit["_id"]: hit["_score"] for hit in _hits(ranker, query, request, ids)}


def _hits(ranker: Ranker, query: Query, request: Request, ids: Sequence[str]) -> list[JsonObject]:
    search = Search(request.render(ranker.values([query])[0], len(ids), ids), preference_for(query.text))
    return hits_of(ranker.cluster.search(ranker.index, search))
