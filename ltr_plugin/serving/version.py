"""One immutable version of a model, and its record."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.rules import Rule, parse_rules
from ltr_plugin.query.in_query import InQuery
from ltr_plugin.query.request import Request
from ltr_plugin.query.rescorers import Rescorer, parse_rescorers

FORMAT_VERSION = 1
# Among the figures.
IN_QUERY, COLLAPSED_CAP, PAST_QUERIES, HIDDEN_FIELDS = "in_query", "collapsed_cap", "past_queries", "hidden_fields"
PENDING, VERIFIED, DELETED, LOST = "pending", "verified", "deleted", "lost"


@dataclass(frozen=True)
class Version:
    """`template` and its `rescore` clause are None where the library rescores.

    `stored` lists what the back end keeps for it. A version is `pending` until it passes the score check. A
    `deleted` one only keeps its number taken. A `lost` one is live, but has no record.
    """

    name: str
    number: int
    state: str
    backend: str
    index: str
    engine: str
    created: str
    template: str | None = None
    rescore: str | None = None
    stored: Sequence[Sequence[str]] = ()
    store: str | None = None
    figures: JsonMapping = field(default_factory=dict)
    rules: Sequence[JsonMapping] = ()
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def id(self) -> str:
        """Also the id of its own stored template."""
        return f"{self.name}@v{self.number}"

    @property
    def mark(self) -> str:
        """The named query by which its template tells which version served a hit."""
        return f"ltr:{self.id}"

    @property
    def takes_parts(self) -> bool:
        """Whether its template takes an application's own parts. One from 0.1.0 ignores them, and has no mark."""
        return f'"{self.mark}"' in (self.template or "")

    def numbered(self, number: int) -> "Version":
        version = replace(self, number=number)
        return replace(version, template=self.template and self.template.replace(f'{self.mark}"', f'{version.mark}"'))

    @property
    def model_id(self) -> str:
        """A name in the back end's store that no other model has had."""
        return f"{self.name[:40].lower()}-{self.token[:12]}"

    @cached_property
    def rescorers(self) -> tuple[Rescorer, ...]:
        """The model's part of a request, without rules."""
        return parse_rescorers(self.rescore) if self.rescore else ()

    @cached_property
    def served_rules(self) -> tuple[Rule, ...]:
        rules = parse_rules(self.rules) if self.rules else ()
        return tuple(replace(rule, collapses=rule.name == self.figures.get(COLLAPSED_CAP)) for rule in rules)

    def request(self, first_pass: FirstPass) -> Request:
        """The first pass with the model, and without rules."""
        in_query = InQuery(**self.figures[IN_QUERY]) if self.figures.get(IN_QUERY) else None
        request = Request.of(first_pass).hiding(self.figures.get(HIDDEN_FIELDS, ()))
        return replace(request, rescorers=self.rescorers, in_query=in_query)

    @property
    def part_ids(self) -> list[str]:
        return [part_id for _, part_id in self.stored]

    def is_in(self, record: JsonMapping | None) -> bool:
        """Whether a record is this version's, and not deleted."""
        return record is not None and record["token"] == self.token and record["state"] != DELETED

    def to_record(self, model: Model | None = None) -> JsonObject:
        return {"format": FORMAT_VERSION, **asdict(self), "model": model and model.to_dict()}

    @classmethod
    def from_record(cls, record: JsonMapping) -> "Version":
        if record["format"] > FORMAT_VERSION:
            raise InputError(f"Model '{record['name']}' was uploaded by a later ltr-plugin. Upgrade this one.")
        return cls(**{key: value for key, value in record.items() if key not in ("format", "model")})
