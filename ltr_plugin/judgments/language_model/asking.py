"""Asking for many grades at once, within limits, and for none twice."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from ltr_plugin.cluster.batches import in_order
from ltr_plugin.core.errors import LtrError
from ltr_plugin.core.progress import log, task
from ltr_plugin.judgments.language_model.endpoint import ChatEndpoint, Reply, quoted
from ltr_plugin.judgments.language_model.rubric import Rubric
from ltr_plugin.judgments.model_grades import ScoreCache

_HOPELESS_AFTER = 20
_SECONDS_FOR_REPLIES_IN_FLIGHT = 30.0


@dataclass(frozen=True)
class Limits:
    """Of one call. The `deadline` is on the monotonic clock."""

    pairs: float
    tokens: float = math.inf
    deadline: float = math.inf
    concurrency: int = 4


@dataclass
class Usage:
    """`planned` requests were needed, and `sent` were made. `tokens` are as the endpoint counts them, if it does."""

    endpoint: str
    scale: Sequence[float]
    planned: int
    estimated_tokens: int
    sent: int = 0
    tokens: int = 0
    stopped_by: str | None = None


class EndpointGrader:
    """`grades` holds the answer to each question so far: None where the reply had no grade."""

    def __init__(self, endpoint: ChatEndpoint, rubric: Rubric, cache: ScoreCache, questions: Sequence[str]) -> None:
        self._endpoint, self._rubric, self._cache = endpoint, rubric, cache
        self.grades = cache.known("", questions)
        cache.reused += sum(question in self.grades for question in questions)
        self._waiting = [question for question in dict.fromkeys(questions) if question not in self.grades]
        self.usage = Usage(endpoint.url, rubric.scale, len(self._waiting), sum(map(rubric.tokens, self._waiting)))

    def grade_all(self, limits: Limits) -> None:
        has_grade, unreadable = any(grade is not None for grade in self.grades.values()), []
        replies = in_order(self._grade, self._allowed(limits), limits.concurrency, _SECONDS_FOR_REPLIES_IN_FLIGHT)
        total = int(min(len(self._waiting), limits.pairs))
        with task(f"Grading with {self._endpoint.model}", total, "pairs") as advance, closing(replies):
            for question, reply, grade in replies:
                self.grades[question] = grade
                self.usage.tokens += reply.tokens - self._rubric.tokens(question) if reply.tokens else 0
                has_grade |= grade is not None
                unreadable += [reply.text] if grade is None else []
                if len(unreadable) >= _HOPELESS_AFTER and not has_grade:
                    break
                advance(1)
        if unreadable and not has_grade:
            self._cache.forget_unreadable()
            raise LtrError(
                f"None of the first {len(unreadable)} replies of {self._endpoint.model} holds one of the grades "
                f"{self._rubric.scale_text}. The first is {quoted(unreadable[0])}."
            )
        if unreadable:
            log.warning(f"Replies with no grade: {len(unreadable):,}. The first is {quoted(unreadable[0])}.")
        if not self.usage.stopped_by:
            self._cache.forget_unreadable()  # so that a later call may try them again

    def _allowed(self, limits: Limits) -> Iterator[str]:
        """A request in flight counts by its estimate."""
        usage = self.usage
        for question in self._waiting:
            tokens = usage.tokens + self._rubric.tokens(question)
            reached = {
                "--pair-limit": usage.sent >= limits.pairs,
                "--token-limit": tokens > limits.tokens,
                "--time-limit": time.monotonic() >= limits.deadline,
            }
            if any(reached.values()):
                usage.stopped_by = max(reached, key=reached.__getitem__)
                return
            usage.sent, usage.tokens = usage.sent + 1, tokens
            yield question

    def _grade(self, question: str) -> tuple[str, Reply, float | None]:
        """The thread that gets a reply keeps it, so that none is lost when another request fails."""
        reply = self._endpoint.ask(self._rubric.messages(question))
        if reply.refused:
            return question, reply, None
        grade = self._rubric.grade_in(reply.text)
        self._cache.keep("", {question: grade})
        return question, reply, grade
