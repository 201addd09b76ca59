"""The command line: parse, call the library once, print. A command imports its work only when run."""

import atexit
import gc
import importlib
import sys
from collections.abc import Iterable, Mapping

import typer

from ltr_plugin.cli.command import command
from ltr_plugin.cli.help import Command, Group
from ltr_plugin.cli.signals import Stopped, exit_code, stop_on_signals
from ltr_plugin.cli.usage import RedactingGroup

# Each command's words, and its function as module:name. A group's help lists its commands in this order.
COMMANDS = {
    "demo": "demo:demo",
    "run": "run:run",
    "index": "index:index",
    "log-features": "log_features:log_features",
    "train": "train:train",
    "upload": "upload:upload",
    "train-upload": "upload:train_upload",
    "search": "search:search",
    "serve": "serve:serve",
    "evaluate": "evaluate:evaluate",
    "compare": "compare:compare",
    "compare-learners": "learners:compare_learners",
    "import-model": "import_model:import_model",
    "doctor": "doctor:doctor",
    "node start": "node:start",
    "node status": "node:status",
    "node stop": "node:stop",
    "simulate shop": "simulate:shop",
    "simulate ratings": "simulate:ratings",
    "simulate clicks": "simulate:clicks",
    "judgments check": "judgments:check",
    "judgments from-clicks": "clicks:judgments",
    "judgments from-model": "from_model:from_model",
    "judgments pool": "pool:pool",
    "judgments merge": "pool:merge",
    "judgments convert": "judgments:convert",
    "features suggest": "features:suggest",
    "features check": "features:check",
    "features pull": "features:pull",
    "features from-clicks": "clicks:features",
    "features restore": "features:restore",
    "features remove": "features:remove",
    "models list": "models:list_models",
    "models promote": "models:promote",
    "models rollback": "models:rollback",
    "models verify": "models:verify",
    "models export": "models:export",
    "models copy": "routine:copy",
    "models delete": "models:delete",
    "models purge": "routine:purge",
    "experiment start": "experiment:start",
    "experiment report": "experiment_report:report",
    "experiment stop": "experiment:stop",
    "experiment list": "experiment:list_experiments",
}
GROUPS = {
    "node": "Start and stop a local OpenSearch node.",
    "simulate": "Generate a shop, its ratings and its clicks, to practise on.",
    "judgments": "Check and convert judgments, or make them from clicks, ratings or a language model.",
    "features": "Suggest, check and fetch feature sets, and keep up the data that they read.",
    "models": "List, promote, roll back, verify, export, copy and delete a model's versions.",
    "experiment": "Try a version on real traffic, by an A/B test or by interleaving.",
}
# The headings of `--help`, in the order in which a newcomer needs them.
TASKS = {
    "Try it out": ("demo", "node", "simulate"),
    "Make a model": ("doctor", "index", "judgments", "run"),
    "See how it ranks": ("search", "evaluate", "compare"),
    "Use it in production": ("models", "experiment", "serve"),
    "Take the steps of `run` one at a time": ("features", "log-features", "train", "upload", "train-upload"),
    "Use other learners and models": ("compare-learners", "import-model"),
}
_WIDEST_HELP = 110
_OBJECTS_A_COLLECTION = 100_000


class _Top(RedactingGroup):
    def tasks(self) -> Mapping[str, Iterable[str]]:
        return TASKS


def build_app(first_word: str = "") -> typer.Typer:
    """Given a command's or a group's name, the others are left out, which saves a tenth of a second."""
    app = typer.Typer(
        cls=_Top,
        help="Learning to rank on OpenSearch and Elasticsearch. Start with `ltr-plugin demo`, and then use "
        "`ltr-plugin run` on your own index.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": _WIDEST_HELP},
    )
    groups = {name: typer.Typer(cls=Group, help=text, no_args_is_help=True) for name, text in GROUPS.items()}
    named = {words: target for words, target in COMMANDS.items() if words.split()[0] == first_word}
    for words, target in (named or COMMANDS).items():
        group, _, name = words.rpartition(" ")
        module, function = target.split(":")
        action = getattr(importlib.import_module(f"{__name__}.{module}"), function)
        groups.get(group, app).command(name, cls=Command)(command(action))
    for name, group_app in groups.items():
        app.add_typer(group_app, name=name)
    return app


def main() -> None:
    # Collecting the objects that imports make, at the start and at the end, takes a third of a short command's time.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    stop_on_signals()
    try:
        build_app("".join(sys.argv[1:2]))(prog_name="ltr-plugin")
    except Stopped as stopped:
        sys.exit(exit_code(stopped))
