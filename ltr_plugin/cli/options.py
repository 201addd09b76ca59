"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.core.errors import InputError

IndexName = Annotated[str, typer.Option("--index", help="The index or alias.")]
JudgmentsFile = Annotated[
    Path, typer.Option("--judgments", help="The judgments, with a query, a document id and a grade in each row.")
]
FirstPassFile = Annotated[
    Path | None,
    typer.Option(
        "--first-pass",
        help="Your search request: a JSON file, or the id of a stored template. Default: a multi_match on the "
        "text fields.",
    ),
]
ModelName = Annotated[str, typer.Option("--name", help="The model's name, by which your application calls it.")]
RulesFile = Annotated[
    Path | None, typer.Option("--rules", help="Business rules, as YAML. Default: the rules that the model already has.")
]


def parse_pairs(texts: list[str] | None, usage: str) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    if malformed := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{usage}, not '{malformed[0]}'.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts or ())}
