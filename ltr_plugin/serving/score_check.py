"""Checking that an engine scores as a model does, on features that still mean what they did.

Three checks use the model's probes: their feature values now against those in training; the engine's
rescoring of those rows against the model; and real searches through the template against the model.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ltr_plugin.backends.feature_logger import FeatureLogger, Logged, LogRequest
from ltr_plugin.backends.long_queries import MOST_WORDS, is_too_long
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.core import click_fields, past_fields, sorts
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import SCORED_ABOVE, Model
from ltr_plugin.core.probes import Probe
from ltr_plugin.query.parameters import SORT
from ltr_plugin.query.request import Request
from ltr_plugin.serving.drift import Drift, measure_drift
from ltr_plugin.serving.opening import ranker_for, version_logger
from ltr_plugin.serving.parts import sample_requests
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.steps import UNSCORED
from ltr_plugin.serving.version import IN_QUERY, VERIFIED, Version

_SEARCHED_PROBES = 20
_TRIES = 6
_LEAST_SHARE_PRESENT = 0.5

_TRAIN_AGAIN = "train a new version on it with `run`, or with `log-features` and `train-upload`."
_ROWS_ARE_GONE = f"Check that it is the right index and is fully loaded. If its documents have changed, {_TRAIN_AGAIN}"
_ALL_TOO_LONG = "Train with fewer text features, or raise the engine's indices.query.bool.max_clause_count."
_OTHER_VALUES = (
    "The index has not changed, so the examples were edited or those features give no steady value. Train on "
    "fresh examples from `log-features --no-cache`, or without those features."
)


@dataclass(frozen=True)
class Check:
    """`problems` is empty when all is well. `features` are those to blame, and `advice` says what can help."""

    rows: int
    largest_difference: float
    drifts: Sequence[Drift]
    problems: Sequence[str] = ()
    features: Sequence[str] = ()
    advice: str = ""

    @property
    def message(self) -> str:
        """The problems and the advice, to follow a colon."""
        return f"{'; '.join(self.problems)}. {self.advice}".rstrip()

    def to_dict(self) -> JsonObject:
        return vars(self) | {"ok": not self.problems, "drifts": [vars(drift) for drift in self.drifts]}


@dataclass(frozen=True)
class _Scored:
    """The engine's scores for some rows, and their feature values."""

    doc_ids: Sequence[str]
    scores: np.ndarray
    values: np.ndarray = field(repr=False)


def check_version(cluster: Cluster, version: Version, model: Model, index_name: str | None = None) -> Check:
    cluster, origin = cluster.with_store(version.store, version.backend), model.served_origin
    index = indices.describe(cluster, index_name or version.index)
    if version.rules:
        samples = [Query("", values[KEYWORDS], values) for values in sample_requests(version, model)]
        try_searches(ranker_for(cluster, index.name, version, model), samples)
    ranker = ranker_for(cluster, index.name, version, model, rules=())
    if IN_QUERY in version.figures and SORT in ranker.parts:  # a sort makes the template another request
        sorted_search = {"id": version.id, "params": sample_requests(version, model)[0] | {SORT: ["_score", "_doc"]}}
        cluster.search(index.name, sorted_search, template=True)
    with version_logger(cluster, index, version, model) as logger:
        refreshed = click_fields.FIELD in index.meta or past_fields.FIELD in index.fields
        checker = _Checker(ranker, model, logger, refreshed=refreshed)
        return checker.check(lambda: bool(origin.index_state) and origin.index_state == indices.state(cluster, index))


def try_searches(ranker: Ranker, queries: Sequence[Query]) -> None:
    """Search as the library does and, where rules make that another request, as applications do."""
    ranker.pages(queries, 1)
    if (version := ranker.version) and version.template and version.rules:
        searches = [Search({"id": version.id, "params": values}) for values in ranker.values(queries)]
        ranker.cluster.msearch(ranker.index, searches, template=True)


def _nearest(logged: Logged, trained: Mapping[str, np.ndarray]) -> np.ndarray:
    return logged.closest(lambda doc_id, rows: np.abs(rows - trained[doc_id]).sum(axis=1))


