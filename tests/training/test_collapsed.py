"""Training on collapsed lists, from generated examples in which one variant of each product is judged."""

from dataclasses import replace

import numpy as np
import pytest

import ltr_plugin
from ltr_plugin.core.examples import origin_of, with_origin
from ltr_plugin.core.first_pass import FirstPass
from tests.training.generated import QUICK, examples


def with_variants(frame):
    origin = origin_of(frame)
    first_pass = FirstPass.from_dict({"query": origin.first_pass.query, "collapse": {"field": "product"}})
    grouped = frame.assign(collapse_group=(np.arange(len(frame)) // 4).astype(str))
    return with_origin(grouped, replace(origin, first_pass=first_pass))


def test_the_model_picks_the_best_variant_and_reports_the_collapsed_list():
    training, validation = (with_variants(examples(150, 40, seed)) for seed in (0, 1))
    shown = training["rank"] == training.groupby("collapse_group")["rank"].transform("min")
    training = training.assign(relevance=training["relevance"].where(shown), judged=shown)
    model = ltr_plugin.train(training, validation=validation, params=QUICK)
    figures = ltr_plugin.evaluate(examples=validation, model=model)
    assert model.record.validation.collapsed_on == "product"
    assert model.record.validation.model == pytest.approx(figures.metrics["ndcg@10"])
    assert model.record.validation.first_pass == pytest.approx(figures.first_pass["ndcg@10"])
    alone = ltr_plugin.train(
        with_origin(training.drop(columns="collapse_group"), origin_of(examples(1, 40))),
        params=QUICK,
        unjudged="lowest",
    )
    assert figures.metrics["ndcg@10"] > 0.93
    assert figures.metrics["ndcg@10"] > ltr_plugin.evaluate(examples=validation, model=alone).metrics["ndcg@10"] + 0.02
