"""A run's set-up: what the user gave, then what the folder, the name and the index fill in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ltr_plugin.api.arguments.files import input_paths
from ltr_plugin.api.arguments.inputs import featureset_from, first_pass_from, path_from
from ltr_plugin.api.arguments.types import ClusterLike, FeatureSetLike, FirstPassLike, ReadingOptions, RulesLike
from ltr_plugin.api.run.first_pass import first_pass_for
from ltr_plugin.api.run.folder import FEATURES, FIRST_PASS, JUDGMENTS, SETUP, RunFolder
from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.io.featureset_files import read_featureset, write_featureset
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.io.setup_file import LABEL_SOURCES, read_setup, setup_data, write_setup
from ltr_plugin.judgments.writing import write_judgments
from ltr_plugin.serving.kept_search import KeptSearch, rules_for


class RunOptions(ReadingOptions, total=False):
    """The keys of ranker.yaml. One that is left out, or None, is as in the `config` or else has its default."""

    index: str | None
    name: str | None
    clicks: PathLike | None
    ubi: bool | Sequence[str] | None
    span: str | int | None
    click_model: str | None
    click_features: bool | None
    actions: Mapping[str, str] | None
    worth: Mapping[str, float] | None
    first_pass: FirstPassLike | None
    defaults: JsonMapping | None
    optional: Sequence[str] | None
    featureset: FeatureSetLike | None
    rules: RulesLike | None
    latency_budget: str | float | None
    trials: int | None
    time_budget: float | None
    learner: str | None
    unjudged: str | float | None
    candidates: int | None
    widen: bool | None
    past_queries: bool | None
    metric: str | None
    split: str | None
    seed: int | None
    promote: bool | None
    encoders: Mapping[str, str] | None
    context: bool | None


def requested_setup(
    config: PathLike | None, options: Mapping[str, object], cluster: ClusterLike = None
) -> tuple[Setup, list[Path]]:
    """The file's settings under the options that were given, and every file that either names."""
    given: JsonObject = {key: value for key, value in options.items() if value is not None}
    replaced = LABEL_SOURCES if any(given.get(key, False) is not False for key in LABEL_SOURCES) else ()
    saved = {} if config is None else read_setup(path_from(config, "A config"), overridden=[*given, *replaced])
    settings = {key: value for key, value in saved.items() if key not in replaced} | given
    needed = ("index", "name") if settings.get("clicks") or settings.get("ubi") else ("index", "judgments", "name")
    if missing := [key for key in needed if key not in settings]:
        *others, last = (f"--{key}" for key in missing)
        flags = f"{', '.join(others)} and {last}" if others else last
        raise InputError(
            f"{config} has no {' or '.join(f'`{key}`' for key in missing)}. Add it there, or give {flags}."
            if config
            else f"`run` needs {flags}, or --config with the ranker.yaml of an earlier run."
        )
    files = [*input_paths(config=config, **saved), *input_paths(**given)]
    setup = _parsed(settings, cluster)
    if "featureset" in given:
        return replace(setup, suggested=False), files
    if setup.suggested and setup.featureset:
        earlier = _parsed(settings | {key: saved.get(key) for key in ("first_pass", "encoders", "context")}, cluster)
        if (earlier.first_pass, earlier.encoders, earlier.context) != (setup.first_pass, setup.encoders, setup.context):
            log.info("The features in %s were suggested under other settings, so they are suggested afresh.", config)
            setup = replace(setup, featureset=None)
    return setup, files


def _parsed(settings: JsonObject, cluster: ClusterLike) -> Setup:
    parsers: dict[str, Callable[[Any], object]] = {
        "first_pass": lambda source: first_pass_from(source, cluster),
        "featureset": featureset_from,
        "rules": rules_from,
    }
    parsed: JsonObject = {key: value for key, value in settings.items() if value is not None}
    for key, value in parsed.items():
        if key in parsers:
            parsed[key] = parsers[key](value)
        elif key == "judgments" and not isinstance(value, pd.DataFrame):
            parsed[key] = Path(path_from(value, "Judgments", "a DataFrame"))
        elif key == "clicks":
            parsed[key] = Path(path_from(value, "A click log"))
        elif key == "ubi" and isinstance(value, str):
            parsed[key] = [value]
        elif key == "queries" and not isinstance(value, pd.DataFrame | Mapping):
            parsed[key] = Path(path_from(value, "Queries", "a DataFrame, a dict"))
    return Setup(**parsed)


