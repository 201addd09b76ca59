"""`judgments from-clicks` and `features from-clicks`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.options import parse_pairs
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.plurals import counted

if TYPE_CHECKING:
    from ltr_plugin.api.clicks.judgments import ClickOptions, LogOptions

_reading = partial(typer.Option, rich_help_panel="Reading the log")
_SHOWN_RANKS = 10
_BAR_WIDTH = 30

Logs = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="LOG",
        help="The click log: tables with a row for each hit that was shown, or User Behavior Insights records. "
        "Leave it out with --ubi.",
    ),
]


@dataclass(frozen=True)
class LogFlags:
    column: Annotated[
        list[str] | None,
        _reading(
            metavar="ROLE=NAME",
            help="Say which column has a role, as in doc_id=isbn. Default: found by the columns' names.",
        ),
    ] = None
    action: Annotated[
        list[str] | None, _reading(metavar="NAME=KIND", help="Say what one of the log's events means, as in tap=click.")
    ] = None
    since: Annotated[str | None, _reading(metavar="DATE", help="Leave out the searches before this date.")] = None
    ubi: Annotated[
        bool, _reading("--ubi", help="Read the cluster's User Behavior Insights indices, ubi_queries and ubi_events.")
    ] = False
    ubi_index: Annotated[
        list[str] | None, _reading(help="Read User Behavior Insights records from this index instead.")
    ] = None

    def reading(self) -> "LogOptions":
        from ltr_plugin.api.clicks.judgments import UBI_INDICES

        return {
            "columns": parse_pairs(self.column, "--column takes ROLE=NAME, such as doc_id=isbn"),
            "actions": parse_pairs(self.action, "--action takes NAME=KIND, such as tap=click"),
            "since": self.since,
            "ubi_indices": self.ubi_index or (UBI_INDICES if self.ubi else ()),
        }


@dataclass(frozen=True)
class ClickFlags(LogFlags):
    model: Annotated[str, typer.Option(help="The click model: pbm, dbn, sdbn, cascade, coec or ctr.")] = "pbm"
    cart_weight: Annotated[float, typer.Option(help="How many plain clicks a click that ends in a cart is worth.")] = 2
    purchase_weight: Annotated[
        float, typer.Option(help="How many plain clicks a click that ends in a purchase is worth.")
    ] = 4
    query_frequency: Annotated[
        bool, typer.Option("--query-frequency", help="Add a column with the number of searches for each query.")
    ] = False

    def for_library(self) -> "ClickOptions":
        from ltr_plugin.clicks.grades import ActionWeights

        worth = ActionWeights(self.cart_weight, self.purchase_weight)
        return {**self.reading(), "model": self.model, "worth": worth, "query_frequency": self.query_frequency}


def judgments(
    cluster: Connection,
    log: ClickFlags,
    output: Annotated[Path, typer.Option(help="The judgments to write: .csv, .tsv, .jsonl, .parquet or .xlsx.")],
    logs: Logs = None,
    plot: Annotated[Path | None, typer.Option(help="Write a plot of the position bias to this .html page.")] = None,
) -> Output:
    """Make graded judgments from a click log, corrected for position."""
    from ltr_plugin.api.clicks.judgments import judgments_from_clicks

    options = log.for_library()
    result = judgments_from_clicks(logs or None, output, plot=plot, cluster=cluster, **options)
    backend = cluster.backend if options["ubi_indices"] else None
    data = result.to_dict() | {"output": str(output), "plot": plot and str(plot), "backend": backend}

    def show() -> None:
        _show_labels(data, output)
        if plot:
            display.line(f"Wrote the plots to {plot}.")
        if backend:
            display.line(f"Back end: {backend}.")

    return Output(data, show)


def features(
    cluster: Connection,
    log: ClickFlags,
    index: Annotated[str, typer.Option(help="The index whose documents get the statistics.")],
    logs: Logs = None,
    output: Annotated[
        Path | None,
        typer.Option("--judgments", "--output", help="Write the judgments from the later searches to this file."),
    ] = None,
    cutoff: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="The time that parts the earlier searches from the later. Default: after half of the searches.",
        ),
    ] = None,
    refresh: Annotated[
        bool,
        typer.Option(
            "--refresh", help="For a model that is already trained, write the statistics of the latest searches."
        ),
    ] = False,
) -> Output:
    """Write click statistics to an index, for features to read.

    The statistics come from the earlier searches of the log, so that the later ones can give the judgments.
    """
    from ltr_plugin.api.clicks.features import features_from_clicks

    result = features_from_clicks(
        logs or None,
        index=index,
        judgments=output,
        cutoff=cutoff,
        refresh=refresh,
        cluster=cluster,
        **log.for_library(),
    )
    data = result.to_dict() | {"output": output and str(output), "backend": cluster.backend}

    def show() -> None:
        if output and result.labels:
            _show_labels(result.labels.to_dict(), output)
        display.line(
            f"Wrote click statistics to {counted(result.updated, 'document')} of '{index}', from {result.searches:,} "
            "searches "
            f"before {data['cutoff']}. Back end: {data['backend']}."
        )
        if result.cleared:
            display.line(f"Cleared the earlier statistics of {result.cleared:,} others.")
        if result.absent:
            display.line(
                f"The index lacks {counted(len(result.absent), 'document')} of the log, such as '{result.absent[0]}'."
            )
        display.line(f"`features suggest` and `run` now offer {', '.join(result.featureset.names)}.")
        if not output and not refresh:
            display.line(
                f"To train on them: ltr-plugin judgments from-clicks LOG --since {data['cutoff']} --output FILE"
            )

    return Output(data, show)


def _show_labels(data: JsonObject, output: Path) -> None:
    names = ("searches", "queries", "impressions", "clicks", "carts", "purchases")
    display.line(", ".join(f"{data[name]:,} {name}" for name in names if data[name]) + ".")
    for reason, count in data["skipped"].items():
        display.line(f"Left out: {count:,} {reason}.")
    if data["models"]:
        rows = [(*score.values(), "used" * (score["model"] == data["model"])) for score in data["models"]]
        display.table(["Click model", "Log-likelihood", "Perplexity", ""], rows, "\nFit on held-out searches:")
    top = data["position_bias"][:_SHOWN_RANKS]
    scale = _BAR_WIDTH / max(row["examination"] for row in top)
    bars = [
        (
            row["rank"],
            row["click_rate"],
            row["examination"],
            "#" * round(scale * row["examination"]),
            "assumed" * (not row["measured"]),
        )
        for row in top
    ]
    swaps = f", with swaps in {data['swapped_searches']:,} searches" if data["swapped_searches"] else ""
    display.table(["Rank", "Click rate", "Looked at", "", ""], bars, f"\nPosition bias{swaps}:")
    grades = ", ".join(f"{count:,} of grade {value}" for value, count in data["grades"].items())
    display.line(f"\nWrote {counted(data['judgments'], 'judgment')} to {output}: {grades}.")
