"""The sheet of pairs from which the next run would learn most, where the judgments are a shallow pool."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl

from ltr_plugin.api.evaluation.pool import MANY_QUERIES, USUAL_PAIRS, unjudged_pairs
from ltr_plugin.api.evaluation.rating import write_rating_sheet
from ltr_plugin.api.evaluation.systems import FIRST_PASS, Searcher
from ltr_plugin.api.run.folder import EXAMPLES, TO_TEACH
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.judging import Judging
from ltr_plugin.core.model import Model
from ltr_plugin.evaluation.ceiling import Offer
from ltr_plugin.evaluation.pooling import DEEPEST


def offer_teaching_pairs(
    cluster: Cluster, model: Model, judged: pd.DataFrame, judging: Judging | None, drafts: Path, offers: Sequence[Offer]
) -> None:
    """They need no further search, and have no held-out query. The hits of sources that need ratings come first."""
    of_sources = [pair for offer in offers for pair in offer.to_rate]
    teaches = judging and judging.kind == "shallow" and judged["query_id"].nunique() <= MANY_QUERIES
    if not (teaches or of_sources):
        return
    origin = model.served_origin
    searcher = Searcher(judged, examples=drafts / EXAMPLES, index=origin.index, cluster=cluster)
    parts = [searcher.judged.numbered(of_sources)] if of_sources else []
    if teaches:
        # What the model would lift from beyond its window tells the next run whether a wider one helps.
        widest = replace(model, window=max(model.window, origin.candidates))
        systems = searcher.open({"model": widest, FIRST_PASS: FIRST_PASS})
        parts.append(unjudged_pairs(searcher, systems, DEEPEST).head(USUAL_PAIRS))
    if len(pairs := pl.concat([each.select("query", "doc_id") for each in parts], how="vertical_relaxed")):
        write_rating_sheet(searcher, pairs, drafts / TO_TEACH)