def with_defaults(
    setup: Setup, cluster: Cluster, index: indices.Index, folder: RunFolder, kept: KeptSearch | None, is_live: bool
) -> tuple[Setup, FeatureSet]:
    """The set-up with its first pass and rules, and a feature set that declares all the parameters known so far.

    The set-up has features too, unless they are still to be suggested.
    """
    first_pass = setup.first_pass or first_pass_for(folder, kept, is_live) or indices.default_first_pass(cluster, index)
    first_pass = first_pass.declaring(setup.defaults, setup.optional)
    if setup.rules == () and kept and kept.version.rules:
        log.info("The new version will have no rules, unlike %s.", kept.version.id)
    setup = replace(setup, first_pass=first_pass, rules=rules_for(cluster, setup.name, setup.rules))
    setup = replace(setup, defaults=None, optional=None)
    if setup.featureset is None and (edited := folder.reused(FEATURES)):
        setup = replace(setup, featureset=read_featureset(edited), suggested=False)
    elif setup.featureset and setup.suggested:
        setup = replace(setup, featureset=_runnable(setup.featureset, cluster))
    declared = setup.featureset or FeatureSet(first_pass.inputs().features)
    declared = kept.declaring(declared, first_pass) if kept else declared
    return replace(setup, featureset=setup.featureset and declared), declared


def _runnable(suggested: FeatureSet, cluster: Cluster) -> FeatureSet:
    """Features that were suggested on another back end may need it."""
    backend = backend_of(cluster)
    if others := [feature.name for feature in suggested.features if not backend.can_log(feature)]:
        log.warning("Left out suggested features that the %s back end cannot run: %s.", backend.name, ", ".join(others))
    return replace(suggested, features=tuple(filter(backend.can_log, suggested.features)))


def warn_of_unused_edits(setup: Setup, folder: RunFolder, config: PathLike | None) -> None:
    """The folder holds the first pass and the features twice: in ranker.yaml, and in files of their own."""
    if config is None:
        if folder.has_unread_edit(SETUP):
            log.warning("Your edit of %s is not used. To use it, give it as --config.", folder.path / SETUP)
        return
    for name, flag, read, used in (
        (FIRST_PASS, "--first-pass", FirstPass.read, setup.first_pass),
        (FEATURES, "--featureset", read_featureset, setup.featureset),
    ):
        if folder.has_unread_edit(name) and used and folder.read(name, read) != used:
            log.warning(
                "Your edit of %s is not used with --config. To use it, give it as %s.", folder.path / name, flag
            )


def draft_setup(setup: Setup, judgments: pd.DataFrame, folder: RunFolder, cluster: ClusterLike = None) -> JsonObject:
    """Draft ranker.yaml and the features, and give what the first says. Judgments from memory are saved with them."""
    if setup.from_clicks:
        write_judgments(judgments, folder.drafts / JUDGMENTS)
        setup = setup if isinstance(setup.queries, Path) else replace(setup, queries=None)
    elif not isinstance(setup.judgments, Path) or not isinstance(setup.queries, Path | None):
        write_judgments(judgments, folder.drafts / JUDGMENTS)
        setup = replace(setup, judgments=folder.place(JUDGMENTS), queries=None, columns=None, grades=None, combine=None)
    if setup.featureset and not folder.is_users(FEATURES):
        write_featureset(setup.featureset, folder.drafts / FEATURES)
    data = setup_data(setup, folder.path)
    if folder.read(SETUP, lambda file: setup_data(requested_setup(file, {}, cluster)[0], folder.path)) != data:
        write_setup(data, folder.drafts / SETUP)
    return data
