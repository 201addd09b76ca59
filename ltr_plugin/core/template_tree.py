"""Mustache text as a JSON value, so that what reads and rewrites queries need not know how they were written.

Whatever is JSON in the text is JSON in the tree. The rest is a `mustache.spliced` value, which keeps its tags and
commas as they were, so the tree renders as the text does.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import MAX_NESTING
from ltr_plugin.core.json_types import Json

_TAG = r"\{\{(?!\{)[^{}]*\}\}"
_FUNCTION = r"\{\{#(?:toJson|join)[^{}]*\}\}[^{}]*\{\{/(?:toJson|join)[^{}]*\}\}"
_TOKEN = re.compile(
    rf"(?P<blank>\s+|\{{\{{!.*?\}}\}}|/\*.*?\*/|//[^\n]*)|(?P<function>{_FUNCTION})|(?P<tag>{_TAG})"
    rf'|(?P<string>"(?:{_TAG}|[^"\\]|\\.)*+")|[][{{}},:]|[\w.+-]+',
    re.DOTALL,
)
_CLOSING = {"{": "}", "[": "]"}
_Token = str | list[Json]
"""Text, or a list that holds one value."""


def parse(text: str, where: str) -> Json:
    """The one value that the text stands for."""
    tokens = _Parser(text, where).tokens()
    if not tokens:
        raise InputError(f"{where} is empty.")
    return _value(tokens)


def has_structure_tags(text: str) -> bool:
    """Whether it has a tag outside its strings, and so was never meant as JSON."""
    return any(token["tag"] or token["function"] or token[0].startswith("{{!") for token in _TOKEN.finditer(text))


def with_members(value: Json, change: Callable[[str, Json], Json]) -> Json:
    """An object with each member's value changed, whatever sections stand around it."""
    if (pieces := mustache.pieces_of(value)) is None:
        return {key: change(key, child) for key, child in value.items()} if isinstance(value, dict) else value
    return mustache.spliced(*(piece if isinstance(piece, str) else _in_piece(piece, change) for piece in pieces))


def members(value: Json) -> dict[str, Json]:
    """An object's members, whatever sections stand around them. Of two with one key, the last."""
    found: dict[str, Json] = {}
    with_members(value, found.__setitem__)
    return found


def _in_piece(piece: Json, change: Callable[[str, Json], Json]) -> Json:
    return [with_members(piece[0], change)] if isinstance(piece, list) else with_members(piece, change)


def with_items(value: Json, change: Callable[[Json], Json]) -> Json:
    """One clause or a list of them, with each changed, whatever sections stand around it."""
    if isinstance(value, list):
        return [change(item) if isinstance(item, dict) else item for item in value]
    pieces = mustache.pieces_of(value)
    if pieces is None or "{" in pieces or not any(isinstance(piece, list) for piece in pieces):
        return change(value)
    return mustache.spliced(*([with_items(each[0], change)] if isinstance(each, list) else each for each in pieces))


@dataclass(frozen=True)
class _Parser:
    text: str
    where: str

    def tokens(self) -> list[_Token]:
        """Those outside all brackets."""
        opened: list[re.Match[str]] = []
        held: list[list[_Token]] = [[]]
        for token in self._matches():
            if token[0] in _CLOSING:
                if len(opened) >= MAX_NESTING:
                    raise self._fault(token.start(), f"it is nested deeper than the limit of {MAX_NESTING} levels")
                opened.append(token)
                held.append([])
            elif token[0] in _CLOSING.values():
                if not opened or _CLOSING[opened[-1][0]] != token[0]:
                    raise self._fault(token.start(), f"this `{token[0]}` closes nothing")
                inside = held.pop()
                held[-1].append([self._container(opened.pop(), inside)])
            elif token["function"] and mustache.json_parameter(token[0]):
                held[-1].append([token[0]])
            else:
                held[-1].append(_json_or_text(token[0]) if token["string"] else token[0])
        if opened:
            raise self._fault(opened[-1].start(), f"this `{opened[-1][0]}` is never closed")
        return held[0]

    def _matches(self) -> Iterator[re.Match[str]]:
        position = 0
        while position < len(self.text):
            if not (token := _TOKEN.match(self.text, position)):
                raise self._fault(position, f"`{self.text[position]}` cannot stand here")
            position = token.end()
            if not token["blank"]:
                yield token

    def _container(self, opening: re.Match[str], tokens: list[_Token]) -> Json:
        is_object = opening[0] == "{"
        pieces = list(_members(tokens)) if is_object else _items(tokens)
        entries, commas = pieces[::2], pieces[1::2]
        is_plain = len(entries) == len(commas) + bool(pieces) and all(comma == "," for comma in commas)
        if is_plain and all(isinstance(entry, dict if is_object else list) for entry in entries):
            return dict(each for entry in entries for each in entry.items()) if is_object else [e[0] for e in entries]
        if not any(isinstance(token, str) and "{{" in token for token in tokens):
            raise self._fault(opening.start(), f"this {'object' if is_object else 'list'} is not valid JSON")
        return mustache.spliced(opening[0], *pieces, _CLOSING[opening[0]])

    def _fault(self, position: int, problem: str) -> InputError:
        line, column = self.text.count("\n", 0, position) + 1, position - self.text.rfind("\n", 0, position)
        return InputError(f"{self.where}, line {line}, column {column}: {problem}.")


def _json_or_text(text: str) -> _Token:
    try:
        return [json.loads(text, strict=False)]
    except ValueError:
        return text


def _value(tokens: Sequence[_Token]) -> Json:
    only = _json_or_text(tokens[0]) if isinstance(tokens[0], str) else tokens[0]
    return only[0] if len(tokens) == 1 and isinstance(only, list) else mustache.spliced(*tokens)


def _items(tokens: list[_Token]) -> list[Json]:
    """Each number, true, false or null that stands alone between commas becomes a value."""
    around = [",", *tokens, ","]
    return [
        _json_or_text(token) if isinstance(token, str) and before == after == "," else token
        for before, token, after in zip(around, tokens, around[2:], strict=False)
    ]


def _members(tokens: list[_Token]) -> Iterator[Json]:
    """A dict for each member, and the tokens between them."""
    place = 0
    while place < len(tokens):
        key, length = tokens[place], 0
        if isinstance(key, list) and isinstance(key[0], str) and tokens[place + 1 : place + 2] == [":"]:
            length = _value_length(tokens[place + 2 :])
        yield {key[0]: _value(tokens[place + 2 : place + 2 + length])} if length else key
        place += 2 + length if length else 1


def _value_length(tokens: list[_Token]) -> int:
    """A value ends before a comma or the next key, and has no section that it does not also close."""
    depth = length = 0
    for place, token in enumerate(tokens):
        sigil = token[2] if isinstance(token, str) and re.fullmatch(_TAG, token) else ""
        depth += (sigil in ("#", "^")) - (sigil == "/")
        if token == "," or tokens[place + 1 : place + 2] == [":"] or depth < 0:
            break
        length = length if depth else place + 1
    return length
