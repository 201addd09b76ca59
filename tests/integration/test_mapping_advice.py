"""What `features check --costs` says of a mapping. The engine is timed, and known times take the place of its own."""

import json
import re
from dataclasses import replace

import pytest

from ltr_plugin.cluster import indices
from ltr_plugin.features import mapping_advice
from ltr_plugin.features.costs import measure_costs
from tests.integration.odd_shop import script


@pytest.mark.backends("script", "plugin")
def test_costs_tell_what_a_keyword_would_save(live_cli, cluster, make_index, tmp_path, monkeypatch):
    properties = {"title": {"type": "text"}, "maker": {"type": "text", "fields": {"raw": {"type": "keyword"}}}}
    index = make_index({"1": {"title": "lamp", "maker": "Acme"}}, properties)
    features = {name: script(f"params._source.{name}.length()") for name in properties} | {
        "bm25": {"match": {"title": "{{keywords}}"}}
    }
    (file := tmp_path / "features.json").write_text(json.dumps({"features": features}))

    def with_slow_source(*arguments):
        return replace(measure_costs(*arguments), first_pass_ms=1, feature_ms={"now": 5, "then": 0.5})

    monkeypatch.setattr(mapping_advice, "measure_costs", with_slow_source)
    before = indices.describe(cluster, index).members
    result = live_cli("features", "check", file, "--index", index, "--query", "lamp", "--costs")
    assert re.findall(r"The feature '(\w+)' would be (\S+) ms a search quicker if '(\w+)'", result.stdout) == [
        ("title", "4.50", "title")
    ]
    assert indices.describe(cluster, index).members == before
