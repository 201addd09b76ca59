"""`features suggest`, `check`, `pull`, `restore` and `remove`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.options import FirstPassFile, IndexName
from ltr_plugin.cli.parameters import ContextOption, EncoderOption, parse_encoders, show_parameters
from ltr_plugin.core.plurals import counted

_FORMS = "It is YAML, or the plugin's JSON if the name ends in .json."


@dataclass(frozen=True)
class SuggestFlags:
    first_pass: FirstPassFile = None
    judgments: Annotated[
        Path | None,
        typer.Option(help="Judgments, which show the fields that matter. Leave out the queries that you will test on."),
    ] = None
    max_features: Annotated[int, typer.Option(min=1, help="The most features to suggest.")] = 40
    context: ContextOption = True


def suggest(
    index: IndexName,
    output: Annotated[Path, typer.Option(help=f"The file to write the feature set to. {_FORMS}")],
    cluster: Connection,
    flags: SuggestFlags,
    encoder: EncoderOption = None,
) -> Output:
    """Suggest a feature set for an index, from its mapping and a sample of its documents."""
    from ltr_plugin.api.features import suggest_features
    from ltr_plugin.embeddings.query_values import parameters_to_send

    encoders = parse_encoders(encoder)
    featureset = suggest_features(index=index, output=output, encoders=encoders, cluster=cluster, **vars(flags))
    parameters = parameters_to_send(featureset)

    def show() -> None:
        display.table(["Feature", "What it measures"], ((each.name, each.note) for each in featureset.features))
        display.line(
            f"Wrote {counted(len(featureset), 'feature')} to {output}, for {cluster.engine} (back end: "
            f"{cluster.backend})."
        )
        show_parameters(parameters)

    data = {"backend": cluster.backend, "output": str(output), "features": featureset.names, "parameters": parameters}
    return Output(data, show)


@dataclass(frozen=True)
class CheckFlags:
    first_pass: FirstPassFile = None
    judgments: Annotated[
        Path | None, typer.Option(help="Try the features on a sample of these judgments' queries.")
    ] = None
    costs: Annotated[bool, typer.Option("--costs", help="Also time each feature, which takes about 20 seconds.")] = (
        False
    )


def check(
    featureset: Annotated[Path, typer.Argument(metavar="FILE", help="The features: YAML, or the plugin's JSON.")],
    index: IndexName,
    cluster: Connection,
    flags: CheckFlags,
    query: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A query to try. Default: words from the documents.")
    ] = None,
) -> Output:
    """Run each feature on the index, and name those that fail or read a field that it lacks."""
    from ltr_plugin.api.features import check_features

    result = check_features(featureset, index=index, queries=query or (), cluster=cluster, **vars(flags))

    def show() -> None:
        columns = ["Feature", "State", "Share matched", "Lowest", "Highest", "Time, ms"][: 6 if flags.costs else 5]
        rows = (
            [each.name, "FAULT" if each.faults else "warning" if each.warnings else "ok", each.matched]
            + [_short(each.minimum), _short(each.maximum), each.ms]
            for each in result.features
        )
        display.table(columns, (row[: len(columns)] for row in rows))
        display.line(
            f"Tried {counted(len(result.features), 'feature')} on {counted(result.hits, 'hit')} of "
            f"{counted(result.queries, 'query')}, on "
            f"{cluster.engine} (back end: {result.backend})."
        )
        for advice in result.advice:
            display.line(str(advice))
        for each in result.features:
            for warning in each.warnings:
                display.line(f"Warning, feature '{each.name}': {warning}.")
        for each in result.features:
            for fault in each.faults:
                display.line(f"Fault, feature '{each.name}': {fault}.")
        display.line(f"Features with a fault: {len(result.faulty):,}." if result.faulty else "No feature has a fault.")

    return Output(result.to_dict(), show, 1 if result.faulty else 0)


def pull(
    name: Annotated[
        str, typer.Argument(help="A model, as NAME or NAME@v2, or a feature set or model in the plugin's store.")
    ],
    cluster: Connection,
    output: Annotated[Path | None, typer.Option(help=f"The file to write. {_FORMS} Default: print the JSON.")] = None,
) -> Output:
    """Fetch the features of a model or stored feature set from the cluster."""
    from ltr_plugin.api.features import pull_features
    from ltr_plugin.core.progress import log

    featureset = pull_features(name, output=output, cluster=cluster)
    source = f"{counted(len(featureset), 'feature')} of '{name}' from {cluster.engine} (back end: {cluster.backend})"

    def show() -> None:
        if output:
            display.line(f"Wrote {source} to {output}.")
        else:
            log.info("Fetched %s.", source)
            display.print_json(featureset.to_dict())

    return Output({"backend": cluster.backend, "output": output and str(output), **featureset.to_dict()}, show)


def _short(value: float | None) -> str | None:
    return None if value is None else f"{value:.6g}"


def restore(
    index: IndexName,
    cluster: Connection,
    name: Annotated[
        str | None, typer.Argument(help="The model, as NAME or NAME@v2. Default: every model of the index.")
    ] = None,
) -> Output:
    """Write the past queries that a model reads to an index that lacks them, as after a reindex."""
    from ltr_plugin.api.statistics import restore_features

    done = restore_features(name, index=index, cluster=cluster)

    def show() -> None:
        display.line(f"Restored the past queries of {counted(done.updated, 'document')} of '{index}'.")
        if done.absent:
            display.line(f"The index lacks {counted(len(done.absent), 'document')}, such as '{done.absent[0]}'.")

    return Output({"index": index, "updated": done.updated, "absent": len(done.absent)}, show)


def remove(
    kind: Annotated[str, typer.Argument(help="What to remove: past-queries or clicks.")],
    index: IndexName,
    cluster: Connection,
) -> Output:
    """Take past queries or click statistics out of an index's documents."""
    from ltr_plugin.api.statistics import remove_features

    removed = remove_features(kind, index=index, cluster=cluster)
    data = {"index": index, "removed": removed}
    return Output(
        data,
        lambda: display.line(
            f"Removed the {'click statistics' if kind == 'clicks' else 'past queries'} from "
            f"{counted(removed, 'document')} of '{index}'."
        ),
    )
