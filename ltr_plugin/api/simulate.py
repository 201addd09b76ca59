"""`simulate`: a generated shop's files, a rater and users, so that the guides can be followed with no data."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ltr_plugin.api.arguments.types import ClusterLike, FirstPassLike
from ltr_plugin.api.connect import connect
from ltr_plugin.api.search import open_ranker
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import AB, CONTESTED, TEAM
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import queries_of
from ltr_plugin.core.outputs import writing
from ltr_plugin.core.progress import task
from ltr_plugin.io.tables import write_sheet
from ltr_plugin.io.text import write_json_text
from ltr_plugin.judgments import write_judgments
from ltr_plugin.judgments.pair_lists import PairList
from ltr_plugin.local import simulated_users
from ltr_plugin.local.shop import variants
from ltr_plugin.local.shop.judging import judgments_of
from ltr_plugin.local.shop.plugin_model import plugin_model
from ltr_plugin.serving import experiments
from ltr_plugin.serving.arms import open_arms
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.replies import Hits

_PRODUCTS, _QUERIES = 2000, 150
_RATED_QUERIES, _RATED_HITS = 100, 5
_PAIR = ["query_id", "query", "doc_id"]


def write_shop() -> list[Path]:
    """Write the shop's files to the working folder. None of them may exist."""
    catalogue = variants.variants_with_truth(_PRODUCTS)
    documents = pd.DataFrame([document for document, _ in catalogue])
    files: dict[Path, Callable[[Path], None]] = {
        Path("products.jsonl"): partial(write_sheet, documents),
        Path("mapping.json"): partial(write_json_text, value=variants.MAPPING),
        Path("judgments.csv"): partial(write_judgments, judgments_of(catalogue, _QUERIES)),
        Path("request.json"): partial(write_json_text, value=variants.REQUEST),
        Path("plugin-model.json"): partial(write_json_text, value=plugin_model()),
    }
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} exists, and would be lost. Run this command in an empty folder.")
    with writing(list(files)):
        for path, write in files.items():
            write(path)
    return list(files)


def simulate_ratings(
    sheets: Sequence[PathLike], output: PathLike, *, index: str | None = None, cluster: ClusterLike = None
) -> pd.DataFrame:
    """Give the shop's true grades to the pairs of `sheets` or, with none, to the first pass's top hits in `index`."""
    if bool(sheets) == bool(index):
        raise InputError("Name the sheets to rate, or else give --index to rate the top hits of its search.")
    truth = _true_grades()
    if sheets:
        pairs = pd.concat(map(_pairs_in, sheets)).drop_duplicates()
    else:
        pairs = open_ranker(index, cluster=cluster).run(queries_of(truth, ())[:_RATED_QUERIES], _RATED_HITS)[_PAIR]
    _require_the_shop(pairs, truth)
    rated = pairs.merge(truth.drop(columns="query_id"), how="left").fillna({"relevance": 0})
    write_judgments(rated, output)
    return rated


def simulate_clicks(
    searches: int,
    output: PathLike,
    *,
    index: str | None = None,
    model: str | None = None,
    first_pass: FirstPassLike | None = None,
    cluster: ClusterLike = None,
) -> pd.DataFrame:
    """Write the log of simulated users' searches over the last four weeks, or since the model's experiment started."""
    cluster, truth = connect(cluster), _true_grades()
    search, start = _traffic(cluster, open_ranker(index, model, first_pass=first_pass, cluster=cluster), model)
    pages: list[Hits] = []

    def ids(user: str, text: str) -> list[str]:
        pages.append(search(user, text))
        advance(1)
        return [hit.doc_id for hit in pages[-1]]

    days = (np.datetime64("now") - start) / np.timedelta64(1, "D")
    with task("Searching", searches, "searches") as advance:
        log = simulated_users.simulated_log(ids, truth, searches, start=start, days=float(days))
    _require_the_shop(log, truth)
    marks = [
        page.marks | ({TEAM: hit.team, CONTESTED: hit.contested} if hit.team else {}) for page in pages for hit in page
    ]
    log = log.join(pd.DataFrame(marks))
    write_sheet(log, output)
    return log


def _traffic(cluster: Cluster, ranker: Ranker, name: str | None) -> tuple[Callable[[str, str], Hits], np.datetime64]:
    """How a user's search is answered, and since when. A page that many users would get is fetched once."""
    experiment = experiments.running(cluster, name) if name and "@" not in name else None
    arms = experiment and open_arms(cluster, experiment, ranker.index)
    fetched: dict[tuple[str, str], Hits] = {}

    def search(user: str, text: str) -> Hits:
        audience = user if experiment else ""
        if experiment and experiment.method == AB and not experiment.swap_share:
            audience = experiment.arm_for(user)
        if (audience, text) not in fetched:
            answer = partial(arms.search, user=user) if arms else ranker.search
            fetched[audience, text] = answer(text, size=simulated_users.PAGE, source=False)
        return fetched[audience, text]

    if experiment:
        return search, np.datetime64(experiment.started.removesuffix("Z"), "s")
    return search, np.datetime64("now") - np.timedelta64(simulated_users.DAYS, "D")


def _true_grades() -> pd.DataFrame:
    """Every relevant document of a query is listed, so any other has the grade 0."""
    return judgments_of(variants.variants_with_truth(_PRODUCTS), _QUERIES)


def _pairs_in(sheet: PathLike) -> pd.DataFrame:
    if not (Path(sheet).is_file() and (listed := PairList.of(sheet))):
        raise InputError(f"There is no sheet of queries and documents at {sheet}. `judgments pool` writes one.")
    return listed.pairs(())[_PAIR]


def _require_the_shop(pairs: pd.DataFrame, truth: pd.DataFrame) -> None:
    if pairs[["query", "doc_id"]].merge(truth).empty:
        raise InputError(
            "These hits are not from the generated shop, so their grades are unknown. "
            "`ltr-plugin simulate shop` writes that shop's products."
        )
