"""Models that were made elsewhere: with XGBoost, LightGBM or RankLib, or for the LTR plugin. Nothing here unpickles."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import parse_json, read_bytes
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.model import MAX_MODEL_BYTES
from ltr_plugin.training.imports import lightgbm_model, plugin_body, ranklib_model, ubjson, xgboost_model
from ltr_plugin.training.imports.binding import bind
from ltr_plugin.training.imports.foreign import ParsedModel
from ltr_plugin.training.imports.span import with_span

if TYPE_CHECKING:
    import lightgbm
    import xgboost

__all__ = ["ParsedModel", "bind", "read_foreign", "with_span"]

_UBJSON_STARTS = tuple(b"{" + bytes([marker]) for marker in b"LlIiU")
_SAVE = "Save it with `save_model`: as .json from XGBoost, or as .txt from LightGBM."
_OTHERS = "RankLib's file and the LTR plugin's JSON body are read too. To make a model, use `run` or `train`."


def read_foreign(source: object) -> ParsedModel:
    """Read a saved model, dump or upload body, a Booster, or a fitted scikit-learn estimator of either library."""
    if isinstance(source, str | os.PathLike):
        return _from_bytes(read_bytes(source, MAX_MODEL_BYTES), str(source))
    where = "The model"
    if isinstance(source, list | dict):
        return _from_json(source, where)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    with _reading(where, "fitted XGBoost or LightGBM model"):
        if "xgboost" in libraries:
            return xgboost_model.from_object(cast("xgboost.Booster | xgboost.XGBModel", source), where)
        if "lightgbm" in libraries:
            return lightgbm_model.from_object(cast("lightgbm.Booster | lightgbm.LGBMModel", source), where)
    raise InputError(f"A model must be a path, or come from XGBoost or LightGBM, not a {type(source).__name__}.")


@contextmanager
def _reading(where: str, kind: str) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise InputError(f"{where} is nested deeper than the limit of about 1,000 levels.") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("Stack trace")[0].strip()
        raise InputError(f"{where} is not a whole {kind} ({reason[:200]}).") from error


def _from_bytes(data: bytes, where: str) -> ParsedModel:
    if data.startswith(_UBJSON_STARTS):
        with _reading(where, "XGBoost model"):
            return xgboost_model.from_json(ubjson.loads(data), where)
    if data.startswith(b"\x80"):
        raise InputError(f"{where} is a pickle, which could run any code when opened. {_SAVE}")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise InputError(f"{where} is in no known format: it is not Unicode text. {_SAVE} {_OTHERS}") from error
    start = text[:4096].lstrip()
    if start.startswith(("{", "[")):
        return _from_json(parse_json(text, where), where)
    if start.startswith("tree"):
        with _reading(where, "LightGBM model"):
            return lightgbm_model.from_text(text, where)
    if start.startswith(("##", "<ensemble", "<?xml", "<!DOCTYPE ensemble")):
        with _reading(where, "RankLib model"):
            return ranklib_model.from_text(text)
    if start.startswith(("booster[", "0:[")):
        raise InputError(f"{where} is XGBoost's text dump, which is not imported. {_SAVE}")
    raise InputError(f"{where} is in no known format. {_SAVE} {_OTHERS}")


def _from_json(data: Json, where: str) -> ParsedModel:
    if isinstance(data, list) or data.keys() & {"learner", "splits"}:
        with _reading(where, "XGBoost model"):
            return xgboost_model.from_json(data, where)
    if plugin_body.is_body(data):
        with _reading(where, "model of the LTR plugin"):
            return plugin_body.from_json(data, where)
    if "scorer" in data:
        raise InputError(f"{where} is an ltr-plugin model already. Give it to `upload`.")
    kind = "LightGBM's JSON dump, which is not imported" if "tree_info" in data else "JSON, but no known model"
    raise InputError(f"{where} is {kind}. {_SAVE} {_OTHERS}")
