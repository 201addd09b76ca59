"""Pairs that people and a model both rated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import ltr_plugin
from ltr_plugin.core.agreement import agreement_of
from ltr_plugin.core.frames import model_labellers, parameter_columns
from ltr_plugin.judgments.repeats import latest_ratings
from ltr_plugin.judgments.writing import TABLE_FORMATS

PEOPLE = pd.DataFrame({"query_id": "1", "query": "lamp", "doc_id": ["a", "b"], "relevance": [3.0, 0.0]})
MODEL = PEOPLE.assign(doc_id=["b", "c"], relevance=[2.0, 1.0], labelled_by="model:m")
BOTH = {"a": [3, "", "", ""], "b": [0, "", 2, "model:m"], "c": [1, "model:m", "", ""]}


def grades(judgments):
    cells = judgments.set_index("doc_id")[["relevance", "labelled_by", "model_relevance", "model_labelled_by"]]
    return cells.astype(object).fillna("").T.to_dict("list")


@pytest.mark.parametrize("form", TABLE_FORMATS)
def test_both_grades_survive_reading_and_writing(form, tmp_path):
    ltr_plugin.convert_judgments(pd.concat([MODEL, PEOPLE]), path := tmp_path / f"both.{form}")
    read = ltr_plugin.read_judgments(path)
    assert grades(read) == BOTH
    assert parameter_columns(read) == [] and read.attrs["dropped"] == {}


def test_a_model_never_replaces_people_and_the_last_of_each_holds():
    def merged(*frames):
        return latest_ratings(pd.concat(frames, ignore_index=True))

    assert grades(merged(PEOPLE, MODEL)) == grades(merged(MODEL, PEOPLE)) == BOTH
    assert grades(merged(merged(PEOPLE, MODEL), PEOPLE.assign(relevance=1.0)))["b"] == [1, "", 2, "model:m"]
    later = MODEL.assign(relevance=3.0, labelled_by="model:n")
    assert grades(merged(merged(PEOPLE, MODEL), later)) == BOTH | {
        "b": [0, "", 3, "model:n"],
        "c": [3, "model:n", "", ""],
    }
    assert merged(PEOPLE, PEOPLE).columns.tolist() == PEOPLE.columns.tolist()


def test_a_models_column_counts_where_people_left_a_blank(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("query,doc_id,grade,llm\nlamp,a,3,2\nlamp,b,,1\nlamp,c,,\n")
    read = ltr_plugin.read_judgments(path, columns={"model_relevance": "llm"})
    assert grades(read) == {"a": [3, "", 2, "model:unnamed"], "b": [1, "model:unnamed", "", ""]}
    assert model_labellers(read) == ["unnamed"]
    assert grades(ltr_plugin.convert_judgments(read, tmp_path / "out.csv", scale=10))["a"][::2] == [30, 20]


@pytest.mark.parametrize("seed", range(5))
def test_kappas_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    people = random.integers(4, size=200)
    model = np.clip(people + random.integers(-1, 3, size=200), 0, 3)
    rows = pd.DataFrame({"query": "q", "doc_id": range(200), "relevance": people, "model_relevance": model})
    found = ltr_plugin.check_judgments(rows).agreement
    assert found.kappa == pytest.approx(cohen_kappa_score(people, model))
    assert found.weighted_kappa == pytest.approx(cohen_kappa_score(people, model, weights="quadratic"))
    assert (found.pairs, found.exact, found.bias) == (200, (people == model).mean(), (model - people).mean())


def test_kappa_is_undefined_for_one_grade_throughout():
    found = agreement_of(PEOPLE.assign(relevance=1.0, model_relevance=1.0))
    assert (found.exact, found.kappa, found.weighted_kappa) == (1, None, None) and "kappa" not in found.text
    assert agreement_of(PEOPLE) is None
