"""What candidates allow, and choosing sources by it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.core.metrics import Metric
from ltr_plugin.core.sources import Source
from ltr_plugin.evaluation.ceiling import RelevantDocs, reaches, relevant_docs_in
from ltr_plugin.evaluation.scoring import evaluate_run
from ltr_plugin.features.widening.sharing import Sampled, choose_sources


@given(st.lists(st.integers(0, 3), min_size=1, max_size=15), st.sets(st.integers(0, 20), min_size=1))
def test_the_ceiling_is_the_ndcg_of_the_best_order(grades, found):
    rows = {"query_id": "q", "query": "q", "doc_id": list(map(str, range(len(grades)))), "relevance": grades}
    judgments, doc_ids = pd.DataFrame(rows), list(map(str, found))
    best = pd.DataFrame({"query_id": "q", "doc_id": doc_ids, "score": [(grades + [0] * 21)[n] for n in found]})
    for metric in ("ndcg@5", "ndcg_exp@5"):
        relevant = relevant_docs_in(judgments, Metric.parse(metric), None, ())["q"]
        [(recall, ceiling)] = reaches([relevant], [relevant.among(doc_ids)])
        expected = evaluate_run(judgments, best, [metric, "recall"]).metrics
        assert (np.nan_to_num(recall), ceiling) == pytest.approx((expected["recall"], expected[metric]))


def test_a_source_of_small_scores_is_not_crowded_out_and_a_useless_one_is_left_out():
    words = {f"word{n}": 500.0 - n for n in range(300)}
    near = {"wanted": 1.9, **{f"far{n}": 1.2 - n / 1000 for n in range(300)}}
    relevant = [RelevantDocs({"word0": 0, "wanted": 1}, np.ones(2), 10)] * 10
    sampled = [Sampled(Source("same", {}), [words] * 10), Sampled(Source("near", {}), [near] * 10, similarity=True)]
    [kept], offers = choose_sources([words] * 10, sampled, relevant, 100)
    assert [offer.kept for offer in offers] == [False, True]
    assert 1.2 < kept.floor < 1.9 and kept.weight * (1.9 - kept.shift) > words["word99"]
