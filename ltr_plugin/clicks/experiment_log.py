"""From a marked click log to the searches that belong to one experiment.

No search is left out for what happened in it, since that would favour an arm. In an A/B test a user counts for the arm
that they met first, even where the other one answered them later, or the first pass did after a failure.
"""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from ltr_plugin.clicks.flat import FLAG_WORDS
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.marks import CLIENT, SESSION, USER
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.experiment import ARM, CONTESTED, EXPERIMENT, FALLBACK, INTERLEAVE, TEAM, Experiment
from ltr_plugin.core.experiment_sample import NEITHER, Clicks, ExperimentLog, Sample, favoured_side
from ltr_plugin.io.tables.cells import NO_VALUE, abbreviate

_NOBODY = NO_VALUE | {"anonymous", "guest", "undefined", "unknown"}
_FLAGS = FLAG_WORDS | {"1": 1.0, "1.0": 1.0, "0.0": 0.0} | dict.fromkeys(("0", *NO_VALUE), 0.0)
_LISTED_LABELS = 5
_FEW_SEARCHES = 30

Span = tuple[np.datetime64, np.datetime64]


class _Selection:
    """The searches that still count, and why the others do not."""

    def __init__(self, log: ClickLog) -> None:
        self.log, self.kept, self.left_out = log, np.ones(len(log.starts), bool), Counter(log.skipped)

    def leave_out(self, searches: np.ndarray, reason: str) -> None:
        self.left_out[f"searches {reason}"] += int((searches & self.kept).sum())
        self.kept &= ~searches

    def in_order(self, experiment: Experiment) -> np.ndarray:
        """Their numbers, by time. Those with no time come last."""
        if not self.kept.any():
            reasons = "".join(f" Left out: {count:,} {reason}." for reason, count in (+self.left_out).items())
            raise InputError(f"The log has no search of {experiment.id}.{reasons}")
        searches, times = np.flatnonzero(self.kept), self.log.search_times
        return searches if times is None else searches[np.argsort(times[searches], kind="stable")]


def experiment_log(log: ClickLog, experiment: Experiment, span: Span, labels: Mapping[str, str]) -> ExperimentLog:
    """The `span` holds its start and not its end, which may be NaT. `labels` maps the log's own words to arms."""
    is_interleaved, chosen = experiment.method == INTERLEAVE, _Selection(log)
    role = TEAM if is_interleaved else ARM
    if role not in log.marks:
        raise InputError(
            f"The log has no '{role}' to tell the rankers of {experiment.id} apart. Log it with each impression, or "
            f"name yours with --column {role}=NAME."
        )
    _leave_out_other_times(chosen, span)
    if EXPERIMENT in log.marks:
        ours = {experiment.id.lower(), f"e{experiment.number}", str(experiment.number), experiment.name.lower()}
        other = _read(log, EXPERIMENT, lambda name: name.lower() not in ours | NO_VALUE, False)[log.starts]
        chosen.leave_out(other, f"of other experiments ({_listed(log, EXPERIMENT, other & chosen.kept)})")
    arm, unknown = _arms(log, role, experiment, labels)
    names = _listed(log, role, unknown & chosen.kept)
    chosen.leave_out(unknown, f"whose {role} is neither of the experiment's ({names}); --arm can name it")
    fallback = _flag(log, FALLBACK)[log.starts]
    return (_interleaved if is_interleaved else _split)(chosen, experiment, arm, fallback)


def _split(chosen: _Selection, experiment: Experiment, arm: np.ndarray, fallback: np.ndarray) -> ExperimentLog:
    log, arm = chosen.log, arm[chosen.log.starts]
    user, unnamed = _ids(log, chosen.kept, SESSION, CLIENT, USER), _ids(log, chosen.kept, CLIENT, USER) < 0
    served = chosen.kept & (arm != NEITHER) & ~fallback
    known = fallback & (user >= 0) & np.isin(user, user[served])
    chosen.leave_out((arm == NEITHER) & ~known, "with no arm")
    searches = chosen.in_order(experiment)
    if _only_with_clicks(log, chosen.kept):
        raise InputError(
            f"Each of the log's {len(searches):,} searches with an arm has a click. Log the arm with every search, "
            "clicked or not."
        )
    unit = pd.factorize(np.where(user >= 0, user, -1 - np.arange(len(user)))[searches])[0]
    arm, served = arm[searches], served[searches]
    by_trust = np.argsort(~served, kind="stable")
    first_arm = arm[by_trust[np.unique(unit[by_trust], return_index=True)[1]]][unit]
    return ExperimentLog(
        Sample(unit, first_arm, _clicks(log, searches)[0]),
        _times(log, searches),
        unnamed=int(unnamed[searches].sum()),
        stand_in="session" if (unnamed & (user >= 0))[searches].any() else "search",
        crossed=len(np.unique(unit[served & (arm != first_arm)])),
        fallbacks=int(fallback[searches].sum()),
        left_out=dict(+chosen.left_out),
    )


