"""Features of the document alone, such as its popularity: logged once a document, however many queries find it."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from ltr_plugin.backends.feature_logger import Logged, LogRequest
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass

Log = Callable[[Sequence[LogRequest]], list[Logged]]

_ROWS_A_DOCUMENT = 3
_MOST_DOCUMENTS = 500_000


def repeats_documents(cluster: Cluster, index: Index, first_pass: FirstPass, rows: int) -> bool:
    """Whether about this many rows meet each document often enough. A field that reads parameters rules it out."""
    if mustache.parameters(first_pass.field_options):
        return False
    most = min(rows // _ROWS_A_DOCUMENT, _MOST_DOCUMENTS)
    return cluster.search(index.name, {"size": 0, "track_total_hits": most + 1})["hits"]["total"]["value"] <= most


def _is_of_document(feature: Feature) -> bool:
    """A score for words does not count, even for fixed ones, since it differs between replicas."""
    if feature.language != "mustache" or feature.parameters or feature.reads_clock or feature.varies_in_shape:
        return False
    kind, body = next(iter(feature.template.items()))
    scores_all = kind in ("function_score", "script_score") and "match_all" in body.get("query", ["match_all"])
    return scores_all or kind in ("constant_score", "exists")


class DocumentValues:
    """Logs those features for each document, and the others for each query. Safe to share between threads."""

    def __init__(self, featureset: FeatureSet, log_for: Callable[[FeatureSet], Log]) -> None:
        names = [feature.name for feature in featureset.features if not _is_of_document(feature)]
        varying = featureset.select(names) if names else featureset
        fixed = [name for name in featureset.names if name not in varying.names]
        self._featureset, self._log_for, self._log_varying = featureset, log_for, log_for(varying)
        self._log_fixed = log_for(featureset.select(fixed)) if fixed else None
        self._order = np.argsort([featureset.names.index(name) for name in (*varying.names, *fixed)])
        self._rows: dict[str, bytes] = {}

    def log(self, requests: Sequence[LogRequest]) -> list[Logged]:
        parts = self._log_varying(requests)
        if not self._log_fixed:
            return parts
        doc_ids = [doc_id for part in parts for doc_id in part.doc_ids]
        if unknown := sorted(set(doc_ids).difference(self._rows)):
            [found] = self._log_fixed([LogRequest(requests[0].values, unknown)])
            if found.copies or len(found.doc_ids) < len(unknown):  # an id names several documents, or one has gone
                return self._log_for(self._featureset)(requests)
            self._rows.update(zip(found.doc_ids, map(np.ndarray.tobytes, found.values), strict=True))
        varying = np.concatenate([part.values for part in parts])
        fixed = np.frombuffer(b"".join(map(self._rows.__getitem__, doc_ids)), np.float32)
        values = np.hstack([varying, fixed.reshape(len(doc_ids), len(self._order) - varying.shape[1])])[:, self._order]
        ends = accumulate(len(part.doc_ids) for part in parts)
        return [
            Logged(part.doc_ids, part.scores, values[end - len(part.doc_ids) : end])
            for part, end in zip(parts, ends, strict=True)
        ]
