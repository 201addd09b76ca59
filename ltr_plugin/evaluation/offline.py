"""Runs computed from logged examples, without a cluster."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import collapsed_on, group_names
from ltr_plugin.core.frames import JUDGMENT_COLUMNS, OPTIONAL_COLUMNS, require_columns
from ltr_plugin.core.groups import GROUP, GROUP_RELEVANCE, Groups, Member
from ltr_plugin.core.metrics.rankings import ranks_in_group
from ltr_plugin.core.model import Model
from ltr_plugin.core.sources import OWN_SCORE


class _ExampleGroups(Groups):
    def __init__(self, examples: pd.DataFrame, field: str) -> None:
        self.field, documents = field, examples.drop_duplicates("doc_id")
        self._groups = dict(zip(documents["doc_id"].tolist(), group_names(documents).tolist(), strict=True))

    def of(self, doc_ids: Sequence[str]) -> dict[str, str]:
        return {doc_id: self._groups[doc_id] for doc_id in doc_ids if doc_id in self._groups}

    def members(self, ids: Sequence[str]) -> dict[str, Member]:
        members = {group: Member(doc_id, group) for doc_id, group in self._groups.items()}
        return {name: members[name] for name in ids if name in members}


def example_groups(examples: pd.DataFrame) -> Groups | None:
    field = collapsed_on(examples)
    return _ExampleGroups(examples, field) if field else None


def has_candidates(examples: pd.DataFrame) -> bool:
    """Whether the first pass's hits were logged, and not the judged pairs alone."""
    return "rank" in examples.columns and bool((examples["rank"] > 0).any())


def knows_first_pass(examples: pd.DataFrame) -> bool:
    return has_candidates(examples) or bool(_first_pass_scores(examples).any())


def judgments_in(examples: pd.DataFrame) -> pd.DataFrame:
    require_columns(examples, ("query_id", "doc_id", "relevance"), "The examples")
    columns = [
        column for column in (*JUDGMENT_COLUMNS, *OPTIONAL_COLUMNS, GROUP_RELEVANCE) if column in examples.columns
    ]
    return examples[columns].dropna(subset="relevance")


def served_run(examples: pd.DataFrame, model: Model) -> pd.DataFrame:
    """The candidates in the model's window by their served score, then the rest in first-pass order.

    Past the window the score is given as 0, below any that a model gives. Examples without candidates give
    each query's judged documents by their served score. Where the first pass collapses, a group keeps its first row.
    """
    first_pass_scores = _first_pass_scores(examples)
    served = model.served(model.predict(examples), first_pass_scores)
    if not has_candidates(examples):
        return _run(examples, served, -first_pass_scores, _tie_breakers(examples))
    rank = examples["rank"].to_numpy()
    rows = np.flatnonzero(rank > 0)
    scores = np.where(rank <= model.window, served, 0)
    return _run(_ids(examples).take(rows), scores[rows], rank[rows])


def first_pass_run(examples: pd.DataFrame) -> pd.DataFrame:
    """The same documents in the first pass's order."""
    if not knows_first_pass(examples):
        raise InputError("These examples hold neither the first pass's ranks nor its scores. Name a model.")
    if OWN_SCORE in examples.columns:
        own = examples[examples[OWN_SCORE].notna()]
        return _run(_ids(own), own[OWN_SCORE].to_numpy(), own["rank"].to_numpy())
    if has_candidates(examples):
        rows = examples.loc[examples["rank"] > 0, [*_ids(examples).columns, "rank"]]
        return _run(rows, -rows["rank"].to_numpy()) if GROUP in rows.columns else rows
    return _run(examples, _first_pass_scores(examples), _tie_breakers(examples))


def _ids(examples: pd.DataFrame) -> pd.DataFrame:
    return examples[["query_id", "doc_id", *[GROUP] * bool(collapsed_on(examples))]]


def _first_pass_scores(examples: pd.DataFrame) -> np.ndarray:
    if "score" not in examples.columns:
        return np.zeros(len(examples), np.float32)
    return examples["score"].to_numpy(np.float32, na_value=0)


def _tie_breakers(examples: pd.DataFrame) -> np.ndarray:
    """A hash of each pair. Rows and ids are often in order of grade, so breaking ties by them would leak it."""
    return pd.util.hash_pandas_object(examples[["query_id", "doc_id"]], index=False).to_numpy()


def _run(rows: pd.DataFrame, scores: np.ndarray, *tie_breakers: np.ndarray) -> pd.DataFrame:
    query = pd.factorize(rows["query_id"])[0]
    order = np.lexsort((*reversed(tie_breakers), -scores, query))
    if GROUP in rows.columns:
        order = order[~rows[["query_id", GROUP]].iloc[order].duplicated().to_numpy()]
    ordered = rows[["query_id", "doc_id"]].iloc[order].reset_index(drop=True)
    return ordered.assign(score=scores[order], rank=ranks_in_group(query[order]))
