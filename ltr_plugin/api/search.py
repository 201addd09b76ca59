"""`search`, for applications and for people who want to see what a model does."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, cast

from ltr_plugin.api.arguments.inputs import first_pass_from
from ltr_plugin.api.arguments.types import (
    ClusterLike,
    FirstPassLike,
    RulesLike,
)
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.progress import log
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.serving import experiments, live, opening
from ltr_plugin.serving.arms import Arms, open_arms
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.replies import Hit, Hits

if TYPE_CHECKING:
    from ltr_plugin.serving.explanation import Explanation, Whereabouts

_FRESH_SECONDS = 2.0
_MOST_KEPT = 64
_opened: dict[tuple[object, ...], tuple[float, int, ClusterLike, Cluster, Any]] = {}
Kept = TypeVar("Kept")


@dataclass(frozen=True)
class Inspection:
    """A page of hits, with what a person needs to judge it."""

    ranker: Ranker
    hits: Sequence[Hit]
    titles: Mapping[str, str]
    first_pass_ranks: Mapping[str, int]
    request: JsonMapping
    explanations: Mapping[str, "Explanation"]
    whereabouts: Sequence["Whereabouts"]
    found_by: Mapping[str, Sequence[str]]


class RankerOptions(TypedDict, total=False):
    """The arguments of `open_ranker`."""

    index: str | None
    model: str | None
    first_pass: FirstPassLike | None
    rules: RulesLike | None
    cluster: ClusterLike


def open_ranker(
    index: str | None = None,
    model: str | None = None,
    *,
    first_pass: FirstPassLike | None = None,
    rules: RulesLike | None = None,
    cluster: ClusterLike = None,
) -> Ranker:
    """A Ranker on the version that is live now, or `NAME@v2`; with no model, on the first pass."""
    cluster = connect(cluster)
    if model and first_pass is not None:
        raise InputError("A model searches with the first pass that it was trained on. Leave --first-pass out.")
    if model:
        return opening.open_ranker(cluster, index, model, rules_from(rules), pinned=True)
    if rules is not None or not index:
        raise InputError("Rules shape a model's list: add --model." if index else "Give --index, or --model.")
    return Ranker.as_it_was(cluster, index, first_pass_from(first_pass, cluster))


def search(
    text: str,
    *,
    index: str | None = None,
    model: str | None = None,
    params: JsonMapping | None = None,
    size: int = 10,
    start: int = 0,
    user: str | int | None = None,
    min_probability: float | None = None,
    first_pass: FirstPassLike | None = None,
    rules: RulesLike | None = None,
    cluster: ClusterLike = None,
) -> Hits:
    """One page of hits in one request. Another process's promotion is followed within two seconds.

    `params` can hold `filter`, `post_filter`, `aggs`, `highlight` and `_source`. The result is a list, whose `reply`
    is the engine's whole reply, and whose `version` is the one that served it.

    With a `user`, the search takes part in the name's running experiment, and the result's `marks` say how. One for
    a single version, or with `rules` or `min_probability`, never does.
    """
    if user is not None and model and "@" not in model and all(x is None for x in (first_pass, rules, min_probability)):
        arms = _fresh(cluster, (index, model), partial(_current_arms, model, index))
        if arms and arms.includes(str(user)):
            return arms.search(text, params, size, start, user=str(user))

    def current(connection: Cluster, ranker: Ranker | None) -> Ranker:
        if ranker and model and rules is None and _still_serves(ranker, model, connection):
            return ranker
        return open_ranker(index, model, first_pass=first_pass, rules=rules, cluster=connection)

    ranker = _fresh(cluster, (index, model, repr(first_pass), repr(rules)), current)
    return _likely(ranker.search(text, params, size, start), ranker, min_probability)


def inspect_search(
    text: str,
    *,
    params: JsonMapping | None = None,
    size: int = 10,
    start: int = 0,
    min_probability: float | None = None,
    explain: bool = False,
    why: Sequence[str] = (),
    title_field: str | None = None,
    **ranker_options: Unpack[RankerOptions],
) -> Inspection:
    """As `search`, with titles and first-pass ranks; `explain` splits each score, and `why` locates documents."""
    from ltr_plugin.serving import explanation

    ranker, query = open_ranker(**ranker_options), Query("", text, params or {})
    if explain and not ranker.model:
        raise InputError("--explain shows what a model's features add. Add --model.")
    if unknown := set(query.params) - {*ranker.parameters, *ranker.parts}:
        raise InputError(f"This search has no parameter '{unknown.pop()}'. It has: {', '.join(ranker.parameters)}.")
    hits = _likely(ranker.search(text, params, size, start), ranker, min_probability)
    first_page = hits
    if ranker.model:
        first_page = ranker.baseline().search(text, params, max(ranker.model.window, start + size), source=False)
    whereabouts = [explanation.locate(ranker, query, doc_id, hits) for doc_id in why]
    located = [*hits, *(place.hit for place in whereabouts if place.hit and place.reason != "shown")]
    ranks, ids = {hit.doc_id: hit.rank for hit in first_page}, [*(hit.doc_id for hit in hits), *why]
    found_by = explanation.found_by(ranker, query, list(dict.fromkeys(ids)), ranks)
    titles = indices.titles(ranker.cluster, ranker.index, ids, title_field)
    if title_field and hits and not any(titles.values()):
        log.warning("None of these hits has the field '%s'. Check --title-field.", title_field)
    return Inspection(
        ranker,
        hits,
        titles,
        ranks,
        ranker.request(text, params, size, start),
        explanation.explain(ranker, query, located) if explain and located else {},
        [place.with_sources(found_by.get(place.doc_id, ())) for place in whereabouts],
        found_by,
    )


def _fresh(cluster: ClusterLike, what: tuple[object, ...], current: Callable[[Cluster, Kept | None], Kept]) -> Kept:
    """What `current` gave for the same cluster a moment ago, or else what it gives now, knowing the earlier one."""
    key = (cluster if isinstance(cluster, str) else id(cluster), *what)
    opened_at, changes, _, earlier, kept = _opened.get(key, (0.0, -1, None, None, None))
    if changes != live.changes or time.monotonic() - opened_at > _FRESH_SECONDS:
        connection = earlier if earlier and cluster is not None else connect(cluster)
        same_cluster = earlier and earlier.transport.label == connection.transport.label
        kept = current(connection, kept if same_cluster else None)
        if len(_opened) >= _MOST_KEPT:
            _opened.clear()
        # The entry holds the client, so that its id is not given to another.
        _opened[key] = time.monotonic(), live.changes, cluster, connection, kept
    return cast(Kept, kept)


def _current_arms(name: str, index: str | None, cluster: Cluster, earlier: Arms | None) -> Arms | None:
    if not (experiment := experiments.running(cluster, name)):
        return None
    try:
        return earlier if earlier and earlier.experiment == experiment else open_arms(cluster, experiment, index)
    except LtrError as error:
        cluster.pacer.say_once(f"{experiment.id} cannot be served, so the live version answers. {error}")
        return None


def _still_serves(ranker: Ranker, reference: str, cluster: Cluster) -> bool:
    assert ranker.version
    return "@" in reference or live.live_number(cluster, reference) == ranker.version.number


def _likely(hits: Hits, ranker: Ranker, least: float | None) -> Hits:
    if least is None:
        return hits
    if not (ranker.model and ranker.model.calibration):
        raise InputError(
            "--min-probability needs a calibrated model, which gives each hit's chance of being relevant. Leave it "
            "out, or give a --model that was trained on enough queries to be calibrated."
        )
    pins = {rule.name for rule in ranker.rules if rule.action == "pin"}
    return hits.only([hit for hit in hits if (hit.probability or 0.0) >= least or pins.intersection(hit.rules)])
