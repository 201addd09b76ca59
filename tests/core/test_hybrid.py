"""Requests that are already hybrid, in the shape that a model can rescore."""

import json
from dataclasses import replace

import pytest

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.hybrid import Fit
from ltr_plugin.core.neighbour_clauses import neighbours_in
from ltr_plugin.query.request import Request
from ltr_plugin.query.template import search_template

WORDS = {"match": {"title": "{{keywords}}"}}
NEURAL = {"neural": {"v": {"query_text": "{{keywords}}", "model_id": "m", "k": 5}}}
KNN = {"knn": {"v": {"vector": "{{query_vector}}", "k": 5}}}
IN_STOCK, RED = {"term": {"in_stock": True}}, {"term": {"colour": "red"}}
FUSED = {"query": {"hybrid": {"queries": [NEURAL, WORDS], "filter": IN_STOCK}}, "search_pipeline": "fuse", "size": 20}
WITH_SECTIONS = """{"query": {"hybrid": {"queries": [{"match": {"title": "{{keywords}}"}} {{#query_vector.size}},
    {"knn": {"v": {"vector": {{#toJson}}query_vector{{/toJson}}, "k": 5 {{#ef}}, "method_parameters":
    {"ef_search": {{ef}} } {{/ef}} } } } {{/query_vector.size}} ]} } }"""


def sent(first_pass, **params):
    template = search_template(Request.of(first_pass), first_pass.inputs())
    return json.loads(mustache.render(template, {"keywords": "lamp", **params}))


def test_a_hybrid_query_is_served_as_its_parts_and_kept_as_it_was():
    first_pass = FirstPass.from_dict(FUSED)
    assert first_pass.to_dict() == FUSED and first_pass.query == {"bool": {"must": WORDS, "filter": IN_STOCK}}
    served, own = sent(first_pass), sent(first_pass.as_it_was)
    assert "hybrid" not in json.dumps(served) and "search_pipeline" not in served
    assert [options["filter"]["bool"]["filter"] for _, _, options in neighbours_in(served)] == [IN_STOCK]
    assert (own["query"], own["search_pipeline"]) == (mustache.filled(FUSED["query"], {"keywords": "lamp"}), "fuse")


@pytest.mark.parametrize("source", [FUSED, WITH_SECTIONS, {"function_score": {"query": KNN}}])
def test_the_applications_filter_is_inside_every_clause_of_neighbours(source):
    first_pass = FirstPass.from_dict(source)
    for form in (first_pass, first_pass.as_it_was):
        [(_, _, options)] = neighbours_in(sent(form, query_vector=[1, 0], ef=9, filter=[RED]))
        assert json.dumps(RED) in json.dumps(options["filter"]) and options.get("vector", [1, 0]) == [1, 0]
    [(_, _, options)] = neighbours_in(sent(first_pass, query_vector=[1, 0]))
    assert ("filter" in options) == (source is FUSED)


def test_a_pipelines_default_model_is_written_into_the_clauses_without_one():
    bare = {"neural": {"w": {"query_text": "{{keywords}}"}}}
    first_pass = FirstPass.from_dict({"hybrid": {"queries": [WORDS, NEURAL, bare]}})
    fitted = replace(first_pass, fit=Fit(models={"": "default"}))
    assert [options["model_id"] for _, _, options in neighbours_in(sent(fitted))] == ["m", "default"]
    assert sent(fitted.as_it_was) == sent(first_pass.as_it_was)


def test_a_part_keeps_its_section():
    assert not neighbours_in(sent(FirstPass.from_dict(WITH_SECTIONS)))


def test_an_optional_parameter_turns_off_only_its_filter():
    knn = {"field": "v", "query_vector": "{{query_vector}}", "filter": {"term": {"colour": "{{colour}}"}}}
    first_pass = FirstPass.from_dict({"knn": [knn], "size": 30, "optional": ["colour"]})
    for params, is_red in (({"colour": "red"}, True), ({}, False)):
        [(_, _, options)] = neighbours_in(sent(first_pass, query_vector=[1], **params))
        assert options["k"] == 30 and ('"red"' in json.dumps(options)) == is_red


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"retriever": {"rrf": {"retrievers": []}}, "size": 5}, "`retriever`.* top-level `knn`"),
        (FUSED | {"min_score": 0.5}, "`min_score` on fused scores"),
        (FUSED | {"search_pipeline": "{{pipeline}}"}, "neither a pipeline's name"),
        (FUSED | {"search_pipeline": {"request_processors": "x"}}, "neither a pipeline's name"),
        ({"query": {"hybrid": {"queries": []}}}, "not a list of queries"),
        ({"query": WORDS, "knn": {"k": 5}}, 'no "field"'),
    ],
)
def test_what_cannot_be_served_is_refused(body, message):
    with pytest.raises(InputError, match=message):
        FirstPass.from_dict(body)
