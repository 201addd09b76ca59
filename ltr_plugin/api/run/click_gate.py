"""Whether a model that was learnt from clicks goes live.

Clicks grade only the hits that were shown, and nobody will rate the rest, so the test is of the order of those hits.
Two things could pass it and still be worse: a model that leans on each query's own earlier clicks, which a new query
lacks, and one that lifts poor hits that were never shown.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.api.evaluation.systems import FIRST_PASS
from ltr_plugin.api.run.release import Decision
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.past_fields import AS_NEW
from ltr_plugin.evaluation import Comparison
from ltr_plugin.evaluation.significance import confidence_interval
from ltr_plugin.features.click_sets import as_new
from ltr_plugin.serving.kept_search import KeptSearch
from ltr_plugin.serving.upload import Upload

HARMLESS_LOSS = 0.005
_LEAST_QUERIES = 6  # winning on every one of fewer could be chance


@dataclass(frozen=True)
class Change:
    """From the baseline, on the hits that were shown, with its 95% interval.

    `cautious` lies halfway between that and the change if every hit that was never shown were irrelevant.
    """

    mean: float
    low: float
    high: float
    cautious: float

    @classmethod
    def of(cls, comparison: Comparison, version_id: str) -> "Change":
        rival = comparison.baseline.name
        shown, every = (
            np.subtract(values[version_id], values[rival])
            for values in (comparison.per_query_on_judged_hits, comparison.per_query)
        )
        low, high = confidence_interval(shown if len(shown) >= _LEAST_QUERIES else shown[:1])
        return cls(float(shown.mean()), low, high, float(shown.mean() + every.mean()) / 2)


@dataclass(frozen=True)
class ClickTest:
    """The held-out queries as they are `served`, and `as_new`: as if nobody had typed them before."""

    served: Change
    as_new: Change

    def decide(self, comparison: Comparison, version_id: str) -> Decision:
        rival = comparison.baseline.name
        ours, first_pass = (comparison.system(name).on_judged_hits or 0 for name in (version_id, FIRST_PASS))
        if self.served.high < 0:
            return Decision(False, f"it is worse than {rival}")
        if self.served.low <= 0:
            return Decision(False, f"it is not shown to be better than {rival}")
        if ours < first_pass:
            return Decision(False, f"it is better than {rival}, but scored below the first pass")
        if self.as_new.low < -HARMLESS_LOSS:
            return Decision(False, f"it is better than {rival}, but may be worse on queries that are new")
        if self.served.cautious < -HARMLESS_LOSS:
            doubt = "lifts many that were not, which only an experiment can judge"
            return Decision(False, f"it is better than {rival} on the hits that were shown, but {doubt}")
        return Decision(True, f"it is better than {rival}")


@dataclass
class ClickGate:
    """Makes its `test` once the held-out queries are compared, in time for the report to lead with it."""

    cluster: Cluster
    done: Upload
    serving: KeptSearch | None
    held_out: pd.DataFrame
    test: ClickTest | None = None

    def conclusion(self, served: Comparison) -> str:
        version, hidden = self.done.version, served
        if any(AS_NEW in each.model.served_origin.inputs.parameters for each in (self.done, self.serving) if each):
            hidden = compare(
                as_new(self.held_out),
                [served.baseline.name, version.id],
                index=version.index,
                metrics=served.metric,
                baseline=served.baseline.name,
                timed_queries=0,
                cluster=self.cluster,
            )
        self.test = ClickTest(Change.of(served, version.id), Change.of(hidden, version.id))
        decision = self.test.decide(served, version.id)
        return f"{version.id} {'passes' if decision.promote else 'fails'} the test on clicks: {decision.reason}."
