"""Model selection: features, window and hyperparameters, for quality alone, at the knee or within a latency budget."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.judging import has_click_grades
from ltr_plugin.core.model import Model
from ltr_plugin.core.training_record import Trade, TradeoffPoint, TrainingRecord, TuningSummary
from ltr_plugin.core.trees import Trees
from ltr_plugin.query.inlining import inlined_columns
from ltr_plugin.training import selection
from ltr_plugin.training.config import FEW_QUERIES, TrainingConfig
from ltr_plugin.training.cost_model import CostModel, MeasuredCosts
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.elimination import backward_elimination
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.selection import Candidate, FeatureSubset
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.trainer import train_model
from ltr_plugin.training.trials import Effort, Trials
from ltr_plugin.training.tuning import tune

_ROUNDS_TOLERANCE = 0.0002
_CROSS_VALIDATION_ROUNDS = 300
# At the knee, trees cost time too. A further stage computes its features again, so it must add at least the last.
_KNEE_ROUNDS, _KNEE_PATIENCE, _KNEE_TOLERANCE, _KNEE_STAGE_GAIN = 200, 40, 0.0007, 0.002
# Without a latency budget, elimination stops once it has lost this much NDCG, and three standard errors more.
_HOPELESS_LOSS = 1.5 * selection.MAX_LOSS
# On a shallow pool, the knee may drop only a feature that takes this share of a search.
_COSTLY_SHARE = 0.2
_NOTABLY_QUICKER = 0.9
_PLOTTED_CANDIDATES = 6
# Without measurements, a read of doc values is taken to cost this share of a query.
_INLINED_COST = 0.2


@dataclass(frozen=True, eq=False)
class Study:
    """`best` has all that helps, whatever it costs. `knee` is the choice if one was asked for. `frontier` is empty
    without a cost model.

    `train_model` fits a configuration, given the features' costs. Replace it where `data` is only a sample.
    """

    data: Dataset
    config: TrainingConfig
    tuning: TuningSummary
    best: Candidate
    knee: Candidate | None
    frontier: Sequence[Candidate]
    cost_model: CostModel | None
    train_model: Callable[[TrainingConfig, Mapping[str, float] | None], Model]

    def within(self, budget_ms: float) -> Candidate:
        """The best candidate whose whole search should take no longer. Time left over goes to trees, then stages."""
        if self.cost_model is None:
            raise InputError("A latency budget needs the features' measured costs.")
        affordable = [candidate for candidate in self.frontier if (candidate.ms or 0) <= budget_ms]
        if not affordable:
            raise InputError(
                f"No model fits a latency budget of {budget_ms:.2f} ms. The first pass alone takes "
                f"{self.cost_model.first_pass_ms:.2f} ms, and the quickest model about {self.frontier[0].ms:.2f} ms."
            )
        chosen, config = affordable[-1], self.config
        trees = range(chosen.trees or 1, config.rounds + 1) if learner_named(config.learner).boosted else ()
        sizes = [(count, 1) for count in trees] + [(config.rounds, stages) for stages in range(2, config.stages + 1)]
        for count, stages in sizes:
            total_depth = stages * count * config.tree_params.max_depth
            if (ms := self.cost_model.search_ms(chosen.features * stages, chosen.window, total_depth)) > budget_ms:
                break
            chosen = replace(chosen, trees=count, stages=stages, ms=ms)
        return chosen

    def train(self, candidate: Candidate | None = None) -> Model:
        """Fit a candidate, by default the knee or else the best, and add the study's findings to its record."""
        if self.knee and not candidate:
            return self._train_knee(self.knee)
        chosen, config = candidate or self.best, replace(self.config, tolerance=_ROUNDS_TOLERANCE)
        usual = _CROSS_VALIDATION_ROUNDS if config.folds > 1 else config.rounds
        return self._fitted(chosen, config, chosen.trees or usual)

    def _train_knee(self, knee: Candidate) -> Model:
        config = self.config
        if learner_named(config.learner).boosted:
            stage_gain = max(selection.MAX_LOSS - (self.best.ndcg - knee.ndcg), _KNEE_STAGE_GAIN)
            patience = config.patience if config.folds > 1 else min(config.patience, _KNEE_PATIENCE)
            config = replace(config, patience=patience, tolerance=_KNEE_TOLERANCE, stage_gain=stage_gain)
        model = self._fitted(knee, config, _KNEE_ROUNDS)
        return replace(model, record=replace(model.record, trade=self._trade(knee, model.record)))

    def _fitted(self, chosen: Candidate, config: TrainingConfig, max_trees: int) -> Model:
        config, costs = replace(config, features=chosen.features, window=chosen.window), self.cost_model
        if config.stages and chosen.stages:
            config = replace(config, stages=chosen.stages)
        if learner_named(config.learner).boosted:
            config = config.with_max_rounds(max_trees)
        model = self.train_model(config, costs.feature_ms(chosen.window) if costs else None)
        record, ms = model.record, self._search_ms(model)
        record = replace(
            record,
            counts=record.counts and replace(record.counts, features=len(self.data.names)),
            tuning=self.tuning,
            estimated_ms=ms,
            first_pass_ms=costs.first_pass_ms if costs else None,
            tradeoff=self._tradeoff(model, ms),
        )
        return replace(model, record=record)

    def _trade(self, knee: Candidate, record: TrainingRecord) -> Trade | None:
        """The loss is that in the trials, and that of any trees or stage left out of the model."""
        best, curve, ms = self.best, record.curve, record.estimated_ms
        if not (curve and curve.best and best.ms and ms) or ms > _NOTABLY_QUICKER * best.ms:
            return None
        of_trees = max(curve.validation) - curve.validation[curve.best - 1] if self.config.folds == 1 else 0
        return Trade(best.ndcg - knee.ndcg + of_trees, ms, best.ms, len(best.features), best.window)

    def _tradeoff(self, model: Model, ms: float | None) -> tuple[TradeoffPoint, ...]:
        """For the report: some of the frontier, and the model itself."""
        assert model.record.validation
        shown = np.linspace(0, len(self.frontier) - 1, min(len(self.frontier), _PLOTTED_CANDIDATES)).round()
        trained = Candidate(model.features, model.window, None, model.record.validation.model, ms)
        return tuple(
            TradeoffPoint(each.label, each.ms, each.ndcg, each is trained)
            for each in [*(self.frontier[int(index)] for index in shown), trained]
        )

    def _search_ms(self, model: Model) -> float | None:
        """A whole search with this model, estimated from its real trees and stages."""
        if self.cost_model is None:
            return None
        trees, reads = model.scorer.trees if isinstance(model.scorer, Trees) else (), list(model.features)
        if staging := self.config.staging:
            inlined = inlined_columns(self.data.on_features(model.features).features or ())
            reads = [model.features[column] for column in staging.columns_read(trees, inlined)]
        return self.cost_model.search_ms(reads, model.window, sum(tree.depth for tree in trees))


