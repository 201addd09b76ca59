"""`log-features`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.options import FirstPassFile, IndexName, JudgmentsFile
from ltr_plugin.cli.parameters import ParameterFlags
from ltr_plugin.core.plurals import counted

_IDS_SHOWN = 10


@dataclass(frozen=True)
class LoggingFlags:
    first_pass: FirstPassFile = None
    candidates: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="How many of the first pass's hits to log for each query. 0 logs only the judged documents. "
            "Default: 100, or more with collapse.",
        ),
    ] = None
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=256, help="How many requests to send at a time. Default: 4 for each node in --url."),
    ] = None
    cache: Annotated[
        bool, typer.Option(help="Reuse the values that were logged earlier, if the index has not changed.")
    ] = True


def log_features(
    index: IndexName,
    featureset: Annotated[Path, typer.Option(help="The feature set, as YAML or the plugin's JSON.")],
    judgments: JudgmentsFile,
    output: Annotated[Path, typer.Option(help="The examples to write: .parquet, .csv, or .txt for RankLib.")],
    cluster: Connection,
    flags: LoggingFlags,
    parameters: ParameterFlags,
) -> Output:
    """Log feature values for the judged documents and the first pass's top hits, as examples to train on."""
    from ltr_plugin.api.log_features import log_features_to

    options = vars(flags) | parameters.for_library()
    summary = log_features_to(output, judgments, index=index, featureset=featureset, cluster=cluster, **options)
    origin, dropped = summary.origin, summary.dropped

    def show() -> None:
        display.line(
            f"Logged {counted(len(origin.featureset), 'feature')} for {counted(summary.queries, 'query')} on "
            f"{cluster.engine} "
            f"(back end: {origin.backend})."
        )
        display.line(f"Wrote {counted(summary.rows, 'row')} to {output}, of which {summary.judged:,} are judged.")
        if summary.reused_values:
            display.line(f"Reused {counted(summary.reused_values, 'value')} from an earlier run.")
        for reason, count in dropped.counts.items():
            ids = dropped.ids.get(reason, [])
            listed = ", ".join(ids[:_IDS_SHOWN]) + (", ... (--json lists all)" if len(ids) > _IDS_SHOWN else "")
            display.line(f"Judgments dropped, {reason}: {count:,}" + (f" ({listed})" if ids else ""))
        if summary.constant_features:
            names = ", ".join(summary.constant_features)
            display.line(f"These features have the same value in every row: {names}. `features check` may tell why.")

    data = {
        "backend": origin.backend,
        "engine": str(cluster.engine),
        "output": str(output),
        "features": origin.featureset.names,
        "queries": summary.queries,
        "rows": summary.rows,
        "judged": summary.judged,
        "unjudged": summary.rows - summary.judged,
        "dropped": dropped.counts,
        "dropped_ids": dropped.ids,
        "reused_values": summary.reused_values,
        "constant_features": summary.constant_features,
    }
    return Output(data, show)
