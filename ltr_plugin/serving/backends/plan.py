"""What a back end needs in the cluster for one model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ltr_plugin.core.model import Model


@dataclass(frozen=True)
class Plan:
    """`rescore` is Mustache text, or None where the library rescores. `store` writes `stored`, as (kind, id)."""

    rescore: str | None
    stored: Sequence[tuple[str, str]] = ()
    store: Callable[[], None] = lambda: None


def query_rescore(model: Model, rescore_query: str) -> str:
    """The first pass keeps a tiny weight: it orders tied scores, and the hits past the window."""
    weights = f'"query_weight": {model.tie_weight!r}, "rescore_query_weight": 1, "score_mode": "total"'
    return f'{{"window_size": {model.window}, "query": {{"rescore_query": {rescore_query} , {weights} }} }}'
