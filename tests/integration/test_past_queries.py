"""Past queries in an index: what they teach, what they never leak, and their upkeep."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.api.run.past_queries import RunPastQueries
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import path
from ltr_plugin.core import past_fields
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.past_fields import FIELD, fold_of
from ltr_plugin.core.setup import Setup
from ltr_plugin.features import past_statistics
from ltr_plugin.features.past_queries import past_queries_of, with_features
from tests.integration.building import TITLE, features, hand_made, ids, judged, served, steps
from tests.integration.conftest import put_documents

TOPICS = ["zebra", "quartz", "violin", "walrus", "jasmine", "kayak"]
DOCUMENTS = {f"d{number}": {"title": "lamp"} for number in range(18)}
MAPPING = {"title": {"type": "text"}}
OWN = features(title=TITLE)


def generated_judgments(queries=90):
    """No document has a topic's word, so only past queries tell which three suit it."""
    rows = [
        (f"q{query}", f"lamp {TOPICS[query % 6]} {query}", doc_id, float(number % 6 == query % 6))
        for query in range(queries)
        for number, doc_id in enumerate(DOCUMENTS)
    ]
    return pd.DataFrame(rows, columns=["query_id", "query", "doc_id", "relevance"])


JUDGMENTS = generated_judgments()


def write(cluster, index, judgments, kept=(), featureset=OWN):
    past = past_queries_of(judgments, judgments[:0], featureset)
    with past_statistics.sets_written(cluster, indices.describe(cluster, index), {past.key: past.values}, kept):
        return past.key, with_features(featureset, past)


def logged(cluster, index, featureset, judgments):
    examples = ltr_plugin.log_features(judgments, index=index, featureset=featureset, first_pass=TITLE, cluster=cluster)
    return examples.sort_values(["query_id", "doc_id"], ignore_index=True)


def sources(cluster, index):
    return indices.documents(cluster, index, list(DOCUMENTS))


@pytest.fixture
def index(make_index):
    return make_index(DOCUMENTS, MAPPING)


def test_a_training_query_reads_nothing_of_its_own_fold(engine, index):
    own = JUDGMENTS["query"].map(fold_of) == "a"
    turned = JUDGMENTS.assign(relevance=JUDGMENTS["relevance"].where(~own, JUDGMENTS["relevance"].shift(1).fillna(0)))
    first, second = (logged(engine, index, write(engine, index, each)[1], each) for each in (JUDGMENTS, turned))
    values, own = first.filter(like="past_").columns, first["query"].map(fold_of) == "a"
    assert (first.loc[own, values] > 0).any().all()
    assert np.allclose(first.loc[own, values], second.loc[own, values])
    assert not np.allclose(first.loc[~own, values], second.loc[~own, values])


def test_shuffled_grades_give_no_feature_a_hold_on_them(engine, index):
    shuffled = JUDGMENTS.assign(relevance=np.random.default_rng(0).permutation(JUDGMENTS["relevance"]))
    examples = logged(engine, index, write(engine, index, shuffled)[1], shuffled)
    assert examples.filter(like="past_").corrwith(examples["relevance"]).max() < 0.05


def test_no_spelling_of_a_held_out_query_is_written():
    held_out = pd.DataFrame({"query": ["Zebra, lamp 0!"]})
    without = JUDGMENTS[JUDGMENTS["query"] != "lamp zebra 0"]
    assert past_queries_of(JUDGMENTS, held_out, OWN) == past_queries_of(without, held_out[:0], OWN)


def test_the_engine_splits_any_text_into_the_words_that_were_written(engine, index):
    choose = random.Random(0).choices
    texts = [f"{n}x " + "".join(choose('abİßΣé東京か한😀9_-½"\\{} ́', k=12)) for n in range(len(DOCUMENTS))]
    judgments = pd.DataFrame({"query_id": texts, "query": texts, "doc_id": list(DOCUMENTS), "relevance": 1.0})
    template = write(engine, index, judgments)[1].select(["past_good_likeness"]).features[0].template
    for text, doc_id in zip(texts, DOCUMENTS, strict=True):
        query = json.loads(json.dumps(template).replace('"{{keywords}}"', json.dumps(text)))
        best = engine.search(index, {"size": 1, "query": query})["hits"]["hits"][0]
        assert (best["_id"], best["_score"]) == (doc_id, 1.0), text


