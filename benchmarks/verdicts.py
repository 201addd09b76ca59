"""Simulated comparisons on judgments that cover only one system's top 10, where the true grades are known.

The systems rank either generated documents, or the judged films of MSRD's `train` queries with models that read
different features. After `needs_ratings`, the pairs that are asked for get their true grades, until there is a verdict.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, some_queries
from ltr_plugin.evaluation import Comparison, compare_runs

COMPARISONS, LEAST_GAIN, PERMUTATIONS = 200, 0.03, 2000
PAIR = ["query_id", "doc_id"]
Case = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # the true grades, the worse run, the better run


@dataclass(frozen=True)
class Trial:
    first: str | None
    last: str | None
    fully_rated: str | None
    lower_figure: bool
    ratings: int
    unjudged: int
    rounds: int


def top(run: pd.DataFrame) -> pd.DataFrame:
    return run.sort_values("score", ascending=False).groupby("query_id").head(10)[PAIR]


def compared(truth: pd.DataFrame, pairs: pd.DataFrame, worse: pd.DataFrame, better: pd.DataFrame) -> Comparison:
    judged = truth.merge(pairs.drop_duplicates(), on=PAIR)
    return compare_runs(judged, {"worse": worse, "better": better}, permutations=PERMUTATIONS)


def trial(case: Case, pooled: pd.DataFrame) -> Trial:
    truth, worse, better = case
    start, both = top(pooled), pd.concat([top(worse), top(better)]).drop_duplicates()
    rated, found = start, [compared(truth, start, worse, better)]
    while asked := found[-1].pairs_to_rate.get("better"):
        rated = pd.concat([rated, pd.DataFrame(asked, columns=PAIR)])
        found.append(compared(truth, rated, worse, better))
    outcomes = (each.system("better").outcome for each in (found[0], found[-1], compared(truth, both, worse, better)))
    lower = found[0].system("better").value < found[0].baseline.value
    return Trial(*outcomes, lower, len(rated) - len(start), len(both) - len(start), len(found) - 1)


def generated_cases(random: np.random.Generator, equal: bool = False) -> Iterator[Case]:
    """Grades from 0 to 3. Queries differ in how much is relevant, and systems in their partly shared noise."""
    while True:
        queries, documents = random.integers(60, 201), random.integers(30, 100)
        query = np.repeat(np.arange(queries), documents)
        quality = random.normal(random.uniform(-1, 0.5), 0.6, queries)[query] + random.normal(size=len(query))
        ids = {"query_id": query + random.integers(10**9), "doc_id": np.arange(len(query))}
        truth = pd.DataFrame(ids).astype("str").assign(relevance=quality.round().clip(0, 3))
        noise, shared = random.uniform(0.6, 2), random.uniform(0, 0.9)
        errors = random.normal(size=(3, len(query)))
        errors = shared**0.5 * errors[2] + (1 - shared) ** 0.5 * errors[:2]
        scales = noise, noise if equal else noise * random.uniform(0.6, 0.95)
        yield (
            truth,
            *(truth[PAIR].assign(score=quality + scale * error) for scale, error in zip(scales, errors, strict=True)),
        )


def msrd_cases(options: Options, random: np.random.Generator) -> Iterator[Case]:
    folder = options.data / "msrd"
    examples = ltr_plugin.log_features(
        some_queries(folder / "train.tsv.gz", 3000),
        index=collection_index(options, "msrd"),
        featureset=folder / "five-features.json",
        first_pass=folder / "first-pass.json",
        candidates=0,
    )
    fitted = examples["query_id"].isin(some_queries(examples, 500)["query_id"])
    names = ltr_plugin.read_featureset(folder / "five-features.json").names
    subsets = [list(subset) for size in (2, 3, 4) for subset in itertools.combinations(names, size)]
    models = [ltr_plugin.train(examples[fitted], features=subset, params={"rounds": 30}) for subset in subsets]
    rest = examples[~fitted]
    noise = random.normal(0, 1e-6, len(rest))  # so that ties do not go by id
    runs = [rest[PAIR].assign(score=model.predict(rest) + noise) for model in models]
    while True:
        kept = rest["query_id"].isin(random.choice(rest["query_id"].unique(), random.integers(60, 201), replace=False))
        first, second = random.choice(len(runs), 2, replace=False)
        yield rest.loc[kept, [*PAIR, "relevance"]], runs[first][kept], runs[second][kept]


def true_gain(case: Case) -> float:
    truth, *runs = case
    worse, better = (ltr_plugin.evaluate(truth, run=run, metrics="ndcg@10").metrics["ndcg@10"] for run in runs)
    return better - worse


def figures(name: str, cases: Iterator[Case], count: int) -> Iterator[Figure]:
    chosen = list(itertools.islice((case for case in cases if true_gain(case) >= LEAST_GAIN), count))
    for pooled, side in (("worse", 1), ("better", 2)):
        trials, what = pd.DataFrame([trial(case, case[side]) for case in chosen]), f"{name}, {pooled} system pooled"
        yield Figure(f"{what}: trec_eval's figure prefers the worse", trials["lower_figure"].mean(), "share")
        for when in ("first", "last"):
            wrong = (trials[when] == "worse").mean()
            yield Figure(f"{what}: the {when} verdict prefers the worse", wrong, "share", target="at most 0.05")
        yield Figure(f"{what}: right at last", (trials["last"] == "better").mean(), "share")
        yield Figure(f"{what}: right with both tops rated", (trials["fully_rated"] == "better").mean(), "share")
        share = trials["ratings"].sum() / trials["unjudged"].sum()
        yield Figure(f"{what}: ratings asked for, of both tops' unjudged hits", share, "share", target="at most 0.5")
        yield Figure(f"{what}: rounds of rating", trials["rounds"].mean())


def measure(options: Options) -> Iterator[Figure]:
    random, count = np.random.default_rng(0), round(COMPARISONS * options.scale)
    yield from figures("Generated", generated_cases(random), count)
    equal = pd.DataFrame([trial(case, case[1]) for case in itertools.islice(generated_cases(random, True), count)])
    for when, label in (("last", "after the last round"), ("fully_rated", "with both tops rated")):
        yield Figure(
            f"Generated, equal systems: told apart {label}", equal[when].isin(["better", "worse"]).mean(), "share"
        )
    yield from figures("MSRD", msrd_cases(options, random), count)
