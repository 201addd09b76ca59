"""Naming the feature at fault: one that reads no field of the index, or that makes the engine refuse a batch."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd

from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.cluster import sampling
from ltr_plugin.cluster.batches import chunks
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.errors import ClusterError, InputError
from ltr_plugin.core.examples import example_queries
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.frames import queries_of
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.features.fallbacks import Fallbacks, is_refusal, reason_of
from ltr_plugin.features.logging import ExampleLog
from ltr_plugin.features.references import fields_in, matching_fields
from ltr_plugin.features.stale_vectors import CLEAR_ATTEMPTS, clear_stale_vectors, is_stale_vector
from ltr_plugin.query.inlining import inlined

_QUERIES_PER_TRIAL = 32
_MAX_QUERIES_TRIED = 4096
_SAMPLE_QUERIES, _SAMPLE_HITS = 8, 20


@dataclass
class FeatureTrial:
    """For each feature, its values on every document asked for, or the engine's reason for refusing it."""

    values: dict[str, np.ndarray] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)


def absent_fields(feature: Feature, index: Index) -> list[str]:
    return [name for name in fields_in(feature.template) if not matching_fields(name, index)]


def lacks_every_field(feature: Feature, index: Index) -> bool:
    return 0 < len(absent_fields(feature, index)) == len(fields_in(feature.template))


def describe_absent(names: Sequence[str], index: Index) -> str:
    """Says which fields the index lacks, and which of its own may have been meant."""
    by_case = {name.lower(): name for name in index.fields}
    close = difflib.get_close_matches(names[0].lower(), by_case, 1, 0.75)
    hint = f" (did you mean '{by_case[close[0]]}'?)" if close else ""
    return f"index '{index.name}' has no field {', '.join(map(repr, names))}{hint}"


def refuse_absent_fields(featureset: FeatureSet, index: Index) -> None:
    """The engine gives no error for such a feature, only the same value for every document."""
    if lacking := [feature for feature in featureset.features if lacks_every_field(feature, index)]:
        others = f" `features check` lists {len(lacking) - 1:,} more like it." if lacking[1:] else ""
        raise InputError(
            f"Feature '{lacking[0].name}' would be the same for every document: "
            f"{describe_absent(absent_fields(lacking[0], index), index)}. Mend or remove the feature.{others}"
        )


def try_features(
    cluster: Cluster, index: Index, featureset: FeatureSet, first_pass: FirstPass, requests: Sequence[LogRequest]
) -> FeatureTrial:
    """Log the features together, and halve a group that the engine refuses until each faulty feature is found."""
    trial, groups, attempts = FeatureTrial(), [featureset.names], 0
    while groups:
        names = groups.pop()
        selected = featureset.select(names)
        try:
            with cluster.pacer.expecting_failure(), FeatureLogger(cluster, index, selected, first_pass) as logger:
                matrix = np.concatenate([part.values for part in logger.log(requests)])
            trial.values |= {name: matrix[:, selected.names.index(name)] for name in names}
        except ClusterError as error:
            if not is_refusal(error):
                raise
            if attempts < CLEAR_ATTEMPTS and is_stale_vector(error, selected):
                clear_stale_vectors(cluster, index)
                groups, attempts = [*groups, names], attempts + 1
            elif len(names) == 1:
                trial.refusals[names[0]] = reason_of(error)
            else:
                groups += [names[len(names) // 2 :], names[: len(names) // 2]]
    return trial


class DiagnosingLog(ExampleLog):
    """A log that says which feature the engine refused, or would refuse on every document as it is written."""

    def __iter__(self) -> Iterator[pd.DataFrame]:
        sample, ever_scored = pd.DataFrame(), np.zeros(len(self.featureset), bool)
        try:
            for frame in self._with_restarts():
                if sample.empty:
                    first = frame[frame["query_id"].isin(frame["query_id"].unique()[:_SAMPLE_QUERIES])]
                    sample = first.groupby("query_id").head(_SAMPLE_HITS)
                if not ever_scored.all():
                    ever_scored |= frame.iloc[:, -len(self.featureset) :].to_numpy().any(axis=0)
                yield frame
        except ClusterError as error:
            if is_refusal(error) and (left := self.remaining) is not None and (refusals := self._refusals(left)):
                raise _refused(*next(iter(refusals.items())), error.status) from error
            raise
        self._refuse_hidden_faults(sample, ever_scored)

    def _with_restarts(self) -> Iterator[pd.DataFrame]:
        """Start again if the first frame fails on a stale vector that an earlier failure left in the plugin."""
        for left in reversed(range(CLEAR_ATTEMPTS + 1)):
            frames = super().__iter__()
            try:
                first = list(islice(frames, 1))
                break
            except ClusterError as error:
                if not left or not is_stale_vector(error, self.featureset):
                    raise
            clear_stale_vectors(self.cluster, self.index)
            self.__post_init__()
        yield from first
        yield from frames

    def _refuse_hidden_faults(self, sample: pd.DataFrame, ever_scored: np.ndarray) -> None:
        """Refuse a feature that falls back on every document. It is all 0, unless only one of its scripts fails."""
        scored_here = sample.iloc[:, -len(self.featureset) :].to_numpy().any(axis=0)
        for feature, ever, here in zip(self.featureset.features, ever_scored, scored_here, strict=True):
            if ever and not (here and '"script_score"' in feature.text and not inlined(feature)):
                continue
            requests = self._log_requests(sample)
            fallbacks = Fallbacks(self.cluster, self.index, self.featureset.select([feature.name]), self.first_pass)
            if reason := fallbacks.reason(feature, requests):
                fallen = fallbacks.among(requests).get(feature.name, []) if ever else requests
                if sum(len(request.doc_ids) for request in fallen) == len(sample):
                    raise _refused(feature.name, reason, 400)

    def _log_requests(self, examples: pd.DataFrame) -> list[LogRequest]:
        queries, doc_ids = example_queries(examples), examples.groupby("query_id")["doc_id"].agg(list)
        values = values_for(self.first_pass.inputs(self.featureset), queries)
        return [LogRequest(own, doc_ids[query.id]) for own, query in zip(values, queries, strict=True)]

    def _refusals(self, left: pd.DataFrame) -> dict[str, str]:
        inputs = self.first_pass.inputs(self.featureset)
        rows = left.groupby("query_id").indices
        for queries in chunks(queries_of(left, inputs.parameters)[:_MAX_QUERIES_TRIED], _QUERIES_PER_TRIAL):
            values = values_for(inputs, queries)
            tops = sampling.first_pass_ids(self.cluster, self.index.name, self.first_pass, values, self.candidates)
            requests = [
                LogRequest(own, list({*top, *left["doc_id"].iloc[rows[query.id]]}))
                for query, own, top in zip(queries, values, tops, strict=True)
            ]
            if refusals := try_features(self.cluster, self.index, self.featureset, self.first_pass, requests).refusals:
                return refusals
        return {}


def _refused(name: str, reason: str, status: int | None) -> ClusterError:
    return ClusterError(
        f"The engine refused feature '{name}': {reason}. Mend or remove it; `features check` tries each feature.",
        status,
    )
