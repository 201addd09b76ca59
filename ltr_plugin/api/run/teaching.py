"""The sheet of pairs from which the next run would learn most, where the judgments are a shallow pool."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ltr_plugin.api.evaluation.pool import MANY_QUERIES, USUAL_PAIRS, unjudged_pairs
from ltr_plugin.api.evaluation.rating import write_rating_sheet
from ltr_plugin.api.evaluation.systems import FIRST_PASS, Searcher
from ltr_plugin.api.run.folder import EXAMPLES, TO_TEACH
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.judging import Judging
from ltr_plugin.core.model import Model
from ltr_plugin.evaluation.pooling import DEEPEST


def offer_teaching_pairs(
    cluster: Cluster, model: Model, judged: pd.DataFrame, judging: Judging | None, drafts: Path
) -> None:
    """They come from the logged examples, which have no held-out query and need no further search."""
    if not judging or judging.kind != "shallow" or judged["query_id"].nunique() > MANY_QUERIES:
        return
    origin = model.served_origin
    searcher = Searcher(judged, examples=drafts / EXAMPLES, index=origin.index, cluster=cluster)
    # What the model would lift from beyond its window tells the next run whether a wider one pays.
    systems = searcher.open(
        {"model": replace(model, window=max(model.window, origin.candidates)), FIRST_PASS: FIRST_PASS}
    )
    if len(pairs := unjudged_pairs(searcher, systems, DEEPEST).head(USUAL_PAIRS)):
        write_rating_sheet(searcher, pairs, drafts / TO_TEACH)
