"""`log_features`: examples in memory, or streamed to a file."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypedDict, Unpack

import pandas as pd

from ltr_plugin.api.arguments.inputs import declaring, featureset_from, first_pass_from, judgment_parts_from
from ltr_plugin.api.arguments.types import (
    ClusterLike,
    FeatureSetLike,
    FirstPassLike,
    JudgmentsLike,
)
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.clauses import ClauseBudget
from ltr_plugin.cluster.hybrid import first_pass_on
from ltr_plugin.cluster.spellings import with_room
from ltr_plugin.core import progress
from ltr_plugin.core.examples import Dropped, with_origin
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import parameter_columns, queries_of
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.origin import Origin
from ltr_plugin.core.past_fields import FOLD, with_folds
from ltr_plugin.features.behaviour import check_no_leak
from ltr_plugin.features.collapsing import default_candidates
from ltr_plugin.features.failures import DiagnosingLog, refuse_absent_fields
from ltr_plugin.features.first_pass_check import check_first_pass
from ltr_plugin.features.lacking_parameters import lacking_parameters, with_lacking_parameters
from ltr_plugin.features.logging import ExampleLog
from ltr_plugin.features.page_window import candidates_for_pages
from ltr_plugin.features.sloppy_phrases import with_one_reading
from ltr_plugin.features.window_shares import with_shares
from ltr_plugin.io.example_files import ExampleWriter
from ltr_plugin.judgments.parts import StoredParts

_QUERIES_MEASURED = 2000


@dataclass(frozen=True)
class LogSummary:
    origin: Origin
    queries: int
    rows: int
    judged: int
    dropped: Dropped
    reused_values: int
    constant_features: list[str]


class LoggingOptions(TypedDict, total=False):
    first_pass: FirstPassLike | None
    defaults: JsonMapping | None
    optional: Collection[str] | None
    candidates: int | None
    concurrency: int | None
    cache: bool
    cluster: ClusterLike


def log_features(
    judgments: JudgmentsLike, *, index: str, featureset: FeatureSetLike, **options: Unpack[LoggingOptions]
) -> pd.DataFrame:
    """Examples for the judged pairs and the first pass's top `candidates`, as `ltr-plugin log-features`."""
    log = open_log(judgments, index=index, featureset=featureset, **options)
    examples = pd.concat(list(log), ignore_index=True)
    return with_origin(examples, log.origin, log.dropped)


def log_features_to(
    output: PathLike,
    judgments: JudgmentsLike,
    *,
    index: str,
    featureset: FeatureSetLike,
    **options: Unpack[LoggingOptions],
) -> LogSummary:
    """As `log_features`, but written as they come, so that memory stays flat."""
    queries = rows = judged = 0
    extremes = []
    with ExampleWriter(output) as writer:
        log = open_log(judgments, index=index, featureset=featureset, **options)
        for frame in log:
            writer.write(frame)
            queries, rows = queries + frame["query_id"].nunique(), rows + len(frame)
            judged += int(frame["judged"].sum())
            if len(frame):
                values = frame.iloc[:, -len(log.featureset) :].to_numpy()
                extremes += [values.min(axis=0), values.max(axis=0)]
        writer.attrs = with_origin(pd.DataFrame(), log.origin, log.dropped).attrs
    spreads = pd.DataFrame(extremes).nunique()
    constant = [name for name, spread in zip(log.featureset.names, spreads, strict=True) if spread == 1]
    return LogSummary(log.origin, queries, rows, judged, log.dropped, log.reused_values, constant)


def open_log(
    judgments: JudgmentsLike, *, index: str, featureset: FeatureSetLike, **options: Unpack[LoggingOptions]
) -> ExampleLog:
    featureset, first_pass = (
        featureset_from(featureset),
        first_pass_from(options.get("first_pass"), options.get("cluster")),
    )
    first_pass = declaring(first_pass, options.get("defaults"), options.get("optional"))
    parts = judgment_parts_from(
        judgments, parameters=[*featureset.parameters, *(first_pass.parameters if first_pass else ())]
    )
    cluster = connect(options.get("cluster"))
    described = indices.describe(cluster, index)
    first_pass = first_pass_on(cluster, described, first_pass)
    first_part = next(iter(parts))  # a large file's parts are read from disk each time
    folded = FOLD in first_pass.inputs(featureset).parameters  # else a query would read its own past grades
    if folded or lacking_parameters(first_pass, featureset, first_part):
        given, parts = parts, StoredParts()
        for part in given:
            part = with_lacking_parameters(cluster, index, first_pass, featureset, part)
            parts.add(with_folds(part) if folded else part)
        first_part = next(iter(parts))
    bound = first_pass.bind(featureset, parameter_columns(first_part))
    for name in bound.text_params[len(featureset.text_params) :]:
        progress.log.info("The parameter '%s' takes the query text.", name)
    for part in parts:
        for member in described.members.values():
            check_no_leak(member["mappings"], bound, part)
    refuse_absent_fields(bound, described.searched_by(first_pass))
    check_first_pass(cluster, index, first_pass, bound, first_part)
    texts = first_part["query"].drop_duplicates()[:_QUERIES_MEASURED].tolist()
    budget = ClauseBudget(cluster, described, texts)
    bound = with_room(with_one_reading(bound, budget), budget)
    if (candidates := options.get("candidates")) is None:
        candidates = default_candidates(cluster, described, first_pass, bound, first_part)
    if len(pages := first_part[first_part["query"] == ""]):
        inputs, may_grow = first_pass.inputs(bound, alone=True), options.get("candidates") is None
        queries = queries_of(pages, inputs.parameters)
        candidates = candidates_for_pages(cluster, described, first_pass, inputs, queries, candidates, may_grow)
    first_pass = with_shares(cluster, index, first_pass, bound, first_part, candidates)
    concurrency, cache = options.get("concurrency") or cluster.concurrency, options.get("cache", True)
    return DiagnosingLog(cluster, described, bound, first_pass, parts, candidates, concurrency, cache)
