"""`judgments from-model`: grade pairs with a cross-encoder, a function or a language model."""

import math
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Unpack

import pandas as pd

from ltr_plugin.api.arguments.inputs import judgments_from
from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import ClusterLike, FirstPassLike, JudgmentsLike
from ltr_plugin.api.grading.documents import Documents
from ltr_plugin.api.grading.graded import Graded
from ltr_plugin.api.grading.language_model import PAIR, EndpointOptions, LanguageModel
from ltr_plugin.api.grading.scorer import ScorerOptions, grade_with_scorer
from ltr_plugin.core.agreement import agreement_of
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.frames import JUDGMENT_COLUMNS, MODEL_LABEL, graded_by_model, parameter_columns, queries_of
from ltr_plugin.core.outputs import check_outputs
from ltr_plugin.core.progress import log
from ltr_plugin.evaluation.pooling import READING_AIDS
from ltr_plugin.judgments.pair_lists import PairList
from ltr_plugin.judgments.query_lists import QueryList, read_query_list
from ltr_plugin.judgments.repeats import latest_ratings
from ltr_plugin.judgments.writing import check_holds_mark, format_for, write_judgments

DEFAULT_DEPTH = 50
PEOPLES_PAIRS = 200


class GraderOptions(ScorerOptions, EndpointOptions, total=False):
    model: str | None
    people: JudgmentsLike | None
    depth: int
    time_limit: float | None


def judgments_from_model(
    queries: QueryList,
    *,
    index: str | None = None,
    output: PathLike | None = None,
    first_pass: FirstPassLike | None = None,
    fields: Sequence[str] | None = None,
    replace: bool = False,
    cluster: ClusterLike = None,
    **options: Unpack[GraderOptions],
) -> Graded:
    """Grade each query's top `depth` (50) hits, or the pairs of a sheet or of judgments, marked as `model`'s work.

    The rater is the language model at `endpoint`, else `scorer(query, texts)`, else a cross-encoder. A sample of
    the pairs that `people` judged is graded too, to measure agreement. Grades are kept beside `output` as they
    come, so the same call resumes after a failure or a limit. The options are those of `judgments from-model`.

    A scorer's values are grades as they stand if they fill in a sheet, or are all whole numbers from -2 to 10. Others
    are spread from 0 to 4 within each query. `absolute=True` or `False` says which they are.
    """
    model, seconds = options.get("model"), options.get("time_limit")
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    _check_rater(options)
    kept = _scores_path(Path(output), model, replace) if output else None
    sheet = _sheet_to_fill(queries, options)
    if index is None and not (sheet and options.get("endpoint")):
        raise InputError("Name the index that holds the documents with --index.")
    documents = None if index is None else Documents.of(cluster, index, first_pass, fields)
    rater = LanguageModel(model or "", options, documents, fields) if options.get("endpoint") else None
    parameters = rater.parameters if rater else list(documents.first_pass.parameters if documents else ())
    if sheet:
        pairs, without_hits = sheet.pairs(parameters), 0
        queries_of(pairs)  # each needs its text
    else:
        assert documents
        listed = read_query_list(queries, parameters)
        pairs = documents.hits(listed, options.get("depth", DEFAULT_DEPTH))
        without_hits = len(listed) - pairs["query_id"].nunique()
    people = _peoples(sheet and sheet.judgments(parameters), options.get("people"), parameters)
    if people is not None and documents:
        pairs = _with_sample(pairs, people)
    if rater:
        grades = rater.grade(pairs, people, kept, deadline)
    else:
        assert documents
        own = part_of(options, ScorerOptions) | ({"absolute": True} if sheet or people is not None else {})
        grades = grade_with_scorer(pairs, documents, model, own, kept, deadline)
    graded = _as_judgments(grades.rows, parameters).assign(labelled_by=MODEL_LABEL + grades.model)
    if graded.empty and not grades.remaining:
        raise LtrError(f"None of the documents is in '{index}'. Check --index, and that the ids are its `_id`s.")
    if output and kept and not grades.remaining:
        write_judgments(graded, output)
        if not rater:  # an endpoint's grades were paid for
            kept.unlink(missing_ok=True)
    return Graded(
        judgments=graded,
        model=grades.model,
        fields=grades.fields,
        queries=graded["query_id"].nunique(),
        without_hits=without_hits,
        remaining=grades.remaining,
        reused=grades.reused,
        backend=documents.cluster.backend if documents else None,
        unreadable=len(grades.rows) - len(graded),
        absent=0 if grades.remaining else len(pairs) - len(grades.rows),
        agreement=agreement_of(latest_ratings(pd.concat([people, graded], ignore_index=True))),
        usage=grades.usage,
    )


