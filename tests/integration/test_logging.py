"""Logged values are the engine's own, whole, and never stale."""

import json

import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.api.log_features import open_log
from ltr_plugin.backends import dialects
from ltr_plugin.backends.feature_logger import FeatureLogger, LogRequest
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Search
from ltr_plugin.cluster.hit_ids import HitIds
from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import ATTRS_KEY
from ltr_plugin.features import block_logging, document_values
from ltr_plugin.judgments import parts
from ltr_plugin.local import shop
from tests.integration.building import TITLE, features, judged, number
from tests.integration.conftest import put_documents


def log(cluster, index, judgments, featureset=shop.FEATURES, **options):
    return ltr_plugin.log_features(judgments, index=index, featureset=featureset, cluster=cluster, **options)


def logged_afresh(cluster, index, judgments, featureset, **options):
    """The examples, and how many of their values came from the engine."""
    example_log = open_log(judgments, index=index, featureset=featureset, cluster=cluster, **options)
    examples = pd.concat(list(example_log))
    return examples, len(examples) * len(featureset) - example_log.reused_values


def scores_of(cluster, index, query, text, size):
    body = mustache.render({"size": size, "query": query, "_source": False}, {"keywords": text})
    return {hit["_id"]: hit["_score"] for hit in cluster.search(index, Search(body))["hits"]["hits"]}


def test_values_equal_each_features_own_search(cluster, shop_index, shop_judgments):
    judgments = shop_judgments[0].query("query_id == 'q1'")
    text = judgments["query"].iloc[0]
    examples = log(cluster, shop_index, judgments, first_pass=shop.FIRST_PASS, candidates=20, cache=False)
    top = scores_of(cluster, shop_index, shop.FIRST_PASS.query, text, 20)
    assert examples["doc_id"].tolist()[:20] == list(top)
    assert examples["score"].tolist()[:20] == pytest.approx(list(top.values()))
    assert examples["rank"].tolist() == [*range(1, 21), *[0] * (len(examples) - 20)]
    assert set(examples["doc_id"][examples["judged"]]) == set(judgments["doc_id"])
    assert examples["relevance"].isna().tolist() == (~examples["judged"]).tolist()
    for feature in shop.FEATURES.features:
        own = scores_of(cluster, shop_index, feature.template, text, 3000)
        assert examples[feature.name].tolist() == pytest.approx([own.get(doc_id, 0) for doc_id in examples["doc_id"]])


def test_features_that_are_added_one_by_one_have_the_very_same_values(
    cluster, shop_index, shop_judgments, tmp_path, monkeypatch
):
    monkeypatch.setenv("LTR_CACHE_DIR", str(tmp_path))
    judgments, names = shop_judgments[0][:60], shop.FEATURES.names
    for count in range(1, len(names) + 1):
        added, fresh = logged_afresh(cluster, shop_index, judgments, shop.FEATURES.select(names[:count]), candidates=7)
        assert fresh == len(added)
    together = logged_afresh(cluster, shop_index, judgments, shop.FEATURES, candidates=7, cache=False)[0]
    pd.testing.assert_frame_equal(added, together, check_exact=True)


def test_queries_that_share_a_search_get_their_own_values(cluster, shop_index, shop_judgments, monkeypatch):
    featureset = shop.FEATURES.select(["title", "colour", "price"])
    shared = log(cluster, shop_index, shop_judgments[0], featureset, candidates=0, cache=False)
    monkeypatch.setattr(dialects, "_MOST_SLOTS", 1)
    pd.testing.assert_frame_equal(
        shared, log(cluster, shop_index, shop_judgments[0], featureset, candidates=0, cache=False)
    )


def test_a_long_file_is_logged_in_parts_to_the_same_examples(
    cluster, shop_index, shop_judgments, tmp_path, monkeypatch
):
    judgments = pd.concat([shop_judgments[0], judged("lamp", "440249", "p0001")]).sample(frac=1, random_state=0)
    judgments.to_csv(path := tmp_path / "judgments.csv", index=False)
    whole = log(cluster, shop_index, path, candidates=10, cache=False)
    monkeypatch.setattr(parts, "WHOLE_UP_TO_ROWS", 500)
    monkeypatch.setattr(parts, "_ROWS_A_PART", 500)
    in_parts = log(cluster, shop_index, path, candidates=10, cache=False)
    assert not in_parts["query_id"].equals(whole["query_id"]) and in_parts.attrs == whole.attrs
    pd.testing.assert_frame_equal(
        *(e.sort_values("query_id", kind="stable", ignore_index=True) for e in (in_parts, whole))
    )


def test_an_absent_id_is_dropped_counted_and_listed(cluster, shop_index):
    examples = log(cluster, shop_index, judged("lamp", "p0001", "440249"), candidates=0)
    assert examples["doc_id"].tolist() == ["p0001"]
    dropped = json.loads(examples.attrs[ATTRS_KEY])["dropped"]
    assert dropped["counts"] == {"document not in the index": 1}
    assert dropped["ids"] == {"document not in the index": ["440249"]}
    with pytest.raises(InputError, match="None of the judged ids"):
        log(cluster, shop_index, judged("lamp", "440249"))


