"""A request in any of its forms is one first pass, which renders as the user's own text does."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ltr_plugin.core import mustache, template_tree
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.query.request import Request
from ltr_plugin.query.template import search_template

MATCH = '{"match": {"title": "{{keywords}}"}}'
QUERY = '{"bool":{"must":' + MATCH + ',"filter":[{{#city}}{"term":{"city":"{{city}}"}}{{/city}}]}}'
BODY = '{"query":' + QUERY + "}"
NAMES = st.sampled_from("abc")


def in_section(name, sigil, text):
    return f" {{{{{sigil}{name}}}}}{text}{{{{/{name}}}}} "


@st.composite
def containers(draw, inner):
    """A list or an object with one fixed entry, and sections around the entries before and after it."""
    is_object, values = draw(st.booleans()), draw(st.lists(inner, min_size=1, max_size=4))
    entries = [f'"k{place}" : {value}' if is_object else value for place, value in enumerate(values)]
    fixed = draw(st.integers(0, len(entries) - 1))
    for place in set(range(len(entries))) - {fixed}:
        entry = f"{entries[place]} ," if place < fixed else f",\n{entries[place]}"
        entries[place] = in_section(draw(NAMES), draw(st.sampled_from("#^")), entry) if draw(st.booleans()) else entry
    return ("{ %s }" if is_object else "[%s]") % "".join(entries)


LEAVES = ["1.5", "null", "true", '"a,b:{"', r'"\"{{a}}\\"', "{{n}}", "-{{n}}0", "{{a}}{{^a}}3{{/a}}", "[]", "{ }"]
TEMPLATES = st.recursive(
    st.sampled_from([*LEAVES, "{{#toJson}}list{{/toJson}}", "[{{#join}}list{{/join}}]"]),
    lambda inner: (
        containers(inner)
        | st.builds(lambda name, on, off: in_section(name, "#", on) + in_section(name, "^", off), NAMES, inner, inner)
    ),
    max_leaves=12,
)


@given(TEMPLATES, st.sets(NAMES))
def test_a_parsed_template_renders_as_its_text_and_parses_again_to_itself(text, present):
    values = {"n": 4, "list": [1, 2], **dict.fromkeys(present, 8)}
    tree = template_tree.parse(text, "It")
    assert mustache.filled(tree, values) == json.loads(mustache.compile_text(text)(values))
    assert template_tree.parse(mustache.value_text(tree), "It") == tree


@given(st.lists(st.sampled_from([*'{}[],:"', '"query"', "{{#a}}", "{{/a}}", "{{a}}", "1", MATCH, QUERY]), max_size=12))
def test_any_text_is_a_first_pass_or_a_clear_error(tokens):
    try:
        first_pass = FirstPass.from_dict("".join(tokens))
    except InputError as error:
        assert "The first pass" in str(error)
    else:
        assert FirstPass.from_dict(first_pass.to_dict()) == first_pass


@pytest.mark.parametrize(
    "form",
    [
        QUERY,
        "{{! ours }} /* since May */" + BODY,
        {"query": QUERY},
        {"source": BODY, "params": {"city": "an example"}},
        {"script": {"lang": "mustache", "source": BODY}},
        {"_id": "jobs", "found": True, "script": {"lang": "mustache", "source": BODY}},
        {
            "name": "baseline",
            "index": "jobs",
            "searchPipeline": "",
            "query": BODY.replace("{{keywords}}", "%SearchText%"),
        },
        {"hits": {"hits": [{"_source": {"id": "7", "name": "baseline", "index": "jobs", "query": BODY}}]}},
    ],
)
def test_every_form_is_the_same_first_pass(form, tmp_path):
    (file := tmp_path / "request").write_text(form if isinstance(form, str) else json.dumps(form))
    first_pass = FirstPass.read(file)
    assert first_pass == FirstPass.from_dict(BODY) == FirstPass.from_dict(first_pass.to_dict())
    assert first_pass.inputs().optional == {"city"}


def test_a_mustache_file_may_be_utf_16(tmp_path):
    (file := tmp_path / "request").write_text(BODY, encoding="utf-16")
    assert FirstPass.read(file) == FirstPass.from_dict(BODY)


def sent(request, **params):
    first_pass = FirstPass.from_dict(request)
    return json.loads(mustache.render(search_template(Request.of(first_pass), first_pass.inputs()), params))


def test_the_applications_own_names_and_page_size_keep_working():
    request = '{"from": {{offset}}, "size": {{n}}{{^n}}24{{/n}}, "query": {"match": {"title": "{{q}}"}}}'
    for params, expected in [
        ({"q": "a"}, ("a", 0, 24)),
        ({"q": "a", "offset": 5, "n": 3}, ("a", 5, 3)),
        ({"keywords": "false", "from": 2, "size": 0}, ("false", 2, 0)),
    ]:
        body = sent(request, **params)
        assert (body["query"]["bool"]["must"]["match"]["title"], int(body["from"]), int(body["size"])) == expected


def test_a_default_opens_its_section():
    request = {"source": BODY, "defaults": {"city": "Oslo"}}
    assert '"Oslo"' in json.dumps(sent(request, keywords="a"))
    assert '"Oslo"' not in json.dumps(sent(request, keywords="a", city="Rome"))


def test_text_stays_text_among_sections():
    request = BODY.replace(MATCH, '{"query_string": {"query": "{{keywords}}", "default_field": "title"}}')
    assert "query_string" not in json.dumps(sent(request, keywords="a:b"))


def test_what_only_adds_to_a_reply_is_left_out_of_logging():
    join = '{"nested": {"path": "p", {{#hits}}"inner_hits": {},{{/hits}} "query": ' + MATCH + ', "_name": "n"}}'
    body = json.loads(Request.top_hits(FirstPass.from_dict(join)).render({"keywords": "a", "hits": True}, 1))
    assert body["query"] == {"nested": {"path": "p", "query": {"match": {"title": "a"}}}}


@pytest.mark.parametrize("other", ["country", "query"])
def test_no_other_parameter_is_taken_for_the_text_beside_keywords(other):
    clause = {"term": {"country": mustache.tag(other)}}
    first_pass = FirstPass.from_dict({"bool": {"must": json.loads(MATCH), "filter": clause}})
    assert first_pass.bind(FeatureSet((Feature("local", clause),)), []).text_params == ()


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ('{"query": {{#a}}\n  {"match": {"a" "{{a}}"}}{{/a}}}', "line 2, column 13: this object is not valid JSON"),
        (BODY.replace("{{/city}}", ""), "never closes its section 'city'"),
        (BODY.replace("{{city}}", "{{{city}}}"), "raw, partial or url tag"),
        ('{"query_string": {"query": "{{keywords}}" {{#a}}, "boost": 2{{/a}} }}', "read as operators"),
        ('{ {{#a}}"collapse": {"field": "f"},{{/a}} "query": ' + MATCH + "}", "`collapse` only in a section"),
        ('{"from": {{page}}0, "query": ' + MATCH + "}", "works out `from`"),
        ({"name": "b", "index": "i", "query": BODY, "searchPipeline": "p"}, "search_pipeline"),
        ({"script": {"lang": "painless", "source": "1"}}, "not a search template"),
        ({"source": BODY, "optional": ["town"]}, "no parameter 'town'. It has: keywords, city"),
        ({"match": {"a": {"query": "{{keywords}}", "operator": "{{op}}"}}, "optional": ["op"]}, "Give it a default"),
    ],
)
def test_a_faulty_request_is_refused_with_its_cause(request_, message):
    with pytest.raises(InputError, match=message):
        FirstPass.from_dict(request_)
