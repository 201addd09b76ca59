"""Which queries test a run's model, and whether it goes live."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from ltr_plugin.api.evaluation.systems import FIRST_PASS
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.frames import page_name, page_parameters, queries_of
from ltr_plugin.core.judging import has_click_grades
from ltr_plugin.core.model import query_hashes
from ltr_plugin.core.progress import log
from ltr_plugin.core.query_spelling import normalize_query
from ltr_plugin.core.training_record import Validation
from ltr_plugin.evaluation import Comparison
from ltr_plugin.evaluation.comparison import SystemResult
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.upload import Upload
from ltr_plugin.training.splits import SPLITS

Obstacle = Literal["choice", "experiment", "lost_record"]

TEST_SHARE = 0.2
MOST_TESTED = 5000
LEAST_QUERIES = 5
_MOST_OF_THE_LATEST = 1000
_LEAST_TO_LEARN_FROM = 3
_ENOUGH_TO_TEST, _FEWEST_UNSEEN = 50, 10
_TOP_HITS = 10
_SAME_FIGURE = 1e-6
_DOUBTS = {
    "too_few": "the held-out queries are too few to tell",
    "same": "the test found no difference",
    "needs_ratings": "the test needs more ratings to tell",
}


def set_aside(
    judgments: pd.DataFrame,
    split: str,
    seen: Collection[int] = (),
    parameters: Collection[str] = (),
    *,
    must_test: bool = False,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The judgments to learn from, and those to test on. Queries with one text stay together.

    A query's side follows from its text alone, so it holds however the judgments grow or shrink. The test has
    none that the live version was fitted on: `seen` holds their `query_hashes`. A page with no text goes by its
    values of the first pass's `parameters`. A run that `must_test`, as nobody is there to judge more, uses seen
    queries where too few others are left.
    """
    choose(SPLITS, split, "split")
    queries = queries_of(judgments, page_parameters(judgments, parameters))
    spellings = {each.id: normalize_query(each.text or page_name(each.params) or each.id, "split") for each in queries}
    texts, distinct = pd.factorize(judgments["query_id"].map(spellings))
    if len(distinct) < LEAST_QUERIES:
        raise InputError(
            f"`run` needs at least {LEAST_QUERIES} different queries, to learn from some and test on others, and "
            f"about 50 to be of use. The judgments have {len(distinct)}."
        )
    # A log gives a query its commonest spelling, which can be another next week.
    stable = [normalize_query(text, "clicks") for text in distinct] if has_click_grades(judgments) else distinct
    lots = np.array([int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48 for text in stable])
    if split == "time":
        if "date" not in judgments.columns or judgments["date"].nunique() < 2:
            raise InputError("A split by time needs judgments of several dates, in a `date` column.")
        latest = judgments["date"].groupby(texts).max().iloc[np.argsort(lots)]
        order = latest.sort_values(ascending=False, kind="stable").index.to_numpy()
        count = min(round(TEST_SHARE * len(lots)), _MOST_OF_THE_LATEST)
    else:
        order = np.argsort(lots)
        count = int(np.clip(np.count_nonzero(lots < TEST_SHARE), 1, len(lots) - _LEAST_TO_LEARN_FROM))
    unseen = np.array([not seen or query_hashes([text]).isdisjoint(seen) for text in distinct[order]])
    if must_test and unseen.sum() < min(count, _FEWEST_UNSEEN):
        log.warning("The live version was fitted on nearly all of these queries, so the test is in its favour.")
        unseen[:] = True
    if not unseen.any():
        raise InputError(
            "The live version was fitted on every one of the judged queries, so none is left on which to test it "
            "fairly against a new one. Judge some new queries, or run under another --name."
        )
    # Where the live version has seen most of the test's own queries, others that it has not seen take their place.
    held = order[unseen][: max(unseen[:count].sum(), min(count, _ENOUGH_TO_TEST))]
    learning, tested = ~np.isin(texts, held), np.isin(texts, held[:MOST_TESTED])
    return judgments[learning].reset_index(drop=True), judgments[tested].reset_index(drop=True)


def ranks_as_first_pass(cluster: Cluster, done: Upload, held_out: pd.DataFrame) -> bool:
    """Whether the model, without any rules, leaves the top hits of every held-out query as they were."""
    model, validation = done.model, done.model.record.validation
    first_pass = model.served_origin.first_pass
    if not (model.scorer.columns or first_pass.added or first_pass.hybrid):
        return True
    if validation and abs(validation.gain) > _SAME_FIGURE:
        return False
    ranker = ranker_for(cluster, done.version.index, done.version, model, rules=())
    queries = queries_of(held_out, ranker.parameters)
    ours, theirs = (each.run(queries, _TOP_HITS)["doc_id"].tolist() for each in (ranker, ranker.baseline()))
    return ours == theirs


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str
    withheld_by: Obstacle | None = None

    def withheld(self, obstacle: Obstacle, reason: str) -> "Decision":
        """Not promoted. The obstacle is named only if it is what keeps a model that passed its test from going live."""
        return Decision(False, reason, obstacle if self.promote else self.withheld_by)


def decide(comparison: Comparison, version_id: str, validation: Validation | None) -> Decision:
    """The baseline is the live version, or the first pass where nothing is live.

    A live version gives way only to one shown to be better. With nothing live, the first pass has no such claim:
    when the test cannot tell, the balance of the test and validation queries decides.
    """
    result, rival = comparison.system(version_id), comparison.baseline.name
    if result.value == 0:
        return Decision(False, "it found no relevant document for any held-out query")
    if result.outcome == "better":
        if _lead(comparison, result, comparison.system(FIRST_PASS)) < 0:
            return Decision(False, f"it is better than {rival}, but scored below the first pass")
        return Decision(True, f"it is better than {rival}")
    if result.outcome == "worse":
        return Decision(False, f"it is worse than {rival}")
    doubt = _DOUBTS[str(result.outcome)]
    if rival != FIRST_PASS:
        return Decision(False, f"it is not shown to be better than {rival}, since {doubt}")
    lead = _lead(comparison, result, comparison.baseline) * comparison.queries
    lead += validation.gain * validation.queries if validation else 0
    standing = "no worse than" if lead >= 0 else "below"
    return Decision(lead >= 0, f"{doubt}, and with the validation queries it scored {standing} the first pass")


def _lead(comparison: Comparison, system: SystemResult, other: SystemResult) -> float:
    """Where only the old search's first hits are judged, the others' figures are fair only on judged hits."""
    if any(each.difference and each.difference.correction for each in (system, other)):  # for a model's grades
        ours, theirs = (each.difference.mean if each.difference else 0 for each in (system, other))
        return ours - theirs
    if comparison.judging and comparison.judging.is_partial:
        return (system.on_judged_hits or 0) - (other.on_judged_hits or 0)
    return system.value - other.value
