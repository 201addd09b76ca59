"""Generated judgments, and runs of a known quality over them."""

import numpy as np
import pandas as pd


def generated_judgments(queries, documents=12):
    query = np.repeat(np.arange(queries), documents)
    ids = pd.Series(np.arange(queries)).astype("str").iloc[query].reset_index(drop=True)
    return pd.DataFrame(
        {
            "query_id": ids,
            "query": "query " + ids,
            "doc_id": np.tile([f"d{number}" for number in range(documents)], queries),
            "relevance": np.random.default_rng(0).integers(4, size=len(query)).astype(float),
            "device": np.where(query % 2, "phone", "desktop"),
        }
    )


def noisy_run(judgments, noise, seed=1):
    scores = judgments["relevance"] + np.random.default_rng(seed).normal(0, noise, len(judgments))
    return judgments[["query_id", "doc_id"]].assign(score=scores)
