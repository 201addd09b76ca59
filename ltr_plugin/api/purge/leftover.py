"""One thing that `models purge` found."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Leftover:
    """`spared` says why it stays. Without a reason, `remove` removes it."""

    kind: str
    id: str
    spared: str | None
    remove: Callable[[], object] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Grace:
    """What is younger than this may belong to a command that is still running."""

    hours: float

    def covers(self, made: float | str | None) -> bool:
        """`made` is in epoch seconds, or ISO 8601. What has no date may be of any age."""
        if isinstance(made, str):
            made = datetime.fromisoformat(made).timestamp()
        return self.hours > 0 and (made is None or time.time() - made < self.hours * 3600)

    def reason(self, made: float | str | None) -> str | None:
        if not self.covers(made):
            return None
        age = "its age is unknown" if made is None else f"under {self.hours:g} hours old"
        return f"{age}, so a command may be using it"
