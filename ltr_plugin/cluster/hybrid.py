"""What an index and its cluster tell about a hybrid first pass: its encoders, its graphs and its search pipeline."""

from dataclasses import replace

from ltr_plugin.cluster.connection import Cluster, path
from ltr_plugin.cluster.indices import Index, default_first_pass
from ltr_plugin.cluster.vector_fields import has_graph, vector_fields
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.hybrid import PIPELINE, Fit
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.neighbour_clauses import neighbours_in

_FUSING, _REQUEST, _RESPONSE = "phase_results_processors", "request_processors", "response_processors"
_ENRICHER = "neural_query_enricher"
_KEPT = ("filter_query", _ENRICHER)
# The one only explains the fusion. The other saves time with a rescorer of its own, and finds the same hits.
_LEFT_OUT = ("hybrid_score_explanation", "neural_sparse_two_phase_processor")
_NO_PIPELINE = "_none"
_NOT_COMBINED = (
    "The first pass has a `hybrid` query, but no search pipeline that combines its scores. Name yours in the request, "
    f'as "{PIPELINE}": "NAME".'
)


def first_pass_on(cluster: Cluster, index: Index, given: FirstPass | None) -> FirstPass:
    """The first pass, ready for a model on this index; the default one, if none is given."""
    if given is None:
        return default_first_pass(cluster, index)
    if not given.hybrid:
        return given
    for _, name, _ in neighbours_in({"knn": given.body.get("knn")}):
        if name in index.fields and index.fields[name].nested:
            raise UnsupportedError(
                f"The first pass has a top-level `knn` on the nested field '{name}'. Write it as a `knn` query in a "
                "`nested` one, beside your words under `should` of a `bool`."
            )
    first_pass = with_graphs_of(index, given)
    return replace(first_pass, fit=_with_pipeline(cluster, index, first_pass))


def with_graphs_of(index: Index, first_pass: FirstPass) -> FirstPass:
    """With what the index tells of the vector fields that it searches. An encoder that it does not name stays."""
    if first_pass.is_fused and PIPELINE not in first_pass.body and not _default_pipeline(index):
        raise InputError(_NOT_COMBINED)
    fields, searched = vector_fields(index), first_pass.vectors.items()
    named = {name: model for name, field in searched if field in fields and (model := fields[field].encoder)}
    graphs = dict.fromkeys(name for _, name, _ in neighbours_in(first_pass.body) if name in index.fields)
    unfiltered = tuple(name for name in graphs if not has_graph(index, name))
    return replace(first_pass, fit=Fit({**first_pass.fit.encoders, **named}, unfiltered=unfiltered))


def _with_pipeline(cluster: Cluster, index: Index, first_pass: FirstPass) -> Fit:
    """Inline, since a template ignores a pipeline's name. The index's default pipeline goes on by itself."""
    own = first_pass.body.get(PIPELINE)
    pipeline = _definition(cluster, _default_pipeline(index) if own is None else own)
    if first_pass.is_fused and not pipeline.get(_FUSING):
        raise InputError(_NOT_COMBINED)
    listed = [(key, each) for key in (_REQUEST, _RESPONSE) for each in pipeline.get(key, ())]
    if others := [kind for _, each in listed for kind in each if kind not in (*_KEPT, *_LEFT_OUT)]:
        raise UnsupportedError(
            f"The first pass's search pipeline has `{others[0]}`, which could change a model's hits or scores. "
            f'Give the request a "{PIPELINE}" without it.'
        )
    kept = [each for _, each in listed if each.keys() <= set(_KEPT)]
    models: dict[str, str] = {}
    for enricher in (each[_ENRICHER] for each in reversed(kept) if _ENRICHER in each):
        models |= {"": enricher["default_model_id"]} if "default_model_id" in enricher else {}
        models |= enricher.get("neural_field_default_id", {})
    stays = own is None and len(kept) == len(listed)
    return replace(first_pass.fit, models=models, pipeline=None if stays else {_REQUEST: kept} if kept else {})


def _default_pipeline(index: Index) -> str | None:
    """Where the indices behind an alias name different ones, the engine uses none."""
    names = {member["settings"].get("index.search.default_pipeline") for member in index.members.values()} - {None}
    return names.pop() if len(names) == 1 else None


def _definition(cluster: Cluster, pipeline: Json) -> JsonObject:
    if not isinstance(pipeline, str):
        return pipeline or {}
    if pipeline == _NO_PIPELINE:
        return {}
    found = cluster.request("GET", path("_search", "pipeline", pipeline), absent=(404,)) or {}
    if pipeline not in found:
        raise InputError(f"The first pass needs the search pipeline '{pipeline}', which the cluster does not have.")
    return found[pipeline]
