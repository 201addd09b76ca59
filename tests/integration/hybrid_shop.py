"""Generated lamps for hybrid first passes: many match the word, and a few that do not lie nearest the query."""

import math

import ltr_plugin
from tests.integration.building import features, hand_made, ids, judged, number, served, steps

EAST = [1.0, 0.0]
VECTOR = "{{#toJson}}query_vector{{/toJson}}"
WORDS = {"match": {"title": "{{keywords}}"}}
WINDOW = 8


def _lamp(title, angle, colour, stars):
    return {"title": title, "v": [math.cos(angle), math.sin(angle)], "colour": colour, "stars": stars}


DOCUMENTS = {
    **{f"lamp{n}": _lamp("lamp" + " shade" * n, 2 + n / 50, "white", 1) for n in range(20)},
    **{f"near{n}": _lamp("light", n / 10, "white", 5 - n % 2) for n in range(6)},
    **{f"red{n}": _lamp("light", 1 + n / 10, "red", 2 + n) for n in range(2)},
    **{f"desk{n}": _lamp("desk", 3, "white", 1) for n in range(100)},
}


def properties(vector):
    return {"title": {"type": "text"}, "colour": {"type": "keyword"}, "stars": {"type": "integer"}, "v": vector}


def upload_by_stars(cluster, index, name, first_pass):
    """A model that counts stars, on a window that the matches of the word would fill by themselves."""
    judgments = judged("lamp", "near0", "lamp0", query_vector=str(EAST))
    examples = {"first_pass": first_pass, "window": WINDOW, "candidates": WINDOW}
    model = hand_made(cluster, index, features(stars=number("stars")), judgments, *steps(0, [2, 3, 4, 5]), **examples)
    ltr_plugin.upload(model, name, cluster=cluster)


def check_served(cluster, index, name):
    """Words and neighbours share the window, scores are the model's, and a filter finds its own neighbours."""
    hits = served(cluster, index, name, "lamp", size=WINDOW, query_vector=EAST)
    assert set(ids(hits)) == {f"{kind}{n}" for kind in ("near", "lamp") for n in range(4)}, hits
    assert [round(score - hits[-1][1], 2) for _, score in hits] == [4, 4, 3, 3, 0, 0, 0, 0]
    red = {"term": {"colour": "red"}}
    for given in ({"filter": [red]}, {"filter": red}):
        assert ids(served(cluster, index, name, "lamp", query_vector=EAST, **given)) == ["red1", "red0"]
