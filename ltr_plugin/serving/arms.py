"""Searching under an experiment: which ranker a user gets, and with which further steps."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import swaps
from ltr_plugin.core.errors import ClusterError, LtrError
from ltr_plugin.core.experiment import AB, ARM, EXPERIMENT, FALLBACK, FIRST_PASS_ARM, INTERLEAVE, Experiment
from ltr_plugin.core.groups import collapse_field
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.serving import live
from ltr_plugin.serving.experiment_steps import Interleave, Swap, on_one_replica
from ltr_plugin.serving.first_pass_arm import first_pass_ranker
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.replies import Hits
from ltr_plugin.serving.rule_steps import ListRules
from ltr_plugin.serving.steps import FromTheTop, Step
from ltr_plugin.serving.version import Version


@dataclass(frozen=True, eq=False, repr=False)
class Arms:
    """An experiment's rankers by name, in the order in which they stand in for one that fails. Safe between threads.

    An interleaved reply is that of `lead`. `collapse` and `caps` are as `Interleave` takes them.
    """

    experiment: Experiment
    rankers: Mapping[str, Ranker]
    lead: str
    collapse: str | None = None
    caps: ListRules | None = None

    def includes(self, user: str | None) -> bool:
        """Whether the search is one for `search`, and not for the live version. With none live, every search is."""
        return self._takes_part(user) or self.experiment.live is None

    def marks(self, user: str | None) -> JsonObject:
        """What every reply to this user says, whichever ranker answers."""
        if not (user and self._takes_part(user)):
            return {}
        return {EXPERIMENT: self.experiment.id} | ({ARM: self._arm(user)} if self.experiment.method == AB else {})

    def search(
        self,
        text: str,
        params: JsonMapping | None = None,
        size: int = 10,
        start: int = 0,
        source: bool = True,
        *,
        user: str | None,
    ) -> Hits:
        """As a Ranker's. If an arm fails, another ranker answers alone, and the reply is marked as a fall-back."""
        arm, marks = self._arm(user), self.marks(user)
        try:
            steps = self._steps(arm, text, params, source, user) if user and marks and size else []
            hits = self.rankers[arm].search(text, params, size, start, source, steps)
        except LtrError as error:
            others = [ranker for name, ranker in self.rankers.items() if name != arm or self._interleaves]
            pacer = self.rankers[arm].cluster.pacer
            with pacer.without_retries(isinstance(error, ClusterError) and error.status is None):
                for ranker in others:
                    with suppress(LtrError):
                        hits = ranker.search(text, params, size, start, source)
                        pacer.say_once(f"An arm of {self.experiment.id} fails; `models verify` may tell why.")
                        return hits.marked(marks | {FALLBACK: True})
            raise
        if any(isinstance(step, Interleave) for step in steps):
            hits.version = self.experiment.id
        return hits.marked(marks)

    @property
    def _interleaves(self) -> bool:
        return self.experiment.method == INTERLEAVE

    def _takes_part(self, user: str | None) -> bool:
        """Without a user, no choice could be both fair and the same on the next page."""
        return bool(user and (not self._interleaves or self.experiment.is_in_share(user)))

    def _arm(self, user: str | None) -> str:
        if not (user and self._takes_part(user)):
            return next(iter(self.rankers))
        return self.experiment.arm_for(user) if self.experiment.method == AB else self.lead

    def _steps(self, arm: str, text: str, params: JsonMapping | None, source: bool, user: str) -> list[Step]:
        """A user who asks for another order gets that order."""
        experiment = self.experiment
        if not (self._interleaves or experiment.swap_share) or not self.rankers[arm].is_by_relevance(text, params):
            return []
        seed, steps = f"{experiment.id}:{user}:{normalize_query(text, 'rules')}", list[Step]()
        if self._interleaves:
            [other] = (each for each in experiment.arms if each != arm)
            rival = self.rankers[other]
            page = rival.page(text, params, source=source)
            steps.append(Interleave(rival.replies, page, (arm, other), seed, self.collapse, self.caps))
        if experiment.swap_share:
            steps.append(Swap(swaps.pattern_for(seed, experiment.swap_share)))
        depth = max(swaps.DEPTH if experiment.swap_share else 0, self.caps.depth if self.caps else 0)
        return [*steps, FromTheTop(depth), on_one_replica]


def open_arms(cluster: Cluster, experiment: Experiment, index: str | None = None) -> Arms:
    index, interleaves = index or experiment.index, experiment.method == INTERLEAVE
    loaded = [live.resolve(cluster, each) for each in experiment.versions or [experiment.name]]
    rankers = {version.id: ranker_for(cluster, index, version, model) for version, model in loaded}
    version, model = loaded[0]
    rankers[FIRST_PASS_ARM] = first_pass_ranker(cluster, index, version, model, collapsing=interleaves)
    rankers = {name: rankers[name] for name in (*experiment.arms, *rankers)}
    # The total and the aggregations must cover the hits of both sides, so a widened arm leads.
    lead = max(loaded, key=lambda each: len(each[1].served_origin.first_pass.added))[0].id
    if not interleaves:
        return Arms(experiment, rankers, lead)
    caps = [rule for rule in version.served_rules if rule.action == "cap" and not rule.in_engine]
    caps = [rule for rule in caps if any(rule.is_like(other) for other in loaded[-1][0].served_rules)]
    kept = ListRules(caps, model, indices.describe(cluster, index)) if caps else None
    return Arms(experiment, rankers, lead, collapsed_on(version, model), kept)


def collapsed_on(version: Version, model: Model) -> str | None:
    capped = (rule.target for rule in version.served_rules if rule.collapses)
    return next(capped, collapse_field(model.served_origin.first_pass))
