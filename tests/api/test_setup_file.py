"""ranker.yaml: what is written reads back the same, and what is wrong is refused with its line."""

import json
import os
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

import ltr_plugin
from ltr_plugin.api.run.folder import JUDGMENTS, SETUP, open_folder
from ltr_plugin.api.run.setup import RunOptions, draft_setup, requested_setup, warn_of_unused_edits
from ltr_plugin.cli.run import SetupFlags
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.rules import parse_rules
from ltr_plugin.core.setup import Setup
from ltr_plugin.io.setup_file import setup_data, write_setup
from ltr_plugin.judgments import clean_judgments

TITLE = {"match": {"title": "{{keywords}}"}}
LEAST = "name: shop\nindex: products\njudgments: j.csv\n"
TRAPS = ["no", "on", "null", "~", "1e3", "007", "0x1F", "1_000", "12:30", "2026-01-31", "a: b", "# c", "<<", "- x", "*"]
TRAPS += [
    " a ",
    "a\n",
    "a\n\n",
    "\n",
    "a\nb: c",
    " a\n b",
    "a\r\nb",
    "a\xa0b",
    "\u2028",
    "'\"",
    "---",
    "a\n...\n",
    "é猫",
]
texts = st.sampled_from(TRAPS) | st.text(st.characters(codec="utf-8", exclude_characters="{}", max_codepoint=0x1FFFF))
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = texts | numbers | st.integers(-(2**63), 2**63 - 1) | st.none() | st.just(False) | st.lists(texts, max_size=2)
queries = st.builds(lambda field, value: {"bool": {"must": TITLE, "filter": {"term": {field: value}}}}, texts, values)
feature_lists = st.lists(st.tuples(queries, texts), min_size=1, max_size=3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("j.csv").write_text("query,doc_id,grade\nlamp,a,1\n")


def whole(**changes):
    first_pass, featureset = FirstPass.from_dict(TITLE), FeatureSet((Feature("title", TITLE),))
    return replace(
        Setup("shop", "products", Path("j.csv"), first_pass=first_pass, rules=(), featureset=featureset), **changes
    )


def saved(setup, folder="."):
    Path(folder).mkdir(parents=True, exist_ok=True)
    write_setup(setup_data(setup, Path(folder)), file := Path(folder, SETUP))
    return file


def read(file, **flags):
    return requested_setup(file, flags)[0]


def written(text):
    Path(SETUP).write_text(text)
    return SETUP


@st.composite
def setups(draw):
    features = [Feature(f"f{n}", query, note=note) for n, (query, note) in enumerate(draw(feature_lists))]
    defaults = draw(st.dictionaries(texts, values.filter(lambda value: value != "true"), max_size=2))
    rules = [{"name": draw(texts), "pin": draw(st.lists(texts, min_size=1, max_size=2))}, {"bury": draw(queries)}]
    return whole(
        name=draw(texts),
        index=draw(texts),
        columns=draw(st.dictionaries(texts, texts, max_size=2)) or None,
        grades=draw(st.dictionaries(texts, numbers, max_size=2)) or None,
        first_pass=FirstPass.from_dict(draw(queries)),
        rules=draw(st.sampled_from([(), parse_rules(rules)])),
        featureset=FeatureSet(tuple(features), draw(texts.filter(bool)), ("q",), defaults),
        latency_budget=draw(st.sampled_from([None, "1.5x", "20", 20, 0.5])),
        time_budget=draw(st.none() | st.floats(0, 1e9)),
        seed=draw(st.integers(0, 2**31)),
        promote=draw(st.booleans()),
        suggested=draw(st.booleans()),
    )


@given(setups())
@pytest.mark.slow
@settings(max_examples=150)
@example(whole(featureset=FeatureSet(tuple(Feature(f"f{n}", TITLE, note=text) for n, text in enumerate(TRAPS)))))
@example(whole(index="1.0e+999", grades={"most": 1.7976931348623157e308, "least": 5e-324}))
@example(whole(columns=dict(zip(TRAPS, TRAPS, strict=True))))
def test_a_setup_reads_back_the_same_and_is_written_the_same_again(setup):
    text = saved(setup).read_bytes()
    assert read(SETUP) == setup
    assert yaml.safe_load(text) == setup_data(setup, Path())
    assert saved(read(SETUP)).read_bytes() == text


@pytest.mark.parametrize("text", TRAPS)
def test_text_stays_text(text):
    assert read(saved(whole(index=text))).index == text


def test_the_file_the_keywords_and_the_flags_name_the_same_settings():
    names = {each.name for each in fields(Setup)}
    reading = {"queries": Path("j.csv"), "columns": {"doc_id": "Article"}, "grades": {"Exact": 3}, "combine": "max"}
    declared = {"defaults": {"country": "de"}, "optional": ["brand"]}
    in_the_file = {"click_model": "dbn", "actions": {"tap": "click"}, "worth": {"cart": 3}}
    sources = {}, {"judgments": None, "clicks": Path("logs"), **in_the_file}, {"judgments": None, "ubi": True}
    assert {key for each in sources for key in setup_data(whole(**reading, **declared, **each), Path())} == names
    assert names == {*RunOptions.__annotations__, "judgments", "suggested"}
    assert set(vars(SetupFlags()).values()) == {None}
    assert vars(SetupFlags()).keys() == names - {*reading, *declared, *in_the_file, "encoders", "suggested"}


def test_every_key_has_a_comment_and_numpy_numbers_are_plain():
    text = saved(whole(seed=np.int64(3), time_budget=np.float64(2))).read_text()
    lines = text.splitlines()
    assert all(lines[place - 1].startswith("# ") for place, line in enumerate(lines) if line[:1].isalpha())
    assert "seed: 3" in lines and "time_budget: 2.0" in lines


def test_paths_hold_when_the_project_moves(tmp_path, monkeypatch):
    (model := tmp_path / "project/models/mini").mkdir(parents=True)
    judgments = Path("j.csv").rename(tmp_path / "project/j.csv")
    encoders = {"mine": str(model), "theirs": "owner/model"}
    featureset = FeatureSet((Feature("title", TITLE),), encoders=encoders)
    text = saved(whole(judgments=judgments, encoders=encoders, featureset=featureset), "project/runs/a").read_text()
    assert "judgments: ../../j.csv" in text and str(tmp_path) not in text
    moved = Path("project").rename(tmp_path / "moved")
    monkeypatch.chdir(moved / "models")
    setup = read("../runs/a/ranker.yaml")
    assert setup.judgments.samefile(moved / "j.csv")
    assert setup.encoders == setup.featureset.encoders == encoders | {"mine": str(moved / "models/mini")}


def test_paths_hold_through_links(tmp_path):
    (tmp_path / "disk/deep").mkdir(parents=True)
    Path("runs").symlink_to(tmp_path / "disk/deep")
    Path("link.yaml").symlink_to(file := saved(whole(), "runs"))
    assert read(file).judgments.samefile("j.csv") and read("link.yaml").judgments.samefile("j.csv")


def test_a_written_file_may_name_other_files_which_are_then_inputs():
    Path("own").mkdir()
    contents = {"first_pass": TITLE, "featureset": [{"title": TITLE}], "rules": [{"exclude": ["007"]}]}
    for key, content in contents.items():
        Path(f"own/{key}.json").write_text(json.dumps(content))
    config = written(LEAST + "".join(f"{key}: own/{key}.json\n" for key in contents))
    setup, inputs = requested_setup(config, {})
    assert (setup.first_pass.query, setup.featureset.names, len(setup.rules)) == (TITLE, ["title"], 1)
    assert set(inputs) == {Path(SETUP), Path("j.csv"), *Path("own").iterdir()}


def test_options_override_the_file_even_with_their_defaults():
    file = saved(whole(seed=7, promote=False, combine="max", rules=parse_rules([{"exclude": ["a"]}])))
    assert read(file, seed=None) == read(file) and read(file).seed == 7
    assert read(file, seed=0, promote=True, combine="min", rules=[]) == whole(combine="min")


def test_suggested_features_follow_the_options_that_they_came_from():
    file = saved(whole(suggested=True))
    assert read(file, context=True, first_pass=TITLE, index="another").featureset
    assert read(file, context=False).featureset is read(file, first_pass={"term": {"a": "{{q}}"}}).featureset is None
    assert not read(file, featureset=[{"own": TITLE}]).suggested
    assert read(saved(whole()), context=False).featureset


@pytest.mark.parametrize(
    ("more", "line", "words"),
    [
        ("latency_budjet: 2x", 4, "no key `latency_budjet`. Did you mean `latency_budget`?"),
        ("\n# mine\nfirst-pass: a.json", 6, "Did you mean `first_pass`?"),
        ("features: []", 4, "Did you mean `featureset`?"),
        ("zzz: 1", 4, "The keys are: name, index"),
        ("url: http://me:hunter2@search:9200", 4, "no part of a set-up"),
        ("seed: many", 4, '`seed` takes a whole number, not "many"'),
        ("seed: true", 4, "takes a whole number"),
        ("candidates: 1.5", 4, "takes a whole number"),
        ("promote: maybe", 4, "takes true or false"),
        ("learner: 1e3", 4, "Put it in quotes"),
        ("grades: {Exact: high}", 4, "takes numbers"),
        ("name: again", 4, "given twice"),
        ("queries: absent.tsv", 4, "no file absent.tsv. Put it there, or give --queries"),
        ("first_pass: {match_all: {}}", 4, "never uses the query text"),
        ("rules:\n- boost: [a]\n  bye: 2", 6, "'bye' is not a key"),
        ("featureset:\n- name: a\n  query: {match_all: {}}\n- name: b\n  querry: {}", 8, "Did you mean `query`?"),
    ],
)
def test_what_is_wrong_is_refused_with_its_line(cli, more, line, words):
    message = cli.error("run", "--config", written(LEAST + more))
    assert message.startswith(f"ranker.yaml, line {line}: ") and words in message and "hunter2" not in message


def test_what_is_missing_is_named(cli):
    assert "needs --judgments and --name, or --config" in cli.error("run", "--index", "products")
    assert "has no `index`. Add it there, or give --index" in cli.error(
        "run", "--config", written("name: a"), "--judgments", "j.csv"
    )
    assert "must hold settings" in cli.error("run", "--config", written("# nothing\n"))
    assert "Cannot read absent.yaml" in cli.error("run", "--config", "absent.yaml")
    with pytest.raises(InputError, match="A config must be a path"):
        ltr_plugin.run(config={"index": "products"})
    assert read(written(LEAST.replace("j.csv", "gone.csv")), judgments="j.csv").judgments == Path("j.csv")


def leave(setup, inputs=(), judgments=None):
    with open_folder(Path("run"), inputs) as folder:
        draft_setup(setup, judgments, folder)
        return folder.keep()


def test_a_users_file_is_never_replaced_and_gets_a_neighbour_only_if_that_differs():
    file = leave(whole())[SETUP]
    assert leave(whole(seed=1))[SETUP] == file
    file.write_text(mine := file.read_text() + "# my own remark\n")
    assert SETUP not in leave(*requested_setup(file, {}))
    assert read(leave(*requested_setup(file, {"seed": 2}))[SETUP]).seed == 2
    assert leave(whole(seed=3))[SETUP].name == "ranker.new.yaml" and file.read_text() == mine


def test_an_edit_that_a_run_does_not_read_is_pointed_out(caplog):
    def warnings(config):
        caplog.clear()
        setup, inputs = requested_setup(config, {}) if config else (whole(), [])
        with open_folder(Path("run"), inputs) as folder:
            warn_of_unused_edits(setup, folder, config)
        return caplog.text

    files = leave(whole())
    assert not warnings(None) and not warnings(files[SETUP])
    for file in files.values():
        file.write_text(file.read_text().replace("name: title", f"name: {file.stem}"))
    assert "give it as --config" in warnings(None) and "give it as --featureset" in warnings(files[SETUP])


def test_judgments_from_memory_are_saved_beside_the_file():
    columns = {"query_id": "007", "query": "no", "doc_id": ["01", "1"], "relevance": [0.1, 2], "zip": "01234"}
    frame = pd.DataFrame(columns | {"tags": [["a", "b"]] * 2, "date": pd.Timestamp("2026-01-31", tz="UTC")})
    judged = clean_judgments(frame)
    Path("run").mkdir()
    Path("run", JUDGMENTS).write_text("mine")
    setup = read(leave(whole(judgments=frame, columns={"doc_id": "doc_id"}), judgments=judged)[SETUP])
    assert os.fspath(setup.judgments) == "run/judgments.new.parquet" and setup.columns is None
    pd.testing.assert_frame_equal(ltr_plugin.read_judgments(setup.judgments), judged)
