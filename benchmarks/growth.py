"""Time and memory at MSRD's size and at ten times that, on generated documents and queries; and `--help`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import CLI, Figure, Options, main, model_name, run_process, side_by_side
from ltr_plugin.core.files import write_json

_DOCUMENTS, _QUERIES, _JUDGED, _WORDS = 10_000, 16_000, 24, 30_000
_FEATURES = [
    {"name": "title", "query": {"match": {"title": "{{keywords}}"}}},
    {"name": "title_all", "query": {"match": {"title": {"query": "{{keywords}}", "operator": "and"}}}},
    {"name": "body", "query": {"match": {"body": "{{keywords}}"}}},
    {"name": "body_phrase", "query": {"match_phrase": {"body": "{{keywords}}"}}},
    {"name": "votes", "query": {"function_score": {"field_value_factor": {"field": "votes", "missing": 0}}}},
]


def generate(options: Options, times: int) -> None:
    """A query is two words of one document's title; that document and the much-voted are relevant."""
    random, size = np.random.default_rng(times), times * options.scale
    documents, queries = int(_DOCUMENTS * size), int(_QUERIES * size)
    words = np.char.add("w", (_WORDS * random.random((documents, 44)) ** 3).astype(int).astype(str))
    votes = random.integers(0, 1000, documents)
    texts = {
        name: [" ".join(row) for row in part.tolist()]
        for name, part in (("title", words[:, :4]), ("body", words[:, 4:]))
    }
    pd.DataFrame({"id": np.arange(documents), **texts, "votes": votes}).to_json(
        options.work / "docs.jsonl", orient="records", lines=True
    )
    wanted = random.integers(0, documents, queries)
    judged = (wanted[:, None] + np.arange(_JUDGED) * 37) % documents
    grades = (np.arange(_JUDGED) == 0) * 2 + (votes[judged] + random.integers(0, 300, judged.shape) > 1000)
    columns = {
        "query_id": np.repeat(np.arange(queries), _JUDGED),
        "query": np.repeat([" ".join(row) for row in words[wanted, :2].tolist()], _JUDGED),
        "doc_id": judged.ravel(),
        "relevance": grades.ravel(),
    }
    pd.DataFrame(columns).to_csv(options.work / "judgments.csv", index=False)


def measure(options: Options) -> Iterator[Figure]:
    work, cluster, finished = options.work, ltr_plugin.connect(options.url), {}
    write_json(work / "features.json", {"features": _FEATURES})
    for times in (1, 10):
        generate(options, times)
        with model_name() as name:
            judged = ["--index", name, "--judgments", work / "judgments.csv"]
            steps = {
                "index": [work / "docs.jsonl", "--index", name],
                "log-features": [
                    *judged,
                    "--featureset",
                    work / "features.json",
                    "--candidates",
                    0,
                    "--no-cache",
                    "--output",
                    work / "examples.parquet",
                ],
                "train-upload": [work / "examples.parquet", "--name", name, "--param", "rounds=50"],
                "evaluate": [*judged, "--model", name],
            }
            for step, arguments in steps.items():
                finished[step, times] = run_process([CLI, step, *arguments])
            if times == 10:
                yield _one_long_query(name, work / "features.json", int(20_000 * options.scale))
            cluster.request("DELETE", f"/{name}")
    for step in steps:
        small, large = finished[step, 1], finished[step, 10]
        yield Figure(
            f"{step}: {small.seconds:.1f} s, then {large.seconds:.1f} s",
            large.seconds / small.seconds,
            "times",
            target="10",
        )
    for times in (1, 10):
        yield Figure(f"log-features' peak memory at {times}x", finished["log-features", times].peak_mb, "MB")


def _one_long_query(index: str, featureset, count: int) -> Figure:
    judgments = pd.DataFrame(
        {"query": "w1 w2", "doc_id": np.arange(count).astype(str), "relevance": np.arange(count) % 2}
    )
    examples = ltr_plugin.log_features(judgments, index=index, featureset=featureset)
    return Figure(f"Rows logged for one query with {count:,} judgments", int(examples["judged"].sum()), target="all")


def measure_help(options: Options) -> Iterator[Figure]:
    yield Figure("--help", side_by_side(10, lambda: run_process([CLI, "--help"]))[0], "s", target="0.3")


if __name__ == "__main__":
    main(measure_help, measure)