def explore(
    source: LocalSource,
    effort: Effort,
    costs: Sequence[MeasuredCosts] = (),
    budget_ms: float | None = None,
    at_knee: bool = False,
) -> Study:
    """Select features, then tune hyperparameters. `Study.train` then fits a choice.

    `costs` are the features' search times at one or more windows. They steer the choice only `at_knee` or given a
    search's `budget_ms`. With a budget nothing is tuned: what suits the best model says little about one cut down.
    """
    options, data = source.options, source.outline.within(source.window)
    config = source.config(data)
    inlined = {data.names[column] for column in inlined_columns(data.features or ())}
    cost_model = CostModel(costs, options.backend, inlined if config.stages else ()) if costs else None
    if cost_model and budget_ms is not None:
        config = replace(config, features=_affordable(config.features, cost_model, budget_ms))
    trials = Trials.on(data, options.split, config.folds, options.seed)
    knee_costs, is_few = cost_model if at_knee else None, trials.data.queries < FEW_QUERIES
    weights, least_ms = dict.fromkeys(inlined, _INLINED_COST), 0.0
    if cost_model and (at_knee or budget_ms is not None):
        weights = cost_model.feature_ms(config.window)
    # A feature that adds nothing among judged hits may be the one that keeps worse hits from below the pool down.
    if knee_costs and config.judged_only:
        least_ms = _COSTLY_SHARE * knee_costs.search_ms(config.features, config.window, 0)
    with closing(backward_elimination(trials, config, weights, effort, least_ms)) as steps:
        subsets = list(steps) if budget_ms is not None else _promising(steps, is_few, _needs_whole_window(source))
    # On few queries, the subset that measures best is only the luckiest.
    best = selection.simplest_candidate(subsets[:1] if is_few or config.judged_only else subsets)
    depth, knee = config.tree_params.max_depth * learner_named(config.learner).boosted, None
    if knee_costs:
        best = replace(best, ms=knee_costs.search_ms(best.features, best.window, depth * _KNEE_ROUNDS))
        knee = selection.knee(best, subsets, knee_costs, depth * _KNEE_ROUNDS)
    # Judged hits cannot show how another objective would do below the pool. Clicks would vote for the order they saw.
    tunes_objective = options.learner is None and not config.judged_only
    tunes_weight = options.unjudged == "auto" and config.unjudged == 1
    config = replace(config, features=(knee or best).features)
    effort = effort if budget_ms is None else replace(effort, trials=0)
    config, tuning = tune(trials, config, effort, tunes_objective, tunes_weight)
    frontier = selection.pareto_frontier(subsets, cost_model, depth) if cost_model else []
    return Study(data, config, tuning, best, knee, frontier, cost_model, partial(train_model, source))


def _promising(steps: Iterator[FeatureSubset], is_few: bool, whole_window: bool) -> list[FeatureSubset]:
    """The subsets down to one that has clearly lost too much or, on few queries, may have."""
    subsets = list[FeatureSubset]()
    for subset in steps:
        whole = subsets[0] if subsets else subset
        if is_few and not subset.can_be_judged_against(whole):
            break
        subsets.append(subset.at_widest() if whole_window else subset.with_cautious_windows() if is_few else subset)
        if whole.ndcg - subset.ndcg > _HOPELESS_LOSS + 3 * subset.error_against(whole):
            break
    return subsets


def _needs_whole_window(source: LocalSource) -> bool:
    """Sources were given their shares of this window. Clicks know only what was shown, so they favour a narrow one."""
    origin = origin_of(source.frame)
    return bool(origin and origin.first_pass.sources) or has_click_grades(source.frame)


def _affordable(names: Sequence[str], cost_model: CostModel, budget_ms: float) -> tuple[str, ...]:
    """The features that might fit the budget. Small costs are measured roughly, so the limit is a generous one."""
    ms = cost_model.feature_ms(selection.WINDOWS[0])
    limit = max(budget_ms - cost_model.first_pass_ms, 1.5 * float(np.median([ms[name] for name in names])))
    return tuple(name for name in names if ms[name] <= limit)
