"""`judgments from-clicks`: a click log in, graded judgments and an account of the log out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from ltr_plugin.api.arguments.types import (
    ClusterLike,
    DateLike,
)
from ltr_plugin.api.connect import connect
from ltr_plugin.clicks import ubi
from ltr_plugin.clicks.assemble import Actions
from ltr_plugin.clicks.grades import TOP_GRADE, ActionWeights, grade
from ltr_plugin.clicks.held_out import Score, compare_models
from ltr_plugin.clicks.log import CARTED, PURCHASED, ClickLog
from ltr_plugin.clicks.models import DEFAULT_MODEL, MODELS
from ltr_plugin.clicks.position_bias import ASSUMED_POSITION_SHARE, PositionBias, position_bias
from ltr_plugin.clicks.reading import Source, read_clicks
from ltr_plugin.cluster.ubi import ubi_records
from ltr_plugin.core import progress
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.files import PathLike, format_suffix, write_text
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.io.tables import sheet_of_records, write_sheet
from ltr_plugin.io.tables.writing import WRITERS

UBI_INDICES = ("ubi_queries", "ubi_events")
FREQUENCY_COLUMN = "query_frequency"


@dataclass(frozen=True)
class ClickJudgments:
    """The judgments, with what the log says of position and of each model. `counts` describes the log."""

    judgments: pd.DataFrame
    model: str
    bias: PositionBias
    scores: Sequence[Score]
    counts: Mapping[str, int]
    skipped: Mapping[str, int]
    warnings: Sequence[str]

    def to_dict(self) -> JsonObject:
        grades = np.bincount(self.judgments["relevance"], minlength=TOP_GRADE + 1)
        return {
            "model": self.model,
            **self.counts,
            "skipped": self.skipped,
            "judgments": len(self.judgments),
            "grades": {str(value): int(count) for value, count in enumerate(grades)},
            "models": [asdict(score) for score in self.scores],
            "position_bias": self.bias.to_rows(),
            "separable": self.bias.separable,
            "moved": self.bias.moved,
            "swapped_searches": self.bias.swapped,
            "warnings": self.warnings,
        }


class LogOptions(TypedDict, total=False):
    """How to read a click log. `columns` maps a role to the log's name for it, and `actions` an event to its kind."""

    columns: Mapping[str, str] | None
    actions: Mapping[str, str] | None
    since: DateLike | None
    ubi_indices: Sequence[str]


class ClickOptions(LogOptions, total=False):
    """And how to grade it."""

    model: str
    worth: ActionWeights
    query_frequency: bool


def judgments_from_clicks(
    log: Source | None = None,
    output: PathLike | None = None,
    *,
    plot: PathLike | None = None,
    cluster: ClusterLike = None,
    **options: Unpack[ClickOptions],
) -> ClickJudgments:
    """Grade the pairs of a log: a frame, one or more files, or the cluster's `ubi_indices`. See docs/clicks.md."""
    if plot and format_suffix(plot) != ".html":
        raise InputError(f"The plot is a web page, so its name must end in .html, unlike {plot}.")
    check_options(options, output)
    clicks = load_clicks(log, options, cluster)
    result = judge_clicks(clicks, options, frequencies=clicks)
    if plot:
        from ltr_plugin.report.position_bias import position_bias_page

        write_text(plot, position_bias_page(result.to_dict()))
    if output:
        write_sheet(result.judgments, output)
    return result


def judge_clicks(clicks: ClickLog, options: ClickOptions, frequencies: ClickLog) -> ClickJudgments:
    """`frequencies` is the part of the log whose searches are counted for `query_frequency`."""
    model, worth = options.get("model", DEFAULT_MODEL), options.get("worth", ActionWeights())
    scores = compare_models(clicks)
    with progress.task("Grading"):
        judgments = grade(clicks, MODELS[model](clicks), model, worth)
        bias = position_bias(clicks)
    if options.get("query_frequency"):
        searches = pd.Series(frequencies.searches_by_query(), frequencies.queries["query_id"])
        judgments[FREQUENCY_COLUMN] = judgments["query_id"].map(searches)
    counts = {
        "searches": len(clicks.starts),
        "queries": int(np.count_nonzero(clicks.searches_by_query())),
        "impressions": len(clicks),
        "clicks": int(clicks.clicked.sum()),
        "carts": int((clicks.action == CARTED).sum()),
        "purchases": int((clicks.action == PURCHASED).sum()),
    }
    warnings = _warnings(clicks, model, bias)
    for warning in warnings:
        progress.log.warning(warning)
    return ClickJudgments(judgments, model, bias, scores, counts, clicks.skipped, warnings)


