"""The guides' commands, taken from their Markdown and run in order in one folder.

A `sh` block holds commands, and a `text` block straight after it holds lines of their output, which must appear in that
order. A block that calls the LTR plugin runs only on a node that has it.

With LTR_TEST_REFRESH_GUIDES=1, `run` keeps its true defaults, and those lines are rewritten from the real output.
To show another line, type something like it; an empty block gets the whole output.
"""

import difflib
import json
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import ltr_plugin
from ltr_plugin.api.evaluation import compare as comparing
from ltr_plugin.api.evaluation import systems
from ltr_plugin.api.run import choice
from ltr_plugin.api.run import run as running
from ltr_plugin.backends import offered_backends
from ltr_plugin.cli import display
from ltr_plugin.cluster import records
from ltr_plugin.core import probes
from ltr_plugin.local import shop
from ltr_plugin.report import comparison_page
from tests.conftest import Cli

FOLDER = Path(__file__).parents[2] / "docs" / "guides"
# The run from clicks writes to the index, which moves BM25 by chance, so it comes last.
GUIDES = ["first-model", "existing-search", "online-test", "hand-made-models", "routine", "ratings-and-clicks"]
NAMES = ["shop", "storefront", "rated", "clicked", "trial", "legacy"]
REFRESH = bool(os.environ.get("LTR_TEST_REFRESH_GUIDES"))
BLOCKS = re.compile(r"```sh\n(?P<commands>[^`]*)```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.DOTALL | re.MULTILINE)
GAP = "..."
# With no say for times, every machine gets the same models.
SMALL_RUN = ["--time-budget", 0, "--latency-budget", "none", "--candidates", 40]
# What differs from run to run: a hit and its title, the back end, numbers, search time, and tables' widths.
CHANCE = [
    (r"p\d{4}(-[a-z]+)?( +[A-Z].*)?", "HIT"),
    (r"\b(script|plugin)\b", "BACKEND"),
    (r"([<=] ?)?[-+]?\d[\d,]*(\.\d+)?(e[-+]\d+)?", "N"),
    (r"(adds|saves) [^:]* search time: .*", "TIME"),
    (r"─+", "─"),
    (r"\s+", " "),
]


def masked(line):
    for pattern, mask in CHANCE:
        line = re.sub(pattern, mask, line)
    return line.strip()


def output_of(commands, url):
    """The suite's node and folder stand in for the reader's. Other programs than ours run in a shell."""
    output = ""
    for command in commands.replace("\\\n", "").splitlines():
        program, *words = shlex.split(command)
        if program in ("mkdir", "export") or words[0] == "node":
            continue
        if program == "ltr-plugin":
            quicker = SMALL_RUN if words[0] == "run" and not REFRESH else []
            result = Cli({"LTR_URL": url})(*words, *quicker)
            assert result.exit_code == 0, f"{command}\n{result.output}"
            output += result.stderr + result.stdout
        else:
            output += subprocess.check_output(command, shell=True, env=os.environ | {"LTR_URL": url}, text=True)
    return [line.rstrip() for line in output.strip().splitlines()]


def places_of(shown, real):
    """Where each shown line is in the real output, or None. A refresh makes do with the most similar line."""
    masks, places = [masked(line) for line in real], [-1]
    for line in (masked(line) for line in shown if line.strip() not in ("", GAP)):
        start = places[-1] + 1
        found = difflib.get_close_matches(line, masks[start:], 1, 0.5 if REFRESH else 1)
        if not found:
            return None
        places.append(masks.index(found[0], start))
    return places[1:]


def excerpt(real, places):
    """These lines, with a gap wherever others are left out."""
    lines, start = [], 0
    for place in [*places, len(real)]:
        between = real[start:place]
        lines += ([GAP] if any(between) else between) + real[place : place + 1]
        start = place + 1
    return "".join(f"{line}\n" for line in lines)


def clear(engine):
    with suppress(ltr_plugin.LtrError):
        ltr_plugin.stop_experiment("trial", cluster=engine)
    for name in {each.version.name for each in ltr_plugin.list_models(cluster=engine)}.intersection(NAMES):
        ltr_plugin.delete_model(name, everything=True, cluster=engine)
    for name in NAMES:  # a deleted version's record would keep its number from being used again
        for record in records.named(engine, name):
            records.delete(engine, f"{name}@v{record['number']}")
    for index in engine.request("GET", "/products", absent=(404,)) or ():
        engine.request("DELETE", f"/{index}")
    if "plugin" in offered_backends(engine):
        engine.request("DELETE", "/_ltr/_model/old-model", absent=(404,))


@pytest.fixture
def reader(engine, tmp_path, monkeypatch, request):
    """An empty folder and, unless this is a refresh, cheaper runs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(display, "_LINE_EVERY_SECONDS", 3600)
    if not REFRESH:
        request.getfixturevalue("few_rounds")
        monkeypatch.setattr(running, "suggest_features", lambda *_, **__: shop.FEATURES)
        monkeypatch.setattr(comparison_page, "write_report", lambda path, *_, **__: Path(path).touch())
        monkeypatch.setattr(probes, "PROBE_QUERIES", 5)
        monkeypatch.setattr(systems, "_WARM_UP_QUERIES", 1)
        monkeypatch.setattr(comparing, "TIMED_QUERIES", 3)
        measure = choice.measure_costs
        monkeypatch.setattr(choice, "measure_costs", lambda *arguments: measure(*arguments[:-1], 0))
    clear(engine)
    yield
    clear(engine)


def test_the_guides_commands_print_what_they_show(url, engine, reader):
    untrue = []

    def followed(block):
        if "/_ltr/" in block["commands"] and "plugin" not in offered_backends(engine):
            return block[0]
        real = output_of(block["commands"], url)
        if block["shown"] is None:
            return block[0]
        if (places := places_of(block["shown"].splitlines(), real)) is None:
            untrue.append("\n".join([block[0], "The real output is:", *real]))
            return block[0]
        return f"```sh\n{block['commands']}```\n\n```text\n{excerpt(real, places or range(len(real)))}```\n"

    assert {page.stem for page in FOLDER.glob("*.md")} == set(GUIDES)
    for page in (FOLDER / f"{guide}.md" for guide in GUIDES):
        text = BLOCKS.sub(followed, page.read_text(encoding="utf-8"))
        if REFRESH:
            page.write_text(text, encoding="utf-8")
    assert not untrue, "\n\n".join(untrue)
    shown = (FOLDER / "existing-search.md").read_text(encoding="utf-8").split("```json")[1].split("```")[0]
    assert json.loads(shown) == json.loads(Path("request.json").read_text())
