"""Prometheus metrics, and warnings. Both hold only names that the cluster records, and nothing that a caller sent."""

import os
import time

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from ltr_plugin.core.progress import log

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""Where several workers keep their counts, so that any of them can report the sum."""
_BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_SECONDS_BETWEEN_WARNINGS = 60


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.searches = Counter("ltr_searches", "Searches, by outcome.", ["name", "version", "outcome"], registry=own)
        self.fallbacks = Counter(
            "ltr_fallbacks", "Searches answered without their model.", ["name", "version", "reason"], registry=own
        )
        self.seconds = Histogram("ltr_search_seconds", "The time to answer.", ["name"], buckets=_BUCKETS, registry=own)
        if FOLDER_VARIABLE in os.environ:
            self._registry = CollectorRegistry()
            MultiProcessCollector(self._registry)
        self._warned: dict[str, float] = {}

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def warn(self, message: str) -> None:
        """The same words at most once a minute."""
        if (now := time.monotonic()) >= self._warned.get(message, now):
            self._warned = {each: until for each, until in self._warned.copy().items() if until > now}
            self._warned[message] = now + _SECONDS_BETWEEN_WARNINGS
            log.warning("%s", message)
