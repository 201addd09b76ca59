"""Models that were trained elsewhere, with XGBoost or LightGBM. Nothing here unpickles."""

import json
import os
from typing import Any

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import read_bytes
from ltr_plugin.core.model import MAX_MODEL_BYTES
from ltr_plugin.training.imports import lightgbm_model, ubjson, xgboost_model
from ltr_plugin.training.imports.binding import bind
from ltr_plugin.training.imports.foreign import Foreign

__all__ = ["Foreign", "bind", "read_foreign"]

_UBJSON_STARTS = tuple(b"{" + bytes([marker]) for marker in b"LlIiU")


def read_foreign(source: Any) -> Foreign:
    """Read a saved model or dump, a Booster, or a fitted scikit-learn estimator of either library."""
    is_path = isinstance(source, str | os.PathLike)
    where = str(source) if is_path else "The model"
    try:
        return _from_bytes(read_bytes(source, MAX_MODEL_BYTES), where) if is_path else _from_object(source, where)
    except RecursionError as error:
        raise InputError(f"{where} is nested deeper than the limit of about 1,000 levels.") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        reason = f"{type(error).__name__}: {str(error).split('Stack trace')[0].strip()[:200]}"
        raise InputError(f"{where} is not a whole, fitted XGBoost or LightGBM model ({reason}).") from error


def _from_object(source: Any, where: str) -> Foreign:
    if isinstance(source, list | dict):
        return xgboost_model.from_json(source, where)
    libraries = {kind.__module__.partition(".")[0] for kind in type(source).__mro__}
    if "xgboost" in libraries:
        return xgboost_model.from_object(source, where)
    if "lightgbm" in libraries:
        booster = source if hasattr(source, "model_to_string") else source.booster_
        return lightgbm_model.from_text(booster.model_to_string(), where)
    raise InputError(f"A model must be a path, or come from XGBoost or LightGBM, not a {type(source).__name__}.")


def _from_bytes(data: bytes, where: str) -> Foreign:
    if data.startswith(_UBJSON_STARTS):
        return xgboost_model.from_json(ubjson.loads(data), where)
    start = data[:64].decode("utf-8-sig", "ignore").lstrip()
    if start.startswith(("{", "[")):
        return xgboost_model.from_json(json.loads(data), where)
    if start.startswith("tree"):
        return lightgbm_model.from_text(data.decode("utf-8-sig"), where)
    kind = "a pickle, which could run any code when opened" if data.startswith(b"\x80") else "in no known format"
    raise InputError(f"{where} is {kind}. Save it with `save_model`: as .json from XGBoost, or as .txt from LightGBM.")
