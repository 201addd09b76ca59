"""Help for the user: `--help` with commands by task and options in sections, and advice on misplaced words.

An option's `rich_help_panel` names its section. Its default, its variable, and whether it is required or can be
repeated are added to its text here. Typer's classes for parameters move between its releases, hence `Any`.
"""

import inspect
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from typer.core import TyperCommand, TyperGroup

CONNECTION = "Connection"
_ARGUMENTS, _OWN = "Arguments", "Options"
_VALUE_NAMES = {Path: "FILE", int: "N", float: "NUMBER"}
_WIDEST_TERM = 24

Row = tuple[str, str]


class Command(TyperCommand):
    allow_extra_args = True  # so as to refuse them with advice

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            advice = "Write each value after its option, and put quotes around one that has spaces or a *."
            ctx.fail(f"This command has no place for '{' '.join(extra)}'. {advice}")
        return extra

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [self._term(each, short=True) for each in self.params if each.required and not _is_argument(each)]
        arguments = [
            self._term(each) if each.required else f"[{self._term(each)}]" for each in filter(_is_argument, self.params)
        ]
        return [*arguments, *needed, "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Row]] = {_ARGUMENTS: [], _OWN: []}
        for each in sorted(self.params, key=lambda each: not each.required or _is_argument(each)):
            section = _ARGUMENTS if _is_argument(each) else getattr(each, "rich_help_panel", None) or _OWN
            sections.setdefault(section, []).append(
                (self._term(each), _description(each, self._declared(each)[1].help))
            )
        sections[CONNECTION] = sections.pop(CONNECTION, [])
        _write(self, ctx, formatter, sections)

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        usage = " ".join(["Usage:", ctx.command_path, *self.collect_usage_pieces(ctx)])
        formatter.write("\n".join(_wrap(usage, formatter.width, "", " " * len("Usage: "))) + "\n")

    def _term(self, parameter: Any, short: bool = False) -> str:
        if _is_argument(parameter):
            return str(parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs != 1)
        flags = parameter.opts[0] if short else ", ".join([*parameter.opts, *parameter.secondary_opts])
        if parameter.is_flag:
            return str(flags)
        by_type = (_VALUE_NAMES[kind] for kind in _types_in(self._declared(parameter)[0]) if kind in _VALUE_NAMES)
        return f"{flags} {parameter.metavar or next(by_type, 'NAME')}"

    def _declared(self, parameter: Any) -> tuple[Any, ...]:
        """Its type and its declaration. An old Typer with a new Click loses an argument's help on the way."""
        assert self.callback
        return get_args(inspect.signature(self.callback).parameters[parameter.name].annotation)


class Group(TyperGroup):
    def tasks(self) -> Mapping[str, Iterable[str]]:
        """The commands under each heading."""
        return {"Commands": self.commands}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """It explains an option before the command, and a command without its group."""
        first = "".join(args[:1])
        if first.startswith("-") and first not in ("--", *ctx.help_option_names) and self.commands.keys() & args:
            ctx.fail(f"Put {first.partition('=')[0]} and any other options after the command, at the end of the line.")
        groups = [name for name, each in self.commands.items() if first in getattr(each, "commands", ())]
        if groups and first not in self.commands:
            ctx.fail(f"No such command '{first}'. Did you mean {' or '.join(f'`{name} {first}`' for name in groups)}?")
        return super().parse_args(ctx, args)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        summaries = {name: (each.help or "").split("\n\n")[0] for name, each in self.commands.items()}
        tasks = {task: [(n, summaries[n]) for n in names if n in summaries] for task, names in self.tasks().items()}
        _write(self, ctx, formatter, tasks)
        closing = f"`{ctx.command_path} COMMAND --help` describes a command and its options."
        formatter.write("\n".join(["", *_wrap(closing, formatter.width)]))


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _types_in(annotation: object) -> Iterator[object]:
    yield annotation
    for part in get_args(annotation):
        yield from _types_in(part)


def _description(parameter: Any, text: str) -> str:
    default = parameter.default
    if isinstance(default, bool):
        default = ("on" if default else "off") if parameter.secondary_opts else None
    elif isinstance(default, int | float):
        default = f"{default:g}"
    notes = {
        "Required.": parameter.required and not _is_argument(parameter),
        "Can be repeated.": parameter.multiple and not _is_argument(parameter),
        f"Default: {default}.": isinstance(default, str | Path) and default != "",
        f"[{parameter.envvar}]": parameter.envvar,
    }
    return " ".join([text, *(note for note, applies in notes.items() if applies)])


def _wrap(text: str, width: int, first: str = "", rest: str = "") -> list[str]:
    """A flag or a path is never split, so that it can be copied."""
    return textwrap.wrap(
        text, width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
    )


def _write(command: Any, ctx: Any, formatter: Any, sections: Mapping[str, Sequence[Row]]) -> None:
    """An indented paragraph of the description is an example, and stays as it is."""
    command.format_usage(ctx, formatter)
    lines, width = [], formatter.width
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        lines += ["", *([paragraph] if paragraph.startswith(" ") else _wrap(paragraph, width))]
    terms = [len(term) for rows in sections.values() for term, _ in rows]
    margin = " " * (max((each for each in terms if each <= min(_WIDEST_TERM, width // 3)), default=0) + 4)
    for heading, rows in sections.items():
        lines += ["", f"{heading}:"] if rows else []
        for term, text in rows:
            fits = len(start := f"  {term}  ") <= len(margin)
            lines += [] if fits else [start.rstrip()]
            lines += _wrap(text, width, start.ljust(len(margin)) if fits else margin, margin)
    formatter.write("\n".join(lines) + "\n")
