"""Parquet examples that stay on Dask's workers, as a source for training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from distributed import Client

from ltr_plugin.core.examples import feature_column, feature_names
from ltr_plugin.core.metrics import gains
from ltr_plugin.training.boosting import FoldFactory
from ltr_plugin.training.config import DataSize, TrainingConfig
from ltr_plugin.training.dataset import Dataset, prepare
from ltr_plugin.training.distributed.fold import DaskFold, Partitions
from ltr_plugin.training.distributed.row_groups import ParquetExamples, scan
from ltr_plugin.training.options import Options, window_for
from ltr_plugin.training.shallow import judging_of
from ltr_plugin.training.sources import ExampleSource, RowCounts, SplitExamples

SAMPLE_ROWS = 400_000
_SAMPLE_SHARE = 0.3
_QUERIES_FOR_JUDGING = 3000
_PARTITION_ROWS = 1_000_000
# Every partition clips the plugin's "no value", the largest float, to the same number.
_CLIP_AT = 1e30


class DaskSource(ExampleSource):
    """This process holds a few rows of each query, the validation queries, and a sample of the others."""

    def __init__(self, client: Client, addresses: Sequence[str], examples: ParquetExamples, options: Options) -> None:
        self.options, logged = options.for_examples(examples.header), window_for(examples.header, options.window)
        self.client, self.scan = client, scan(client, examples, logged)
        some = self.scan.fetch(client, self.scan.shuffled_ids(options.seed)[:_QUERIES_FOR_JUDGING], features=False)
        self.judging = judging_of(some)
        self.window = options.widest_window(some, self.judging)
        if self.window != logged:
            self.scan = scan(client, examples, self.window)
        self.outline, self.totals = prepare(self.scan.outline, options.metric), self.scan.totals
        self.size = DataSize(self.outline.queries, self.totals.in_window, self.totals.relevant)
        lowest = min(0, self.scan.outline["relevance"].min())
        highest = np.nanmax(self.outline.relevance, initial=lowest)
        self.prepare = _Preparation(options.metric, options.features, lowest, highest)
        per_worker = math.ceil(self.totals.rows / len(addresses) / _PARTITION_ROWS)
        self.groups = self.scan.even_groups(len(addresses) * per_worker)
        self.addresses = [addresses[group * len(addresses) // len(self.groups)] for group in range(len(self.groups))]
        self.workers = len(set(self.addresses))

    def count_rows(self, window: int) -> RowCounts:
        assert window == self.window
        return RowCounts(self.totals.rows, self.totals.in_window, self.totals.judged)

    def load(self, validation_ids: Sequence[np.ndarray]) -> SplitExamples:
        """Cross-validation uses half of its folds, rounded up. A single fold is loaded with a sample of the rest."""
        outline, validation_ids = self.outline, validation_ids[: math.ceil(len(validation_ids) / 2)]
        loaded = pd.Index(outline.ids).isin(np.concatenate(validation_ids))
        if len(validation_ids) == 1:
            others = np.flatnonzero(outline.within(self.window).has_pairs & ~loaded)
            count = max(1, int(outline.queries * min(_SAMPLE_SHARE, SAMPLE_ROWS / self.totals.rows)))
            loaded[np.random.default_rng(self.options.seed).permutation(others)[:count]] = True
        frame = self.options.with_validation(self.scan.fetch(self.client, outline.ids[loaded]))
        return SplitExamples(frame, self.prepare(frame), validation_ids)

    def fold_factory(self, config: TrainingConfig) -> FoldFactory:
        futures = self.scan.distribute(self.client, self.groups, self.addresses, partial(self.prepare, config=config))
        weighted = bool(self.totals.weighted) or 0 < config.unjudged < 1
        return partial(DaskFold, Partitions(self.client, futures, self.addresses, weighted))


@dataclass(frozen=True)
class _Preparation:
    """`prepare` for some of the examples, with gains on the scale of the `lowest` and `highest` grades of all."""

    metric: str
    features: Sequence[str] | None
    lowest: float
    highest: float

    def __call__(self, examples: pd.DataFrame, config: TrainingConfig | None = None) -> Dataset:
        numeric = examples[list(map(feature_column, feature_names(examples)))].select_dtypes("floating")
        huge = numeric.columns[(numeric.abs() > _CLIP_AT).any()]
        clipped = examples.assign(**{name: examples[name].clip(-_CLIP_AT, _CLIP_AT) for name in huge})
        data = prepare(clipped, self.metric, self.features)
        exponential = data.metric.name == "ndcg_exp"
        max_gain = gains(np.array([self.highest - self.lowest]), exponential)[0] or 1
        data = replace(data, gain=(gains(data.relevance - self.lowest, exponential) / max_gain).astype(np.float32))
        return data.within(config.window).on_features(config.features) if config else data