def _interleaved(chosen: _Selection, experiment: Experiment, team: np.ndarray, fallback: np.ndarray) -> ExperimentLog:
    """A user and a query seed the draft, so with no user the query is the unit."""
    log, fallbacks = chosen.log, int((fallback & chosen.kept).sum())
    drafted = np.add.reduceat(team != NEITHER, log.starts, dtype=np.int32)
    chosen.leave_out(fallback, "that fell back on one ranker")
    chosen.leave_out(drafted == 0, "that were not interleaved")
    searches, user = chosen.in_order(experiment), _ids(log, chosen.kept, CLIENT, USER)
    side = np.where(_flag(log, CONTESTED, absent=True), team, NEITHER)
    # Where only the clicked hits name their team, the page does not show the draft.
    favoured = np.where(drafted == log.lengths, favoured_side(log.search, log.rank, side, len(drafted)), NEITHER)
    unit = pd.factorize(np.where(user >= 0, user, -1 - log.search_queries)[searches])[0]
    clicks, hits = _clicks(log, searches)
    return ExperimentLog(
        Sample(unit, favoured[searches], clicks, side[hits]),
        _times(log, searches),
        unnamed=int((user[searches] < 0).sum()),
        stand_in="query",
        crossed=0,
        fallbacks=fallbacks,
        left_out=dict(+chosen.left_out),
    )


def _leave_out_other_times(chosen: _Selection, span: Span) -> None:
    if (times := chosen.log.search_times) is None:
        return
    start, end = span
    if not (times != times.astype("datetime64[D]"))[~np.isnat(times)].any():  # the log has dates alone
        start = start.astype("datetime64[D]")
    chosen.leave_out(times < start, f"before {np.datetime_as_string(start, 's')} UTC")
    chosen.leave_out(times >= end, f"from {np.datetime_as_string(end, 's')} UTC on")


def _arms(log: ClickLog, role: str, experiment: Experiment, labels: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
    """Each impression's arm, and which searches name one that the experiment lacks."""
    unknown = NEITHER - 1

    def number(label: str) -> int:
        if arm := experiment.arm_named(labels.get(label, label)):
            return experiment.arms.index(arm)
        return NEITHER if label.lower() in NO_VALUE else unknown

    arm = _read(log, role, number, NEITHER).astype(np.int8)
    return np.maximum(arm, NEITHER), np.minimum.reduceat(arm, log.starts) == unknown


def _ids(log: ClickLog, among: np.ndarray, *roles: str) -> np.ndarray:
    """A number for each search's id in the last role that it has, or -1. An id that only clicks carry is of no use."""
    ids = np.full(len(log.starts), -1, np.int64)
    for place, role in enumerate(roles):
        if role in log.marks:
            named = _read(log, role, lambda name: name.lower() not in _NOBODY, False)[log.starts]
            if named[among].all() or not _only_with_clicks(log, named & among):
                codes = log.marks[role].cat.codes.to_numpy()[log.starts].astype(np.int64)
                ids = np.where(named, codes * len(roles) + place, ids)
    return ids


def _only_with_clicks(log: ClickLog, searches: np.ndarray) -> bool:
    return bool(searches.sum() >= _FEW_SEARCHES and np.logical_or.reduceat(log.clicked, log.starts)[searches].all())


def _flag(log: ClickLog, role: str, absent: bool = False) -> np.ndarray:
    def value(word: str) -> bool:
        if word.lower() not in _FLAGS:
            raise InputError(f"The log's '{role}' holds '{abbreviate(word)}'. Write 1 or 0, or true or false.")
        return bool(_FLAGS[word.lower()])

    is_logged = role in log.marks and log.marks[role].notna().any()
    return _read(log, role, value, False) if is_logged else np.full(len(log), absent)


def _read(log: ClickLog, role: str, meaning: Callable[[str], object], blank: object) -> np.ndarray:
    """The meaning of each impression's mark."""
    mark = log.marks[role].cat
    return np.array([*map(meaning, mark.categories.tolist()), blank])[mark.codes]


def _listed(log: ClickLog, role: str, searches: np.ndarray) -> str:
    counts = log.marks[role][np.repeat(searches, log.lengths)].value_counts()
    return ", ".join(abbreviate(label, 30) for label in counts[counts > 0].index[:_LISTED_LABELS])


def _clicks(log: ClickLog, searches: np.ndarray) -> tuple[Clicks, np.ndarray]:
    """The clicks of these searches, numbered by their place among them, and the impression of each."""
    place = np.full(len(log.starts), -1)
    place[searches] = np.arange(len(searches))
    hits = np.flatnonzero(log.clicked & (place >= 0)[log.search])
    hits = hits[np.argsort(place[log.search[hits]], kind="stable")]
    return Clicks(len(searches), place[log.search[hits]], log.rank[hits], log.action[hits]), hits


def _times(log: ClickLog, searches: np.ndarray) -> np.ndarray | None:
    return None if (times := log.search_times) is None or np.isnat(times[searches[0]]) else times[searches]
