"""`--help`, for every command."""

import re

import pytest
from typer.main import get_command

from ltr_plugin.cli import COMMANDS, GROUPS, TASKS, build_app

TOP = get_command(build_app())


def command_of(words):
    found = TOP
    for word in words.split():
        found = found.commands[word]
    return found


def help_of(words, width):
    command = command_of(words)
    return command.get_help(command.context_class(command, info_name=f"ltr-plugin {words}", terminal_width=width))


@pytest.mark.parametrize("width", [50, 78, 110])
@pytest.mark.parametrize("words", ["", *GROUPS])
def test_a_list_of_commands_has_each_one_with_its_whole_summary(words, width):
    shown = help_of(words, width)
    assert max(map(len, shown.splitlines())) <= width
    for name, command in command_of(words).commands.items():
        summary = command.help.split("\n\n")[0]
        assert " ".join([name, *summary.split()]) in " ".join(shown.split())


def test_the_commands_are_listed_by_task_and_start_with_the_demo(cli):
    shown = cli.text("-h")
    assert re.findall(r"(?m)^(\S.*):$", shown) == list(TASKS)
    assert re.search(r"(?m)^  (\S+)", shown)[1] == "demo"


@pytest.mark.parametrize("words", COMMANDS)
def test_every_option_is_explained_whole_and_without_python_types(words):
    for width in (50, 110):
        shown = " ".join(help_of(words, width).split())
        assert not re.search(r"<\w|\b(None|True|False)\b", shown)
        for each in command_of(words).params:
            assert re.fullmatch(r"(?!Default)[A-Z].*\.", each.help or ""), each.name
            assert each.help in shown and each.help.count("Default") + (each.default not in (None, False)) <= 1


def test_options_stand_in_sections_with_their_defaults(cli):
    sections = dict(re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", cli.text("run", "--help")))
    assert list(sections)[0] == "Options" and list(sections)[-1] == "Connection"
    assert "--url URL" in sections["Connection"] and "[LTR_URL]" in sections["Connection"]
    assert "--judgments FILE" in sections["Options"] and "--span" in sections["Learning from clicks"]
    shown = " ".join(cli.text("train", "--help").split())
    assert "train EXAMPLES --output FILE [OPTIONS]" in shown and "Required." in shown and "Default: ndcg@10." in shown


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("--url=http://ann:secret@host models list", "Put --url and any other options after the command"),
        ("models --json list", "Put --json and any other options after the command"),
        ("search red kettle", "no place for 'kettle'. Write each value after its option, and put quotes"),
        ("promote shop", "Did you mean `models promote`?"),
        ("check", "Did you mean `judgments check` or `features check`?"),
    ],
)
def test_words_in_the_wrong_place_are_told_where_they_belong(cli, words, advice):
    assert advice in cli.error(*words.split())


def test_a_column_that_is_named_the_wrong_way_round_is_put_right(cli, tmp_path):
    (file := tmp_path / "j.csv").write_text("query,article,grade\nlamp,d1,1\n")
    assert "Write --column doc_id=article." in cli.error("judgments", "check", file, "--column", "article=doc_id")
