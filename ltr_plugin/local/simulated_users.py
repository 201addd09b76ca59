"""Simulated users, who search, click, fill carts and buy, for `simulate clicks`, the benchmarks and tests.

A user makes about four searches, and a few make hundreds. One search in five is the user's favourite query, and all
queries are equally likely. Rank r is looked at with chance 1/r. A hit that is looked at is clicked with chance 0.9 if
it is relevant and 0.1 if not, times the user's own eagerness, which is drawn from Beta(2, 2).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

PAGE = 10
START = np.datetime64("2026-03-01T00:00:00", "s")
DAYS = 28
STEPS = ("clicked", "carted", "purchased")
# For a hit that is not relevant, and for one that is.
CLICK_CHANCE = (0.1, 0.9)
CART_CHANCE = (0.05, 0.3)
PURCHASE_CHANCE = 1 / 3
REPEAT_CHANCE = 0.2


@dataclass(frozen=True)
class Traffic:
    """One entry a search, in order of time. A user's searches are spread over the whole span."""

    user: np.ndarray
    query: np.ndarray
    eagerness: np.ndarray


def simulated_traffic(queries: int, searches: int, random: np.random.Generator) -> Traffic:
    counts = np.ceil(random.lognormal(0.5, 1.2, searches)).astype(int)
    users = np.searchsorted(np.cumsum(counts), searches) + 1
    user = random.permutation(np.repeat(np.arange(users), counts[:users])[:searches])
    repeats = random.random(searches) < REPEAT_CHANCE
    query = np.where(repeats, random.integers(queries, size=users)[user], random.integers(queries, size=searches))
    return Traffic(user, query, random.beta(2, 2, users)[user])


def simulated_actions(relevance: np.ndarray, eagerness: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The number of STEPS taken on each hit. `relevance` has a row a search: 0 to 1, or NaN past the last hit."""
    looked_at = np.arange(1, relevance.shape[1] + 1) ** -1.0
    chance = _between(CLICK_CHANCE, relevance) * looked_at * eagerness[:, None]
    cart_chance, luck = chance * _between(CART_CHANCE, relevance), random.random(relevance.shape, np.float32)
    return (luck < chance).astype(np.int8) + (luck < cart_chance) + (luck < cart_chance * PURCHASE_CHANCE)


def simulated_log(
    search: Callable[[str, str], Sequence[str]],
    judgments: pd.DataFrame,
    searches: int,
    *,
    seed: int = 0,
    start: np.datetime64 = START,
    days: float = DAYS,
) -> pd.DataFrame:
    """A flat click log of the judged queries. `search(user, text)` gives a page's ids; unjudged hits are irrelevant."""
    random, texts = np.random.default_rng(seed), judgments["query"].unique()
    traffic = simulated_traffic(len(texts), searches, random)
    users, queries = np.char.add(f"user-{seed}-", traffic.user.astype(str)), texts[traffic.query]
    pages = [list(search(str(user), query))[:PAGE] for user, query in zip(users, queries, strict=True)]
    number, rank = np.nonzero(np.arange(PAGE) < np.array([len(page) for page in pages])[:, None])
    log = pd.DataFrame(
        {
            "search_id": np.char.add(f"search-{seed}-", number.astype(str)),
            "timestamp": start + (number * days * 86400 / searches).astype("timedelta64[s]"),
            "user_id": users[number],
            "query": queries[number],
            "doc_id": [doc_id for page in pages for doc_id in page],
            "rank": rank + 1,
        }
    )
    grades = judgments.groupby(["query", "doc_id"])["relevance"].max() / judgments["relevance"].max()
    relevance = np.full((searches, PAGE), np.nan)
    relevance[number, rank] = grades.reindex(pd.MultiIndex.from_frame(log[["query", "doc_id"]])).fillna(0)
    action = simulated_actions(relevance, traffic.eagerness, random)[number, rank]
    return log.assign(**{name: (action >= step).astype(np.int8) for step, name in enumerate(STEPS, 1)})


def _between(ends: tuple[float, float], share: np.ndarray) -> np.ndarray:
    return ends[0] + (ends[1] - ends[0]) * share
