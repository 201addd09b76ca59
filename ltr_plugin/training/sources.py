"""Where training gets its examples: a frame in this process, or Dask's workers (distributed/source.py)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from ltr_plugin.core.judging import Judging
from ltr_plugin.training.boosting import Fold, FoldFactory
from ltr_plugin.training.config import DataSize, TrainingConfig
from ltr_plugin.training.dataset import Dataset, prepare
from ltr_plugin.training.options import Options
from ltr_plugin.training.shallow import judging_of


@dataclass(frozen=True)
class RowCounts:
    """`judged` counts the judged rows in the window."""

    total: int
    in_window: int
    judged: int


@dataclass(frozen=True, eq=False)
class SplitExamples:
    """The examples that this process holds, as a frame and as arrays, and the ids of each fold's validation queries."""

    frame: pd.DataFrame
    data: Dataset
    validation_ids: Sequence[np.ndarray]

    @property
    def validation(self) -> list[np.ndarray]:
        """For each fold, a mask over the queries of `data`."""
        return [pd.Index(self.data.ids).isin(ids) for ids in self.validation_ids]


class ExampleSource(Protocol):
    """`outline` has every query, with at least its lowest and highest grades. `workers` is None in one process."""

    options: Options
    judging: Judging | None
    window: int
    outline: Dataset
    size: DataSize
    workers: int | None

    def config(self, data: Dataset) -> TrainingConfig:
        """What the options ask for, given some of the examples."""
        return self.options.config(data, self.size, self.window, self.judging)

    def count_rows(self, window: int) -> RowCounts: ...

    def load(self, validation_ids: Sequence[np.ndarray]) -> SplitExamples:
        """The rows of these folds' validation queries, and of all or some of the others."""

    def fold_factory(self, config: TrainingConfig) -> FoldFactory:
        """Makes folds that learn from all the source's rows, loaded or not."""


class LocalSource(ExampleSource):
    """All the examples, in this process."""

    def __init__(self, examples: pd.DataFrame, options: Options) -> None:
        self.options, self.frame = options.for_examples(examples), options.with_validation(examples)
        self.outline = data = prepare(self.frame, options.metric, options.features)
        self.judging = judging_of(examples)
        self.window = options.widest_window(examples, self.judging)
        self.size, self.workers = DataSize(data.queries, len(data), int(np.count_nonzero(data.gain))), None

    def count_rows(self, window: int) -> RowCounts:
        grades = self.outline.relevance[self.outline.evaluated(window)]
        return RowCounts(len(self.frame), len(grades), int(np.count_nonzero(~np.isnan(grades))))

    def load(self, validation_ids: Sequence[np.ndarray]) -> SplitExamples:
        return SplitExamples(self.frame, self.outline, validation_ids)

    def fold_factory(self, config: TrainingConfig) -> FoldFactory:
        return Fold
