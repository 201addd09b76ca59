"""`demo`: the main job on a generated shop."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.api.index.index_documents import index_documents
from ltr_plugin.api.models import delete_model
from ltr_plugin.api.run.run import RunResult, run
from ltr_plugin.api.search import open_ranker
from ltr_plugin.cluster import new_index
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.io.featureset_files import write_featureset
from ltr_plugin.io.text import write_json_text
from ltr_plugin.judgments import write_judgments
from ltr_plugin.local import node, shop
from ltr_plugin.local.shop import variants
from ltr_plugin.local.shop.judging import judgments_of
from ltr_plugin.serving import versions

NAME = "ltr-demo"
MARK = {"generated_by": "ltr-plugin demo"}
_SHOWN_HITS = 8

GradedTitle = tuple[str, float | None]


@dataclass(frozen=True)
class Demo:
    """`before` and `after` hold the titles and grades of the top hits for one held-out `query`."""

    cluster: Cluster
    on_local_node: bool
    products: int
    variants: int
    queries: int
    folder: Path
    result: RunResult
    query: str
    before: list[GradedTitle]
    after: list[GradedTitle]


def demo(folder: PathLike = NAME, *, backend: str | None = None, cluster: ClusterLike = None) -> Demo:
    """Load the shop and `run` on it. Unless a cluster is named, it starts the local node and leaves it running."""
    if on_local_node := cluster is None and not os.environ.get("LTR_URL"):
        cluster = node.running_url() or node.start().url
    cluster, folder = connect(cluster, backend=backend), Path(folder)
    catalogue = variants.variants_with_truth()
    documents, judgments = [document for document, _ in catalogue], judgments_of(catalogue)
    log.info("Loading %s generated documents into '%s' at %s.", f"{len(documents):,}", NAME, cluster.transport.label)
    _load_afresh(cluster, documents)
    result = run(judgments, index=NAME, name=NAME, first_pass=variants.REQUEST, output=folder / "run", cluster=cluster)
    assert isinstance(result, RunResult)
    samples: dict[str, Callable[[Path], None]] = {
        "judgments/shop-generated.csv": partial(write_judgments, judgments),
        "featuresets/shop.yaml": partial(write_featureset, shop.FEATURES),
        "featuresets/shop-first-pass.json": partial(write_json_text, value=shop.FIRST_PASS.query),
        "request.json": partial(write_json_text, value=variants.REQUEST),
    }
    for name, write in samples.items():
        if not (folder / name).exists():
            write(folder / name)
    counts = (
        len({document[variants.PRODUCT] for document in documents}),
        len(documents),
        judgments["query_id"].nunique(),
    )
    return Demo(cluster, on_local_node, *counts, folder, result, *_typical_query(cluster, result))


def _load_afresh(cluster: Cluster, documents: list[JsonObject]) -> None:
    """Replace the index and models of an earlier demo, and nothing else."""
    members = new_index.existing(cluster, NAME) or {}
    earlier = versions.listed(cluster, NAME)
    foreign = any(member["mappings"].get("_meta") != MARK for member in members.values())
    if foreign or any(version.index != NAME for version in earlier):
        raise InputError(f"The cluster has an index or model '{NAME}' that the demo did not make. Use another cluster.")
    if earlier:
        delete_model(NAME, everything=True, cluster=cluster)
    mapping = {"mappings": variants.MAPPING["mappings"] | {"_meta": MARK}}
    index_documents(documents, NAME, mapping=mapping, replace=bool(members), concurrency=1, cluster=cluster)


def _typical_query(cluster: Cluster, result: RunResult) -> tuple[str, list[GradedTitle], list[GradedTitle]]:
    """The held-out query whose change is the median."""
    comparison, version = result.comparison, result.upload.version.id
    values = pd.DataFrame(comparison.per_query, index=list(comparison.query_ids))
    query_id = (values[version] - values[comparison.baseline.name]).sort_values().index[len(values) // 2]
    judged = result.held_out[result.held_out["query_id"] == query_id]
    text, grades = judged["query"].iloc[0], dict(zip(judged["doc_id"], judged["relevance"], strict=True))
    ranker = open_ranker(NAME, version, cluster=cluster)
    before, after = (
        [
            (f"{hit.source['title']} ({hit.source['colour']})", grades.get(hit.doc_id))
            for hit in each.search(text, size=_SHOWN_HITS)
        ]
        for each in (ranker.baseline(), ranker)
    )
    return text, before, after
