"""TREC run files: `query_id Q0 doc_id rank score tag`, parted by any blanks. The rank is ignored, as in trec_eval."""

import numpy as np
import polars as pl

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, open_bytes
from ltr_plugin.core.progress import task

MAX_LINE_BYTES = 2**20
_BLOCK_BYTES = 16 * 2**20
_HEADER = b"query_id q0 doc_id rank score tag\n"
_COLUMNS = {"query_id": pl.String, "doc_id": pl.String, "score": pl.Float64}


def read_trec_run(path: PathLike) -> pl.DataFrame:
    parts, lines = [pl.DataFrame(schema=_COLUMNS)], 0
    with open_bytes(path) as stream, task(f"Reading {path}") as advance:
        while block := stream.read(_BLOCK_BYTES):
            rest = stream.readline(MAX_LINE_BYTES)
            if len(rest) == MAX_LINE_BYTES:
                raise InputError(f"{path} has a line longer than the limit of 1 MB, so it is not a TREC run.")
            text = _single_spaced(b"".join((_HEADER, block.removeprefix(b"\xef\xbb\xbf"), rest)))
            rows = _parse(text, path)
            parts.append(_hits(rows, text, path, lines))
            lines += len(rows)
            advance(len(rows))
    return pl.concat(parts)


def _single_spaced(text: bytes) -> bytes:
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.replace(b"\t", b" ")
    codes = np.frombuffer(text, np.uint8)
    extra = codes[1:] == ord(" ")
    extra &= codes[:-1] <= ord(" ")
    return text[:1] + codes[1:][~extra].tobytes() if extra.any() else text


def _parse(text: bytes, path: PathLike) -> pl.DataFrame:
    """A row for every line, with no score where the line has none."""
    if b"\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    try:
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
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a TREC run in UTF-8 ({str(error).splitlines()[0]}).") from error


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
            f"{path}, line {lines_before + row + 1}: expected `query_id Q0 doc_id rank score tag` with a number as "
            f"the score, but found '{line}'. A run with a header needs a name that ends in .csv or .tsv."
        )
    return rows.filter(hit)
