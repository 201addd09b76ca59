"""How fast to ask, how much at once, and for how long to try again."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ltr_plugin.core.errors import ClusterError
from ltr_plugin.core.progress import log

RETRY_SECONDS = 60.0
CLEANUP_SECONDS = 2.0
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 4.0
# Each level of pressure halves these, down to one.
_IN_FLIGHT, _BATCH = 4, 64
_HIGHEST_LEVEL = 6
_REPLIES_TO_EASE = 16
_SAME_BURST_SECONDS = 0.05
_BATCHES_A_SECOND = 10


class _ThisThread(threading.local):
    """A worker's `stop` is set once its result is no longer wanted."""

    stop = threading.Event()
    cleans_up = False
    expects_failure = False


this_thread = _ThisThread()


class Pacer:
    """Shared by all threads on a cluster. `rate` limits searches a second; `pressure` rises with each pushback."""

    def __init__(self, retry_seconds: float = RETRY_SECONDS, rate: float | None = None) -> None:
        self.retry_seconds, self.rate = retry_seconds, rate
        self.pressure = 0
        self._next_turn = self._pushed_back_at = 0.0
        self._in_flight = self._good_replies = 0
        self._said: set[str] = set()
        self._changed = threading.Condition()

    def batch_size(self, wanted: int) -> int:
        """How many searches one request may carry."""
        if self.pressure:
            wanted = min(wanted, _BATCH >> self.pressure)
        return min(wanted, max(1, int(self.rate / _BATCHES_A_SECOND))) if self.rate else wanted

    def wait(self, searches: int = 1) -> None:
        turn, now = self._next_turn, time.monotonic()
        if self.rate:
            with self._changed:
                turn = max(now, self._next_turn)
                self._next_turn = turn + searches / self.rate
        if this_thread.stop.wait(turn - now) if turn > now else this_thread.stop.is_set():
            raise ClusterError("The work was stopped.")

    def push_back(self) -> None:
        """The cluster is overloaded. Refusals that come together count once."""
        with self._changed:
            if (now := time.monotonic()) - self._pushed_back_at > _SAME_BURST_SECONDS:
                self.pressure = min(self.pressure + 1, _HIGHEST_LEVEL)
                self._pushed_back_at = now
            self._good_replies = 0

    @contextmanager
    def slot(self) -> Iterator[None]:
        """Under pressure, one of the few places for a request in flight."""
        with self._changed:
            self._changed.wait_for(lambda: not self.pressure or self._in_flight < max(1, _IN_FLIGHT >> self.pressure))
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._good_replies += 1
                if self.pressure and self._good_replies > _REPLIES_TO_EASE:
                    self.pressure, self._good_replies = self.pressure - 1, 0
                self._changed.notify_all()

    def say_once(self, warning: str) -> None:
        if warning not in self._said:
            self._said.add(warning)
            log.warning(warning)

    @contextmanager
    def without_retries(self, applies: bool = True) -> Iterator[None]:
        """For cleaning up after a failure, when the cluster may be gone: this thread waits only a moment."""
        usual = this_thread.cleans_up
        this_thread.cleans_up = usual or applies
        try:
            yield
        finally:
            this_thread.cleans_up = usual

    @contextmanager
    def expecting_failure(self) -> Iterator[None]:
        """For a trial that the engine may refuse: this thread retries only a moment, but a slow reply is waited for."""
        usual, this_thread.expects_failure = this_thread.expects_failure, True
        try:
            yield
        finally:
            this_thread.expects_failure = usual

    def attempts(self) -> Iterator[int]:
        """Count attempts until time runs out, holding every thread back for longer before each retry."""
        yield 0
        brief = this_thread.cleans_up or this_thread.expects_failure
        seconds = min(self.retry_seconds, CLEANUP_SECONDS / 2) if brief else self.retry_seconds
        deadline = time.monotonic() + seconds
        attempt = 1
        while (now := time.monotonic()) < deadline:
            pause = min(_FIRST_PAUSE * 2 ** min(attempt - 1, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)
            with self._changed:
                self._next_turn = max(self._next_turn, min(now + pause, deadline))
            self.wait(0)
            yield attempt
            attempt += 1
