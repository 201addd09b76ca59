import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.trees import Tree
from ltr_plugin.training import trainer, tuning
from ltr_plugin.training.bin_edges import choose_bin_edges
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.cost_model import CostModel
from ltr_plugin.training.dataset import prepare
from ltr_plugin.training.learners.arguments import TreeParams
from ltr_plugin.training.options import Options
from ltr_plugin.training.selection import Candidate, FeatureSubset, knee, simplest_candidate
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.study import explore
from ltr_plugin.training.trials import Effort, Trials
from tests.training.generated import examples, ndcg

FEATURE_MS = {"signal": 0.1, "bonus": 3.0, "first": 0.5, "flat": 0.1} | {f"noise{place}": 0.3 for place in range(3)}


def costs(window=20, rescore_ms=0.1, **feature_ms):
    return SimpleNamespace(window=window, first_pass_ms=1.0, rescore_ms=rescore_ms, feature_ms=feature_ms)


@pytest.fixture(scope="module", params=["plugin", "script"])
def study(request):
    frame = examples(queries=2000, noise=3, backend=request.param)
    return explore(LocalSource(frame, Options()), Effort(trials=0), [costs(**FEATURE_MS)])


def test_features_that_add_nothing_are_dropped(study):
    model = study.train()
    assert {"signal", "bonus"} <= set(model.features) and len(model.features) <= 3
    assert ndcg(model, examples(seed=1, noise=3)) > 0.97
    assert b'"tradeoff"' in dump_json(model.to_dict())
    assert 0 < model.record.first_pass_ms < min(point.ms for point in model.record.tradeoff)


def test_the_frontier_buys_quality_with_time(study):
    assert (np.diff([(point.ms, point.ndcg) for point in study.frontier], axis=0) > 0).all()
    assert study.frontier[0].features == ("signal",) and "bonus" in study.frontier[-1].features


def test_a_budget_gets_the_best_model_within_it(study):
    model = study.train(study.within(1.5))
    assert model.features == ("signal",) and model.record["estimated_ms"] <= 1.5
    assert "bonus" in study.within(10).features
    with pytest.raises(InputError, match="first pass alone takes 1.00 ms"):
        study.within(1.01)


@pytest.mark.parametrize(
    ("options", "selected", "max_rows", "rows_learned"),
    [
        (Options(params={"folds": 1}), False, 10**6, 960),
        (Options(params={"folds": 3}), False, 1, 1200),
        (Options(params={"folds": 1}), True, 1200, 1200),
        (Options(params={"folds": 1}), True, 1199, 960),
        (Options(params={"folds": 1}, window=10), True, 600, 600),
        (Options(params={"folds": 3}, validation=examples(seed=1)), False, 10**6, 1200),
    ],
)
def test_trees_are_refitted_after_cross_validation_or_selection(options, selected, max_rows, rows_learned, monkeypatch):
    monkeypatch.setattr(trainer, "MAX_ROWS_TO_REFIT", max_rows)
    params = {**options.params, "rounds": 2, "subsample": 1}
    source = LocalSource(examples(), replace(options, learner="pointwise", params=params))
    model = trainer.train_model(source, source.config(source.outline) if selected else None)
    assert model.scorer.trees[0].cover[0] == rows_learned


def test_costs_follow_the_line_through_two_windows():
    cost_model = CostModel([costs(20, 0.1, title=0.2), costs(100, 0.3, title=0.6)], "script")
    assert cost_model.feature_ms(60) == pytest.approx({"title": 0.4})
    assert cost_model.search_ms(["title", "title"], 60, total_depth=0) == pytest.approx(1 + 0.2 + 2 * 0.4)


def subset(features, by_window):
    return FeatureSubset(tuple(features), by_window, {}, np.zeros(9))


def test_the_best_is_one_step_above_the_least_that_loses_nothing():
    subsets = [subset(names, {10: 0.7, 20: 0.7999, 30: 0.8, 100: 0.8}) for names in ("abcd", "abc", "ab")]
    chosen = simplest_candidate([*subsets, subset("a", {10: 0.6, 100: 0.7})])
    assert (chosen.features, chosen.window) == (("a", "b", "c"), 30)


