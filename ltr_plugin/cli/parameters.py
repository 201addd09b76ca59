"""Parameters beside the query text: the options that bring them into a feature set, and who must send them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from ltr_plugin.cli import display
from ltr_plugin.cli.options import parse_pairs
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonMapping, JsonObject

ENCODER = "The embedding model that made a vector field. Default: the one that `index --embed` used."
EncoderOption = Annotated[list[str] | None, typer.Option(metavar="FIELD=MODEL", help=ENCODER)]
ContextOption = Annotated[
    bool, typer.Option(help="Let features read the judgments' other columns as parameters of the request.")
]
ParamOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help='A value for a parameter of the request. Write a list as ["a","b"].'),
]
_option = partial(typer.Option, rich_help_panel="Parameters of the first pass")
_SHOWN_CHARACTERS = 40


@dataclass(frozen=True)
class ParameterFlags:
    default: Annotated[
        list[str] | None,
        _option(
            metavar="NAME=VALUE", help="The value that a parameter takes when the judgments or a request give none."
        ),
    ] = None
    optional: Annotated[
        list[str] | None, _option(metavar="NAME", help="A parameter that may be left out, which turns its clause off.")
    ] = None

    def for_library(self) -> JsonObject:
        from ltr_plugin.core.frames import parameter_value

        pairs = parse_pairs(self.default, "--default takes NAME=VALUE")
        defaults = {name: parameter_value(value) for name, value in pairs.items()}
        return {"defaults": defaults or None, "optional": self.optional or None}


def parse_encoders(pairs: list[str] | None) -> dict[str, str]:
    return {field.strip(): model.strip() for field, _, model in (pair.rpartition("=") for pair in pairs or ())}


def parse_params(pairs: Sequence[str]) -> JsonObject:
    from ltr_plugin.core.frames import parameter_value

    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"Write --param as NAME=VALUE, not '{wrong[0]}'.")
    return {name.strip(): parameter_value(value) for name, _, value in (pair.partition("=") for pair in pairs)}


def show_parameters(parameters: Sequence[JsonMapping]) -> None:
    for line in describe_parameters(parameters):
        display.line(line)


def describe_parameters(parameters: Sequence[JsonMapping]) -> list[str]:
    needed = any(each["required"] or each["default"] is not None for each in parameters)
    duty = "has to send these parameters. The figures assume that it does" if needed else "can send these parameters"
    return [f"Beside `keywords`, your application {duty}.", *map(_describe, parameters)] if parameters else []


def _describe(parameter: JsonMapping) -> str:
    default = json.dumps(parameter["default"], ensure_ascii=False)[:_SHOWN_CHARACTERS]
    absent = "optional" if parameter["default"] is None else f"without it, the model silently takes {default}"
    made = f"; the query text embedded by {parameter['encoder']}, as the library does" if parameter["encoder"] else ""
    return f"  {parameter['name']}: {'required' if parameter['required'] else absent}{made}"
