"""`run` from a click log: the earlier half of the latest searches gives features, and the later half the judgments."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ltr_plugin.api.clicks.judgments import (
    UBI_INDICES,
    ClickOptions,
    check_options,
    instant,
    judge_clicks,
    searches_where,
    times_of,
)
from ltr_plugin.api.clicks.latest import last_click, latest_clicks
from ltr_plugin.api.clicks.spans import earlier_span
from ltr_plugin.api.run.past_queries import RunPastQueries
from ltr_plugin.clicks.grades import ActionWeights
from ltr_plugin.clicks.log import ClickLog
from ltr_plugin.clicks.models import DEFAULT_MODEL
from ltr_plugin.cluster import sampling, updates
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.groups import documents_of_groups
from ltr_plugin.cluster.indices import Index
from ltr_plugin.core.click_fields import reads_clicks
from ltr_plugin.core.errors import InputError, UnsupportedError
from ltr_plugin.core.files import dump_json
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.features.behaviour import span_of
from ltr_plugin.features.click_sets import ClickSet
from ltr_plugin.io.setup_file import setup_data
from ltr_plugin.serving import versions
from ltr_plugin.serving.kept_search import KeptSearch
from ltr_plugin.serving.upload import Upload
from ltr_plugin.serving.version import Version

CLICKS = "clicks"  # among a version's figures
PROMOTED, KEPT = "promoted", "kept"


@dataclass(frozen=True)
class NoNewClicks:
    """What `run` gives when `tried` was made from the same clicks and set-up. It has changed nothing."""

    tried: Version
    live_number: int | None
    promoted = False
    outcome = KEPT

    @property
    def reason(self) -> str:
        return f"there are no new clicks since {self.tried.id} was made"

    def to_dict(self) -> JsonObject:
        same = {key: getattr(self.tried, key) for key in ("name", "backend", "index")}
        verdict = {"promoted": self.promoted, "outcome": self.outcome, "reason": self.reason}
        return same | {"version": None, "live_version": self.live_number, **verdict, CLICKS: self.tried.figures[CLICKS]}


@dataclass(frozen=True)
class RunClicks:
    """The searches from `cutoff` on give the judgments. With `has_features`, those before it give the features."""

    cluster: Cluster
    log: ClickLog
    options: ClickOptions
    cutoff: np.datetime64 | None
    has_features: bool
    checksum: str

    @classmethod
    def read(cls, cluster: Cluster, setup: Setup, index: Index, serving: KeptSearch | None) -> "RunClicks":
        options = _options(setup)
        clicks = latest_clicks(cluster, setup.clicks, setup.span, options)
        cutoff = _counted_by(serving, index, clicks)
        if has_features := setup.click_features and _can_have_features(cluster, index, clicks):
            middle = earlier_span(times_of(clicks))[1]
            cutoff = middle if cutoff is None else max(middle, cutoff)
        return cls(cluster, clicks, options, cutoff, has_features, _checksum(setup, clicks))

    @property
    def summary(self) -> JsonObject:
        times = self.log.search_times
        ends = (None, None) if times is None else (times.min(), times.max())
        moments = {"start": ends[0], "cutoff": self.cutoff if self.has_features else None, "end": ends[1]}
        texts = {name: None if at is None else f"{at.astype('datetime64[ms]')}Z" for name, at in moments.items()}
        counts = {"searches": len(self.log.starts), "clicks": int(self.log.clicked.sum())}
        return texts | counts | {"checksum": self.checksum}

    def tried_by(self, name: str) -> Version | None:
        """The name's last version from clicks, if it had these and this set-up."""
        made = [each for each in versions.listed(self.cluster, name) if CLICKS in each.figures]
        return made[-1] if made and made[-1].figures[CLICKS]["checksum"] == self.checksum else None

    def judgments(self) -> pd.DataFrame:
        later = self.log
        if self.cutoff is not None:
            later = searches_where(later, times_of(later) >= self.cutoff, f"from {self.cutoff} on")
        graded = judge_clicks(later, self.options, later)
        log.info("Made judgments from {searches:,} searches of {queries:,} queries.".format(**graded.counts))
        return graded.judgments

    def write_features(
        self, setup: Setup, index: Index, learning: pd.DataFrame, sets: RunPastQueries
    ) -> tuple[Setup, pd.DataFrame]:
        """The set-up with the click features, and the judgments to log them on."""
        assert setup.featureset and setup.first_pass
        if not self.has_features or not (history := self.log.only(times_of(self.log) < self.cutoff)).clicked.any():
            return setup, learning
        own = ClickSet.of(history)
        groups = documents_of_groups(self.cluster, index, setup.first_pass, list(own.values))
        values = {doc_id: value for name, value in own.values.items() for doc_id in groups.get(name) or [name]}
        updated = sets.store(index, own.key, values)
        log.info(f"Wrote the clicks of {len(history.starts):,} earlier searches to {updated:,} documents.")
        return replace(setup, featureset=own.added_to(setup.featureset)), own.with_new_twins(learning)

    def noted_on(self, done: Upload) -> Upload:
        """Its record gains this when the comparison is saved, so a run that was killed does not count as tried."""
        return replace(done, version=replace(done.version, figures={**done.version.figures, CLICKS: self.summary}))


