"""Storing a new version, and making it live if it is the name's first."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from ltr_plugin.backends import backend_of
from ltr_plugin.backends.long_queries import with_room_for_queries
from ltr_plugin.cluster import indices, scripts
from ltr_plugin.cluster.batches import uninterrupted
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import click_fields, past_fields, progress
from ltr_plugin.core.errors import InputError, LtrError, UnsupportedError, VerificationError
from ltr_plugin.core.examples import with_origin
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.probes import PROBE_DOCS
from ltr_plugin.core.rules import Rule
from ltr_plugin.embeddings.query_values import parameters_to_send
from ltr_plugin.serving import experiments, history, live, parts, versions
from ltr_plugin.serving.collapsed_cap import with_collapsed_cap
from ltr_plugin.serving.score_check import Check, check_version
from ltr_plugin.serving.version import HIDDEN_FIELDS, PAST_QUERIES, Version
from ltr_plugin.training.options import window_for


@dataclass(frozen=True)
class Upload:
    """`live_number` is the version that the name serves now."""

    version: Version
    model: Model
    check: Check
    live_number: int | None

    @property
    def is_live(self) -> bool:
        return self.live_number == self.version.number

    @property
    def parameters(self) -> list[JsonObject]:
        return parameters_to_send(self.model.served_origin.inputs)

    def to_dict(self) -> JsonObject:
        return {
            "name": self.version.name,
            "version": self.version.number,
            "backend": self.version.backend,
            "index": self.version.index,
            "live": self.is_live,
            "live_version": self.live_number,
            "checked_rows": self.check.rows,
            "largest_difference": self.check.largest_difference,
            "parameters": self.parameters,
        }


def check_name(cluster: Cluster, name: str) -> None:
    """Refuse a name that is malformed, or that someone else's stored script has."""
    if versions.parse_reference(name)[1] is not None:
        raise InputError(f"Upload under a plain name, not '{name}': the version's number is given by the cluster.")
    live.history(cluster, name)


def upload(
    cluster: Cluster,
    model: Model,
    name: str,
    index: str | None = None,
    rules: Sequence[Rule] = (),
    *,
    first_goes_live: bool = True,
    figures: JsonMapping | None = None,
) -> Upload:
    """Store and check a version. If that fails or is interrupted, the version is removed and what is live stays so."""
    check_name(cluster, name)
    described = indices.describe(cluster, index or model.served_origin.index)
    _check_window(model, described)
    model = with_room_for_queries(cluster, described, model)
    created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    draft = Version(
        name,
        0,
        versions.PENDING,
        cluster.backend,
        described.name,
        str(cluster.engine),
        created,
        store=cluster.store,
        # Among the figures, since the first release refuses a record with a key that it does not know.
        figures={**_figures(model, described), **(figures or {})},
        rules=[rule.to_dict() for rule in rules],
    )
    plan = backend_of(cluster).plan(cluster, model, described, draft.model_id)
    if plan.in_query:
        rules = with_collapsed_cap(cluster, described, model.served_origin.first_pass, rules)
    draft = parts.with_plan(draft, model, plan, rules)
    served: list[int] | None = None
    try:
        with progress.task("Uploading and checking the model"):
            version = draft = uninterrupted(partial(versions.reserve, cluster, draft))
            uninterrupted(partial(parts.store, cluster, version, plan))
            if version.template:
                uninterrupted(partial(scripts.put_template, cluster, version.id, version.template))
            parts.compile_template(cluster, version, model)
            check = check_version(cluster, version, model)
            if check.problems:
                raise VerificationError(_refusal(cluster, model, check))
        version = replace(version, state=versions.VERIFIED)
        uninterrupted(partial(versions.save, cluster, version, model))
        live_number = live.live_number(cluster, name)
        if live_number is None and first_goes_live and not experiments.holding(cluster, name):
            served = history.copied(cluster, name)
            live.make_live(cluster, version, served, replacing=[])
            live_number = version.number
    except BaseException:
        with suppress(LtrError), cluster.pacer.without_retries():
            if served is not None:
                live.take_back(cluster, draft, [], served)
            versions.withdraw(cluster, draft)
        raise
    return Upload(version, model, check, live_number)


def _check_window(model: Model, index: indices.Index) -> None:
    if model.window > index.window_limit:
        raise UnsupportedError(
            f"The window of {model.window:,} is above the index's limit, {index.window_limit:,}. Use a smaller "
            "window, or raise the index's max_result_window and max_rescore_window."
        )
    if not _is_early_import(model):
        window_for(with_origin(pd.DataFrame(), model.served_origin), model.window)


def _is_early_import(model: Model) -> bool:
    """Without examples, 0.1.0 counted its check hits as candidates. It named their queries after documents."""
    return (
        (model.record.learner or "").startswith("imported")
        and model.served_origin.candidates == PROBE_DOCS
        and any(probe.query.id in probe.doc_ids for probe in model.probes)
    )


def _figures(model: Model, index: indices.Index) -> JsonMapping:
    record = model.record.to_dict()
    kept = {key: record[key] for key in ("learner", "validation", "model_labellers") if record.get(key)}
    if keys := past_fields.keys_in("".join(feature.text for feature in model.served_origin.inputs.features)):
        kept[PAST_QUERIES] = keys
    if hidden := [field for field in (click_fields.FIELD, past_fields.FIELD) if field in index.fields]:
        kept[HIDDEN_FIELDS] = hidden
    return {"features": len(model.features), "window": model.window, **kept}


def _refusal(cluster: Cluster, model: Model, check: Check) -> str:
    origin = model.served_origin
    logged_on = f"{origin.engine} {origin.engine_version}"
    cause = f" The examples were logged on {logged_on}, and this is {cluster.engine}."
    return (
        f"The engine would not serve this model as it was trained: {check.message}"
        f"{cause * (logged_on != str(cluster.engine))} Nothing that is live has changed."
    )
