"""The user's own search beside a version: with its parameters and exclusions, and without its model."""

from collections.abc import Sequence
from dataclasses import replace

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import mustache
from ltr_plugin.core.experiment import FIRST_PASS_ARM
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.hybrid import DEFAULT_SIZE, is_fused
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.model import Model
from ltr_plugin.core.rules import Rule
from ltr_plugin.core.template_tree import with_items, with_members
from ltr_plugin.query.request import Request
from ltr_plugin.query.template import taking_own_query
from ltr_plugin.serving import engine_rules, parts
from ltr_plugin.serving.fetching import InlineTemplate
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.steps import FromTheTop
from ltr_plugin.serving.version import Version


def first_pass_ranker(
    cluster: Cluster, index: str, version: Version, model: Model, *, collapsing: bool = False, words_only: bool = False
) -> Ranker:
    """With `collapsing`, it also keeps a cap that the version serves as a collapse.

    With `words_only`, a hybrid search goes without its other parts, and so without their vectors.
    """
    rules = [*exclusions(version), *(rule for rule in version.served_rules if rule.collapses and collapsing)]
    first_pass, inputs = model.served_origin.first_pass, engine_rules.ruled_inputs(version.served_rules, model)
    first_pass = replace(first_pass, sources=(), hybrid=None) if words_only else first_pass
    request = _with_rules(_request(version, first_pass), rules, model)
    # Only the vectors that it reads are worth embedding.
    unread = inputs.encoders.keys() - mustache.parameters(request.to_json())
    encoders = {name: each for name, each in inputs.encoders.items() if name not in unread}
    inputs = replace(inputs, encoders=encoders, optional=inputs.optional | unread)
    steps = [FromTheTop(first_pass.body.get("size", DEFAULT_SIZE))] if first_pass.hybrid else []
    fetch = InlineTemplate(cluster, index, inputs)
    return Ranker(cluster, index, first_pass.unwidened, inputs, fetch, steps, rules=rules, own_request=request)


def first_pass_template(version: Version, model: Model) -> str:
    """It takes what the version's template takes."""
    request = _request(version, model.served_origin.first_pass)
    request = _with_rules(request if is_fused(request.query) else taking_own_query(request), exclusions(version), model)
    return parts.template_of(version, model, request, version.served_rules, f"ltr:{FIRST_PASS_ARM}")


def exclusions(version: Version) -> list[Rule]:
    return [rule for rule in version.served_rules if rule.action == "exclude"]


def _request(version: Version, first_pass: FirstPass) -> Request:
    """No rule reaches a `knn` outside the query, so under exclusions it is part of the query, with the same scores."""
    own = first_pass.as_it_was
    own = first_pass.summed if "knn" in own.options and exclusions(version) else own
    return replace(version.request(own), rescorers=(), in_query=None)


def _with_rules(request: Request, rules: Sequence[Rule], model: Model) -> Request:
    """A `hybrid` query may stand in no other, so the exclusions go round each of its parts."""
    ruled = engine_rules.with_rules(request, rules, model)
    if not is_fused(request.query):
        return ruled

    def in_each(key: str, queries: Json) -> Json:
        if key != "queries":
            return queries
        return with_items(queries, lambda part: engine_rules.with_rules(Request(part), rules, model).query)

    return replace(ruled, query={"hybrid": with_members(request.query["hybrid"], in_each)})
