"""Experiments with simulated users, over the lists of real searches: false wins, and the searches that a gain takes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

import ltr_plugin
from benchmarks.clicks import plain_features
from benchmarks.harness import Figure, Options, collection_index, model_name, some_queries
from benchmarks.simulated_experiments import Lists, Pages, drafted_pages, simulated_sample, split_pages
from ltr_plugin.core.experiment import BETTER, WORSE
from ltr_plugin.core.experiment_sample import NEITHER
from ltr_plugin.core.frames import queries_of
from ltr_plugin.evaluation.online.metrics import METRICS, primary_metric
from ltr_plugin.evaluation.online.outcomes import outcome_of
from ltr_plugin.evaluation.online.sequence import Estimate, estimates
from ltr_plugin.evaluation.online.split import Split
from ltr_plugin.local.simulated_users import Traffic, simulated_traffic

QUERIES, GAIN, DRAFTS = 4000, 0.01, 16
EXPERIMENTS, LOOKS, SEARCHES_A_LOOK = 1000, 30, 300
POWER_EXPERIMENTS, PILOT_SEARCHES = 100, 1_000_000


def measure(options: Options) -> Iterator[Figure]:
    lists, gain = real_lists(options)
    yield Figure("Gain in NDCG@10 between the two rankers", gain)
    turned = [(treatment, control) for control, treatment in lists]
    yield from false_wins("A/B", split_pages(lists), split_pages(turned), options.scale)
    drafts = drafted_pages(lists, DRAFTS), drafted_pages(turned, DRAFTS)
    yield from false_wins("Interleaving", *drafts, options.scale)
    yield from sensitivity(split_pages(lists), balanced(*drafts), options.scale)


def real_lists(options: Options) -> tuple[Lists, float]:
    """Two live models' top ten for queries that neither learned from, and the gain between them.

    Of the models with the first six to ten features, they are the two whose gain is nearest to GAIN.
    """
    folder, index = options.data / "msrd", collection_index(options, "msrd")
    first_pass, features = plain_features(folder)
    judgments = some_queries(folder / "train.tsv.gz", QUERIES)
    examples = ltr_plugin.log_features(judgments, index=index, featureset=features, first_pass=first_pass)
    searched = some_queries(judgments, share=0.5)
    held_out, names = examples["query_id"].isin(searched["query_id"]), [each["name"] for each in features]
    models = [ltr_plugin.train(examples[~held_out], features=names[:n], params={"rounds": 50}) for n in range(6, 11)]
    ndcg = [ltr_plugin.evaluate(examples=examples[held_out], model=each).metrics["ndcg@10"] for each in models]
    grades = searched.set_index(["query_id", "doc_id"])["relevance"].to_dict()
    queries, sides, served = queries_of(searched), [], []
    for place in min(combinations(range(len(models)), 2), key=lambda pair: abs(ndcg[pair[1]] - ndcg[pair[0]] - GAIN)):
        with model_name() as name:
            ltr_plugin.upload(models[place], name)
            run = ltr_plugin.open_ranker(index, name).run(queries)
        served.append(ltr_plugin.evaluate(searched, run).metrics["ndcg@10"])
        hits = run.groupby("query_id")["doc_id"].agg(list)
        sides.append([[(doc, grades.get((query.id, doc), 0)) for doc in hits.get(query.id, [])] for query in queries])
    return list(zip(*sides, strict=True)), served[1] - served[0]


def balanced(pages: Pages, turned: Pages) -> Pages:
    """Each draft and its opposite, so that the luck of a few seeds does not pass for part of the gain."""
    sides = np.where(turned.side == NEITHER, NEITHER, 1 - turned.side)
    return Pages(np.hstack([pages.relevance, turned.relevance]), np.hstack([pages.side, sides]))


def false_wins(method: str, pages: Pages, turned: Pages, scale: float) -> Iterator[Figure]:
    """Equal rankers still differ: each query comes twice, and the two lists change sides between its copies."""
    sides = None if pages.side is None else np.vstack([pages.side, turned.side])
    cases = {
        "equal rankers": Pages(np.vstack([pages.relevance, turned.relevance]), sides),
        "random clicks": pages.clicked_at_random(),
    }
    metric, looks = METRICS[primary_metric(None, sides is not None)], SEARCHES_A_LOOK * np.arange(1, LOOKS + 1)
    random = np.random.default_rng(0)
    for case, shown in cases.items():
        found = []
        for _ in range(int(EXPERIMENTS * scale)):
            sample = simulated_sample(shown, simulated_traffic(len(shown), looks[-1], random), random)
            path = list(estimates(sample, metric, looks))
            outcomes = {outcome_of(look, 0) for look in path}
            plain = any(abs(look.change) > 1.96 * look.error for look in path)
            alarm = any(Split.of(sample, 0.5, look).is_broken for look in looks)
            found.append((BETTER in outcomes, WORSE in outcomes, plain, alarm))
        wins, losses, plain, alarms = 100 * np.mean(found, axis=0)
        yield Figure(f"{method}, {case}: false wins", wins, "%", target="at most 5%")
        yield Figure(f"{method}, {case}: false losses", losses, "%")
        yield Figure(f"{method}, {case}: either, by an ordinary 95% interval at each look", plain, "%")
        yield Figure(f"{method}, {case}: a sound split called broken", alarms, "%")


def sensitivity(split: Pages, drafted: Pages, scale: float) -> Iterator[Figure]:
    traffic = simulated_traffic(len(split), PILOT_SEARCHES, np.random.default_rng(1))
    pilots, needed = [pilot(pages, traffic) for pages in (split, drafted)], []
    for method, pages, (metric, estimate) in zip(("A/B", "Interleaving"), (split, drafted), pilots, strict=True):
        yield Figure(f"{method}: change in {metric}", 100 * estimate.change, "%")
        needed.append(searches_to_win(pages, metric, int(21 * _to_one_error(estimate)), int(POWER_EXPERIMENTS * scale)))
        yield Figure(f"{method}: searches to win four times in five", needed[-1])
    yield Figure("A/B over interleaving", needed[0] / needed[1], "x", target="at least 10; aim for 50")
    alike = replace(traffic, eagerness=np.full(PILOT_SEARCHES, traffic.eagerness.mean()))
    for users, found in ("", pilots), (", if all users are equally eager", [pilot(p, alike) for p in (split, drafted)]):
        slow, quick = (_to_one_error(estimate) for _, estimate in found)
        yield Figure(f"The same for tests with one look{users}", slow / quick, "x")


def pilot(pages: Pages, traffic: Traffic) -> tuple[str, Estimate]:
    """A metric, measured on much traffic. Interleaving has its default, and an A/B test whichever suits it best.

    The A/B test's change is that between the same users in one arm and in the other, which is far less noisy.
    """
    names = [name for name, metric in METRICS.items() if not metric.needs_click]

    def estimated(share: float, names: list[str]) -> dict[str, Estimate]:
        sample = simulated_sample(pages, traffic, np.random.default_rng(2), share)
        return {name: next(estimates(sample, METRICS[name], [len(sample)])) for name in names}

    if pages.side is not None:
        return estimated(0.5, [primary_metric(None, is_interleaved=True)]).popitem()
    control, treatment, halved = (estimated(share, names) for share in (0, 1, 0.5))
    found = {
        name: replace(halved[name], control=control[name].control, treatment=treatment[name].treatment)
        for name in names
    }
    return max(found.items(), key=lambda each: each[1].change / each[1].error)


def _to_one_error(estimate: Estimate) -> float:
    """The searches after which the change is one standard error."""
    return estimate.searches * (estimate.error / estimate.change) ** 2


def searches_to_win(pages: Pages, metric: str, most: int, experiments: int) -> float:
    """Users come one after another, and there are 30 looks. An experiment that does not win counts as endless."""
    random, looks, won = np.random.default_rng(3), most * np.arange(1, LOOKS + 1) // LOOKS, []
    for _ in range(experiments):
        traffic = simulated_traffic(len(pages), most, random)
        order = np.argsort(traffic.user, kind="stable")
        sample = simulated_sample(pages, Traffic(*(each[order] for each in vars(traffic).values())), random)
        path = estimates(sample, METRICS[metric], looks)
        first = next((look for look in path if outcome_of(look, 0) in (BETTER, WORSE)), None)
        won.append(first.searches if first and first.change > 0 else np.inf)
    return sorted(won)[(4 * experiments - 1) // 5]