def _options(setup: Setup) -> ClickOptions:
    if unknown := (setup.worth or {}).keys() - vars(ActionWeights()).keys():
        raise InputError(f"`worth` takes cart and purchase, not '{min(unknown)}'.")
    options: ClickOptions = {
        "model": setup.click_model or DEFAULT_MODEL,
        "worth": ActionWeights(**setup.worth or {}),
        "columns": setup.columns,
        "actions": setup.actions,
        "ubi_indices": UBI_INDICES if setup.ubi is True else setup.ubi or (),
    }
    check_options(options, None)
    return options


def _counted_by(serving: KeptSearch | None, index: Index, clicks: ClickLog) -> np.datetime64 | None:
    """When the searches end that the live version's features count. It would know the answers to a test on those."""
    if serving is None or clicks.times is None:
        return None
    cutoff, advice = serving.version.figures.get(CLICKS, {}).get("cutoff"), "Give a later log"
    if any(map(reads_clicks, serving.model.served_origin.featureset.features)):
        cutoff = (span := span_of({"_meta": index.meta})) and span.cutoff.isoformat()
        advice = "Stop any `features from-clicks --refresh`, since `run` now refreshes them, and wait for new clicks"
    if cutoff and instant(cutoff, "The cut-off") > last_click(clicks):
        raise InputError(
            f"The click features of {serving.version.id} count the searches up to {cutoff}, and the log has no later "
            f"click on which to test it fairly. {advice}."
        )
    return instant(cutoff, "The cut-off") if cutoff else None


def _can_have_features(cluster: Cluster, index: Index, clicks: ClickLog) -> bool:
    try:
        if (times := clicks.search_times) is None or times.min() == times.max():
            raise UnsupportedError("The log has no times, so it has no earlier and later part.")
        updates.check_updatable(index)
        if not sampling.allows_scripts(cluster, index.name):
            raise UnsupportedError("They are read by a script, and this cluster runs none.")
    except UnsupportedError as error:
        log.warning("The model will have no click features. %s", error)
        return False
    return True


def _checksum(setup: Setup, clicks: ClickLog) -> str:
    """Of all that decides the model, wherever the log lies. Features that `run` chose follow from the rest."""
    own = replace(setup, featureset=None if setup.suggested else setup.featureset, suggested=False)
    data = setup_data(replace(own, clicks=None, ubi=True, queries=None), Path("/"))
    last = None if clicks.times is None else str(last_click(clicks))
    return hashlib.sha256(dump_json([data, int(clicks.clicked.sum()), last])).hexdigest()[:16]
