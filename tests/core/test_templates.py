import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.query.request import Request
from ltr_plugin.query.rescorers import Rescorer
from ltr_plugin.query.template import search_template

TEXTS = st.text(st.sampled_from('{}"\\#/^ \nxé😀'), max_size=12)
VALUES = st.recursive(
    TEXTS | st.integers(-9, 9), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=6
)
MATCH = {"match": {"title": "{{keywords}}"}}


@given(TEXTS, VALUES)
def test_values_arrive_unchanged(text, value):
    template = {"text": "<{{text}}>", "value": "{{#toJson}}value{{/toJson}}"}
    assert json.loads(mustache.render(template, {"text": text, "value": value})) == {
        "text": f"<{text}>",
        "value": value,
    }


@given(VALUES)
def test_a_literal_never_reads_as_a_tag(value):
    assert json.loads(mustache.render(mustache.literal(value), {"x": "filled"})) == value


@given(TEXTS.filter(bool), st.lists(TEXTS, max_size=3))
def test_a_search_template_falls_back_on_defaults(default, listed):
    query = {"bool": {"must": {"term": {"a": "{{one}}"}}, "should": {"terms": {"b": "{{#toJson}}many{{/toJson}}"}}}}
    featureset = FeatureSet((Feature("f", query),), defaults={"one": default, "many": listed})
    text = search_template(Request(MATCH).rescored(Rescorer(10, query)), featureset)

    def sent(**params):
        body = json.loads(mustache.render(text, {"keywords": "lamp", **params}))
        rescored = body["rescore"][0]["query"]["rescore_query"]["bool"]
        return body["size"], rescored["must"]["term"]["a"], rescored["should"]["terms"]["b"]

    assert sent() == ("10", default, listed)
    assert sent(size=0, one="given", many=[0.0]) == ("0", "given", [0.0])


def test_sections_and_join():
    text = "{{#items}}[{{.}}]{{/items}}{{^items}}none{{/items}} "
    text += "{{#join delimiter='|'}}items{{/join delimiter='|'}} {{a.b}}"
    assert mustache.render(text, {"items": ["x", 'y"'], "a": {"b": 1}}) == '[x][y\\"] x|y\\" 1'
    assert mustache.render(text, {}) == "none  "
    assert mustache.parameters(text) == {"items": True, "a": True}


@pytest.mark.parametrize("template", ['{"match": {"a": "{{{q}}}"}}', '{"a": {{#q}} 1}', '{"a": "{{/q}}"}'])
def test_an_unescaped_or_unbalanced_tag_is_refused(template):
    with pytest.raises(InputError, match="Feature 'f'"):
        Feature("f", template)


def as_sent(query, **options):
    return FeatureSet((Feature("f", {"query_string": {"query": query, **options}}),)).features[0].template


def test_query_string_never_parses_the_query_text():
    assert as_sent("title:({{keywords}})", default_operator="and") == {
        "multi_match": {"query": "{{keywords}}", "fields": ["title"], "operator": "and"}
    }
    with pytest.raises(InputError, match="read as operators"):
        as_sent("{{keywords}} AND year:2000")
    assert "query_string" in as_sent("{{keywords}}", escape=False)
    assert "query_string" in as_sent("{{id_boosts}}")


def test_the_query_text_goes_to_the_one_parameter_that_nothing_else_fills():
    def bound(*params, columns=()):
        return FeatureSet(tuple(Feature(name, {"match": {"a": f"{{{{{name}}}}}"}}) for name in params)).bind(columns)

    assert bound("q", "brand", columns=["brand"]).values("lamp", {"brand": "x"}) == {
        "keywords": "lamp",
        "q": "lamp",
        "brand": "x",
    }
    for params in (("keywords", "brand"), ("q", "brand")):
        with pytest.raises(InputError, match="'brand'"):
            bound(*params)


@pytest.mark.parametrize(
    ("clause", "body"),
    [
        ("sort", {"query": MATCH, "sort": ["price", "_score"]}),
        ("collapse", {"query": MATCH, "collapse": {"inner_hits": {}}}),
        ("hybrid", {"bool": {"must": {"hybrid": {"queries": [MATCH]}}}}),
        ("keywords", {"match_all": {}}),
    ],
)
def test_a_first_pass_that_cannot_be_rescored_names_the_clause(clause, body):
    with pytest.raises(InputError, match=clause):
        FirstPass.from_dict(body)


def test_a_sort_by_score_is_no_sort():
    assert FirstPass.from_dict({"query": MATCH, "sort": [{"_score": "desc"}]}) == FirstPass(MATCH)
