"""What grading gives."""

from dataclasses import asdict, dataclass, field

import pandas as pd

from ltr_plugin.core.agreement import Agreement
from ltr_plugin.core.frames import MODEL_LABEL
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.judgments.language_model.asking import Usage


@dataclass(frozen=True, eq=False)
class Grades:
    """A rater's work. `rows` are the pairs that it reached, with NaN as the `relevance` of those it could not grade."""

    rows: pd.DataFrame
    model: str
    fields: list[str]
    reused: int
    remaining: int
    usage: Usage | None = None


@dataclass(frozen=True, eq=False)
class Graded:
    """`remaining` queries were not finished within the limits. `reused` pairs were graded by an earlier run.

    Pairs stay unjudged if their reply was `unreadable`, or their document `absent` or without text. `usage` is
    that of an endpoint.
    """

    judgments: pd.DataFrame = field(repr=False)
    model: str
    fields: list[str]
    queries: int
    without_hits: int
    remaining: int
    reused: int
    backend: str | None
    unreadable: int
    absent: int
    agreement: Agreement | None
    usage: Usage | None

    def to_dict(self) -> JsonObject:
        parts = {name: asdict(part) for name in ("agreement", "usage") if (part := getattr(self, name))}
        own = {name: value for name, value in vars(self).items() if name != "judgments"}
        return own | parts | {"pairs": len(self.judgments), "labelled_by": MODEL_LABEL + self.model}
