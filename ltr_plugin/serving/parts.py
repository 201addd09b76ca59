"""What the cluster stores for a version beside its record, and putting back what is lost."""

from collections.abc import Sequence
from dataclasses import replace

from ltr_plugin.backends import backend_of, backend_storing
from ltr_plugin.backends.long_queries import MOST_WORDS
from ltr_plugin.backends.plan import Plan
from ltr_plugin.cluster import indices, scripts, warming
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.engine import Engine
from ltr_plugin.core import mustache
from ltr_plugin.core.frames import Query
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.rules import Rule
from ltr_plugin.embeddings.query_values import values_for
from ltr_plugin.query.request import Request
from ltr_plugin.query.rescorers import rescorers_text
from ltr_plugin.query.template import search_template, taking_own_query
from ltr_plugin.serving import claims, engine_rules, versions
from ltr_plugin.serving.version import COLLAPSED_CAP, IN_QUERY, Version

_SAMPLE_QUERIES = 2


def with_plan(version: Version, model: Model, plan: Plan, rules: Sequence[Rule]) -> Version:
    """The version with its template, and the list of what that calls."""
    version = replace(version, stored=plan.stored, figures={**version.figures, **plan.figures})
    if not plan.rescorers:
        return version
    request = replace(version.request(model.served_origin.first_pass), rescorers=plan.rescorers, in_query=plan.in_query)
    request = engine_rules.with_rules(taking_own_query(request), rules, model)
    template = template_of(version, model, request, rules, version.mark)
    if len(template.encode()) > scripts.MAX_SCRIPT_BYTES and request.in_query and not request.has_model_in_query:
        log.warning("The template has no room for the model under a `sort`, so any `sort` will turn the model off.")
        request = replace(request, in_query=None)
        template = template_of(version, model, request, rules, version.mark)
    figures = {key: value for key, value in version.figures.items() if key != IN_QUERY}
    if capped := [rule.name for rule in rules if rule.collapses]:
        figures[COLLAPSED_CAP] = capped[0]
    if in_query := request.in_query:
        figures[IN_QUERY] = in_query.to_dict()
        figures |= {MOST_WORDS: in_query.words} if in_query.words and request.has_model_in_query else {}
    return replace(version, template=template, rescore=rescorers_text(plan.rescorers), figures=figures)


def template_of(version: Version, model: Model, request: Request, rules: Sequence[Rule], mark: str) -> str:
    """The request as a template for the version's engine, with the parameters of the model and of `rules`."""
    inputs = engine_rules.ruled_inputs(rules, model)
    if (engine := Engine(*version.engine.split(" ", 1))).has_probes:
        return search_template(request, inputs, mark=mark)
    seen = {name: value for probe in model.probes for name, value in probe.query.params.items() if value}
    usual, calls_methods = {**inputs.defaults, **seen}, engine.name == "OpenSearch"
    template = search_template(request, inputs, usual, mark=mark, calls_methods=calls_methods)
    return mustache.without_probes(template)


def store(cluster: Cluster, version: Version, plan: Plan) -> None:
    """Versions can share scripts. A removal spares a recorded version's, so only one already under way is a danger."""
    if version.stored:
        claims.wait_for_removals(cluster, version.part_ids)
    plan.store()


def missing(cluster: Cluster, version: Version) -> list[str]:
    """The ids of the version's template, scripts and models that the cluster no longer has."""
    cluster = cluster.with_store(version.store)
    template = [version.id] if version.template and scripts.get_source(cluster, version.id) is None else []
    return template + [part for kind, part in version.stored if backend_storing(kind).is_missing(cluster, part)]


def restore(cluster: Cluster, version: Version, model: Model, index: str | None = None) -> tuple[Version, list[str]]:
    """Store again what is missing, and give its ids. With nothing missing, nothing is written.

    The record holds the model but not its exported form. Where that now comes out otherwise, as after an upgrade,
    the version gets a new template to go with it.
    """
    if not (lost := missing(cluster, version)):
        return version, []
    cluster, old_template = cluster.with_store(version.store, version.backend), version.template
    if lost != [version.id]:
        described = indices.describe(cluster, index or version.index)
        plan = backend_of(cluster).plan(cluster, model, described, version.model_id)
        rebuilt = with_plan(version, model, plan, version.served_rules)
        if _exported(rebuilt) != _exported(version):
            # Parts that are left stay listed: the live template may still call them.
            left = [tuple(part) for part in version.stored if part[1] not in (*lost, *rebuilt.part_ids)]
            version = replace(rebuilt, stored=[*rebuilt.stored, *left])
            versions.save(cluster, version, model)
        store(cluster, version, plan)
    if version.template and scripts.get_source(cluster, version.id) in (None, old_template):
        scripts.put_template(cluster, version.id, version.template)
    log.warning("Restored what %s had lost: %s.", version.id, ", ".join(lost))
    return version, lost


def _exported(version: Version) -> tuple[object, ...]:
    return version.rescorers, version.part_ids, version.figures


def compile_template(cluster: Cluster, version: Version, model: Model, index: str | None = None) -> None:
    if version.template:
        warming.compile_stored(cluster, index or version.index, version.id, sample_requests(version, model)[0])


def sample_requests(version: Version, model: Model) -> list[JsonObject]:
    """Parameters as an application sends them. One that only a rule reads gets a stand-in."""
    inputs = engine_rules.ruled_inputs(version.served_rules, model)
    own = model.served_origin.inputs.parameters
    stand_ins = {name: ["-"] if listed else "-" for name, listed in inputs.parameters.items() if name not in own}
    queries = [probe.query for probe in model.probes[:_SAMPLE_QUERIES]] or [Query("", "a", {})]
    return values_for(inputs, [Query("", query.text, {**stand_ins, **query.params}) for query in queries])
