"""What the verbs accept for each kind of argument."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, TypeAlias, TypedDict, Union

from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import JsonMapping
from ltr_plugin.core.rules import Rule

if TYPE_CHECKING:
    import distributed
    import pandas as pd
    from elasticsearch import Elasticsearch
    from opensearchpy import OpenSearch

    from ltr_plugin.cluster.connection import Cluster

JudgmentsLike: TypeAlias = Union["pd.DataFrame", PathLike]
ExamplesLike: TypeAlias = Union["pd.DataFrame", PathLike]
FirstPassLike: TypeAlias = FirstPass | JsonMapping | PathLike
FeatureSetLike: TypeAlias = FeatureSet | JsonMapping | list[JsonMapping] | PathLike
RulesLike: TypeAlias = Sequence[Rule | JsonMapping] | JsonMapping | PathLike
# A file, its parsed JSON, or a Booster or estimator of a library that may not be installed.
ForeignModel: TypeAlias = object
DateLike: TypeAlias = str | date
# These two are quoted, since their libraries take long to import. None stands for the default.
ClusterLike: TypeAlias = "Cluster | Callable[[], Cluster] | str | Sequence[str] | OpenSearch | Elasticsearch | None"
SchedulerLike: TypeAlias = "str | distributed.Client | distributed.deploy.Cluster | None"


class ReadingOptions(TypedDict, total=False):
    """How to read judgments, as for `read_judgments`."""

    queries: "PathLike | Mapping[str, str] | pd.DataFrame | None"
    columns: Mapping[str, str] | None
    grades: Mapping[str, float] | None
    combine: str | None


class FittingOptions(TypedDict, total=False):
    """`ltr-plugin train --help` describes them. `params` and `features` are its `--param` and `--feature`."""

    learner: str | None
    params: JsonMapping | None
    window: int | None
    metric: str
    split: str
    seed: int
    unjudged: str | float
    features: Sequence[str] | None


class TrainOptions(FittingOptions, total=False):
    output: PathLike | None
    validation: ExamplesLike | None
    scheduler: SchedulerLike
