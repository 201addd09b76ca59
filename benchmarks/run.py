"""`run` on each collection's `train`, then live on its `test`; its models' search times; and its own time."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

import ltr_plugin
from benchmarks.harness import (
    CLI,
    Figure,
    Finished,
    Options,
    collection_index,
    copy_of_msrd,
    model_name,
    run_process,
    some_queries,
    training_file,
)
from ltr_plugin.core.frames import queries_of

# Each case's flags, and its targets for NDCG@10 and for its added time over the five-feature model's.
CASES = {
    "default": ((), "0.900", "3x"),
    "past queries": (("--past-queries",), "0.905", "2.5x"),
    "no budget": (("--latency-budget", "none"), "0.905", ""),
}
TIMED_QUERIES, TURNS = 200, 12


def backends() -> list[str]:
    """Both, on a node that has the plugin."""
    return list(dict.fromkeys([ltr_plugin.connect().backend, "script"]))


def ran(options: Options, collection: str, index: str, name: str, *more: Any, cli: Path | str = CLI) -> Finished:
    """The whole command, with an empty cache."""
    first_pass = options.data / collection / "first-pass.json"
    command = [cli, "run", "--index", index, "--name", name, "--json", *more]
    command += ["--judgments", training_file(options, collection), "--output", options.work / name]
    command += ["--first-pass", first_pass] * first_pass.is_file()
    return run_process(command, {"LTR_CACHE_DIR": str(options.work / f"{name}-cache")})


def on_test(options: Options, collection: str, index: str, name: str, what: str, target: str) -> Figure:
    comparison = ltr_plugin.compare(options.data / collection / "test.tsv.gz", [name], index=index, timed_queries=0)
    result = comparison.system(name)
    assert result.difference
    against = f"first pass {comparison.baseline.value:.4f}; change {result.difference.interval_text}"
    return Figure(f"{what} ({against})", result.value, "ndcg@10", target=target)


def added_ms(options: Options, models: dict[str, tuple[str, str]]) -> dict[str, float]:
    """What each (index, name) adds to its first pass, all in turns. Each query counts with its quickest turn."""
    rankers = [ltr_plugin.open_ranker(index, name) for index, name in models.values()]
    pairs = [(ranker, ranker.baseline()) for ranker in rankers]
    queries = queries_of(some_queries(options.data / "msrd" / "train.tsv.gz", TIMED_QUERIES))
    times = [[[[each.time([query])[0] for each in pair] for pair in pairs] for query in queries] for _ in range(TURNS)]
    with_model, without = np.min(times, axis=0).mean(axis=0).T
    return dict(zip(models, (with_model - without).tolist(), strict=True))


def small_collections(options: Options) -> Iterator[Figure]:
    for collection, target in (("cranfield", "no worse"), ("scifact", "better, interval above 0")):
        for backend in backends():
            with model_name() as name:
                index = collection_index(options, collection)
                seconds = ran(options, collection, index, name, "--backend", backend).seconds
                yield on_test(options, collection, index, name, f"{collection}, {backend}, {seconds:.0f} s", target)


def msrd(options: Options) -> Iterator[Figure]:
    folder, plain, models = options.data / "msrd", collection_index(options, "msrd"), {}
    five = {"featureset": folder / "five-features.json", "first_pass": folder / "first-pass.json", "candidates": 0}
    with ExitStack() as stack:
        for backend in backends():
            cluster, name = ltr_plugin.connect(backend=backend), stack.enter_context(model_name())
            examples = ltr_plugin.log_features(training_file(options, "msrd"), index=plain, cluster=cluster, **five)
            ltr_plugin.train_upload(examples, name, cluster=cluster)
            models[f"{backend}, five features"] = plain, name
            for case, (flags, target, _) in CASES.items():
                index = stack.enter_context(copy_of_msrd(options)) if "--past-queries" in flags else plain
                name, what = stack.enter_context(model_name()), f"{backend}, {case}"
                finished = ran(options, "msrd", index, name, "--backend", backend, *flags)
                made, models[what] = json.loads(finished.stdout), (index, name)
                yield Figure(f"{what}: the whole command, in {finished.peak_mb:,.0f} MB", finished.seconds, "s")
                shape = f"{len(made['features'])} features, {made['training']['counts']['trees']} trees"
                yield on_test(options, "msrd", index, name, f"{what}: {shape}, window {made['window']}", target)
        added = added_ms(options, models)
    for backend in backends():
        yield Figure(f"{backend}, five features: added time", five_ms := added[f"{backend}, five features"], "ms")
        for case, (_, _, target) in CASES.items():
            ms = added[f"{backend}, {case}"]
            yield Figure(f"{backend}, {case}: {ms:.2f} ms added, over five features'", ms / five_ms, "x", target=target)


def beside_earlier(options: Options) -> Iterator[Figure]:
    """`demo` and default `run` on MSRD, by this version and the one given as --earlier."""
    if not options.earlier:
        return
    commands = CLI, options.earlier

    def figures(what: str, ours: Finished, theirs: Finished) -> Iterator[Figure]:
        yield Figure(what, ours.seconds, "s", theirs.seconds, "the earlier version", "2x")
        yield Figure(f"{what}, peak memory", ours.peak_mb, "MB", theirs.peak_mb, "the earlier version", "1x")

    def run_with(cli: Path | str, backend: str) -> Finished:
        with model_name() as name:
            return ran(options, "msrd", collection_index(options, "msrd"), name, "--backend", backend, cli=cli)

    for backend in backends():
        demos = (
            run_process([cli, "demo", "--backend", backend, "--output", options.work / f"demo-{backend}-{place}"])
            for place, cli in enumerate(commands)
        )
        yield from figures(f"demo, {backend}", *demos)
        yield from figures(f"run, msrd, {backend}", *(run_with(cli, backend) for cli in commands))


def measure(options: Options) -> Iterator[Figure]:
    yield from small_collections(options)
    yield from msrd(options)
