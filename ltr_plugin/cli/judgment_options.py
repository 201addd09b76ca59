"""The options that every command with a `judgments` parameter gains."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ltr_plugin.cli.options import parse_pairs
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.json_types import JsonObject

_option = partial(typer.Option, rich_help_panel="Reading the judgments")


@dataclass(frozen=True)
class ReadingFlags:
    queries: Annotated[
        Path | None,
        _option(
            metavar="FILE", help="The ids and texts of the queries, for judgments that have only ids, such as TREC's."
        ),
    ] = None
    column: Annotated[
        list[str] | None,
        _option(
            metavar="PART=NAME",
            help="Say which column holds a part, as in doc_id=Article. Default: found by the columns' names.",
        ),
    ] = None
    grade: Annotated[
        list[str] | None,
        _option(metavar="WORD=GRADE", help="Give a number to a grade that is written as a word, as in Exact=3."),
    ] = None
    combine: Annotated[
        str | None,
        _option(
            metavar="RULE",
            help="How to combine several ratings of a pair: mean, median, max, min or last. Default: mean.",
        ),
    ] = None

    def for_library(self) -> JsonObject:
        """Only those that were given."""
        words = [pair for text in self.grade or () for pair in (text.split(",") if text.count("=") > 1 else [text])]
        try:
            grades = {
                word: float(value or "nan") for word, value in parse_pairs(words, "--grade takes WORD=GRADE").items()
            }
        except ValueError as error:
            raise InputError("--grade takes a word and a number, as in --grade Exact=3.") from error
        columns = parse_pairs(self.column, "--column takes PART=NAME")
        options = {"queries": self.queries, "columns": columns, "grades": grades, "combine": self.combine}
        return {name: value for name, value in options.items() if value}
