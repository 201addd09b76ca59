from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ltr_plugin.api.train import train
from ltr_plugin.core.examples import origin_of, with_origin
from ltr_plugin.core.judging import infer_judging, judging_in
from ltr_plugin.core.model import Model
from ltr_plugin.local import shop
from ltr_plugin.training.calibration import fit_calibration
from ltr_plugin.training.options import Options
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.study import explore
from ltr_plugin.training.trials import Effort
from tests.training.generated import QUICK, examples, ndcg, top_judged

FULL, FRESH = examples(80, docs=60), examples(100, docs=60, seed=1)
POOL = top_judged(FULL)
WIDELY_VARYING = [1, 2, 3, 4, 5, 7, 9, 14, 30]


@pytest.mark.parametrize(
    "counts, scale, share, kind",
    [
        ([10], [0, 1, 2, 3], 1.0, "shallow"),
        ([10], [0, 1, 2, 3], None, "shallow"),
        ([10], [2, 3], 0.2, "shallow"),  # the first page of a good search that is not at hand
        (range(3, 16), [1, 2, 3, 4, 5], 0.78, "shallow"),
        (range(3, 16), [0, 1, 2], None, "shallow"),
        ([10, 100, 100], [0, 0, 1], 1.0, "shallow"),
        ([24], [0, 0, 0, 1], 0.77, "deep"),
        ([1, 1, 2], [1], 0.1, "positives"),
        ([1, 2, 2], [1, 2], None, "positives"),
        (WIDELY_VARYING, [1, 2], 0.3, "positives"),
        (WIDELY_VARYING, [0, 1, 2, 2, 3, 3, 3, 4], 0.3, "positives"),
    ],
)
def test_how_judgments_were_gathered(counts, scale, share, kind):
    query = np.repeat(np.arange(20 * len(counts)), np.tile(counts, 20))
    assert infer_judging(query, np.resize(np.array(scale, float), len(query)), share).kind == kind


def test_relevant_documents_beside_a_fixed_number_of_others_are_no_pool():
    assert judging_in(shop.judgments(60), 0.6).kind == "positives"


@pytest.fixture(scope="module")
def model():
    return train(POOL, params=QUICK)


def test_a_first_page_does_not_teach_its_own_order(model):
    copying = train(POOL, params=QUICK, unjudged="lowest")
    assert (model.window, copying.window, copying.record.validation.lists) == (50, 60, "candidates")
    assert ndcg(model, FRESH) > ndcg(copying, FRESH) + 0.1


def test_the_record_says_what_was_found_and_measured(model):
    record = Model.from_dict(model.to_dict()).record
    assert (record.judging.kind, record.judging.depth, record.learner) == ("shallow", 10, "pointwise")
    given = train(POOL, params=QUICK, validation=top_judged(FRESH))
    assert given.record.validation.lists == "judged_hits"
    assert given.record.validation.model == pytest.approx(ndcg(given, FRESH[FRESH["rank"] <= 10]), abs=1e-6)


@pytest.mark.parametrize("backend", ["plugin", "script"])
def test_a_better_match_never_lowers_the_score(backend):
    fitted = train(POOL, params=QUICK, backend=backend)
    assert fitted.record.params["rising"] == ["signal", "first"]
    assert (fitted.predict(FRESH.assign(signal=FRESH["signal"] + 0.05)) >= fitted.predict(FRESH)).all()


@pytest.mark.parametrize("shards, backend, window", [(2, "plugin", 25), (9, "plugin", 10), (2, "client", 50)])
def test_shards_share_the_window(shards, backend, window):
    sharded = with_origin(POOL, replace(origin_of(POOL), shards=shards))
    assert train(sharded, params={"rounds": 2}, backend=backend).window == window


def test_what_the_user_chose_holds():
    chosen = train(POOL, params=QUICK, learner="lambdamart", window=60)
    assert (chosen.record.learner, chosen.window, chosen.record.params["unjudged"]) == ("lambdamart", 60, 0)


@pytest.mark.parametrize(
    "frame", [top_judged(FULL, 24), FULL.assign(relevance=np.where(FULL["relevance"] > 2, 1, np.nan))]
)
def test_deep_pools_and_positives_count_the_unjudged_as_irrelevant(frame):
    source, lowest = (LocalSource(frame, Options(unjudged=way)) for way in ("auto", "lowest"))
    assert source.config(source.outline) == lowest.config(lowest.outline)


def test_selection_keeps_a_window_whose_worth_judged_hits_cannot_show():
    study = explore(LocalSource(POOL, Options(params={"folds": 1})), Effort(seconds=0))
    assert study.best.window == 50 and {"signal", "bonus"} <= set(study.best.features)


@pytest.mark.parametrize("lowest", [0, 1])
def test_probabilities_come_from_judged_hits(lowest):
    grades = pd.DataFrame({"relevance": [lowest + 1] * 30 + [lowest] * 10 + [np.nan] * 200})
    assert fit_calibration(np.ones(240), grades, 100, judged_only=True)(1.0) == pytest.approx(30.5 / 41)
