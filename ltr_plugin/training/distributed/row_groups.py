"""Parquet examples as row groups that only workers read, and repartitioning them so that no query is split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from dask.delayed import Delayed, delayed
from distributed import Client, Future

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import FIXED_COLUMNS
from ltr_plugin.core.files import PathLike, format_suffix
from ltr_plugin.io.example_files import checked_examples
from ltr_plugin.io.example_files.parquet import stored_attrs
from ltr_plugin.io.tables.parquet import open_parquet, parquet_parts


@dataclass(frozen=True)
class RowGroup:
    path: Path
    number: int
    columns: Sequence[str]

    def read(self, *, features: bool = True) -> pd.DataFrame:
        if not self.path.exists():
            raise InputError(
                f"A Dask worker cannot see {self.path}. Put the examples on a disk that all of them share."
            )
        columns = [name for name in self.columns if features or name in FIXED_COLUMNS]
        with open_parquet(self.path) as file:
            frame = file.read_row_group(self.number, columns).to_pandas(ignore_metadata=True)
        frame.attrs = {}
        return checked_examples(frame if features else frame.assign(unread=0), f"{self.path}, row group {self.number}")


@dataclass(frozen=True, eq=False)
class ParquetExamples:
    """A Parquet file or a directory of them. `header` is an empty frame that carries their origin."""

    row_groups: Sequence[RowGroup]
    header: pd.DataFrame

    @classmethod
    def open(cls, path: PathLike) -> "ParquetExamples":
        if not Path(path).is_dir() and format_suffix(path) not in (".parquet", ".pq"):
            raise InputError(f"Training on Dask reads a Parquet file or a directory of them, and {path} is neither.")
        header, row_groups, first_columns = pd.DataFrame(), list[RowGroup](), None
        header.attrs = stored_attrs(path)
        for part in parquet_parts(path):
            with open_parquet(part) as file:
                columns = tuple(name for name in file.schema_arrow.names if not name.startswith("__"))
                numbers = [number for number in range(file.num_row_groups) if file.metadata.row_group(number).num_rows]
            if set(columns) != set(first_columns := first_columns or columns):
                raise InputError(f"{part} has other columns than the first part.")
            row_groups += [RowGroup(Path(part).resolve(), number, first_columns) for number in numbers]
        if not row_groups:
            raise InputError(f"{path} has no rows.")
        return cls(row_groups, header)


class Totals(NamedTuple):
    """Numbers of rows. `judged` and `relevant` count those in the window, and `weighted` those not of weight 1."""

    rows: int
    in_window: int
    judged: int
    relevant: int
    weighted: int


@dataclass(frozen=True, eq=False)
class Scan:
    """What the client learns from one pass over the examples.

    `outline` is examples without features, that hold only each query's lowest and highest grades. `locations` has a
    row for each query in each row group: `query_id`, `row_group` and its number of `rows`.
    """

    examples: ParquetExamples
    outline: pd.DataFrame
    locations: pd.DataFrame
    totals: Totals

    def fetch(self, client: Client, ids: np.ndarray, *, features: bool = True) -> pd.DataFrame:
        """All the rows of these queries."""
        return client.compute(self._frames([ids], features)[0]).result()

    def shuffled_ids(self, seed: int) -> np.ndarray:
        return np.random.default_rng(seed).permutation(self.locations["query_id"].unique())

    def distribute(
        self, client: Client, groups: Sequence[np.ndarray], addresses: Sequence[str], prepare: Callable[..., object]
    ) -> list[Future]:
        """Futures of `prepare` on the rows of each group of query ids, each on the worker at its address."""
        frames = zip(client.compute(self._frames(groups)), addresses, strict=True)
        return [client.submit(prepare, frame, workers=[address], pure=False) for frame, address in frames]

    def even_groups(self, count: int) -> list[np.ndarray]:
        """The query ids in their order, cut into at most `count` groups of about as many rows."""
        sizes = self.locations.groupby("query_id", sort=False)["rows"].sum()
        group = (sizes.cumsum() - sizes) * count // sizes.sum()
        return [part.index.to_numpy() for _, part in sizes.groupby(group)]

    def _frames(self, groups: Sequence[np.ndarray], features: bool = True) -> list[Delayed]:
        """For each group of query ids, a frame of all their rows. Each row group is read once."""
        frames = [delayed(row_group.read)(features=features) for row_group in self.examples.row_groups]
        numbers = np.repeat(np.arange(len(groups)), [len(ids) for ids in groups])
        group = self.locations["query_id"].map(pd.Series(numbers, index=np.concatenate(groups)))
        parts: list[list[Delayed]] = [[] for _ in groups]
        for (number, row_group), ids in self.locations["query_id"].groupby([group, self.locations["row_group"]]):
            parts[int(number)].append(delayed(_rows_of)(frames[row_group], ids.to_numpy()))
        return [delayed(_concat)(each, self.examples.header.attrs) for each in parts]


def scan(client: Client, examples: ParquetExamples, window: int) -> Scan:
    results = client.gather(client.map(_scan_row_group, examples.row_groups, window=window, pure=False))
    outlines, sizes, totals = zip(*results, strict=True)
    locations = pd.concat(sizes, keys=range(len(sizes)), names=["row_group", "query_id"]).rename("rows").reset_index()
    return Scan(examples, pd.concat(outlines, ignore_index=True), locations, Totals(*np.sum(totals, axis=0).tolist()))


def _scan_row_group(row_group: RowGroup, window: int) -> tuple[pd.DataFrame, pd.Series, Totals]:
    frame = row_group.read(features=False)
    # 0 for a row that is no candidate, 1 within the window, and 2 past it.
    region = np.digitize(frame["rank"], [1, window + 1])
    grades = frame["relevance"].fillna(0).groupby([frame["query_id"], region])
    outline = frame.loc[np.union1d(grades.idxmin(), grades.idxmax())]
    if "date" in frame.columns:
        outline = outline.assign(date=frame.groupby("query_id")["date"].transform("max"))
    in_window = frame["relevance"][region == 1] if frame["rank"].any() else frame["relevance"]
    weighted = (frame["weight"].fillna(1) != 1).sum() if "weight" in frame.columns else 0
    totals = Totals(len(frame), len(in_window), in_window.count(), (in_window > 0).sum(), weighted)
    return outline, frame.groupby("query_id", sort=False).size(), totals


def _rows_of(frame: pd.DataFrame, ids: np.ndarray) -> pd.DataFrame:
    return frame[frame["query_id"].isin(ids)]


def _concat(frames: Sequence[pd.DataFrame], attrs: dict[str, str]) -> pd.DataFrame:
    frame = pd.concat(frames, ignore_index=True)
    frame.attrs = attrs
    return frame
