"""`search`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.command import Connection, Output
from ltr_plugin.cli.options import FirstPassFile, RulesFile
from ltr_plugin.cli.parameters import ParamOption, parse_params
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import JsonObject

if TYPE_CHECKING:
    from ltr_plugin.api.search import Inspection
    from ltr_plugin.serving.replies import Hit

_TITLE_WIDTH = 70


@dataclass(frozen=True)
class SearchFlags:
    index: Annotated[
        str | None, typer.Option(help="The index or alias. Default: the one that the model was uploaded for.")
    ] = None
    model: Annotated[str | None, typer.Option(help="The model, as NAME or NAME@v2. Default: the first pass alone.")] = (
        None
    )
    size: Annotated[int, typer.Option(min=1, help="How many hits to show.")] = 10
    start: Annotated[int, typer.Option("--from", min=0, help="How many hits to skip.")] = 0
    explain: Annotated[bool, typer.Option("--explain", help="Show what each feature added to each score.")] = False
    rules: RulesFile = None
    min_probability: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Leave out the hits whose chance of being relevant is below this, from 0 to 1."
        ),
    ] = None
    first_pass: FirstPassFile = None
    title_field: Annotated[
        str | None, typer.Option(help="The field to show for each hit. Default: the one that looks most like a title.")
    ] = None


def search(
    cluster: Connection,
    flags: SearchFlags,
    text: Annotated[
        str,
        typer.Argument(help="The query, as a user would type it. Leave it out for a category page, and give --param."),
    ] = "",
    param: ParamOption = None,
    why: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Say where the document with this id ranks, and why.")
    ] = None,
    show_request: Annotated[bool, typer.Option("--show-request", help="Also print the request that was sent.")] = False,
) -> Output:
    """Search, and show each hit's rank before and after the model."""
    from ltr_plugin.api.search import inspect_search

    found = inspect_search(text, params=parse_params(param or []), why=why or (), cluster=cluster, **vars(flags))
    version = found.ranker.version
    data: JsonObject = {
        "backend": version.backend if version else cluster.backend,
        "model": version and version.id,
        "hits": [_hit_data(found, hit) for hit in found.hits],
        "why": [vars(place) | {"hit": place.hit and _hit_data(found, place.hit)} for place in found.whereabouts],
        "request": found.request,
    }
    return Output(data, lambda: _show(found, data["backend"], show_request))


def _hit_data(found: "Inspection", hit: "Hit") -> JsonObject:
    explanation = found.explanations.get(hit.doc_id)
    return {
        **asdict(hit),
        "title": found.titles.get(hit.doc_id),
        "first_pass_rank": found.first_pass_ranks.get(hit.doc_id),
        **({"found_by": found.found_by.get(hit.doc_id, [])} if found.found_by else {}),
        **({"explanation": asdict(explanation)} if explanation else {}),
    }


def _show(found: "Inspection", backend: str, show_request: bool) -> None:
    version = found.ranker.version
    display.line(f"{version.id if version else 'The first pass'} on {found.ranker.index} (back end: {backend})\n")
    columns: dict[str, list[object]] = {"Rank": [hit.rank for hit in found.hits]}
    if version:
        columns["First pass"] = [found.first_pass_ranks.get(hit.doc_id) for hit in found.hits]
    columns["Score"] = [hit.score for hit in found.hits]
    if any(hit.probability is not None for hit in found.hits):
        columns["Relevant"] = [None if hit.probability is None else f"{hit.probability:.0%}" for hit in found.hits]
    columns["Id"] = [hit.doc_id for hit in found.hits]
    columns["Title"] = [found.titles.get(hit.doc_id, "")[:_TITLE_WIDTH] for hit in found.hits]
    if found.found_by:
        columns["Found by"] = [", ".join(found.found_by[hit.doc_id]) for hit in found.hits]
    if any(hit.rules for hit in found.hits):
        columns["Moved by"] = [", ".join(hit.rules) for hit in found.hits]
    display.table(list(columns), zip(*columns.values(), strict=True)) if found.hits else display.line("No hits.")
    for hit in found.hits:
        _show_explanation(found, hit)
    for place in found.whereabouts:
        title = found.titles.get(place.doc_id)
        display.line(f"\n{place.doc_id}{f' ({title[:_TITLE_WIDTH]})' if title else ''} {place.message}.")
        if place.hit and place.reason != "shown":
            _show_explanation(found, place.hit)
    if show_request:
        request = found.request
        display.line(f"\n{request['method']} {request['path']}\n{dump_json(request['body'], indent=True).decode()}")


def _show_explanation(found: "Inspection", hit: "Hit") -> None:
    if not (explanation := found.explanations.get(hit.doc_id)):
        return
    rows = [[part.name, part.value, part.contribution] for part in explanation.features]
    rows.append(["(an average document)", None, explanation.base])
    rows.append(
        [
            "(first pass, to order ties)" if explanation.features else "(first pass: past the window)",
            None,
            explanation.first_pass,
        ]
    )
    if explanation.rules or hit.rules:
        rows.append([f"(rules: {', '.join(hit.rules) or 'others are buried'})", None, explanation.rules])
    rows.append(["= score", None, explanation.total])
    title = f"\n{hit.rank}. {found.titles.get(hit.doc_id, '')[:_TITLE_WIDTH]} ({hit.doc_id})"
    display.table(["Feature", "Value", "Adds"], rows, title)
