"""The systems that are evaluated, compared or pooled: run files, live names, the first pass, and models on examples."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypedDict, Unpack

import pandas as pd
import polars as pl
import pyarrow as pa

from ltr_plugin import evaluation
from ltr_plugin.api.arguments.inputs import examples_from, first_pass_from, judgments_from, model_from
from ltr_plugin.api.arguments.types import (
    ClusterLike,
    ExamplesLike,
    FirstPassLike,
    JudgmentsLike,
)
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import origin_of
from ltr_plugin.core.files import PathLike, format_suffix
from ltr_plugin.core.frames import Query, queries_of
from ltr_plugin.core.groups import Groups
from ltr_plugin.core.metrics import Metric
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import task
from ltr_plugin.evaluation import Qrels, ResultLists
from ltr_plugin.evaluation.lists import Run
from ltr_plugin.evaluation.run_files import RUN_SUFFIXES, holds_run

if TYPE_CHECKING:
    from ltr_plugin.cluster.connection import Cluster
    from ltr_plugin.serving.ranker import Ranker

FIRST_PASS = "first-pass"
WHOLE_LIST_DEPTH = 100
_WARM_UP_QUERIES = 20
_HITS_AT_ONCE = 250_000
_SERVED = ["query_id", "doc_id", "rank", "score"]


@dataclass(frozen=True, eq=False)
class System:
    """What ranks the queries: a `run` already made, a live `ranker`, or both. `model` is the model behind it, if known.

    Where rules that only the library applies make its list differ from the template's, `in_library` gives that list.
    """

    run: Run | None = None
    ranker: "Ranker | None" = None
    model: Model | None = None
    in_library: "Ranker | None" = None

    @classmethod
    def live(cls, ranker: "Ranker") -> "System":
        """What an application gets: the template's list, or the library's where there is no template."""
        from ltr_plugin.serving.opening import ranker_for

        version, model = ranker.version, ranker.model
        in_template = [rule for rule in ranker.rules if rule.in_engine]
        if not (version and version.template and model) or len(in_template) == len(ranker.rules):
            return cls(ranker=ranker, model=model)
        return cls(None, ranker_for(ranker.cluster, ranker.index, version, model, in_template), model, ranker)


SystemLike: TypeAlias = System | Run | Model | PathLike
Systems = Mapping[str, SystemLike] | Sequence[PathLike]


def search_depth(metrics: Iterable[Metric]) -> int:
    """How many hits these metrics need from a live system."""
    return max(metric.depth or WHOLE_LIST_DEPTH for metric in metrics)


def named(systems: Systems) -> dict[str, SystemLike]:
    """A file goes by its own name, or by its whole path where two share one."""
    if isinstance(systems, Mapping):
        return dict(systems)
    texts = [os.fspath(system) for system in ([systems] if isinstance(systems, str) else systems)]
    if len(set(texts)) < len(texts):
        raise InputError(f"'{max(texts, key=texts.count)}' is named twice. Name each system once.")
    names = [Path(text).name for text in texts]
    return {name if names.count(name) == 1 else text: text for name, text in zip(names, texts, strict=True)}


class SourceOptions(TypedDict, total=False):
    """Where systems get their results. `first_pass` is by default that of the first live model."""

    examples: ExamplesLike | None
    index: str | None
    first_pass: FirstPassLike | None
    cluster: ClusterLike


class Searcher:
    """Judged queries, and where systems get their results: the examples if there are any, else the index."""

    def __init__(self, judgments: JudgmentsLike | None, **sources: Unpack[SourceOptions]) -> None:
        examples = sources.get("examples")
        if judgments is None and examples is None:
            raise InputError("Give the judgments with --judgments, or logged examples with --examples.")
        self._judgments, self._cluster = judgments, sources.get("cluster")
        self._first_pass = first_pass_from(sources.get("first_pass"), self._cluster)
        self._parameters: set[str] = set()
        self._deciding = self._first_pass
        self._completed: dict[str, pd.DataFrame] = {}
        self._asked: dict[tuple[str, ...], list[Query]] = {}
        self.index = sources.get("index")
        self.examples = None if examples is None else examples_from(examples)

    @cached_property
    def judged(self) -> Qrels:
        """Read after the systems are opened, since their parameters tell queries of one text apart."""
        if self._judgments is None:
            frame = evaluation.judgments_in(self.examples)
        else:
            frame = judgments_from(self._judgments, parameters=self._parameters)
        return Qrels.of(frame).collapsed(self._groups())

    @cached_property
    def cluster(self) -> "Cluster":
        from ltr_plugin.api.connect import connect

        return connect(self._cluster)

    def open(self, given: Mapping[str, SystemLike]) -> dict[str, System]:
        """The first pass is opened last, since by default it is that of the first live model."""
        opened = {name: self._open(each) for name, each in given.items() if not _is_first_pass(each)}
        opened = {name: opened.get(name) or self._open_first_pass(opened.values()) for name in given}
        self._parameters.update(*(system.ranker.parameters for system in opened.values() if system.ranker))
        for system in [*opened.values(), *(opened[name] for name in opened if name == FIRST_PASS)]:
            self._deciding = self._first_pass or (system.ranker.first_pass if system.ranker else self._deciding)
        return opened

    def lists(
        self, name: str, system: System, depth: int, top: int, watch: Callable[[pl.DataFrame], None] | None = None
    ) -> ResultLists:
        """The order of a live system or a model is the one that is served, whatever the scores.

        A live system is searched `depth` hits deep, but of its unjudged hits only the `top` are kept. `watch` is
        shown all hits of such a system or a model, some queries at a time, with their `score` and `grade`.
        """

        def graded(run: pl.DataFrame) -> pl.DataFrame:
            hits = self.judged.graded(self.judged.with_numbers(run))
            if watch:
                watch(hits)
            return hits

        if system.run is None:
            assert system.ranker
            return ResultLists.of_parts(self.judged, map(graded, self._searched(system.ranker, depth)), top)
        if watch:
            graded(pl.DataFrame(system.run[_SERVED]))
        served = system.ranker or system.model
        return ResultLists.of(self.judged, system.run[_SERVED[:-1]] if served else system.run, name)

    def _searched(self, ranker: "Ranker", depth: int) -> Iterator[pl.DataFrame]:
        self._check_no_leak(ranker)
        waiting: list[pa.Table] = []
        for part in ranker.run_in_parts(self._queries(ranker), depth):
            if sum(map(len, waiting)) >= _HITS_AT_ONCE:
                yield pl.DataFrame(pa.concat_tables(waiting))
                waiting = []
            waiting.append(part.select(_SERVED))
        yield pl.DataFrame(pa.concat_tables(waiting))

    def library_metrics(self, system: System, metrics: Sequence[Metric], depth: int) -> dict[str, float] | None:
        """The figures of the library's list, where it is not the template's."""
        if not system.in_library:
            return None
        lists = self.lists("the library", System(ranker=system.in_library), depth, 0)
        return {metric.label: float(metric(lists.rankings).mean()) for metric in metrics}

    def times(self, systems: Mapping[str, System], count: int) -> dict[str, list[float]]:
        """Milliseconds a search for each live system, on `count` queries spread over the judgments.

        The systems take turns on each query and go first in rotation, so that none gains from warm caches or
        from a quiet moment.
        """
        live = [(name, s.ranker, self._queries(s.ranker)) for name, s in systems.items() if s.ranker and count > 0]
        if not live:
            return {}
        numbers = [turn * len(self.judged) // count for turn in range(count)]
        times: dict[str, list[float]] = {name: [] for name, _, _ in live}
        with task("Timing searches", _WARM_UP_QUERIES + count, "queries") as advance:
            for turn, number in enumerate(numbers[-_WARM_UP_QUERIES:] + numbers):
                first = turn % len(live)
                for name, ranker, queries in live[first:] + live[:first]:
                    times[name].extend(ranker.time([queries[number]]))
                advance(1)
        return {name: values[-count:] for name, values in times.items()}

    def backend(self, systems: Mapping[str, System]) -> str | None:
        """Those that the live versions were uploaded to; for the first pass alone, the cluster's."""
        rankers = [system.ranker for system in systems.values() if system.ranker]
        backends = dict.fromkeys(ranker.version.backend for ranker in rankers if ranker.version)
        return (", ".join(backends) or self.cluster.backend) if rankers else None

    def titles(self, ids: Sequence[str]) -> Mapping[str, str]:
        if not self.index:
            return {}
        from ltr_plugin.cluster.indices import titles

        return titles(self.cluster, self.index, ids)

    def notes(self, systems: Mapping[str, System]) -> list[str]:
        """How lists that were worked out from the examples can differ from live ones."""
        if self.examples is None:
            return []
        if not evaluation.has_candidates(self.examples):
            return [
                "The examples hold no first-pass candidates, so only the judged documents were ranked. "
                "A live search ranks others too, and its figures can differ widely."
            ]
        origin = origin_of(self.examples)
        return [
            f"{name} rescores {system.model.window:,} hits, but the examples hold the first {origin.candidates:,}."
            for name, system in systems.items()
            if origin and system.model and system.model.window > origin.candidates
        ]

    def _groups(self) -> Groups | None:
        """Whether lists count as collapsed goes by the first pass among the systems, or else by the last live one."""
        if self.examples is not None:
            return evaluation.example_groups(self.examples)
        if not (self.index and self._deciding):
            return None
        from ltr_plugin.cluster.groups import groups_in

        return groups_in(self.cluster, self.index, self._deciding)

    def _check_no_leak(self, ranker: "Ranker") -> None:
        from ltr_plugin.cluster.indices import describe
        from ltr_plugin.features.behaviour import check_no_leak

        if ranker.model and "labelled_by" in self.judged.frame:
            for member in describe(self.cluster, ranker.index).members.values():
                check_no_leak(member["mappings"], ranker.inputs, self.judged.frame)

    def _queries(self, ranker: "Ranker") -> list[Query]:
        """Systems that share a first pass get the same values for what the judgments lack."""
        from ltr_plugin.features.lacking_parameters import with_lacking_parameters

        if (key := repr(ranker.first_pass)) not in self._completed:
            self._completed[key] = with_lacking_parameters(
                self.cluster, ranker.index, ranker.first_pass, ranker.inputs, self.judged.frame
            )
        frame = self._completed[key]
        if (asked := (key, *(name for name in ranker.parameters if name in frame))) not in self._asked:
            self._asked[asked] = queries_of(frame, ranker.parameters)
        return self._asked[asked]

    def _open(self, given: SystemLike) -> System:
        if isinstance(given, System):
            return given
        if isinstance(given, pd.DataFrame | pl.DataFrame):
            return System(given if isinstance(given, pd.DataFrame) else given.to_pandas())
        if isinstance(given, Model) or (format_suffix(given) == ".json" and not holds_run(given)):
            if self.examples is None:
                raise InputError("A model file is evaluated on --examples. To search with it, `upload` it first.")
            model = model_from(given)
            return System(evaluation.served_run(self.examples, model), model=model)
        name = os.fspath(given)
        if Path(name).is_file() or Path(name).name != name or format_suffix(name) in RUN_SUFFIXES:
            return System(evaluation.read_run(name))
        if not self.index:
            raise InputError(f"There is no file '{name}'. If it is a live model, add --index.")
        return self.open_live(name)

    def open_live(self, name: str) -> System:
        from ltr_plugin.serving.opening import open_ranker

        return System.live(open_ranker(self.cluster, self.index, name))

    def _open_first_pass(self, others: Iterable[System]) -> System:
        if self.examples is not None:
            return System(evaluation.first_pass_run(self.examples))
        if not self.index:
            raise InputError("The first pass is searched live. Add --index.")
        from ltr_plugin.serving.ranker import Ranker

        rankers = [system.ranker for system in others if system.ranker]
        if rankers and not self._first_pass:
            return System(ranker=rankers[0].baseline())
        return System(ranker=Ranker.as_it_was(self.cluster, self.index, self._first_pass))


def _is_first_pass(given: SystemLike) -> bool:
    return isinstance(given, str) and given == FIRST_PASS