class _Checker:
    def __init__(self, ranker: Ranker, model: Model, logger: FeatureLogger, *, refreshed: bool) -> None:
        self.ranker, self.model, self.logger, self.refreshed = ranker, model, logger, refreshed
        self.featureset = model.served_origin.featureset
        self.columns = model.columns_in(self.featureset)
        rescorers = ranker.version.rescorers if ranker.version else ()
        self.request = Request.documents(ranker.first_pass).rescored(*(r for r in rescorers if not r.only_orders_ties))

    def check(self, unchanged: Callable[[], bool]) -> Check:
        figures = self.ranker.version.figures if self.ranker.version else {}
        probes = [probe for probe in self.model.probes if not is_too_long(probe.query.text, figures)]
        if self.model.probes and not probes:
            problem = f"it ranks queries of up to {figures[MOST_WORDS]} words, and all the sampled queries are longer"
            return Check(0, 0.0, (), [problem], advice=_ALL_TOO_LONG)
        old, new, query = self._values_then_and_now(probes)
        if len(old) < (total := sum(len(probe.doc_ids) for probe in probes)) * _LEAST_SHARE_PRESENT:
            problem = f"index '{self.ranker.index}' has only {len(old)} of {total} sampled training rows"
            return Check(len(old), 0.0, (), [problem], advice=_ROWS_ARE_GONE)
        drifts = [
            measure_drift(f, old[:, n], new[:, n], query, refreshed=self.refreshed)
            for n, f in enumerate(self.featureset.features)
        ]
        problems, advice, blamed = [], "", [drift.feature for drift in drifts if drift.moved]
        if blamed:
            problems.append(f"these features have moved: {', '.join(str(drift) for drift in drifts if drift.moved)}")
            advice = self._advice_on_moved(blamed)
        elif unchanged() and (blamed := self._differing_on_unchanged_index(old, new)):
            problems.append(f"the training rows hold other values than the engine gives for: {', '.join(blamed)}")
            advice = _OTHER_VALUES
        scored = self._with_retries(self._rescored, probes) if self.request.rescorers else []
        scored += self._with_retries(self._searched, probes[:_SEARCHED_PROBES])
        differences = np.concatenate([np.zeros(0), *map(self._differences, scored)])
        largest = float(differences.max(initial=0))
        if wrong := [part for part in scored if not self._agrees(part)]:
            suspects, count = self._suspects(wrong), np.count_nonzero(~(differences <= self.model.tolerance))
            blamed += [name for name in suspects if name not in blamed]
            problems.append(
                f"{count} of {len(differences)} engine scores differ from "
                f"the model's, by up to {largest:.3g}"
                + (f"; the cause is in {', '.join(suspects)}" if suspects else "")
            )
            # New examples would not change how the engine scores them.
            without = f"Train without {', '.join(suspects)}, or serve" if suspects else "Serve"
            advice = f"{without} the model on another back end."
        return Check(len(differences), largest, drifts, problems, blamed, advice)

    def _advice_on_moved(self, names: Sequence[str]) -> str:
        version, features = self.ranker.version, self.featureset.select(names).features
        if version and version.state == VERIFIED and past_fields.keys_in("".join(each.text for each in features)):
            return f"Write its past queries again with `features restore {version.id} --index {self.ranker.index}`."
        if any(map(click_fields.reads_clicks, features)):
            return "Write the click statistics again with `features from-clicks LOG --refresh`, or train a new version."
        return f"If the index is meant to be as it is now, {_TRAIN_AGAIN}"

    def _log_requests(self, probes: Sequence[Probe], doc_ids: Sequence[Sequence[str]]) -> list[LogRequest]:
        values = self.ranker.values([probe.query for probe in probes])
        return [LogRequest(*pair) for pair in zip(values, doc_ids, strict=True)]

    def _values_then_and_now(self, probes: Sequence[Probe]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logged = self.logger.log(self._log_requests(probes, [probe.doc_ids for probe in probes]))
        old = [
            probe.values[[probe.doc_ids.index(d) for d in now.doc_ids]]
            for probe, now in zip(probes, logged, strict=True)
        ]
        query = np.repeat(np.arange(len(probes)), [len(now.doc_ids) for now in logged])
        nothing = np.zeros((0, len(self.featureset)), np.float32)
        new = [_nearest(now, dict(zip(now.doc_ids, then, strict=True))) for now, then in zip(logged, old, strict=True)]
        return np.concatenate([nothing, *old]), np.concatenate([nothing, *new]), query

    def _differing_on_unchanged_index(self, old: np.ndarray, new: np.ndarray) -> list[str]:
        """Features whose training values give another score, though nothing has been written since."""
        steady = [
            not any(f.volatile or f.reads_elsewhere for f in self.featureset.select([name]).features)
            for name in self.featureset.names
        ]
        old = np.where(steady, old, new)
        rows = np.abs(self._predict(old) - self._predict(new)) > self.model.tolerance
        differing = (old[rows] != new[rows]).any(axis=0)
        return [name for name, differs in zip(self.featureset.names, differing, strict=True) if differs]

    def _with_retries(
        self, score: Callable[[Sequence[Probe]], list[_Scored]], probes: Sequence[Probe]
    ) -> list[_Scored]:
        """A refresh between scoring and logging moves the values, so a query that differs is asked again."""
        scored = score(probes)
        for place, probe in enumerate(probes):
            for _ in range(_TRIES):
                if not self._agrees(scored[place]):
                    scored[place] = self._merged(scored[place], score([probe])[0])
            if not self._agrees(scored[place]):
                break
        return scored

    def _merged(self, earlier: _Scored, now: _Scored) -> _Scored:
        """A row that agreed stays. Another takes its new score, with the values from before or after that search."""
        places = {doc_id: row for row, doc_id in enumerate(now.doc_ids)}
        kept = [row for row, doc_id in enumerate(earlier.doc_ids) if doc_id in places]
        doc_ids = [earlier.doc_ids[row] for row in kept]
        rows, before = [places[doc_id] for doc_id in doc_ids], earlier.values[kept]
        agreed = self._differences(earlier)[kept] <= self.model.tolerance
        scores = np.where(agreed, earlier.scores[kept], now.scores[rows])
        fits = self._differences(_Scored(doc_ids, scores, before)) <= self.model.tolerance
        return _Scored(doc_ids, scores, np.where(fits[:, None], before, now.values[rows]))

    def _rescored(self, probes: Sequence[Probe]) -> list[_Scored]:
        """The training rows, under the template's own rescore clause. A filter scores 0, so nothing is added."""
        requests = self._log_requests(probes, [probe.doc_ids[: self.model.window] for probe in probes])
        searches = [
            Search(self.request.render(request.values, len(request.doc_ids), request.doc_ids), request.preference)
            for request in requests
        ]
        replies = self.ranker.cluster.msearch(self.ranker.index, searches)
        return self._with_values(probes, [reply["hits"]["hits"] for reply in replies])

    def _searched(self, probes: Sequence[Probe]) -> list[_Scored]:
        """Real searches, less the first pass's small part in their scores."""
        queries, window = [probe.query for probe in probes], self.model.window
        pages = self.ranker.pages(queries, window)
        every_match = self.ranker.first_pass.unarranged
        unranked = Ranker.first_pass_only(self.ranker.cluster, self.ranker.index, every_match, self.ranker.inputs)
        first_pages = unranked.pages(queries, window)
        for page, first_page in zip(pages, first_pages, strict=True):
            first_scores = {(hit["_index"], hit["_id"], hit.get("_routing")): hit["_score"] for hit in first_page}
            page[:] = [
                hit | {"_score": hit["_score"] - first * self.ranker.tie_weight}
                for place, hit in enumerate(page)
                if self._is_scored(hit, place)
                if (first := first_scores.get((hit["_index"], hit["_id"], hit.get("_routing")))) is not None
            ]
        return self._with_values(probes, pages)

    def _is_scored(self, hit: JsonObject, place: int) -> bool:
        """A gate can leave out a hit of the window, and another order leaves out all. The best hit must be scored."""
        own = self.ranker.first_pass
        if UNSCORED in hit or hit["_score"] is None:
            return False
        return not own.is_arranged or hit["_score"] > SCORED_ABOVE or (not place and sorts.by_relevance(own.sort))

    def _with_values(self, probes: Sequence[Probe], pages: Sequence[list[JsonObject]]) -> list[_Scored]:
        scores = [{hit["_id"]: hit["_score"] for hit in page} for page in pages]
        logged = self.logger.log(self._log_requests(probes, [list(page) for page in scores]))
        return list(map(self._paired, scores, logged))

    def _paired(self, scores: Mapping[str, float], logged: Logged) -> _Scored:
        values = logged.closest(lambda doc_id, rows: np.abs(self._predict(rows) - scores[doc_id]))
        return _Scored(logged.doc_ids, np.array([scores[doc_id] for doc_id in logged.doc_ids]), values)

    def _predict(self, values: np.ndarray) -> np.ndarray:
        return self.model.predict(values[:, self.columns])

    def _differences(self, scored: _Scored) -> np.ndarray:
        return np.abs(scored.scores - self._predict(scored.values))

    def _agrees(self, scored: _Scored) -> bool:
        return bool((self._differences(scored) <= self.model.tolerance).all())

    def _suspects(self, wrong: Sequence[_Scored]) -> list[str]:
        """The features for which some other value would explain the most wrong scores."""
        values, scores = (
            np.concatenate([part.values for part in wrong]),
            np.concatenate([part.scores for part in wrong]),
        )
        rows = np.flatnonzero(~(np.abs(scores - self._predict(values)) <= self.model.tolerance))[:50]
        explained = {}
        for name, column in zip(self.model.features, self.columns, strict=True):
            others = np.unique([0, np.finfo(np.float32).max, *np.quantile(values[:, column], np.linspace(0, 1, 30))])
            trial = np.repeat(values[rows], len(others), axis=0)
            trial[:, column] = np.tile(others, len(rows))
            fits = np.abs(self._predict(trial).reshape(len(rows), -1) - scores[rows, None]) <= self.model.tolerance
            explained[name] = int(fits.any(axis=1).sum())
        most = max(explained.values(), default=0)
        return [name for name, count in explained.items() if most and count == most]
