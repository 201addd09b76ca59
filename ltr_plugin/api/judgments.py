"""`judgments check` and `judgments convert`."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from ltr_plugin.api.arguments.inputs import first_pass_from, judgments_from
from ltr_plugin.api.arguments.types import ClusterLike, FirstPassLike, JudgmentsLike, ReadingOptions
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import MODEL_GRADE, model_labellers, parameter_columns, queries_of
from ltr_plugin.core.judging import TOP, judging_in
from ltr_plugin.core.progress import log
from ltr_plugin.io.tables.cells import cell_text
from ltr_plugin.judgments.checking import JudgmentReport, inspect_judgments, judged_share
from ltr_plugin.judgments.writing import MARKED_FORMATS, TABLE_FORMATS, format_for, write_judgments

SEARCHED_QUERIES = 2000


def check_judgments(
    judgments: JudgmentsLike,
    *,
    index: str | None = None,
    first_pass: FirstPassLike | None = None,
    cluster: ClusterLike = None,
    **options: Unpack[ReadingOptions],
) -> JudgmentReport:
    """With an `index`, also find the absent ids and, on a seeded sample of queries, the judged share of the top 10."""
    if index is None:
        return inspect_judgments(judgments_from(judgments, **options))
    from ltr_plugin.api.connect import connect
    from ltr_plugin.cluster import indices
    from ltr_plugin.cluster.groups import groups_in
    from ltr_plugin.cluster.hybrid import with_graphs_of
    from ltr_plugin.features.lacking_parameters import with_lacking_parameters
    from ltr_plugin.serving.ranker import Ranker

    cluster = connect(cluster)
    query = first_pass_from(first_pass, cluster) or indices.default_first_pass(
        cluster, indices.describe(cluster, index)
    )
    query = with_graphs_of(indices.describe(cluster, index), query) if query.hybrid else query
    frame = judgments_from(judgments, parameters=list(query.parameters), **options)
    ids, groups = frame["doc_id"].unique().tolist(), groups_in(cluster, index, query)
    named = {name: member.group for name, member in groups.named_in(ids).items()} if groups else {}
    present = (groups.of(ids) | named) if groups else indices.documents(cluster, index, ids, False)
    report = replace(inspect_judgments(frame, list(present)), backend=cluster.backend)
    searchable = frame[frame["query"].notna()]
    if present and len(searchable):
        searchable = with_lacking_parameters(cluster, index, query, None, searchable)
    queries = queries_of(searchable, query.parameters)
    if not queries:
        return report
    sample = [queries[place] for place in np.random.default_rng(0).permutation(len(queries))[:SEARCHED_QUERIES]]
    run = Ranker.as_it_was(cluster, index, query).run(sample, TOP)
    judged = frame
    if groups:
        judged = frame.assign(doc_id=frame["doc_id"].map(present)).drop_duplicates(["query_id", "doc_id"])
        run = run.assign(doc_id=run["doc_id"].map(groups.of(run["doc_id"].tolist())))
    share = judged_share(judged, run)
    return replace(report, judged_share=share, judging=judging_in(frame, share))


def convert_judgments(
    judgments: JudgmentsLike,
    output: PathLike,
    *,
    to: str | None = None,
    index: str | None = None,
    scale: float | None = None,
    drop_mark: bool = False,
    **options: Unpack[ReadingOptions],
) -> pd.DataFrame:
    """Write judgments in another format, and return them as written. `scale` multiplies grades and rounds them.

    A model's grades go to a format that cannot mark them as such only with `drop_mark`.
    """
    name = format_for(output, to)
    if scale is not None and not 0 < scale < np.inf:
        raise InputError("--scale must be above 0.")
    frame = judgments_from(judgments, **options)
    if scale is not None:
        frame = frame.assign(**np.floor(frame.filter(["relevance", MODEL_GRADE]) * scale + 0.5))
    unfit = [c for c in parameter_columns(frame) if _describes_documents(frame, c)]
    mark = ["labelled_by"] if model_labellers(frame) and (name in MARKED_FORMATS or not drop_mark) else []
    if left_out := unfit if name in TABLE_FORMATS else [c for c in frame.columns[4:] if c not in mark]:
        log.info(f"Columns left out: {', '.join(left_out)}.")
    frame = frame.drop(columns=left_out)
    write_judgments(frame, output, name, index)
    return frame


def _describes_documents(judgments: pd.DataFrame, column: str) -> bool:
    """A query's parameter has one value a query; a title does not."""
    values = judgments[column].map(cell_text) if judgments[column].dtype == object else judgments[column]
    return values.groupby(judgments["query_id"]).nunique().max() != 1
