"""Default `run` on judgments of the first pass's top 10 alone, measured on other queries with all their grades."""

import importlib
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import pandas as pd

import ltr_plugin
from benchmarks.harness import Figure, Options, collection_index, model_name, some_queries
from ltr_plugin.cluster import indices
from ltr_plugin.core.frames import queries_of
from ltr_plugin.serving.ranker import Ranker

_PAIR = ["query_id", "doc_id"]


def _trained(options: Options, name: str, judgments: pd.DataFrame, **settings: Any) -> str:
    """The new version's id, whether or not it was promoted."""
    return ltr_plugin.run(judgments, name=name, output=options.work / name, **settings).upload.version.id


def measure(options: Options) -> Iterator[Figure]:
    """200 MSRD `train` queries, and 1,000 others to measure on."""
    index = collection_index(options, "msrd")
    judgments = ltr_plugin.read_judgments(options.data / "msrd" / "train.tsv.gz")
    others = judgments.drop(some_queries(judgments, 1000).index)  # Those served to choose the defaults.
    full = some_queries(others, 200)
    fresh = some_queries(others.drop(full.index), 1000, options.scale)
    cluster = ltr_plugin.connect()
    first_pass = indices.default_first_pass(cluster, indices.describe(cluster, index))
    top = Ranker.first_pass_only(cluster, index, first_pass).run(queries_of(full), 10)
    for label, known in (("the top 10", full.merge(top[_PAIR])), ("all their grades", full)):
        with model_name() as name:
            version = _trained(options, name, known, index=index)
            result = ltr_plugin.compare(fresh, [version, "first-pass"], index=index, metrics="ndcg@10").system(version)
        yield Figure(f"MSRD, 200 queries with {label}", result.value, "NDCG@10")
        yield Figure("The same, on judged hits", result.on_judged_hits or 0, "NDCG@10")


def _shop(options: Options) -> ModuleType:
    """The generated variants shop, which knows every pair's true grade. Its index is loaded if it is absent."""
    case = options.data.parent / "cases" / "variants-shop"
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(case))
    module = importlib.import_module("shop")
    if not module.C.indices.exists(index="products"):
        module.load("products")
    return module


def _graded(shop: ModuleType, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    rows = [(text, doc_id, shop.truth(text, doc_id)) for text, doc_id in dict.fromkeys(pairs)]
    return pd.DataFrame(rows, columns=["query", "doc_id", "grade"])


def _true_ndcg(shop: ModuleType, label: str, version: str, **params: object) -> Figure:
    value = shop.true_ndcg(lambda text: shop.served(version, text, **params), shop.FRESH[:100])
    return Figure(label, value, "true NDCG@10")


def weak_search(options: Options) -> Iterator[Figure]:
    """The shop's own top 10, and then also the top 10 of the model that those taught."""
    shop = _shop(options)
    settings = {"index": "products", "first_pass": {"query": shop.base("{{keywords}}")}}
    pairs = [(text, doc_id) for text in shop.Q[:200] for doc_id in shop.current(text)]
    with model_name() as name:
        first = _trained(options, name, _graded(shop, pairs), **settings)
        yield _true_ndcg(shop, "A weak search's top 10", first)
        pairs += [(text, doc_id) for text in shop.Q[:200] for doc_id in shop.served(first, text)]
        second = _trained(options, name, _graded(shop, pairs), **settings)
        yield _true_ndcg(shop, "With the model's top 10 too", second)


def strong_search(options: Options) -> Iterator[Figure]:
    shop = _shop(options)
    own = shop.base
    query = importlib.import_module("strong").base2
    shop.base = own  # That import replaces it.
    pairs = [(text, doc_id) for text in shop.Q[:150] for doc_id in shop.current(text, query=query(text))]
    with model_name() as name:
        version = _trained(
            options, name, _graded(shop, pairs), index="products", first_pass={"query": query("{{keywords}}")}
        )
        yield _true_ndcg(shop, "A strong search's top 10", version)


def collapsed_search(options: Options) -> Iterator[Figure]:
    shop, request = _shop(options), options.data.parent / "cases" / "variants-shop" / "request.json"
    listing = {"collapse": {"field": "group_id"}, "sort": ["_score", {"price": "asc"}]}
    pairs = [(text, doc_id) for text in shop.Q[:200] for doc_id in shop.current(text, **listing)]
    with model_name() as name:
        version = _trained(options, name, _graded(shop, pairs), index="products", first_pass=request)
        yield _true_ndcg(shop, "A collapsed top 10", version, country="de", ids_only=True)
