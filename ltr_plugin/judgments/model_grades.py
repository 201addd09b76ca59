"""Turning a model's scores into grades, and caching the scores so that grading can resume."""

import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.outputs import made_folder

Scorer = Callable[[str, Sequence[str]], Sequence[float]]
TOP_GRADE = 4
_LOWEST_GRADE, _HIGHEST_GRADE = -2, 10


def grades_of(scores: np.ndarray) -> np.ndarray:
    """One query's grades: linear, from 0 at its median score to the top grade at its best.

    A model's scores compare only within a query. Fractions keep their order and their gaps, on any scale.
    """
    best, lesser = scores.max(), scores[scores < scores.max()]
    if not len(lesser):
        return np.full(len(scores), float(TOP_GRADE))
    floor = min(np.median(scores), lesser.max())
    return np.round(TOP_GRADE * (np.maximum(scores - floor, 0) / (best - floor)), 2)


def are_grades(scores: np.ndarray) -> bool:
    """Whether a scorer's scores for all queries are grades already: small whole numbers, which no logit is."""
    return bool(((scores % 1 == 0) & (scores >= _LOWEST_GRADE) & (scores <= _HIGHEST_GRADE)).all())


class ScoreCache:
    """Keyed by the model, the query and the passage, so that a changed document is scored again.

    Threads may share it. A score is None where the model's reply held none.
    """

    def __init__(self, database: sqlite3.Connection, model: str) -> None:
        self._database, self._model, self._lock = database, model, threading.Lock()
        self.reused = 0

    def known(self, query: str, passages: Iterable[str]) -> dict[str, float | None]:
        select = "SELECT score FROM scores WHERE key = ?"
        return {text: row[0] for text in passages for row in self._database.execute(select, [self._key(query, text)])}

    def keep(self, query: str, scores: Mapping[str, float | None]) -> None:
        rows = [(self._key(query, text), score) for text, score in scores.items()]
        with self._lock, self._database:
            self._database.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?)", rows)

    def forget_unreadable(self) -> None:
        with self._lock, self._database:
            self._database.execute("DELETE FROM scores WHERE score IS NULL")

    def of(self, query: str, passages: Sequence[str], scorer: Scorer | None) -> np.ndarray | None:
        """Each passage's score. Those not yet known come from `scorer`; without one, the result is None."""
        scores = self.known(query, passages)
        missing = [text for text in dict.fromkeys(passages) if text not in scores]
        if missing and scorer is None:
            return None
        self.reused += sum(text in scores for text in passages)
        if missing and scorer:
            fresh = np.asarray(scorer(query, missing), float)
            if fresh.shape != (len(missing),) or not np.isfinite(fresh).all():
                raise InputError(f"For the query '{query}', the scorer did not give one finite number a document.")
            self.keep(query, found := dict(zip(missing, fresh.tolist(), strict=True)))
            scores.update(found)
        return np.array([scores[text] for text in passages])

    def _key(self, query: str, passage: str) -> bytes:
        return hashlib.sha256(dump_json([self._model, query, passage])).digest()[:16]


@contextmanager
def kept_scores(path: Path | None, model: str) -> Iterator[ScoreCache]:
    """Each query's scores are on disk as soon as it is graded. Without a path they are only in memory."""
    try:
        with (
            made_folder(path.parent if path else Path()),
            closing(sqlite3.connect(path or ":memory:", check_same_thread=False)) as database,
        ):
            database.execute("CREATE TABLE IF NOT EXISTS scores (key BLOB PRIMARY KEY, score REAL) WITHOUT ROWID")
            try:
                yield ScoreCache(database, model)
            finally:
                if path and not database.execute("SELECT 1 FROM scores LIMIT 1").fetchone():
                    path.unlink()  # nothing to resume from
    except sqlite3.Error as error:
        raise LtrError(f"Cannot keep the scores in {path}: {error}. If it is damaged, delete it.") from error
