"""Model selection: features, window and hyperparameters, within a time for trials and a latency budget."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import task
from ltr_plugin.core.training_record import TradeoffPoint, TuningSummary
from ltr_plugin.core.trees import Trees
from ltr_plugin.query.inlining import inlined_columns
from ltr_plugin.training import selection
from ltr_plugin.training.config import TrainingConfig
from ltr_plugin.training.cost_model import CostModel, MeasuredCosts
from ltr_plugin.training.dataset import Dataset
from ltr_plugin.training.learners import learner_named
from ltr_plugin.training.selection import Candidate
from ltr_plugin.training.sources import LocalSource
from ltr_plugin.training.trainer import split, train_model
from ltr_plugin.training.trials import Trials
from ltr_plugin.training.tuning import tune

_TRIAL_ROWS_PER_SECOND = 2000
_SELECTION_SHARE = 0.6
_ROUNDS_TOLERANCE = 0.0002
_CROSS_VALIDATION_ROUNDS = 300
_PLOTTED_CANDIDATES = 6
# Without measurements, a read of doc values is taken to cost this share of a query.
_INLINED_COST = 0.2


@dataclass(frozen=True, eq=False)
class Study:
    """`best` has all that helps, whatever it costs. `frontier` is empty without a cost model.

    `train_model` fits a configuration, given the features' costs. Replace it where `data` is only a sample.
    """

    data: Dataset
    config: TrainingConfig
    tuning: TuningSummary
    best: Candidate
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
        """Fit a candidate, by default the best, and add the study's findings to its record."""
        chosen, config = candidate or self.best, self.config
        config = replace(config, features=chosen.features, window=chosen.window, tolerance=_ROUNDS_TOLERANCE)
        if config.stages and chosen.stages:
            config = replace(config, stages=chosen.stages)
        if learner_named(config.learner).boosted and (chosen.trees or config.folds > 1):
            config = config.with_max_rounds(chosen.trees or _CROSS_VALIDATION_ROUNDS)
        model = self.train_model(config, self.cost_model.feature_ms(chosen.window) if self.cost_model else None)
        record, ms = model.record, self._search_ms(model)
        counts = record.counts and replace(record.counts, features=len(self.data.names))
        record = replace(record, counts=counts, tuning=self.tuning, estimated_ms=ms, tradeoff=self._tradeoff(model, ms))
        return replace(model, record=record)

    def _tradeoff(self, model: Model, ms: float | None) -> tuple[TradeoffPoint, ...]:
        """For the report: some of the frontier, and the model itself."""
        assert model.record.validation
        shown = np.linspace(0, len(self.frontier) - 1, min(len(self.frontier), _PLOTTED_CANDIDATES)).round()
        trained = Candidate(model.features, model.window, None, model.record.validation.model, ms)
        return tuple(
            TradeoffPoint(f"{len(each.features)} features, top {each.window}", each.ms, each.ndcg, each is trained)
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
    seconds: float,
    costs: Sequence[MeasuredCosts] = (),
    budget_ms: float | None = None,
) -> Study:
    """Select features, then tune hyperparameters, for about `seconds`. `Study.train` then fits a choice.

    `costs` are the features' search times at one or more windows. The source's window is the widest to consider.
    Given a search's `budget_ms`, all the time goes to the features that it could afford: hyperparameters that suit
    the best model say little about one that is cut down.
    """
    started, options, examples, tunes = time.monotonic(), source.options, split(source), budget_ms is None
    data, validation = examples.data.within(source.window), examples.validation
    config = source.config(data)
    inlined = {data.names[column] for column in inlined_columns(data.features or ())}
    cost_model = CostModel(costs, options.backend, inlined if config.stages else ()) if costs else None
    if cost_model and budget_ms is not None:
        config = replace(config, features=_affordable(config.features, cost_model, budget_ms))
    trials = Trials.on(data, validation, int(seconds * _TRIAL_ROWS_PER_SECOND), options.seed)
    feature_ms = cost_model.feature_ms(config.window) if cost_model else dict.fromkeys(inlined, _INLINED_COST)
    # Without a budget quality comes first, so cost counts for less.
    weights = {name: ms ** (0.5 if tunes else 1) for name, ms in feature_ms.items()}
    subsets, deadline = [], started + seconds * (_SELECTION_SHARE if tunes else 1)
    with task("Choosing features") as advance:
        for subset in selection.backward_elimination(trials, config, weights, deadline):
            subsets.append(subset)
            advance(1)
    # A feature that adds nothing among judged hits may be the one that keeps worse hits from below the pool down.
    trusted = subsets[:1] if config.judged_only else subsets
    best = selection.simplest_candidate(trusted, cautious=trials.sampled or config.folds > 1)
    if trials.sampled and tunes:
        with task("Checking the choice on all queries"):
            best = selection.confirmed(best, subsets, Trials(data, validation, options.seed, sampled=False), config)
    # Judged hits cannot show how another objective would do below the pool. Clicks would vote for the order they saw.
    tunes_objective = options.learner is None and not config.judged_only
    tunes_weight = options.unjudged == "auto" and config.unjudged == 1
    config = replace(config, features=best.features)
    config, tuning = tune(trials, config, started + seconds * tunes, tunes_objective, tunes_weight)
    depth = config.tree_params.max_depth * learner_named(config.learner).boosted
    frontier = selection.pareto_frontier(subsets, cost_model, depth) if cost_model else []
    return Study(data, config, tuning, best, frontier, cost_model, partial(train_model, source))


def _affordable(names: Sequence[str], cost_model: CostModel, budget_ms: float) -> tuple[str, ...]:
    """The features that might fit the budget. Small costs are measured roughly, so the limit is a generous one."""
    ms = cost_model.feature_ms(selection.WINDOWS[0])
    limit = max(budget_ms - cost_model.first_pass_ms, 1.5 * float(np.median([ms[name] for name in names])))
    return tuple(name for name in names if ms[name] <= limit)
