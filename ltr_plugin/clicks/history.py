"""Click statistics for each document, to be written to the index."""

from collections.abc import Iterator

import numpy as np

from ltr_plugin.clicks.fit import Fit, mean_rate, smoothed
from ltr_plugin.clicks.log import ClickLog

MAX_QUERIES_PER_DOCUMENT = 200
MAX_QUERY_LENGTH = 200
# A query typed only once seldom returns, and is the likeliest to be personal.
MIN_SEARCHES = 2

QueryClicks = tuple[str, int, float]


def document_rates(log: ClickLog, fit: Fit, counted: np.ndarray | bool = True) -> np.ndarray:
    """Each document's rate over the pairs that are `counted`, or 0 if none of them was shown."""
    doc, clicks, looks = log.pairs["doc"].to_numpy(), log.clicks_by_pair, fit.examinations
    doc_clicks, doc_looks = (np.bincount(doc, each * counted) for each in (clicks, looks))
    return smoothed(doc_clicks, doc_looks) / mean_rate(doc_clicks, doc_looks) * (doc_looks > 0)


def document_histories(log: ClickLog, fit: Fit) -> Iterator[tuple[str, float, list[QueryClicks]]]:
    """Each shown document's id and rate, and the text, clicks and rate of the queries it was most clicked for.

    A rate is smoothed clicks over examinations, as a multiple of the log's mean, so 1 is average in any span.
    """
    clicks, doc_rates = log.clicks_by_pair, document_rates(log, fit)
    query, doc = log.pairs["query"].to_numpy(), log.pairs["doc"].to_numpy()
    mean = mean_rate(clicks, fit.examinations)

    texts = log.queries["query"].tolist()
    storable = [
        isinstance(text, str) and len(text) <= MAX_QUERY_LENGTH and any(map(str.isalnum, text)) for text in texts
    ]
    stored = np.flatnonzero((clicks > 0) & (np.array(storable) & (log.searches_by_query() >= MIN_SEARCHES))[query])
    stored = stored[np.lexsort((-clicks[stored], doc[stored]))]
    bounds = np.searchsorted(doc[stored], np.arange(len(doc_rates) + 1))
    doc_ids = log.docs.tolist()
    for number in np.flatnonzero(doc_rates):
        pairs = stored[bounds[number] : bounds[number + 1]][:MAX_QUERIES_PER_DOCUMENT]
        queries = [(texts[query[at]], int(clicks[at]), round(float(fit.relevance[at] / mean), 4)) for at in pairs]
        yield doc_ids[number], round(float(doc_rates[number]), 4), queries
