"""Trying the live models on a new index before it replaces the one that they serve.

A feature fails only on documents in the window. So besides real searches, every document that the first pass's
filters let through is put in a window once.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster, Search
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.scrolling import scroll
from ltr_plugin.core import mustache, progress
from ltr_plugin.core.errors import ClusterError, InputError, LtrError
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.model import Model
from ltr_plugin.core.neighbour_clauses import neighbours_in
from ltr_plugin.core.queries import walk
from ltr_plugin.features.failures import is_refusal
from ltr_plugin.features.references import fields_in
from ltr_plugin.query.reach import reach, ungated
from ltr_plugin.query.request import Request
from ltr_plugin.query.rescorers import Rescorer
from ltr_plugin.serving import engine_rules
from ltr_plugin.serving.live_models import live_models
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.score_check import try_searches
from ltr_plugin.serving.versions import Version

_SAMPLED_DOCUMENTS, _WORDS_A_SAMPLE, _MOST_SAMPLES = 10, 3, 20
_WHOLE = {"allow_partial_search_results": "false"}


@dataclass(frozen=True)
class _Failure:
    """`readers` has the fields of each feature or rule that fails by itself."""

    reason: str
    readers: Mapping[str, Sequence[str]]


def check_live_models(cluster: Cluster, old: Index, new_name: str) -> None:
    """Refuse an index on which the first pass of a live model answers, and a search with the model does not.

    So too one that lacks the vectors which a hybrid first pass searches.
    """
    for version, model in live_models(cluster, old):
        new = indices.describe(cluster, new_name)
        trial = partial(_Trial, cluster.with_store(version.store, version.backend), version, model, old)
        with progress.task(f"Trying {version.id} on the new index"):
            if (failure := trial(new).failure()) is None:
                continue
            earlier = trial(old).failure()
        changed = {name for name, kind in old.field_types.items() if new.field_types.get(name) != kind}
        read = {name for names in failure.readers.values() for name in names}
        if earlier and failure.readers.keys() <= earlier.readers.keys() and not read & changed:
            progress.log.warning(f"Searches with {version.id} fail on the old index as on the new: {failure.reason}")
            continue
        readers = failure.readers or {
            label: found
            for label, template in trial(old).templates(model.served_origin.featureset).items()
            if (found := [name for name in _fields_read(template, old, new) if name in changed])
        }
        causes = "".join(
            f" Its {label} reads {', '.join(_described(name, old, new) for name in names) or 'no field by name'}."
            for label, names in readers.items()
        )
        raise InputError(
            f"Searches with the live model {version.id} would fail on the new index, so '{old.name}' is as it was."
            f"{causes} Mend the mapping or the documents, or first promote a version that does without them. "
            f"The failure: {failure.reason}"
        )


def _fields_read(template: mustache.Template, old: Index, new: Index) -> list[str]:
    """A stored script's source is out of sight, so a parameter that names a field counts too."""
    given = [value for key, params in walk(template) if key == "params" for _, value in walk(params)]
    named = [value for value in given if isinstance(value, str) and (value in old.fields or value in new.fields)]
    return list(dict.fromkeys([*fields_in(template), *named]))


def _described(field: str, old: Index, new: Index) -> str:
    before, now = (index.field_types.get(field, "absent") for index in (old, new))
    return f"'{field}'" + ("" if before == now else f" (was {before}, now {now})")


