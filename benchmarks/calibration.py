"""Expected calibration error of the probabilities that live searches show, on MSRD's test queries."""

import uuid
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Figure, Options, main
from benchmarks.learners import msrd_examples
from ltr_plugin.core.reliability import reliability
from ltr_plugin.core.tables import queries_of
from ltr_plugin.pipeline.connecting import connect
from ltr_plugin.pipeline.inputs import judgments_from
from ltr_plugin.pipeline.search import open_ranker
from ltr_plugin.pipeline.train import train
from ltr_plugin.serving import versions
from ltr_plugin.serving.upload import upload

ALL_QUERIES = 20_000


def measure(options: Options) -> Iterator[Figure]:
    cluster, name = connect(options.url), f"benchmark-{uuid.uuid4().hex[:8]}"
    model = train(msrd_examples(options, int(ALL_QUERIES * options.scale)), backend=cluster.backend)
    assert model.calibration
    judgments = judgments_from(options.data / "msrd" / "test.tsv.gz")
    version = upload(cluster, model, name, first_goes_live=False).version
    try:
        ranker = open_ranker(model=f"{name}@v{version.number}", cluster=cluster)
        rows = [
            (query.id, hit.doc_id, hit.rank, hit.probability)
            for query in queries_of(judgments)
            for hit in ranker.search(query.text, None, model.window, source=False)
        ]
    finally:
        versions.remove(cluster, version)
    hits = pd.DataFrame(rows, columns=["query_id", "doc_id", "rank", "probability"]).merge(judgments, how="left")
    top, judged = hits["rank"] <= 10, hits["relevance"].notna()
    views = {
        "the window's hits": (np.ones(len(hits), bool), "under 0.02"),
        "the top 10": (top, "under 0.02"),
        "the judged hits of the top 10": (top & judged, ""),
        "the judged hits of the window": (judged, ""),
    }
    for view, (kept, target) in views.items():
        found = reliability(hits["probability"][kept], hits["relevance"][kept], model.calibration.relevant_from)
        yield Figure(f"Calibration error on MSRD test, {view} ({sum(found.counts):,})", found.error, target=target)


if __name__ == "__main__":
    main(measure)