def test_a_query_may_have_more_judgments_than_the_result_window(cluster, make_index):
    index = make_index({f"d{n}": {"title": "lamp", "price": n} for n in range(250)}, max_result_window=100)
    judgments = judged("lamp", *(f"d{n}" for n in range(250)))
    examples = log(cluster, index, judgments, features(price=number("price")))
    assert dict(zip(examples["doc_id"], examples["price"], strict=True)) == {f"d{n}": n for n in range(250)}


def test_a_feature_may_share_its_name_with_a_column(cluster, shop_index):
    examples = log(cluster, shop_index, judged("lamp", "p0001"), features(rank=number("reviews")), candidates=0)
    assert examples[["rank", "feature:rank"]].to_numpy().tolist() == [[0, shop.products(1)[0]["reviews"]]]


def test_only_what_changed_is_logged_again(cluster, make_index):
    index = make_index({f"d{n}": {"title": "lamp" if n % 2 else "desk lamp", "price": n} for n in range(10)})
    judgments, first = judged("lamp", "d1"), features(title=TITLE)
    assert logged_afresh(cluster, index, judgments, first)[1] == 10
    assert logged_afresh(cluster, index, judgments.assign(relevance=3.0), first)[1] == 0

    both = features(price=number("price"), renamed=TITLE)
    examples, fresh = logged_afresh(cluster, index, judgments, both)
    assert fresh == 10
    pd.testing.assert_frame_equal(examples, logged_afresh(cluster, index, judgments, both, cache=False)[0])

    edited = features(price=number("price"), renamed={"match": {"title": {"query": "{{keywords}}", "boost": 2}}})
    assert logged_afresh(cluster, index, judgments, edited)[0]["renamed"].tolist() == (2 * examples["renamed"]).tolist()
    assert logged_afresh(cluster, index, judged("desk lamp", "d1"), both)[1] == 20
    assert logged_afresh(cluster, index, judgments, both, first_pass={"match_phrase": TITLE["match"]})[1] == 20

    put_documents(cluster, index, {"d1": {"title": "lamp", "price": 99}})
    assert logged_afresh(cluster, index, judgments, both)[0].set_index("doc_id")["price"]["d1"] == 99


def test_an_interrupted_run_resumes(cluster, make_shop, shop_judgments, monkeypatch):
    index, judgments = make_shop(), shop_judgments[0]
    log_all, blocks = block_logging.BlockLogger._log_all, []

    def interrupted(*arguments):
        if blocks:
            raise KeyboardInterrupt
        blocks.append(log_all(*arguments))
        return blocks[0]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(block_logging.BlockLogger, "_log_all", interrupted)
        log(cluster, index, judgments, candidates=0, concurrency=1)
    examples, fresh = logged_afresh(cluster, index, judgments, shop.FEATURES, candidates=0)
    assert len(examples) == len(judgments)
    assert fresh == (len(judgments) - len(blocks[0].doc_ids)) * len(shop.FEATURES)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_documents_own_features_are_logged_once(cluster, make_index, monkeypatch, shards):
    documents = {f"d{n}": {"title": f"lamp w{n % 3}", "price": n} for n in range(9)}
    index = make_index(documents, number_of_shards=shards)
    judgments = pd.concat(judged(f"w{n % 3} x{n}", "d1", "d2", "gone").assign(query_id=str(n)) for n in range(9))
    featureset, log_some, priced = features(price=number("price"), title=TITLE), FeatureLogger.log, []

    def noting(logger, requests):
        logged = log_some(logger, requests)
        priced.extend(doc_id for part in logged for doc_id in part.doc_ids if "price" in logger._featureset.names)
        return logged

    monkeypatch.setattr(FeatureLogger, "log", noting)
    once = log(cluster, index, judgments, featureset, cache=False, concurrency=1)
    assert sorted(priced) == list(documents)
    monkeypatch.setattr(document_values, "_MOST_DOCUMENTS", 0)
    pd.testing.assert_frame_equal(once, log(cluster, index, judgments, featureset, cache=False))


def test_a_document_that_is_rewritten_meanwhile_is_still_found(cluster, make_index):
    index = make_index({f"d{n}": {"title": "lamp", "price": n} for n in range(3)})
    described, request = indices.describe(cluster, index), LogRequest({"keywords": "lamp"}, ["d0", "d1", "d2"])
    featureset, ids = features(price=number("price")), HitIds(cluster, described)
    with FeatureLogger(cluster, described, featureset, shop.FIRST_PASS, many=ids) as logger:
        logger.log([request])
        put_documents(cluster, index, {"d1": {"title": "lamp", "price": 99}, "d2": None})
        for _ in range(2):
            [logged] = logger.log([request])
            assert (logged.doc_ids, logged.values.tolist()) == (["d0", "d1"], [[0], [99]])
