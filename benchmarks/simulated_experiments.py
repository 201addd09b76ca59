"""Experiments on simulated users, between two rankers whose lists are known. Tests use them too."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from benchmarks.generated_clicks import PAGE
from ltr_plugin.core.experiment_sample import NEITHER, Clicks, Sample, favoured_side
from ltr_plugin.core.team_draft import team_draft
from ltr_plugin.local.simulated_users import Traffic, simulated_actions

Hit = tuple[str, float]  # an id, and its relevance from 0 to 1
Lists = Sequence[tuple[Sequence[Hit], Sequence[Hit]]]  # for each query, the control's hits and the treatment's


@dataclass(frozen=True)
class Pages:
    """The pages that each query can show, as arrays of query x page x rank. `relevance` is NaN past the last hit.

    An A/B test has a page an arm. Interleaving has many drafts, with the `side` that each hit counts for.
    """

    relevance: np.ndarray
    side: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.relevance)

    def clicked_at_random(self) -> "Pages":
        return replace(self, relevance=self.relevance * 0 + 0.25)


def split_pages(lists: Lists) -> Pages:
    return Pages(np.array([[_padded([grade for _, grade in hits], np.nan) for hits in pair] for pair in lists], "f4"))


def drafted_pages(lists: Lists, drafts: int) -> Pages:
    """The product's own draft, under so many seeds a query."""
    relevance, side = [], []
    for query, (control, treatment) in enumerate(lists):
        for seed in range(drafts):
            picks = list(islice(team_draft(control, treatment, f"{seed}:{query}"), PAGE))
            relevance.append(_padded([pick.item[1] for pick in picks], np.nan))
            side.append(_padded([pick.side if pick.contested else NEITHER for pick in picks], NEITHER))
    shape = (len(lists), drafts, PAGE)
    return Pages(np.array(relevance, "f4").reshape(shape), np.array(side, np.int8).reshape(shape))


def simulated_sample(pages: Pages, traffic: Traffic, random: np.random.Generator, share: float = 0.5) -> Sample:
    """A user keeps their arm, and their draft of a query."""
    unit, searches = pd.factorize(traffic.user)[0], len(traffic.user)
    if pages.side is None:
        page = (random.random(unit.max() + 1) < share).astype(int)[unit]
    else:
        seeded = pd.factorize(unit * len(pages) + traffic.query)[0]
        page = random.integers(pages.side.shape[1], size=searches)[seeded]
    action = simulated_actions(pages.relevance[traffic.query, page], traffic.eagerness, random)
    search, rank = np.nonzero(action)
    clicks = Clicks(searches, search, rank, action[search, rank])
    if pages.side is None:
        return Sample(unit, page, clicks)
    side = pages.side[traffic.query, page]
    contested = np.nonzero(side != NEITHER)
    return Sample(unit, favoured_side(*contested, side[contested], searches), clicks, side[search, rank])


def _padded(values: Sequence[float], blank: float) -> list[float]:
    return [*values, *[blank] * PAGE][:PAGE]