@dataclass(frozen=True)
class _Trial:
    """One live model on `index`. It was uploaded for `old`."""

    cluster: Cluster
    version: Version
    model: Model
    old: Index
    index: Index

    @cached_property
    def ranker(self) -> Ranker:
        return ranker_for(self.cluster, self.index.name, self.version, self.model)

    def failure(self) -> _Failure | None:
        try:
            queries = self._queries()
            values = self.ranker.values(queries)
        except ClusterError:
            raise
        except LtrError as error:
            return _Failure(str(error), {})
        baseline = self.ranker.baseline()
        if reason := _refusal(partial(baseline.pages, queries[:1], 1)):
            if searched := [name for _, name, _ in neighbours_in(self.ranker.first_pass.body)]:
                return _Failure(reason, {"first pass": searched})
            progress.log.warning(f"The first pass of {self.version.id} fails even without the model: {reason}")
            return None
        with closing(self._windows()) as windows:
            for window in windows:
                if reason := self._rescoring(window, self._rescorers, values[0]):
                    return _Failure(reason, self._failing_alone(window, values[0]))
                if failure := self._failure_on_own_words(window, queries[0], values[0]):
                    return failure
        if not _refusal(partial(try_searches, self.ranker, queries)):
            return None
        for query, own in zip(queries, values, strict=True):
            first_pass = partial(baseline.pages, [query], self.model.window)
            if not _refusal(first_pass) and (reason := _refusal(partial(try_searches, self.ranker, [query]))):
                return _Failure(reason, self._failing_alone([hit["_id"] for hit in first_pass()[0]], own))
        return None

    def templates(self, featureset: FeatureSet) -> dict[str, mustache.Template]:
        """The queries of the features and rules, by what to call them."""
        features = {f"feature '{f.name}'": f.template for f in featureset.features if f.language == "mustache"}
        rules = {f"rule '{rule.name}'": rule.target for rule in self.ranker.rules if isinstance(rule.target, dict)}
        return features | rules

    def _queries(self) -> list[Query]:
        """The model's probes, and words from this index, which the probes may no longer match."""
        inputs = self.model.served_origin.inputs
        others = {name: ["-"] if listed else "-" for name, listed in self.ranker.inputs.parameters.items()}
        others = {name: value for name, value in others.items() if name not in {*inputs.parameters, *inputs.defaults}}
        probes = sorted((probe.query for probe in self.model.probes), key=lambda query: len(query.text))
        probes = probes or [Query("", "a", {})]
        sampled = [replace(probes[0], text=text) for text in self._words_of({"match_all": {}})]
        return [replace(query, params={**others, **query.params}) for query in [*probes, *sampled]]

    def _words_of(self, query: JsonMapping) -> list[str]:
        """The first words of each text field, in a few of the documents that match."""
        sources = [self.index.fields[name].source for name in self.index.text_fields]
        body = {"size": _SAMPLED_DOCUMENTS, "query": query, "_source": sources or False}
        hits = self.cluster.search(self.index.name, body)["hits"]["hits"]
        texts = (indices.text_at(hit.get("_source", {}), name)[:100] for hit in hits for name in sources)
        return list(dict.fromkeys(" ".join(text.split()[:_WORDS_A_SAMPLE]) for text in texts if text))[:_MOST_SAMPLES]

    def _failure_on_own_words(self, window: list[str], query: Query, values: JsonMapping) -> _Failure | None:
        """A function of a text match runs only on matches. So find a document that it fails on, and search for it."""
        opened = map(ungated, self.templates(self.model.served_origin.featureset).values())
        rescorers = [self._rescorer(template) for template in opened if template]
        if not rescorers or not self._rescoring(window, rescorers, values):
            return None
        while half := window[: len(window) // 2]:
            window = half if self._rescoring(half, rescorers, values) else window[len(half) :]
        texts = self._words_of({"ids": {"values": window}})
        for own in self.ranker.values([replace(query, text=text) for text in texts]):
            if reason := self._rescoring(window, self._rescorers, own):
                answers = not self._rescoring(window, [self._rescorer(Request.of(self.ranker.first_pass).query)], own)
                return _Failure(reason, self._failing_alone(window, own)) if answers else None
        return None

    def _windows(self) -> Generator[list[str], None, None]:
        aliases = [member["aliases"].get(self.version.index, {}) for member in self.old.members.values()]
        filters = [
            self._served.query,
            self._served.options.get("post_filter"),
            *(each.get("filter") for each in aliases),
        ]
        query = {"bool": {"filter": [reach(each) for each in filters if each]}}
        try:
            for hits in scroll(self.cluster, self.index.name, query, False, self.index.window_limit):
                yield [hit["_id"] for hit in hits]
        except ClusterError as error:
            if not is_refusal(error) and error.status != 403:  # the real searches remain
                raise

    @cached_property
    def _served(self) -> Request:
        request = Request.of(self.ranker.first_pass).rescored(*self.version.rescorers)
        return engine_rules.with_rules(request, self.ranker.rules, self.model)

    @cached_property
    def _rescorers(self) -> Sequence[Rescorer]:
        """Those of the version's template. Where the library rescores, the engine computes only the features."""
        if self._served.rescorers:
            return self._served.rescorers
        safe = backend_of(self.cluster).safe_features(self.cluster, self.index, self.model.served_origin.featureset)
        return [self._rescorer(feature.template) for feature in safe.features]

    def _rescorer(self, template: mustache.Template) -> Rescorer:
        return Rescorer(self.model.window, mustache.Raw(mustache.as_text(template)))

    def _rescoring(self, window: list[str], rescorers: Sequence[Rescorer], values: JsonMapping) -> str | None:
        widened = (replace(rescorer, window=max(len(window), 1)) for rescorer in rescorers)
        body = Request.documents(self.ranker.first_pass).rescored(*widened).render(values, 1, window)
        return _refusal(partial(self.cluster.search, self.index.name, Search(body), _WHOLE))

    def _failing_alone(self, window: list[str], values: JsonMapping) -> dict[str, list[str]]:
        """Features are tried as an upload sends them, then as written, which is how earlier uploads sent them."""
        written = self.model.served_origin.featureset
        fields = {
            label: _fields_read(template, self.old, self.index) for label, template in self.templates(written).items()
        }
        for featureset in (backend_of(self.cluster).safe_features(self.cluster, self.old, written), written):
            if failing := {
                label: fields.get(label, [])
                for label, template in self.templates(featureset).items()
                if self._rescoring(window, [self._rescorer(template)], values)
            }:
                break
        return failing


def _refusal(search: Callable[[], object]) -> str | None:
    """Why the engine refuses a search, if it does."""
    try:
        search()
    except ClusterError as error:
        if not is_refusal(error):
            raise
        return str(error)
    return None
