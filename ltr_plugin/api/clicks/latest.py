"""The latest searches of a log that keeps growing: a file, a folder, a pattern, or UBI indices."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ltr_plugin.api.clicks.judgments import ClickOptions, load_clicks, searches_where, times_of
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.ubi import latest_millis
from ltr_plugin.core.errors import InputError

DEFAULT_SPAN, WHOLE_LOG = "28d", "all"
_SPAN = re.compile(r"([1-9]\d{0,3}) ?(h|d|w|hours?|days?|weeks?)?")
_UNITS = {"h": "h", "d": "D", "w": "W"}
_UNFINISHED = (".tmp", ".part", ".partial", ".crc")
_CLOCK_SLACK = np.timedelta64(1, "D")
_MOST_ASTRAY = 0.1


def span_length(span: str | int | None) -> np.timedelta64 | None:
    """None for the whole log.

    >>> [str(span_length(span)) for span in ("36h", "4 weeks", 7, None)]
    ['36 hours', '4 weeks', '7 days', '28 days']
    """
    text = str(DEFAULT_SPAN if span is None else span).strip().lower()
    if text == WHOLE_LOG:
        return None
    if not (match := _SPAN.fullmatch(text)):
        raise InputError(f"The span must be a time such as 28d, 4w or 36h, or `{WHOLE_LOG}`, not '{span}'.")
    return np.timedelta64(int(match[1]), _UNITS[(match[2] or "d")[0]])  # type: ignore[call-overload]


def log_files(place: Path) -> Sequence[Path]:
    """The files that a folder holds or a pattern matches, but for hidden, empty and unfinished ones."""
    if place.is_file():
        return [place]
    root = next(folder for folder in (place, *place.parents) if folder.is_dir())
    try:
        matches = [root] if root == place else list(root.glob(str(place.relative_to(root))))
    except ValueError as error:
        raise InputError(f"Cannot use {place}. {error}.") from error
    files = {
        file
        for match in matches
        for file in (match.rglob("*") if match.is_dir() else [match])
        if file.is_file() and file.stat().st_size and file.suffix not in _UNFINISHED
        if not any(part.startswith((".", "_")) for part in file.relative_to(root).parts)
    }
    if not files:
        raise InputError(f"There is no click log at {place}. Give a file, a folder, or a pattern such as 'logs/*.csv'.")
    return sorted(files)


def latest_clicks(cluster: Cluster, place: Path | None, span: str | int | None, options: ClickOptions) -> ClickLog:
    """The span ends with the log's last click, so it stays the same until there is another.

    A few searches that are dated in the future, as by a browser's wrong clock, do not count.
    """
    length, now = span_length(span), np.datetime64("now") + _CLOCK_SLACK
    if (ubi := options.get("ubi_indices")) and length is not None:
        millis = latest_millis(cluster, ubi, int(now.astype("datetime64[ms]").astype(np.int64)))
        if millis is not None:
            options = options | {"since": str(np.datetime64(millis, "ms") - length - _CLOCK_SLACK)}
    clicks = load_clicks(log_files(place) if place else None, options, cluster)
    if clicks.times is None and (span is None or length is None):
        return clicks
    times = times_of(clicks)
    is_astray = (times > now) & (np.mean(times > now) < _MOST_ASTRAY)
    clicks = searches_where(clicks, ~np.isnat(times) & ~is_astray, "with a time")
    if length is None:
        return clicks
    return searches_where(clicks, times_of(clicks) > last_click(clicks) - length, f"in its last {pd.Timedelta(length)}")


def last_click(clicks: ClickLog) -> np.datetime64:
    return np.fmax.reduce(np.repeat(times_of(clicks), clicks.lengths)[clicks.clicked])
