"""`upload` and `train_upload`."""

import codecs
import os
import re
from collections.abc import Collection
from dataclasses import replace
from typing import TypedDict, Unpack

import msgspec

from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import (
    ClusterLike,
    ExamplesLike,
    FeatureSetLike,
    FirstPassLike,
    ForeignModel,
    RulesLike,
    TrainOptions,
)
from ltr_plugin.api.connect import connect
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike, read_bytes
from ltr_plugin.core.model import MAX_MODEL_BYTES, Model
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.serving.kept_search import KeptSearch, rules_for
from ltr_plugin.serving.upload import Upload, check_name
from ltr_plugin.serving.upload import upload as store


class ImportOptions(TypedDict, total=False):
    """As for `import_model`."""

    examples: ExamplesLike | None
    featureset: FeatureSetLike | None
    first_pass: FirstPassLike | None
    no_match: str | None
    true_zeros: Collection[str]
    count_from: int | str | None
    output: PathLike | None


def upload(
    model: Model | PathLike | ForeignModel,
    name: str,
    *,
    index: str | None = None,
    window: int | None = None,
    rules: RulesLike | None = None,
    cluster: ClusterLike = None,
    **importing: Unpack[ImportOptions],
) -> Upload:
    """Store a Model, or its file, as a name's next version, and check its scores in the engine.

    A model that was made elsewhere is imported first, with `import_model`'s options.
    """
    cluster, rules = connect(cluster), rules_from(rules)
    check_name(cluster, name)
    rules = rules_for(cluster, name, rules)
    importing = part_of({option: value for option, value in importing.items() if value is not None}, ImportOptions)
    if isinstance(model, str | os.PathLike) and _is_ours(model):
        model = Model.load(model)
    if not isinstance(model, Model):
        from ltr_plugin.api.import_model import import_model

        if not importing.keys() & {"first_pass", "examples"} and (kept := KeptSearch.of(cluster, name)):
            importing["first_pass"] = kept.first_pass
        model = import_model(model, index=index, window=window, cluster=cluster, **importing)
    elif importing:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in importing)
        raise InputError(f"This model carries its own features and first pass. Leave out {flags}.")
    return store(cluster, replace(model, window=window) if window else model, name, index, rules)


def train_upload(
    examples: ExamplesLike,
    name: str,
    *,
    index: str | None = None,
    rules: RulesLike | None = None,
    cluster: ClusterLike = None,
    **training: Unpack[TrainOptions],
) -> Upload:
    """Train for this cluster's back end, then upload. The other options are `train`'s."""
    from ltr_plugin.api.train import train

    cluster, rules = connect(cluster), rules_from(rules)
    check_name(cluster, name)
    rules = rules_for(cluster, name, rules)
    return store(cluster, train(examples, backend=cluster.backend, **training), name, index, rules)


def _is_ours(path: PathLike) -> bool:
    """By its outermost keys. One that starts as ours do is ours even if it is damaged."""
    data = read_bytes(path, MAX_MODEL_BYTES).removeprefix(codecs.BOM_UTF8)
    if re.match(rb'\s*\{\s*"format"\s*:\s*\d+\s*,\s*"kind"\s*:\s*"', data):
        return True
    try:
        return {"format", "scorer"} <= msgspec.json.decode(data, type=dict[str, msgspec.Raw]).keys()
    except (ValueError, msgspec.DecodeError, RecursionError):
        return False
