"""Simulated comparisons on a biased model's grades, where people's grades of every pair are known.

Documents, systems and the model's errors are all generated. The truth is the mean change in NDCG@10 over very many
queries, had people rated both top 10s; each comparison draws its queries from those.
"""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.harness import Figure, Options
from ltr_plugin.evaluation import compare_runs
from ltr_plugin.evaluation.comparison import Difference

COMPARISONS, QUERIES, CHECKED, POPULATION, DOCUMENTS = 200, 300, 50, 20_000, 30
PAIR = ["query_id", "doc_id"]
# What each model sees in a pair, before noise and rounding.
BIASES: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "lenient": lambda pairs: pairs["people"] + 1,
    "harsh, and shy of the ends": lambda pairs: 0.3 + 0.4 * pairs["people"],
    "favours the new system": lambda pairs: pairs["people"] + 1.5 / np.sqrt(pairs["new"]),
    "favours the old system on a third of the queries": lambda pairs: (
        pairs["people"] + 2 * (pairs["old"] <= 10) * (pairs["query_id"] % 3 == 0)
    ),
    "knows nothing": lambda pairs: 0 * pairs["people"] + 1.5,
}
LAYOUTS = ("all pairs", "the new system's hits")


def population(random: np.random.Generator, queries: int) -> pd.DataFrame:
    """Both top 10s: people's grade from 0 to 3, and the rank in each system. The new one is a little better."""
    quality = random.normal(0, 0.6, (queries, 1)) + random.normal(size=(queries, DOCUMENTS))
    shared = random.normal(size=quality.shape)
    ranks = {
        name: (-(quality + shared + noise * random.normal(size=quality.shape))).argsort().argsort().ravel() + 1
        for name, noise in (("old", 1.3), ("new", 1.1))
    }
    query, document = np.indices(quality.shape).reshape(2, -1)
    grades = np.digitize(quality.ravel(), [0.3, 1.0, 1.7]).astype(float)
    pairs = pd.DataFrame({"query_id": query, "doc_id": document, "people": grades, **ranks})
    return pairs[(pairs["old"] <= 10) | (pairs["new"] <= 10)].reset_index(drop=True)


def compared(pairs: pd.DataFrame, judgments: pd.DataFrame) -> Difference:
    runs = {name: pairs.loc[pairs[name] <= 10, PAIR].assign(rank=pairs[name]) for name in ("old", "new")}
    difference = compare_runs(judgments, runs, permutations=100).system("new").difference
    assert difference
    return difference


def model_grades(pairs: pd.DataFrame, bias: str, random: np.random.Generator) -> pd.Series:
    return (BIASES[bias](pairs) + random.normal(0, 0.7, len(pairs))).round().clip(0, 3)


def judgments_of(pairs: pd.DataFrame, model: pd.Series, by_people: pd.Series) -> pd.DataFrame:
    """`model` is NaN for the pairs that it did not rate."""
    return pairs[PAIR].assign(
        relevance=pairs["people"].where(by_people, model),
        labelled_by=np.where(by_people, None, "model:simulated"),
        model_relevance=model.where(by_people),
    )


def trial(everything: pd.DataFrame, bias: str, layout: str, checked: int, random: np.random.Generator) -> Difference:
    """With no `checked` queries, the model rates 200 of people's pairs instead, as for `--people`."""
    queries = random.choice(POPULATION, QUERIES, replace=False)
    pairs = everything[everything["query_id"].isin(queries)]
    model, by_people = model_grades(pairs, bias, random), pairs["query_id"].isin(queries[:checked])
    if layout != "all pairs":
        old = pairs["old"] <= 10
        sampled = pairs.index.isin(random.choice(pairs.index[old], 0 if checked else 200, replace=False))
        model, by_people = model.where(~old | sampled), by_people | old
    return compared(pairs, judgments_of(pairs, model, by_people))


def measure(options: Options) -> Iterator[Figure]:
    random = np.random.default_rng(0)
    everything = population(random, POPULATION)
    truth = compared(everything, everything[PAIR].assign(relevance=everything["people"])).mean
    yield Figure("The true change", truth, "ndcg@10")
    cases = [*itertools.product(LAYOUTS, [CHECKED], BIASES), *itertools.product(LAYOUTS[1:], [0], BIASES)]
    for layout, checked, bias in cases:
        count = int(COMPARISONS * options.scale * (1 if checked else 0.1))
        found = [trial(everything, bias, layout, checked, random) for _ in range(count)]
        what = f"Model: {bias}; rates {layout}; {checked} queries checked"
        held = np.mean([each.low <= truth <= each.high for each in found])
        yield Figure(f"{what}: the interval holds the truth", float(held), "share", target="0.93" * bool(checked))
        yield Figure(f"{what}: its width", float(np.mean([each.high - each.low for each in found])), "ndcg@10")
        errors = [each.correction.uncorrected - truth for each in found if each.correction]
        yield Figure(f"{what}: the error without correction", float(np.mean(errors)), "ndcg@10")
