"""ranker.yaml, the file form of a set-up. Its paths start from the folder that it is in."""

import difflib
import json
import os
import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import MAX_DEFINITION_BYTES, PathLike, dump_json, write_text
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonMapping, JsonObject
from ltr_plugin.core.request_forms import is_text, stored_id
from ltr_plugin.core.setup import Setup
from ltr_plugin.io.featureset_files import parse_featureset, short_form
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.io.text import whole_text
from ltr_plugin.io.yaml_text import KeyLine, dump_yaml, load_yaml_with_lines


class _Key(NamedTuple):
    type: object
    takes: str
    comment: str


_FLAG, _WHOLE = "true or false", "a whole number"
# In the order of the file.
_KEYS = {
    "name": _Key(str, "text", "The stored template that your application calls."),
    "index": _Key(str, "text", "The index or alias."),
    "judgments": _Key(str, "a path", "Graded pairs, in any format."),
    "clicks": _Key(str, "a path", "A click log to learn from: a file, a folder, or a pattern such as logs/*.csv."),
    "ubi": _Key(bool | list[str], "true or a list of indices", "Learn from the User Behavior Insights indices."),
    "span": _Key(str | int, "a time, as in 28d", "How far back from the last click to read. null is 28d; or all."),
    "click_model": _Key(str, "text", "What turns clicks into grades. null is pbm."),
    "click_features": _Key(bool, _FLAG, "Write the earlier half of the span to the index, and add features for it."),
    "actions": _Key(dict[str, str], "names, as in {tap: click}", "The log's own names for its events."),
    "worth": _Key(dict[str, float], "numbers, as in {cart: 2, purchase: 4}", "In plain clicks."),
    "queries": _Key(str, "a path", "The texts of the judgments' query ids."),
    "columns": _Key(dict[str, str], "names, as in {doc_id: Article}", "The judgments' own names for their columns."),
    "grades": _Key(dict[str, float], "numbers, as in {Exact: 3}", "The grade of each word in the judgments."),
    "combine": _Key(str, "text", "For a pair that is rated several times: mean, median, max, min or last."),
    "first_pass": _Key(str | dict, "a query or a path", "The search whose top hits the model rescores."),
    "defaults": _Key(dict[str, object], "values, as in {country: de}", "For the first pass's parameters."),
    "optional": _Key(list[str], "a list of names", "Parameters of the first pass whose clauses are off without them."),
    "rules": _Key(str | list | dict, "a list or a path", "Business rules. They replace the name's own; [] is none."),
    "latency_budget": _Key(
        str | float,
        "a time or a multiple",
        "For a whole search: 1.5x the first pass's time, 20ms or none. null is the knee.",
    ),
    "trials": _Key(int, _WHOLE, "Settings to try. null is 4, and 0 keeps the default settings."),
    "time_budget": _Key(float, "a number", "Seconds of trials. With null, the clock has no say in them."),
    "learner": _Key(str, "text", "With null, `run` chooses among XGBoost's learners."),
    "unjudged": _Key(
        str | float, "text or a weight", "Unjudged hits in training: auto (by the judgments), lowest, drop or a weight."
    ),
    "candidates": _Key(int, _WHOLE, "First-pass hits to log: the widest window. null is 100, or more with collapse."),
    "widen": _Key(bool, _FLAG, "Add the sources of candidates that help: nearest vectors, past queries, misspellings."),
    "past_queries": _Key(bool, _FLAG, "Write the judged queries to the index, as hashes, and add features for them."),
    "metric": _Key(str, "text", "ndcg@K or ndcg_exp@K, to train and test on."),
    "split": _Key(str, "text", "Hold out random queries (query) or the latest (time)."),
    "seed": _Key(int, _WHOLE, "For sampling and training."),
    "promote": _Key(bool, _FLAG, "Make the model live if it is better."),
    "encoders": _Key(
        dict[str, str], "models, as in {FIELD: MODEL}", "For suggesting features: the model behind each vector field."
    ),
    "context": _Key(bool, _FLAG, "For suggesting features: let them read the judgments' other columns."),
    "suggested": _Key(bool, _FLAG, "If true, `run` chose the features, and leaves out any that a back end cannot run."),
    "featureset": _Key(
        str | list | dict, "features or a path", "Every feature to try. Delete this key to have them suggested afresh."
    ),
}
LABEL_SOURCES = ("judgments", "clicks", "ubi")
_IF_CLICKS = ("span", "click_model", "click_features")
_IF_GIVEN = ("clicks", "ubi", "actions", "worth", "queries", "columns", "grades", "combine", "defaults", "optional")
_PARSERS: dict[str, Callable[[Json], object]] = {
    "first_pass": lambda value: value if stored_id(value) else FirstPass.from_dict(value),
    "rules": rules_from,
    "featureset": parse_featureset,
}
_FILES = ("judgments", "clicks", "queries", *_PARSERS)
_OF_THE_MACHINE = ("url", "cluster", "backend", "store", "user", "password", "api_key", "token", "scheduler", "output")
_HEAD = """\
# A ranker's set-up. To repeat its run:  ltr-plugin run --config ranker.yaml
# Flags override these settings. Paths start from this file's folder.
# The cluster and its credentials are not kept here: give --url, or set LTR_URL.
"""


