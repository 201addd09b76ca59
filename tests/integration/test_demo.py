"""The demo, from a built wheel and outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ltr_plugin
from ltr_plugin.core.errors import InputError

ROOT = Path(__file__).parents[2]
# The guides' test runs the main job on this shop, so a small run is enough here.
SMALL_DEMO = """
from functools import partial
from ltr_plugin import cli
from ltr_plugin.api import demo
assert cli.__file__.startswith({site!r})
demo.judgments_of = partial(demo.judgments_of, queries=80)
demo.run = partial(demo.run, featureset=demo.shop.FEATURES, candidates=40, time_budget=0)
cli.main()
"""


def remove_demo_index(engine):
    for index in engine.request("GET", "/ltr-demo", absent=(404,)) or ():
        engine.request("DELETE", f"/{index}")


def test_the_demo_runs_from_a_wheel(url, engine, tmp_path):
    subprocess.run([shutil.which("uv"), "build", "--wheel", "--quiet", "--out-dir", tmp_path, ROOT], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), site := tmp_path / "site", "zip")
    command = [sys.executable, "-c", SMALL_DEMO.format(site=str(site)), "demo", "--url", url]
    shown = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    assert shown.returncode == 0, shown.stderr
    for words in ("The shop is generated", "is better than first-pass", "A typical held-out query", "ltr-plugin run"):
        assert words in shown.stdout

    folder = tmp_path / "ltr-demo"
    assert json.loads((folder / "featuresets/shop-first-pass.json").read_text())
    assert "ndcg@10 of the collapsed list" in shown.stdout
    request = (ROOT / "README.md").read_text().split("```json")[1].split("```")[0]
    assert json.loads((folder / "request.json").read_text()) == json.loads(request)
    page = ltr_plugin.search("red kettle", model="ltr-demo", params={"brands": ["Halvo"]}, cluster=engine)
    assert {hit.source["brand"] for hit in page} == {"Halvo"} and len({hit.source["product"] for hit in page}) == 10
    assert len(page.reply["aggregations"]["brands"]["buckets"]) > 1
    assert "better than" in (folder / "run/report.html").read_text()
    live = ltr_plugin.evaluate(folder / "run/held-out.csv", index="ltr-demo", model="ltr-demo", cluster=engine)
    assert f"from {live.first_pass['ndcg@10']:.4f} to {live.metrics['ndcg@10']:.4f}" in shown.stdout
    ltr_plugin.delete_model("ltr-demo", everything=True, cluster=engine)
    remove_demo_index(engine)


def test_the_demo_replaces_no_index_but_its_own(engine, tmp_path):
    remove_demo_index(engine)
    engine.request("PUT", "/ltr-demo")
    with pytest.raises(InputError, match="did not make"):
        ltr_plugin.demo(tmp_path, cluster=engine)
    remove_demo_index(engine)
