"""`run --widen --past-queries` on a collection's `train`, live, and the time that exact vector search takes.

    python -m benchmarks.widening scifact --backend script           # tests on a quarter of `train`
    python -m benchmarks.widening scifact --test .../test.tsv.gz     # learns from all of `train`

The run writes past queries to the index, which must already be embedded if vectors are to be a source.
"""

import argparse
import os
import tempfile
import time
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import DATA, Figure, Options, index_name, model_name, some_queries
from ltr_plugin.api.run.candidates import SourceSearch
from ltr_plugin.cli import display
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.neighbours import nearest
from ltr_plugin.cluster.vector_fields import PACKED, VectorField
from ltr_plugin.core import mustache
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.frames import queries_of
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.sources import Source

METRIC, FUSION, FIRST_PASS = "ndcg@10", "fusion", "first-pass"
TARGETS = {"msrd": "at least 0.915", "scifact": "at least 0.765", "cranfield": "at least 0.42"}
FUSION_CONSTANT, FUSION_DEPTH = 60, 100
SIZES, DIMENSION, BATCH = (20_000, 50_000, 100_000), 384, 2_500


def quality(options: Options, collection: str, index: str, test: Path | None) -> Iterator[Figure]:
    """Without a `test` file, a quarter of the training queries stands in for it."""
    folder = options.data / collection
    train = some_queries(folder / "train.tsv.gz", share=options.scale)
    apart = train["query"].map(lambda text: not test and zlib.crc32(text.lower().encode()) % 4 == 0)
    tested = ltr_plugin.read_judgments(test) if test else train[apart]
    first_pass = path if (path := folder / "first-pass.json").exists() else None
    with model_name() as name:
        done = ltr_plugin.run(
            train[~apart],
            index=index,
            name=name,
            first_pass=first_pass,
            widen=True,
            past_queries=True,
            latency_budget="none",
            output=options.work / collection,
        )
        version, model = done.upload.version, done.upload.model
        systems = {"model": version.id, FUSION: fused(index, model, tested), FIRST_PASS: FIRST_PASS}
        compared = ltr_plugin.compare(tested, systems, index=index, metrics=METRIC, baseline=FUSION, timed_queries=20)
    log.info("%s\n%s", "\n".join(offer.sentence for offer in done.candidates.offers), ", ".join(model.features))
    where, ours = f"{collection}, {version.backend}, {compared.queries} queries", compared.system("model")
    for system in compared.systems:
        yield Figure(f"{where}: {system.name}", system.value, METRIC, target=TARGETS[collection] * (system is ours))
        yield Figure(f"{where}: {system.name}, on judged hits", system.on_judged_hits, METRIC)
    yield Figure(f"{where}: gain over fusion", ours.difference.mean, ours.difference.interval_text, target="above 0")
    yield Figure(f"{where}: a search", ours.p50_ms, "ms")
    yield Figure(f"{where}: promoted", float(done.promoted))
    for each in done.candidates.rows:
        yield Figure(f"{collection}, the run's held-out queries: {each.source}", each.recall, f"recall@{model.window}")
        yield Figure(f"{collection}, the run's held-out queries: {each.source}", each.ceiling, f"best {METRIC}")


def fused(index: str, model: Model, judgments: pd.DataFrame) -> pd.DataFrame:
    """Reciprocal rank fusion of the top hits of the model's sources, each without its floor."""
    origin = model.served_origin
    first_pass, queries = origin.first_pass, queries_of(judgments)
    search = SourceSearch(ltr_plugin.connect(), index, first_pass, origin.featureset)
    whole = (replace(source, weight=1, floor=0, shift=0) for source in first_pass.added)
    rows = [
        (query.id, doc_id, 1 / (FUSION_CONSTANT + rank))
        for part in (first_pass.unwidened, *(search.alone(source, first_pass.bounds) for source in whole))
        for query, hits in zip(queries, search.hits(part, queries, FUSION_DEPTH), strict=True)
        for rank, doc_id in enumerate(hits, 1)
    ]
    scores = pd.DataFrame(rows, columns=["query_id", "doc_id", "score"])
    return scores.groupby(["query_id", "doc_id"], as_index=False).sum()


def exact_search(options: Options) -> Iterator[Figure]:
    """The engine's CPU time for the nearest of generated vectors, on one shard. It needs an idle cluster."""
    cluster, random, field = ltr_plugin.connect(), np.random.default_rng(0), VectorField("v", PACKED, DIMENSION)
    clause = Source("", nearest(field, "vector", 100), weight=20, floor=1.1, shift=1.1).clause
    with index_name() as index:
        definition = {"settings": {"number_of_replicas": 0}, "mappings": {"_source": {"enabled": False}}}
        cluster.request("PUT", f"/{index}", field.added_to(definition))
        for count in range(BATCH, int(SIZES[-1] * options.scale) + 1, BATCH):
            vectors = random.normal(size=(BATCH, DIMENSION))
            lines = (b'{"index":{}}\n' + dump_json({"v": field.stored(each)}) + b"\n" for each in vectors)
            cluster.request("POST", f"/{index}/_bulk", b"".join(lines), {"refresh": "true"})
            if count in SIZES:
                searches = [{"query": mustache.filled(clause, {"vector": each.tolist()})} for each in vectors[:10]]
                least = min(_cpu_ms(cluster, index, searches) for _ in range(options.repeats))
                yield Figure(f"Exact search of {count:,} vectors", least, "CPU ms")


def _cpu_ms(cluster: Cluster, index: str, searches: Sequence[JsonObject]) -> float:
    def used() -> int:
        time.sleep(1.1)  # a node keeps its statistics for a second
        nodes = cluster.request("GET", "/_nodes/stats/process")["nodes"].values()
        return sum(node["process"]["cpu"]["total_in_millis"] for node in nodes)

    before = used()
    for search in searches:
        cluster.search(index, search)
    return (used() - before) / len(searches)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.widening")
    parser.add_argument("collection", choices=TARGETS)
    parser.add_argument("--index", help="default: the collection's name")
    parser.add_argument("--test", type=Path, help="judgments to test on; default: a quarter of train")
    parser.add_argument("--backend", help="default: the cluster's best")
    parser.add_argument("--url", help="the cluster; default: as for ltr-plugin")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--work", type=Path, help="keep the run's folder here")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the training queries")
    given = parser.parse_args()
    os.environ |= {name: value for name, value in (("LTR_URL", given.url), ("LTR_BACKEND", given.backend)) if value}
    display.report_progress()
    with tempfile.TemporaryDirectory() as work:
        options = Options(given.data, given.work or Path(work), given.scale, 1)
        figures = list(quality(options, given.collection, given.index or given.collection, given.test))
    display.table(["Measure", "Ours", "", "Target"], [(f.what, f.ours, f.unit, f.target) for f in figures])


if __name__ == "__main__":
    main()