def load_clicks(log: Source | None, options: LogOptions, cluster: ClusterLike, marked: bool = False) -> ClickLog:
    since, actions, ubi_indices = options.get("since"), options.get("actions"), options.get("ubi_indices")
    start = None if since is None else instant(since, "--since")
    if not ubi_indices:
        clicks = read_clicks([] if log is None else log, options.get("columns"), actions, marked)
    elif log is not None:
        raise InputError("Name a click log or use --ubi, not both.")
    else:
        millis = None if start is None else int(start.astype("datetime64[ms]").astype(np.int64))
        marks = ubi.mark_keys(options.get("columns"), marked)
        records = ubi_records(connect(cluster), ubi_indices, ubi.fields(marks), millis)
        clicks = ubi.read_ubi(records, f"The log in {' and '.join(ubi_indices)}", Actions(actions), marks)
    return clicks if start is None else searches_where(clicks, times_of(clicks) >= start, f"since {since}")


def times_of(clicks: ClickLog) -> np.ndarray:
    if (times := clicks.search_times) is None:
        raise InputError(
            "This needs the time of each search, and the log has none. Name it with --column timestamp=NAME."
        )
    return times


def searches_where(clicks: ClickLog, chosen: np.ndarray, when: str) -> ClickLog:
    part = clicks.only(chosen)
    if not part.clicked.any():
        times = times_of(clicks)
        first, last = (np.datetime_as_string(end.reduce(times), "s") for end in (np.fmin, np.fmax))
        raise InputError(f"The log has no click {when}. Its searches run from {first} to {last} UTC.")
    return part


def instant(value: DateLike, option: str) -> np.datetime64:
    """A date or time, spelled as it may be in a log."""
    moment = sheet_of_records([{option: str(value)}], "The options").dates(option).to_numpy()[0]
    if np.isnat(moment):
        raise InputError(f"{option} needs a date such as 2026-01-31, not '{value}'.")
    return moment


def check_options(options: ClickOptions, output: PathLike | None) -> None:
    choose(MODELS, options.get("model", DEFAULT_MODEL), "click model")
    if output and format_suffix(output) not in WRITERS:
        raise InputError(
            f"Weights and dates need a table, so {output} must end in one of {', '.join(WRITERS)}. "
            "`judgments convert` writes other formats from it."
        )


def _warnings(clicks: ClickLog, model: str, bias: PositionBias) -> list[str]:
    found = []
    if not bias.separable:
        movement = (
            f"only {int(bias.moved * clicks.clicked.sum() + 0.5):,} clicks are on documents that moved between ranks, "
            "too few to measure the bias"
            if bias.moved
            else "no clicked document ever moved to another rank"
        )
        advice = (
            f"It has {bias.swapped:,} searches with swapped hits, which are too few so far."
            if bias.swapped
            else "To measure it, swap neighbouring results in some searches: see `experiment start --swap`."
        )
        assumed = f" The grades assume that {ASSUMED_POSITION_SHARE:.0%} of the fall in click rate is due to position."
        found.append(
            f"This log cannot separate position from relevance: {movement}.{assumed * (model == DEFAULT_MODEL)} "
            + advice
        )
    if model == "ctr":
        found.append("ctr does not correct for position, so a model trained on these grades learns the old ranking.")
    if clicks.queries["query"].hasnans:
        found.append(
            "The log has query ids and no texts. Give `run` or `log-features` a file of ids and texts as --queries."
        )
    return found
