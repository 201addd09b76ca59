"""The project as a newcomer meets it: its help, its docs, its sample files and its wheel."""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import ltr_plugin
from ltr_plugin.cli import COMMANDS
from ltr_plugin.local import shop

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("words", COMMANDS)
def test_each_command_is_documented_and_takes_json(cli, words):
    assert "--json" in cli.text(*words.split(), "--help")
    assert f"`{words}" in (ROOT / "docs" / "commands.md").read_text()


def test_each_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "library.md").read_text()
    for name in ltr_plugin.__all__:
        assert callable(getattr(ltr_plugin, name))
        assert f"`{name}" in page


def test_the_local_node_is_imported_as_its_page_shows():
    from ltr_plugin import node

    assert not node.status().running


def test_links_between_pages_lead_somewhere():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text()):
            assert (linked := page.parent / (target or page.name)).exists(), f"{page.name} links to {target}"
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
            anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def test_help_imports_no_heavy_library():
    code = "import sys; from ltr_plugin.cli import build_app; build_app(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "polars", "pyarrow", "xgboost", "urllib3"} & set(imported)


@pytest.mark.parametrize("verb", ["doctor", "models", "search"])
def test_a_small_command_imports_no_table_library(verb):
    code = f"import sys, ltr_plugin.api.{verb}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "polars", "pyarrow"} & set(imported)


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = pytest.importorskip("grimp").build_graph("ltr_plugin", cache_dir=None)
    graphlib.TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()


def test_the_sample_files_are_the_generated_shops():
    assert ltr_plugin.read_featureset(ROOT / "featuresets/shop.yaml") == shop.FEATURES
    assert ltr_plugin.FirstPass.read(ROOT / "featuresets/shop-first-pass.json") == shop.FIRST_PASS
    pd.testing.assert_frame_equal(ltr_plugin.read_judgments(ROOT / "judgments/shop-generated.csv"), shop.judgments())


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [("api.index.index_documents", "scipy"), ("api.evaluation.evaluate", "requests"), ("cli.evaluate", "requests")],
)
def test_a_short_command_loads_no_library_that_it_seldom_needs(module, unneeded):
    code = f"import sys, ltr_plugin.{module}; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert unneeded not in imported