def test_the_cosine_is_to_the_good_queries_of_the_other_folds(engine, index):
    texts = list({fold_of(text): text for text in JUDGMENTS["query"]}.values())[:3]
    vectors = ["[1, 0]", "[0, 1]", "[3, 4]"]
    judgments = pd.DataFrame({"query_id": texts, "query": texts, "doc_id": "d0", "relevance": [1.0, 1.0, 0.0]})
    judgments["query_vector"] = vectors
    script = {"source": "params.v.size()", "params": {"v": "{{#toJson}}query_vector{{/toJson}}"}}
    reader = features(size={"script_score": {"query": {"match_all": {}}, "script": script}})
    examples = logged(engine, index, write(engine, index, judgments, featureset=reader)[1], judgments)
    examples = examples[examples["judged"] & (examples["past_good_count"] > 0)]
    expected = dict(zip(texts, [1, 1, 1 + 1.4 / 2**0.5], strict=True))
    assert len(examples) >= 2
    assert np.allclose(examples["past_good_cosine"], examples["query"].map(expected), atol=0.01)


def test_a_model_serves_its_own_set_and_outlives_it(cluster, index, name):
    key, featureset = write(cluster, index, JUDGMENTS)
    featureset = featureset.select(["past_good_share"])
    ltr_plugin.upload(hand_made(cluster, index, featureset, JUDGMENTS[:180], *steps(0, [0.5])), name, cluster=cluster)
    hits = served(cluster, index, name, "ZEBRA lamp", size=3)
    assert set(ids(hits)) == {"d0", "d6", "d12"}
    assert ltr_plugin.search("lamp", index=index, model=name, cluster=cluster)[0].source == {"title": "lamp"}
    for odd in ('"}', ["a", "b"], {"a": 1}, 7, ""):
        assert ids(served(cluster, index, name, "ZEBRA lamp", size=3, ltr_fold=odd)) == ids(hits)

    write(cluster, index, JUDGMENTS.assign(relevance=1 - JUDGMENTS["relevance"]), kept=[key])
    assert set(ids(served(cluster, index, name, "ZEBRA lamp", size=3))) == set(ids(hits))

    assert ltr_plugin.remove_features("past-queries", index=index, cluster=cluster) == len(DOCUMENTS)
    assert sources(cluster, index) == DOCUMENTS
    assert len(served(cluster, index, name, "ZEBRA lamp")) == 10
    assert "features restore" in ltr_plugin.verify(name, cluster=cluster).check.advice
    ltr_plugin.delete_model(name, everything=True, cluster=cluster)


def test_an_index_that_would_lose_fields_is_refused(engine, name):
    engine.request("PUT", path(name), {"mappings": {"_source": {"excludes": ["secret"]}}})
    put_documents(engine, name, DOCUMENTS)
    with pytest.raises(UnsupportedError, match="leaves fields out"):
        write(engine, name, JUDGMENTS)
    engine.request("DELETE", path(name))


