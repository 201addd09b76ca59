"""`models list`, `verify`, `promote`, `rollback`, `export` and `delete`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.compare import free_sheet
from ltr_plugin.cli.parameters import ParamOption, parse_params
from ltr_plugin.core.json_types import JsonObject

if TYPE_CHECKING:
    from ltr_plugin.api.models import Release

Reference = Annotated[str, typer.Argument(metavar="NAME", help="The model, as NAME, or as NAME@v2 for one version.")]
Number = Annotated[
    int | None, typer.Option("--version", min=1, help="The version's number, in place of @v2 after the name.")
]
CheckedIndex = Annotated[
    str | None, typer.Option("--index", help="The index to check it on. Default: the one that it was uploaded for.")
]
Force = Annotated[
    bool,
    typer.Option(
        "--force",
        help="Go ahead even if the version is not better, or its features' values have changed since training.",
    ),
]
_STATES = {"pending": "unfinished", "lost": "live, but its record is lost"}


def list_models(
    cluster: Connection,
    name: Annotated[str | None, typer.Argument(help="List only this name's versions. Default: all.")] = None,
) -> Output:
    """List the cluster's versions, their figures, and which are live."""
    from ltr_plugin.api.models import list_models

    models = [entry.to_dict() for entry in list_models(name, cluster=cluster)]
    columns = [
        "Version",
        "State",
        "Back end",
        "Index",
        "Learner",
        "Features",
        "Window",
        "Validation",
        "Live test",
        "Created",
    ]
    rows = [
        [
            f"{model['name']}@v{model['version']}",
            _STATES.get(model["state"], "live" if model["live"] else ""),
            *(model.get(key) for key in ("backend", "index", "learner", "features", "window")),
            _figure(model.get("validation"), "model", bool(model.get("model_labellers"))),
            _figure(model.get("compared"), "value", model.get("compared", {}).get("model_labelled")),
            model["created"][:16].replace("T", " "),
        ]
        for model in models
    ]
    empty = f"{cluster.transport.label} has no models yet."
    data = {"backend": cluster.backend, "models": models}
    return Output(data, lambda: display.table(columns, rows) if rows else display.line(empty))


def verify(reference: Reference, cluster: Connection, version: Number = None, index: CheckedIndex = None) -> Output:
    """Check that the engine still scores as the model does, and that its features' values have not drifted."""
    from ltr_plugin.api.models import verify

    result = verify(versioned(reference, version), index=index, cluster=cluster)
    check, name = result.check, f"{result.version.id} (back end: {result.version.backend})"
    message = (
        f"{name} is sound: {check.rows:,} served scores are within {check.largest_difference:.0e} of the model's, "
        f"and no feature's values have drifted."
        if result.ok
        else f"{name} has gone wrong: {check.message}"
    )
    data = {"model": result.version.id, "backend": result.version.backend, **check.to_dict()}
    return Output(data, lambda: display.line(message), exit_code=0 if result.ok else 1)


def promote(
    reference: Reference,
    cluster: Connection,
    version: Number = None,
    judgments: Annotated[
        Path | None, typer.Option(help="Promote it only if it beats the live version on these judgments.")
    ] = None,
    experiment: Annotated[
        str | None,
        typer.Option(metavar="NAME[@eN]", help="Promote it only if it beat the live version in this experiment."),
    ] = None,
    metric: Annotated[str, typer.Option(help="The metric to compare by, with --judgments.")] = "ndcg@10",
    index: CheckedIndex = None,
    force: Force = False,
) -> Output:
    """Make a version live. Without a version, it takes the newest."""
    from ltr_plugin.api.models import promote

    reference = versioned(reference, version)
    return _released(
        promote(
            reference,
            judgments,
            experiment=experiment,
            force=force,
            metric=metric,
            index=index,
            to_rate=free_sheet(),
            cluster=cluster,
        )
    )


def rollback(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")],
    cluster: Connection,
    force: Force = False,
) -> Output:
    """Go back to the version that was live before."""
    from ltr_plugin.api.models import rollback

    return _released(rollback(name, force=force, cluster=cluster))


def export(
    reference: Reference,
    cluster: Connection,
    version: Number = None,
    query: Annotated[Path | None, typer.Option(help="Your own query, as JSON. Default: the first pass's.")] = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The query text to fill in. Default: the tag {{keywords}} is left in."),
    ] = None,
    param: ParamOption = None,
    collapse: Annotated[
        bool, typer.Option("--collapse", help="Give the form that a search with `collapse` or `sort` needs.")
    ] = False,
) -> Output:
    """Print the model's part of a request, for an application that builds its own."""
    from ltr_plugin.api.export import export_model

    reference, params = versioned(reference, version), parse_params(param or [])
    result = export_model(reference, text, query=query, params=params, collapse=collapse, cluster=cluster)
    return Output(result.to_dict(), lambda: display.line(json.dumps(result.body, indent=2, ensure_ascii=False)))


def delete(
    reference: Reference,
    cluster: Connection,
    version: Number = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete every version, also the live one.")] = False,
) -> Output:
    """Delete a version that is not live."""
    from ltr_plugin.api.models import delete_model

    deleted = delete_model(versioned(reference, version), everything=everything, cluster=cluster)
    ids = [each.id for each in deleted]
    return Output({"backend": deleted[-1].backend, "deleted": ids}, lambda: display.line(f"Deleted {', '.join(ids)}."))


def versioned(reference: str, number: int | None) -> str:
    return f"{reference}@v{number}" if number else reference


def _figure(figure: JsonObject | None, key: str, model_labelled: bool) -> str | None:
    return figure and f"{figure[key]:.4f} {figure['metric']}{' (model-labelled)' * model_labelled}" or None


def _released(release: "Release") -> Output:
    version, comparison, experiment = release.version, release.comparison, release.experiment
    state = "was already live" if release.previous == version.number else "is now live"
    replaced = f", in place of v{release.previous}" * (release.previous not in (None, version.number))

    def show() -> None:
        if comparison:
            display.line(comparison.verdict)
        if experiment and experiment.report:
            display.line(experiment.latest_verdict)
        display.line(f"{version.id} {state}{replaced} (back end: {version.backend}).")

    data = {"name": version.name, "version": version.number, "previous": release.previous, "backend": version.backend}
    data |= {"comparison": comparison and comparison.to_dict()}
    return Output(data | {"experiment": experiment and {"id": experiment.id, "report": experiment.report}}, show)
