"""Bringing examples from any source to the form that core/examples.py describes."""

import numpy as np
import pandas as pd

from ltr_plugin.core.errors import InputError
from ltr_plugin.core.examples import feature_names, numbers_in, origin_of
from ltr_plugin.core.frames import require_columns, with_text_ids


def checked_examples(frame: pd.DataFrame, what: str = "The examples") -> pd.DataFrame:
    """Only `query_id`, `relevance` and a feature must be there. The frame passed in is left as it was."""
    require_columns(frame, ("query_id", "relevance"), what)
    if frame.empty:
        raise InputError(f"{what}: there are no rows.")
    try:
        origin_of(frame)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{what}: the record of where they were logged is damaged. Log them again.") from error
    if not feature_names(frame):
        raise InputError(f"{what}: there is no feature column. Make examples from judgments with `log-features`.")
    if "doc_id" not in frame.columns:
        # Row numbers would break ties by input order, which is often the order of the grades.
        frame = frame.assign(doc_id=pd.util.hash_array(np.arange(len(frame))).astype(str))
    frame = with_text_ids(frame, what)
    relevance = numbers_in(frame, "relevance", np.nan, what)
    absent = {"query": frame["query_id"], "judged": ~np.isnan(relevance), "rank": np.int32(0), "score": np.float32(0)}
    frame = frame.assign(relevance=relevance, **{name: absent[name] for name in absent if name not in frame.columns})
    codes, _ = pd.factorize(frame["query_id"])
    if (np.diff(codes) < 0).any():
        frame = frame.iloc[np.argsort(codes, kind="stable")]
    return frame.reset_index(drop=True)