@pytest.mark.parametrize(
    ("slow_ms", "without_slow", "without_both", "expected"),
    [
        (16, 0.897, 0.880, "ab"),
        (16, 0.893, 0.880, "abc"),  # too large a loss
        (0.1, 0.897, 0.880, "abc"),  # too small a saving
        (16, 0.890, 0.899, "abc"),  # the smallest set was lucky
        (16, 0.899, 0.899, "a"),
    ],
)
def test_the_knee_gives_up_little_and_only_for_much(slow_ms, without_slow, without_both, expected):
    subsets = [subset("abc", {20: 0.9}), subset("ab", {20: without_slow}), subset("a", {20: without_both})]
    cost_model = CostModel([costs(a=0.3, b=0.3, c=slow_ms)])
    assert knee(Candidate(tuple("abc"), 20, None, 0.9), subsets, cost_model, 0).features == tuple(expected)


def test_a_costly_feature_that_others_stand_in_for_is_traded_and_no_clock_has_a_say(monkeypatch):
    frame = examples(queries=300, noise=3)
    frame["noise0"] = frame["signal"]
    frame["signal"] += np.random.default_rng(0).normal(0, 0.002, len(frame)).astype(np.float32)
    source, measured = LocalSource(frame, Options(params={"rounds": 25})), [costs(**FEATURE_MS | {"noise0": 30})]
    models = []
    for tick in (0, 1000):
        monkeypatch.setattr(time, "monotonic", count(0, tick).__next__)
        models.append(explore(source, Effort(trials=2), measured, at_knee=True).train())
    assert "noise0" not in models[0].features and {"signal", "bonus"} <= set(models[0].features)
    assert dump_json(models[0].to_dict()) == dump_json(models[1].to_dict())
    assert models[0].record.tuning.trials == 2


@pytest.mark.parametrize(
    ("dropped_gain", "noise", "expected"), [(0.2, 0.05, True), (0.6, 0.001, True), (0.6, 0.05, False)]
)
def test_on_few_queries_a_subset_must_keep_most_gain_or_be_measured_closely(dropped_gain, noise, expected):
    whole = FeatureSubset(("a", "b"), {20: 0.9}, {}, np.zeros(100), {}, {"a": 1 - dropped_gain, "b": dropped_gain})
    lucky = FeatureSubset(("a",), {20: 0.91}, {}, np.resize([noise, -noise], 100))
    assert lucky.can_be_judged_against(whole) == expected


def test_on_few_queries_no_window_is_narrowed_for_its_luck():
    measured = FeatureSubset(("a",), {20: 0.91, 50: 0.9, 100: 0.9}, {}, np.zeros(9), {20: 0.004, 50: 0, 100: 0})
    best = Candidate(("a",), 100, None, 0.9)
    assert knee(best, [measured], CostModel([costs(a=1)]), 0).window == 20
    assert knee(best, [measured.with_cautious_windows()], CostModel([costs(a=1)]), 0).window == 50


def tuned(frame, tree_params):
    data = prepare(frame)
    default = TrainingConfig(data.names, 20, tree_params=tree_params, rounds=10)
    return default, tuning.tune(Trials.on(data, "query", 2, 0), default, Effort(trials=8))


def test_tuning_mends_settings_that_are_clearly_wrong():
    frame = examples(queries=100)
    frame["relevance"] = ((frame["signal"] > 0.4) ^ (frame["bonus"] > 0.6)).astype(float)
    _, (config, found) = tuned(frame, TreeParams(max_depth=1))
    assert config.tree_params.max_depth > 1 and found.gain > 0.05 and found.trials == 8


def test_tuning_does_not_chase_luck():
    frame = examples(queries=40)
    frame["relevance"] = np.random.default_rng(5).integers(0, 2, len(frame)).astype(float)
    default, (config, found) = tuned(frame, replace(TreeParams(), max_depth=3))
    assert config == default and found.gain == 0


def test_bits_go_to_the_features_that_carry_the_gain():
    sample, thresholds = np.random.default_rng(0).random((1000, 12), np.float32), np.linspace(0.02, 0.98, 40)
    heights = [4, *[1] * 9, 0.001, 1]
    trees = [Tree.stump(column, edge, 0, height) for column, height in enumerate(heights) for edge in thresholds]
    counts = {column: len(edges) for column, edges in choose_bin_edges(trees, sample, {11}, {}, 2**24).items()}
    assert counts.pop(11) == 40 and 10 not in counts and counts[0] > 2 * counts[1]
    assert 2**23 < np.prod([count + 1 for count in counts.values()]) <= 2**24
