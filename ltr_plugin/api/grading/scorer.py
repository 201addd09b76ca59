"""Grading with a cross-encoder, or with a function in its place."""

import time
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from ltr_plugin.api.grading.documents import Documents
from ltr_plugin.api.grading.graded import Grades
from ltr_plugin.core.progress import task
from ltr_plugin.embeddings import cross_encoder
from ltr_plugin.embeddings.model_files import ModelFiles
from ltr_plugin.judgments.model_grades import Scorer, are_grades, grades_of, kept_scores

DEFAULT_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_MAX_TOKENS = 128


class ScorerOptions(TypedDict, total=False):
    scorer: Scorer | None
    absolute: bool | None
    max_tokens: int | None
    exact: bool


def grade_with_scorer(
    pairs: pd.DataFrame,
    documents: Documents,
    model: str | None,
    options: ScorerOptions,
    kept: Path | None,
    deadline: float,
) -> Grades:
    name = identity = model or DEFAULT_MODEL
    scorer, absolute = options.get("scorer"), options.get("absolute")
    if scorer is None:
        max_tokens, exact = options.get("max_tokens") or DEFAULT_MAX_TOKENS, options.get("exact", False)
        files = ModelFiles.find(name, cross_encoder.EXTRA)
        scorer, absolute = cross_encoder.CrossEncoder(files, max_tokens, exact=exact), False
        name, identity = files.source if files.commit else Path(files.source).name, f"{files.name} {max_tokens} {exact}"
    scored, remaining = [], pairs["query_id"].nunique()
    with kept_scores(kept, identity) as scores, task(f"Grading with {name}", remaining, "queries") as advance:
        for query_id, text, passages in documents.passages(pairs):
            found = scores.of(text, list(passages.values()), scorer if time.monotonic() < deadline else None)
            if found is None:
                break
            scored += [(query_id, *pair) for pair in zip(passages, found.tolist(), strict=True)]
            remaining -= 1
            advance(1)
    rows = pd.DataFrame(scored, columns=["query_id", "doc_id", "relevance"]).astype({"relevance": float})
    if not (are_grades(rows["relevance"].to_numpy()) if absolute is None else absolute):
        rows["relevance"] = rows.groupby("query_id")["relevance"].transform(lambda own: grades_of(np.asarray(own)))
    return Grades(rows.merge(pairs, on=["query_id", "doc_id"]), name, documents.fields, scores.reused, remaining)
