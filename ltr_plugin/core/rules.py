"""Business rules, which shape the list after the model. docs/rules.md has the file's form."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ltr_plugin.core import mustache
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.featureset import KEYWORDS
from ltr_plugin.core.json_types import Json, JsonObject
from ltr_plugin.core.queries import checked_template, keep_text
from ltr_plugin.core.query_spelling import normalize_query

MAX_RULES = 200
MAX_PINS = 50

# Each action, with its settings and their defaults.
ACTIONS: dict[str, dict[str, float]] = {
    "boost": {"by": 1.0},
    "bury": {},
    "pin": {},
    "exclude": {},
    "near_duplicates": {"similarity": 0.8, "by": 2.0},
    "cap": {"at_most": 2, "in_top": 10},
}
LIBRARY_ACTIONS = ("near_duplicates", "cap")
_RANGES = {"by": (1e-3, 100), "similarity": (0.01, 1), "at_most": (1, 1000), "in_top": (1, 1000)}


@dataclass(frozen=True)
class Rule:
    """`target` is a query, the ids to pin, or a field. `when` lists the searches that it is limited to.

    A cap that `collapses` is served by the template: an upload decides that.
    """

    name: str
    action: str
    target: Json
    settings: Mapping[str, float]
    when: tuple[str, ...] = ()
    collapses: bool = field(default=False, compare=False)

    @property
    def in_engine(self) -> bool:
        return self.collapses or self.action not in LIBRARY_ACTIONS

    def applies_to(self, text: str) -> bool:
        return not self.when or normalize_query(text, "rules") in self.when

    def is_like(self, other: "Rule") -> bool:
        """Whether they differ at most in name, which a rule's place in its file can decide."""
        return replace(other, name=self.name) == self

    def to_dict(self) -> JsonObject:
        return {"name": self.name, self.action: self.target, **self.settings} | (
            {"when": list(self.when)} if self.when else {}
        )


def parse_rules(data: Json, source: str = "The rules") -> tuple[Rule, ...]:
    entries = data.get("rules") if isinstance(data, Mapping) else data
    if not isinstance(entries, list | tuple) or not 0 < len(entries) <= MAX_RULES:
        raise InputError(f"{source} must be a list of 1 to {MAX_RULES} rules, under `rules:`.")
    rules = tuple(
        entry if isinstance(entry, Rule) else _rule(entry, number, f"{source}, rule {number}")
        for number, entry in enumerate(entries, 1)
    )
    names = [rule.name for rule in rules]
    if len(set(names)) < len(names):
        raise InputError(f"{source}: two rules are named '{max(names, key=names.count)}'.")
    return rules


def _rule(entry: Json, number: int, where: str) -> Rule:
    given = {_key(key): value for key, value in entry.items()} if isinstance(entry, Mapping) else {}
    actions = [key for key in given if key in ACTIONS]
    if len(actions) != 1:
        raise InputError(f"{where} needs exactly one of: {', '.join(ACTIONS)}.")
    action = actions[0]
    allowed = (action, "name", "when", *ACTIONS[action])
    if unknown := [key for key in given if key not in allowed]:
        raise InputError(f"{where}: '{unknown[0]}' is not a key of this rule. It takes: {', '.join(allowed)}.")
    settings = {
        key: _setting(key, given.get(key, default), type(default), where) for key, default in ACTIONS[action].items()
    }
    triggers = _texts(given["when"], "when", where) if "when" in given else ()
    when = tuple(normalize_query(text, "rules") for text in triggers)
    name = str(given.get("name") or f"rule {number} ({action})")
    return Rule(name, action, _target(action, given[action], where), settings, when)


def _key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


def _target(action: str, target: Json, where: str) -> Json:
    if action in LIBRARY_ACTIONS:
        if not isinstance(target, str) or not target or mustache.TAG.search(target):
            raise InputError(f"{where}: `{action}` takes the name of a field.")
        return target
    if action == "pin":
        if len(ids := list(dict.fromkeys(_texts(target, action, where)))) > MAX_PINS:
            raise InputError(f"{where} pins more than the limit of {MAX_PINS} documents.")
        return ids
    if not isinstance(target, dict):
        return {"ids": {"values": _texts(target, action, where)}}
    if len(target) != 1:
        raise InputError(f"{where}: `{action}` takes one query, or a list of document ids.")
    return keep_text(checked_template(target, where), (KEYWORDS,), where, same_hits=True)


def _texts(value: Json, key: str, where: str) -> list[str]:
    values = value if isinstance(value, list | tuple) else [value]
    if not values or any(type(each) not in (str, int) or mustache.TAG.search(str(each)) for each in values):
        raise InputError(f"{where}: `{key}` takes one text or a list of them. Put quotes around one like 1.50 or true.")
    return list(map(str, values))


def _setting(key: str, value: Json, kind: type, where: str) -> float:
    lowest, highest = _RANGES[key]
    size = abs(value) if key == "by" and type(value) in (int, float) else value
    if type(value) not in (int, kind) or not lowest <= size <= highest:
        what = "a whole number" if kind is int else "a number"
        raise InputError(f"{where}: `{key}` must be {what} from {lowest:g} to {highest:g}, not {value!r}.")
    return value
