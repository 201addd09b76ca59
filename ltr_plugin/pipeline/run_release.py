"""Which queries test a run's model, and whether it goes live."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.tables import queries_of
from ltr_plugin.evaluation import Comparison
from ltr_plugin.pipeline.systems import FIRST_PASS
from ltr_plugin.training.splits import SPLITS

TEST_SHARE = 0.2
MOST_TESTED = 1000
LEAST_QUERIES = 5


def set_aside(judgments: pd.DataFrame, split: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The judgments to learn from, and those held out. Queries with one text stay together.

    A query's side follows from its text, so that after more judging a live version has still not seen the test.
    """
    choose(SPLITS, split, "split")
    spellings = {query.id: " ".join(query.text.casefold().split()) for query in queries_of(judgments)}
    texts, distinct = pd.factorize(judgments["query_id"].map(spellings))
    if len(distinct) < LEAST_QUERIES:
        raise InputError(
            f"The judgments have {len(distinct)} different queries. `run` needs at least {LEAST_QUERIES}, to learn "
            "from some and test on others, and about 50 to be of use."
        )
    lots = np.array([int.from_bytes(hashlib.sha256(text.encode()).digest()[:6]) / 2**48 for text in distinct])
    share = min(TEST_SHARE, MOST_TESTED / len(distinct))
    if split == "time":
        if "date" not in judgments.columns or judgments["date"].nunique() < 2:
            raise InputError("A split by time needs judgments of several dates, in a `date` column.")
        latest = judgments["date"].groupby(texts).max().iloc[np.argsort(lots)]
        order, count = latest.sort_values(ascending=False, kind="stable").index.to_numpy(), round(share * len(lots))
    else:
        order, count = np.argsort(lots), int(np.clip(np.count_nonzero(lots < share), 1, len(lots) // 2))
    held = np.isin(texts, order[:count])
    return judgments[~held].reset_index(drop=True), judgments[held].reset_index(drop=True)


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str


def decide(comparison: Comparison, version_id: str, validation: Mapping[str, Any]) -> Decision:
    """The baseline is the live version, or the first pass where nothing is live.

    A live version gives way only to one shown to be better. With nothing live, the first pass has no such claim:
    when the test cannot tell, the balance of the test and validation queries decides.
    """
    result, rival = comparison.system(version_id), comparison.baseline.name
    if result.outcome == "better":
        if result.value < comparison.system(FIRST_PASS).value:
            return Decision(False, f"it is better than {rival}, but scored below the first pass")
        return Decision(True, f"it is better than {rival}")
    if result.outcome == "worse":
        return Decision(False, f"it is worse than {rival}")
    doubt = (
        "the held-out queries are too few to tell" if result.outcome == "too_few" else "the test found no difference"
    )
    if rival != FIRST_PASS:
        return Decision(False, f"it is not shown to be better than {rival}: {doubt}")
    lead = (result.value - comparison.baseline.value) * comparison.queries
    lead += (validation["model"] - (validation["first_pass"] or 0)) * validation["queries"]
    standing = "no worse than" if lead >= 0 else "below"
    return Decision(lead >= 0, f"{doubt}, and with the validation queries it scored {standing} the first pass")
