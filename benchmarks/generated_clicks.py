"""Generated click logs whose position bias and relevance are known. Tests use them too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.core import swaps
from ltr_plugin.local.simulated_users import DAYS, PAGE, START


@dataclass(frozen=True)
class Candidates:
    """One row a query. `score` is -inf where a query has fewer candidates than the widest."""

    queries: np.ndarray
    docs: np.ndarray
    score: np.ndarray
    attractiveness: np.ndarray


def generated_candidates(queries: int, width: int = 15, seed: int = 0) -> Candidates:
    """A first pass that agrees in part with attractiveness."""
    random = np.random.default_rng(seed)
    attractiveness = random.beta(1, 2, (queries, width))
    score = attractiveness + random.normal(0, 0.3, attractiveness.shape)
    docs = np.char.add("d", (np.arange(queries)[:, None] * 7 + np.arange(width)).astype(str))
    return Candidates(np.char.add("query ", np.arange(queries).astype(str)), docs, score, attractiveness)


def known_bias(severity: float = 1.0) -> np.ndarray:
    return np.arange(1, PAGE + 1) ** -float(severity)


def generate_log(
    candidates: Candidates,
    searches: int,
    *,
    noise: float = 0.5,
    severity: float = 1.0,
    skew: float = 0.0,
    dbn: tuple[float, float] | None = None,
    swap: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Each search shows the top 10 by score plus `noise` standard deviations of its query's scores.

    The nth query is searched in proportion to n^-skew. Rank r is examined with chance r^-severity or, given `dbn`,
    by a user with that satisfaction and persistence. `swap` is the share of searches whose neighbours change places.
    """
    random = np.random.default_rng(seed)
    traffic = np.arange(1, len(candidates.queries) + 1) ** -float(skew)
    query = random.choice(len(traffic), searches, p=traffic / traffic.sum())
    spread = np.ma.masked_invalid(candidates.score).std(axis=1).filled(0)
    jitter = random.standard_normal((searches, candidates.score.shape[1]), np.float32)
    page = np.argsort(-(candidates.score[query] + noise * spread[query, None] * jitter), axis=1, kind="stable")[
        :, :PAGE
    ]
    if swap:
        patterns = np.array([swaps.pattern_for(f"{seed}:{search}", swap) for search in range(searches)])
        page = np.take_along_axis(page, np.array(swaps.ORDERS)[patterns], axis=1)
    clicked = random.random(page.shape) < candidates.attractiveness[query[:, None], page]
    if dbn is None:
        clicked &= random.random(page.shape) < known_bias(severity)[: page.shape[1]]
    else:
        leaves = (clicked & (random.random(page.shape) < dbn[0])) | (random.random(page.shape) > dbn[1])
        clicked &= np.cumsum(leaves, axis=1) - leaves == 0
    search, rank = np.nonzero(np.isfinite(candidates.score[query[:, None], page]))
    doc_codes, docs = pd.factorize(candidates.docs.ravel())
    query_codes, queries = pd.factorize(candidates.queries)
    shown = doc_codes.reshape(candidates.docs.shape)[query[search], page[search, rank]]
    return pd.DataFrame(
        {
            "search_id": search,
            "timestamp": START + search * (DAYS * 86400) // searches,
            "query": pd.Categorical.from_codes(query_codes[query[search]], queries),
            "doc_id": pd.Categorical.from_codes(shown, docs),
            "rank": rank + 1,
            "clicked": clicked[search, rank].astype(np.int8),
            **({"swap": patterns[search]} if swap else {}),
        }
    )
