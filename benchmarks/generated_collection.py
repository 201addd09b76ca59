"""A generated collection in the shape of MSRD, at any size."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.generated_clicks import Candidates, generate_log
from ltr_plugin.core.files import write_json

_JUDGED, _WORDS = 24, 30_000
_FEATURES = [
    {"name": "title", "query": {"match": {"title": "{{keywords}}"}}},
    {"name": "title_all", "query": {"match": {"title": {"query": "{{keywords}}", "operator": "and"}}}},
    {"name": "body", "query": {"match": {"body": "{{keywords}}"}}},
    {"name": "body_phrase", "query": {"match_phrase": {"body": "{{keywords}}"}}},
    {"name": "votes", "query": {"function_score": {"field_value_factor": {"field": "votes", "missing": 0}}}},
]


def generate(folder: Path, documents: int, queries: int) -> None:
    """Write docs.jsonl, judgments.csv, clicks.csv and features.json.

    A query is two words of one document's title. That document and the much-voted are relevant.
    """
    random = np.random.default_rng(0)
    words = np.char.add("w", (_WORDS * random.random((documents, 44)) ** 3).astype(int).astype(str))
    votes = random.integers(0, 1000, documents)
    titles, bodies = ([" ".join(row) for row in part.tolist()] for part in (words[:, :4], words[:, 4:]))
    frame = pd.DataFrame({"id": np.arange(documents), "title": titles, "body": bodies, "votes": votes})
    frame.to_json(folder / "docs.jsonl", orient="records", lines=True)
    wanted = random.integers(0, documents, queries)
    judged = (wanted[:, None] + np.arange(_JUDGED) * 37) % documents
    grades = (np.arange(_JUDGED) == 0) * 2 + (votes[judged] + random.integers(0, 300, judged.shape) > 1000)
    columns = {
        "query_id": np.repeat(np.arange(queries), _JUDGED),
        "query": np.repeat([" ".join(row) for row in words[wanted, :2].tolist()], _JUDGED),
        "doc_id": judged.ravel(),
        "relevance": grades.ravel(),
    }
    pd.DataFrame(columns).to_csv(folder / "judgments.csv", index=False)
    shown = Candidates(columns["query"][::_JUDGED], judged.astype(str), random.random(judged.shape), grades / 4 + 0.05)
    clicks = generate_log(shown, queries)
    users = clicks["search_id"] // 4
    clicks.assign(user_id=users, arm=np.where(users % 2, "B", "A")).to_csv(folder / "clicks.csv", index=False)
    write_json(folder / "features.json", {"features": _FEATURES})