def test_a_run_and_the_upkeep_of_its_past_queries(engine, make_index, index, name, tmp_path, few_rounds, monkeypatch):
    engine.request("PUT", path(index, "_mapping"), {"dynamic": "strict"})
    engine.request("PUT", path(index, "_alias", alias := f"{index}-alias"))

    def run(judgments):
        options = {"first_pass": TITLE, "featureset": OWN, "time_budget": 0, "output": tmp_path, "cluster": engine}
        return ltr_plugin.run(judgments, index=alias, name=name, past_queries=True, **options)

    def best(where):
        return set(ids(served(engine, where, name, "violin lamp", size=3)))

    result, wanted = run(JUDGMENTS), {"d2", "d8", "d14"}
    assert result.promoted and best(alias) == wanted and result.upload.parameters == []
    written = past_queries_of(JUDGMENTS[~JUDGMENTS["query"].isin(result.held_out["query"])], JUDGMENTS[:0], OWN)
    before = sources(engine, index)
    assert written.values["d0"]["words"] in json.dumps(before["d0"])

    everything = {"fields": ["*"], "highlight": {"fields": {"*": {}}}, "size": 20}
    reply = engine.search(index, {"query": {"query_string": {"query": "lamp violin"}}, **everything})
    assert len(reply["hits"]["hits"]) == len(DOCUMENTS) and not any(topic in json.dumps(reply) for topic in TOPICS)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("ltr_plugin.api.run.run.RunExamples", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        run(generated_judgments(60))
    assert sources(engine, index) == before
    assert past_statistics.read_copy(engine, written.key) and not past_statistics.in_running_use(engine)

    # A copy with a dynamic mapping takes the values for text.
    copy = make_index(before, MAPPING)
    assert len(served(engine, copy, name, "violin lamp")) == 10
    with pytest.raises(InputError, match="give its name"):
        ltr_plugin.restore_features(index=copy, cluster=engine)
    assert ltr_plugin.restore_features(name, index=copy, cluster=engine).updated == len(DOCUMENTS)
    assert best(copy) == wanted and ltr_plugin.verify(name, index=copy, cluster=engine).ok

    put_documents(engine, index, DOCUMENTS)
    ltr_plugin.restore_features(index=index, cluster=engine)
    assert sources(engine, index) == before

    ltr_plugin.delete_model(name, everything=True, cluster=engine)
    ltr_plugin.remove_features("past-queries", index=alias, cluster=engine)
    assert past_statistics.read_copy(engine, written.key) is None


def test_sets_do_not_pile_up_and_a_replaced_index_keeps_them(engine, name):
    documents = pd.DataFrame({"id": list(DOCUMENTS), "title": "lamp"})
    ltr_plugin.index_documents(documents, index=name, cluster=engine)
    key, _ = write(engine, name, JUDGMENTS)
    fields = indices.describe(engine, name).fields.keys()
    for queries in (12, 24):
        write(engine, name, generated_judgments(queries), kept=[key])
    before = sources(engine, name)
    assert indices.describe(engine, name).fields.keys() == fields
    assert sorted(map(len, before["d0"][FIELD].values())) == [0, 2]

    ltr_plugin.index_documents(documents, index=name, replace=True, cluster=engine)
    query = json.loads(json.dumps(past_fields.good_match(key)).replace("{{keywords}}", "kayak"))
    assert {hit["_id"] for hit in engine.search(name, {"query": query})["hits"]["hits"]} == {"d5", "d11", "d17"}
    engine.request("DELETE", path(*indices.describe(engine, name).members))


def test_a_failed_write_spares_a_set_that_was_written_meanwhile(engine, index):
    past = past_queries_of(generated_judgments(12), JUDGMENTS[:0], OWN)
    failing = past_statistics.sets_written(engine, indices.describe(engine, index), {past.key: past.values}, ())
    with pytest.raises(KeyboardInterrupt), failing:
        write(engine, index, JUDGMENTS, kept=[past.key])
        meanwhile = sources(engine, index)
        raise KeyboardInterrupt
    assert sources(engine, index) == meanwhile


def test_a_grade_for_a_group_goes_to_all_its_documents(engine, make_index):
    documents = {doc_id: {"title": "lamp", "family": doc_id[0]} for doc_id in ("a1", "a2", "b1")}
    index = indices.describe(engine, make_index(documents, MAPPING | {"family": {"type": "keyword"}}))
    first_pass = ltr_plugin.FirstPass.from_dict({"query": TITLE, "collapse": {"field": "family"}})
    judgments = judged("red lamp", "a")
    setup = Setup("name", index.name, judgments, first_pass=first_pass, featureset=OWN, past_queries=True)
    with RunPastQueries(engine) as past:
        past.write(setup, index, judgments, judgments[:0])
    found = indices.documents(engine, index.name, list(documents))
    assert [doc_id for doc_id in documents if FIELD in found[doc_id]] == ["a1", "a2"]
