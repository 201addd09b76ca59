"""Position bias from the swaps that a log marks. The clicks are generated."""

import json

import numpy as np
import pandas as pd
import pytest

import ltr_plugin
from benchmarks.generated_clicks import generate_log, generated_candidates, known_bias
from ltr_plugin.clicks.position_bias import position_bias
from ltr_plugin.clicks.reading import read_clicks
from ltr_plugin.core.errors import InputError

TRUTH = known_bias(0.3)


@pytest.fixture(scope="module")
def log():
    return generate_log(generated_candidates(50), 20_000, noise=0, severity=0.3, swap=0.5)


def holds_the_truth(bias):
    return (np.abs(np.log(bias.examination / TRUTH)) <= 3 * bias.error).all() and bias.error.max() < 0.08


def test_swaps_measure_the_bias_though_no_query_comes_twice(log):
    once = log.assign(query=log["search_id"])
    assumed, measured = (position_bias(read_clicks(each)) for each in (once.drop(columns="swap"), once))
    assert not assumed.separable and assumed.examination[-1] < 0.85 * TRUTH[-1]
    assert measured.measured.all() and holds_the_truth(measured)


def test_swaps_overrule_moves_that_were_not_by_chance(log):
    # A document on offer is put first and clicked more.
    ranks, clicked = [1, 10] * 20_000, [1, 0, 1, 0, 1, 0, 1, 0, 1, 1] * 4000
    offers = pd.DataFrame({"search_id": -np.arange(1, 40_001), "query": "offer", "doc_id": "d", "rank": ranks})
    both = pd.concat([log, offers.assign(clicked=clicked)])
    assert position_bias(read_clicks(both.drop(columns="swap"))).examination[-1] < 0.6 * TRUTH[-1]
    assert holds_the_truth(position_bias(read_clicks(both)))


def test_ubi_gives_what_a_table_gives(log, cli, tmp_path):
    few, records = log[log["search_id"] < 300], []
    for search, page in few.groupby("search_id"):
        attributes, hits = {"swap": str(page["swap"].iloc[0])}, page["doc_id"].tolist()
        query = {"user_query": page["query"].iloc[0], "query_attributes": attributes, "query_response_hit_ids": hits}
        records.append({"query_id": search, **query})
        for doc_id in page["doc_id"][page["clicked"] > 0]:
            clicked = {"object": {"object_id": doc_id}}
            records.append({"query_id": search, "action_name": "click", "event_attributes": clicked})
    (tmp_path / "ubi.jsonl").write_text("\n".join(map(json.dumps, records)))
    found = cli.json("judgments", "from-clicks", tmp_path / "ubi.jsonl", "--output", tmp_path / "out.csv")
    flat = ltr_plugin.judgments_from_clicks(few.rename(columns={"swap": "mine"}), columns={"swap": "mine"})
    assert found["swapped_searches"] == flat.bias.swapped == few["search_id"][few["swap"] > 0].nunique()
    assert [row["examination"] for row in found["position_bias"]] == pytest.approx(flat.bias.examination)


@pytest.mark.parametrize(("values", "message"), [((0, 1, 1), "never 2"), (("no", "yes", "yes"), "the value 'no'")])
def test_a_flag_in_place_of_the_pattern_is_refused(log, values, message):
    few = log[log["search_id"] < 400]
    with pytest.raises(InputError, match=message):
        ltr_plugin.judgments_from_clicks(few.assign(swap=np.take(values, few["swap"])))