def _check_rater(options: GraderOptions) -> None:
    given = {name for name, value in options.items() if value is not None and value is not False}
    if given & {"scorer", "endpoint"} and not options.get("model"):
        what = "scorer with `model`" if "scorer" in given else "endpoint's model with --model"
        raise InputError(f"Name the {what}, so that its grades can be marked as its own.")
    if "endpoint" in given and (unfit := given & ScorerOptions.__annotations__.keys()):
        hint = " To cap what is sent, use --token-limit." * ("max_tokens" in unfit)
        raise InputError(f"--{min(unfit).replace('_', '-')} does not go with --endpoint.{hint}")
    needing = {*EndpointOptions.__annotations__, *(() if _is_absolute(options) is not False else ["people"])}
    if not options.get("endpoint") and (unfit := given & needing):
        raise InputError(f"--{min(unfit).replace('_', '-')} is for a language model. Name its URL with --endpoint.")


def _is_absolute(options: GraderOptions) -> bool | None:
    """Whether the rater gives grades, and not scores that compare only within a query. None if they will show it."""
    return options.get("absolute") if options.get("scorer") else bool(options.get("endpoint"))


def _sheet_to_fill(queries: QueryList, options: GraderOptions) -> PairList | None:
    """For a rater that may not give grades, judgments are only a list of queries."""
    sheet, absolute = PairList.of(queries), _is_absolute(options)
    if sheet and sheet.is_blank and absolute is False:
        raise InputError(
            f"{sheet.sheet.source} is a sheet to fill in, but this model's grades compare only within a query. "
            "Name a language model with --endpoint."
        )
    return sheet if sheet and (absolute or sheet.is_blank) else None


def _peoples(own: pd.DataFrame | None, named: JudgmentsLike | None, parameters: Collection[str]) -> pd.DataFrame | None:
    found = [
        frame for frame in (None if named is None else judgments_from(named, parameters), own) if frame is not None
    ]
    rows = pd.concat([frame[~graded_by_model(frame)] for frame in found] or [pd.DataFrame()], ignore_index=True)
    kept = [*JUDGMENT_COLUMNS, *parameter_columns(rows)]
    return None if rows.empty else rows[kept].drop_duplicates(PAIR, keep="last")


def _with_sample(pairs: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """With enough of people's pairs to measure the model against them. The same ones are drawn each time."""
    texts = pairs[["query_id", "query"]].drop_duplicates().merge(people[["query_id", "query"]].dropna(), on="query_id")
    if len(other := texts[texts["query_x"].str.casefold() != texts["query_y"].str.casefold()]):
        query_id, ours, theirs = other.iloc[0]
        raise InputError(f"The query '{query_id}' is '{ours}' here and '{theirs}' in --people. Give each its own id.")
    shared = pd.MultiIndex.from_frame(people[PAIR]).isin(pd.MultiIndex.from_frame(pairs[PAIR]))
    others = people[~shared & people["query"].notna()].drop(columns="relevance")
    sample = others.sample(min(len(others), max(0, PEOPLES_PAIRS - shared.sum())), random_state=0)
    return pd.concat([pairs, sample], ignore_index=True) if len(sample) else pairs


def _as_judgments(rows: pd.DataFrame, parameters: Collection[str]) -> pd.DataFrame:
    """The graded rows, without the columns that describe a document or a rating."""
    rows = rows.dropna(subset="relevance").reset_index(drop=True)
    others = [name for name in parameter_columns(rows) if name in parameters or name not in READING_AIDS]
    steady = [
        name for name in others if not (rows[name].astype("string").groupby(rows["query_id"]).nunique() > 1).any()
    ]
    return rows[[*JUDGMENT_COLUMNS, *steady]]


def _scores_path(path: Path, model: str | None, replace: bool) -> Path:
    """Where scores wait until the output is written. All that could stop that is checked before the long work."""
    check_holds_mark(format_for(path))
    if model and Path(model).is_dir():
        check_outputs([path], list(Path(model).glob("*.json")))
    if path.exists() and not replace:
        raise InputError(f"{path} exists, and may hold grades. Choose another name, or add --replace.")
    kept = path.with_name(f"{path.name}.scores")
    if kept.exists():
        log.info(f"Resuming from {kept}.")
    return kept