def read_setup(path: PathLike, overridden: Collection[str] = ()) -> JsonObject:
    """The settings that the file gives, by the fields of Setup. One that names another file is its Path.

    Such a file has to exist, unless its key is `overridden`.
    """
    data, lines = load_yaml_with_lines(whole_text(path, MAX_DEFINITION_BYTES), str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path} must hold settings, one a line, as in `index: products`. Every `run` writes one.")
    folder = (Path(path).resolve() if Path(path).is_symlink() else Path(path)).parent
    settings = {}
    for key, value in data.items():
        try:
            setting = _setting(key, value, folder)
            if isinstance(setting, Path) and key not in (*overridden, "clicks") and not setting.exists():
                raise InputError(f"there is no file {setting}. Put it there, or give --{key.replace('_', '-')}.")
        except InputError as error:
            raise InputError(f"{path}, line {_line_of(key, str(error), lines)}: {error}") from error
        if setting is not None:
            settings[key] = setting
    return settings


def _setting(key: str, value: Json, folder: Path) -> object:
    if key in _OF_THE_MACHINE:
        raise InputError(f"`{key}` differs from machine to machine, so it is no part of a set-up. See `run --help`.")
    if key not in _KEYS:
        nearest = difflib.get_close_matches(key.lower()[:40], _KEYS, 1, 0.5)
        advice = f"Did you mean `{nearest[0]}`?" if nearest else f"The keys are: {', '.join(_KEYS)}."
        raise InputError(f"there is no key `{key}`. {advice}")
    if value is None:
        return None
    try:
        msgspec.convert(value, _KEYS[key].type)
    except msgspec.ValidationError as error:
        advice = " Put it in quotes." * (_KEYS[key].type is str and not isinstance(value, list | dict))
        shown = textwrap.shorten(json.dumps(value, ensure_ascii=False), 60)
        raise InputError(f"`{key}` takes {_KEYS[key].takes}, not {shown}.{advice}") from error
    if key in _FILES and isinstance(value, str) and not (key == "first_pass" and is_text(value)):
        return folder / os.path.expanduser(value)  # noqa: PTH111 - Path's own fails on an unknown user
    if key == "encoders":
        return _with_folders(value, folder)
    if key == "featureset" and isinstance(value, dict) and isinstance(value.get("encoders"), dict):
        value = value | {"encoders": _with_folders(value["encoders"], folder)}
    return _PARSERS[key](value) if key in _PARSERS else value


def _line_of(key: str, problem: str, lines: list[KeyLine]) -> int:
    """The key's line or, where the problem quotes a key that occurs once inside it, that one's."""
    own = [each for each in lines if each.path[0] == key]
    for quoted in re.findall(r"[`'](\w[\w -]*)[`']", problem):
        if len(found := [each.line for each in own if each.path[-1] == quoted]) == 1:
            return found[0]
    return own[0].line if own else 1


def _with_folders(encoders: JsonMapping, folder: Path) -> JsonObject:
    """A model that starts with a dot is a folder, and any other a name on the hub."""
    return {
        name: str((folder / model).resolve()) if str(model).startswith(".") else model
        for name, model in encoders.items()
    }


def setup_data(setup: Setup, folder: Path) -> JsonObject:
    """What a file in this folder says, as plain JSON. Judgments that are in memory must have been saved."""
    unused = [key for key in _IF_GIVEN if not getattr(setup, key)]
    unused += ["judgments"] if setup.from_clicks else _IF_CLICKS
    data = {key: getattr(setup, key) for key in _KEYS if key not in unused}
    data["first_pass"] = setup.first_pass and setup.first_pass.to_dict()
    data["rules"] = setup.rules and [rule.to_dict() for rule in setup.rules]
    data["featureset"] = setup.featureset and short_form(setup.featureset)
    data |= {key: _relative(value, folder) for key, value in data.items() if isinstance(value, Path)}
    for holder in (data, data["featureset"] or {}):
        if holder.get("encoders"):
            holder["encoders"] = _without_folders(holder["encoders"], folder)
    return json.loads(dump_json(data))


def _without_folders(encoders: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {
        name: f"./{_relative(Path(model), folder)}" if model and Path(model).is_dir() else model
        for name, model in encoders.items()
    }


def _relative(path: Path, folder: Path) -> str:
    """By way of the links that the user named, unless `..` would then lead elsewhere."""
    try:
        relative = os.path.relpath(path, folder)
        if (folder / relative).resolve() != path.resolve():
            relative = os.path.relpath(path.resolve(), folder.resolve())
    except ValueError:  # on another drive
        return path.resolve().as_posix()
    return Path(relative).as_posix()


def write_setup(data: JsonMapping, path: PathLike) -> None:
    """Write what `setup_data` gave, with a comment above each key."""
    entries = (
        f"\n# {_KEYS[key].comment}\n{dump_yaml({key: value}, block=not isinstance(value, list | dict) or not value)}"
        for key, value in data.items()
    )
    write_text(path, _HEAD + "".join(entries))
