"""How well a model's grades agree with people's, on the pairs that both rated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ltr_plugin.core.frames import MODEL_GRADE, MODEL_LABEL, MODEL_NAME

_MOST_CLASSES = 12


@dataclass(frozen=True)
class Agreement:
    """`exact` is the share of pairs with the same grade, and `bias` the mean of the model's grade minus people's.

    `kappa` is Cohen's: (exact - chance) / (1 - chance). `weighted_kappa` has quadratic weights, so that a near miss
    costs less. Neither is defined where both give one and the same grade throughout.
    """

    models: tuple[str, ...]
    pairs: int
    queries: int
    exact: float
    kappa: float | None
    weighted_kappa: float | None
    bias: float

    @property
    def text(self) -> str:
        kappas = "" if self.kappa is None else f", kappa {self.kappa:.2f}"
        kappas += "" if self.weighted_kappa is None else f", weighted kappa {self.weighted_kappa:.2f}"
        return (
            f"Agreement of {', '.join(self.models)} with people on the pairs that both rated ({self.pairs:,}): the "
            f"same grade for {self.exact:.0%}{kappas}, mean difference {self.bias:+.2f}."
        )


def agreement_of(judgments: pd.DataFrame) -> Agreement | None:
    """None if no pair has both grades."""
    if MODEL_GRADE not in judgments.columns or (both := judgments.dropna(subset=["relevance", MODEL_GRADE])).empty:
        return None
    people, model = both["relevance"].to_numpy(float), both[MODEL_GRADE].to_numpy(float)
    squared_by_chance = people.var() + model.var() + (model.mean() - people.mean()) ** 2
    classes = np.stack([people, model])
    if not (model % 1).any() or len(np.unique(model)) > _MOST_CLASSES:
        classes = np.floor(classes + 0.5)  # a mean of several ratings, or a cross-encoder's grade, is no class
    exact = float((classes[0] == classes[1]).mean())
    chance = float(sum((classes == grade).mean(axis=1).prod() for grade in np.unique(classes[1])))
    names = both[MODEL_NAME].dropna().unique() if MODEL_NAME in both.columns else ["a model"]
    return Agreement(
        models=tuple(sorted(name.removeprefix(MODEL_LABEL) for name in names)),
        pairs=len(both),
        queries=both["query_id"].nunique(),
        exact=exact,
        kappa=(exact - chance) / (1 - chance) if chance < 1 else None,
        weighted_kappa=float(1 - ((model - people) ** 2).mean() / squared_by_chance) if squared_by_chance else None,
        bias=float((model - people).mean()),
    )
