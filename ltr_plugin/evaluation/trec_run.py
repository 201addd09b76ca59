"""TREC run files: `query_id Q0 doc_id rank score tag`, separated by blanks. The rank is ignored, as in trec_eval."""

import numpy as np
import polars as pl

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.progress import task
from ltr_plugin.io.text import open_text

_HEADER = b"query_id q0 doc_id rank score tag\n"
_COLUMNS = {"query_id": pl.String, "doc_id": pl.String, "rank": pl.Float64, "score": pl.Float64}


def read_trec_run(path: PathLike) -> pl.DataFrame:
    parts, lines = [pl.DataFrame(schema=_COLUMNS).drop("rank")], 0
    with open_text(path) as stream, task(f"Reading {path}", unit="lines") as advance:
        while block := stream.block():
            text = _single_spaced(_HEADER + block.encode())
            rows = _parse(text)
            parts.append(_hits(rows, text, path, lines).drop("rank"))
            lines += len(rows)
            advance(len(rows))
    return pl.concat(parts)


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    codes = np.frombuffer(text, np.uint8)
    if np.maximum(codes[1:], codes[:-1]).min() > ord(" "):  # no two blanks in a row
        return text
    extra = (codes[1:] == ord(" ")) & (codes[:-1] <= ord(" "))
    return text[:1] + codes[1:][~extra].tobytes()


def _parse(text: bytes) -> pl.DataFrame:
    """A row for every line, with no score where the line has none."""
    return pl.read_csv(
        text,
        separator=" ",
        quote_char=None,
        columns=list(_COLUMNS),
        schema_overrides=_COLUMNS,
        infer_schema=False,
        truncate_ragged_lines=True,
        ignore_errors=True,
    )


def _hits(rows: pl.DataFrame, text: bytes, path: PathLike, lines_before: int) -> pl.DataFrame:
    """The rows without blank lines and comments; any other line that is not a hit is an error."""
    hit = rows.select(pl.all_horizontal(pl.all().is_not_null(), pl.col("score").is_not_nan())).to_series()
    if hit.all():
        return rows
    skipped = rows.select(
        pl.all_horizontal(pl.all().is_null()) | pl.col("query_id").str.starts_with("#").fill_null(False)
    ).to_series()
    for row in (~hit & ~skipped).arg_true().head(1):
        line = text.split(b"\n", row + 2)[row + 1][:100].decode(errors="replace")
        raise InputError(
            f"{path}, line {lines_before + row + 1}: expected `query_id Q0 doc_id rank score tag` with numbers as "
            f"the rank and the score, but found '{line}'."
        )
    return rows.filter(hit)
