"""How fast to ask, and for how long to try again."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

RETRY_SECONDS = 60.0
_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 4.0


class Pacer:
    """Shared by all threads on a cluster: a limit on searches a second, and a pause after pushback."""

    def __init__(self, retry_seconds: float = RETRY_SECONDS) -> None:
        self.retry_seconds = retry_seconds
        self.rate: float | None = None
        self._next_turn = 0.0
        self._lock = threading.Lock()

    def wait(self, searches: int = 1) -> None:
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + (searches / self.rate if self.rate else 0)
        if turn > now:
            time.sleep(turn - now)

    @contextmanager
    def without_retries(self, applies: bool = True) -> Iterator[None]:
        """For cleaning up after a failure, when the cluster may be gone."""
        usual = self.retry_seconds
        self.retry_seconds = 0 if applies else usual
        try:
            yield
        finally:
            self.retry_seconds = usual

    def attempts(self) -> Iterator[int]:
        """Count attempts until time runs out, holding every thread back for longer before each retry."""
        yield 0
        deadline = time.monotonic() + self.retry_seconds
        attempt = 1
        while time.monotonic() < deadline:
            pause = min(_FIRST_PAUSE * 2 ** min(attempt - 1, 16), _LONGEST_PAUSE) * random.uniform(0.5, 1)
            with self._lock:
                self._next_turn = max(self._next_turn, time.monotonic() + pause)
            self.wait(0)
            yield attempt
            attempt += 1
