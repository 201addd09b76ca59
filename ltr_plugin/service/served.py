"""What serves a name or a version: its ranker, its experiment, and the first pass to fall back on."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial

from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.experiment import ARM, EXPERIMENT, FIRST_PASS_ARM, Experiment
from ltr_plugin.core.model import Model
from ltr_plugin.service.reading import Reader
from ltr_plugin.service.refusals import kind_of
from ltr_plugin.serving import experiments, history, versions
from ltr_plugin.serving.arms import Arms, open_arms
from ltr_plugin.serving.fetching import StoredTemplate
from ltr_plugin.serving.first_pass_arm import first_pass_ranker
from ltr_plugin.serving.opening import ranker_for
from ltr_plugin.serving.ranker import Ranker
from ltr_plugin.serving.rule_steps import EngineRules
from ltr_plugin.serving.version import VERIFIED, Version

MOST_IN_FLIGHT = 64
_FIRST_PASS_TEMPLATE = re.compile(rf"(.+@e[1-9]\d*)-{FIRST_PASS_ARM}", re.ASCII)
_REOPEN_SECONDS = 10
_FIRST_LOAD_SECONDS, _LATER_LOAD_SECONDS = 5, 0.5

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Served:
    """`ranker` is None once the model is deleted, or if it cannot be opened. `words` is a first pass with no vector.

    `indices` are those that any version of the name was uploaded for. Each version has `places` of its own, so one
    that is stuck holds up no other.
    """

    version: Version
    indices: Collection[str]
    reader: Reader
    ranker: Ranker | None
    first_pass: Ranker
    words: Ranker
    experiment: Experiment | None = None
    arms: Arms | None = None
    opened_at: float = field(default_factory=time.monotonic)
    places: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MOST_IN_FLIGHT))

    @property
    def encoders(self) -> set[str]:
        rankers = [self.ranker or self.first_pass, *(self.arms.rankers.values() if self.arms else ())]
        return {name for each in rankers for name in each.inputs.encoders.values()}

    def meant_for(self, user: str | None) -> str:
        """What ranks this user's searches while nothing fails: a version, an arm, or an interleaved experiment."""
        marks = self.arms.marks(user) if self.arms and self.arms.experiment.arms else {}
        return marks.get(ARM) or marks.get(EXPERIMENT) or self.version.id


def renewed(cluster: Cluster, reference: str, known: Served | None, has_failed: bool, warn: Warn) -> Served | None:
    """What serves the reference now. What is `known` outlives its record. None if it is not one of our names."""
    try:
        version_id, experiment = _meant_by(cluster, reference)
    except InputError:  # no name of ours, or someone else's template
        version_id = experiment = None
    record = records.get(cluster, version_id) if version_id else None
    if not record or record["state"] != VERIFIED:
        if known and not record and version_id == known.version.id:  # only the record is lost
            return known if known.experiment == experiment else replace(known, experiment=None, arms=None)
        return known and replace(known, ranker=None, arms=None)
    version = Version.from_record(record)
    if known and (known.version, known.experiment) == (version, experiment):
        is_whole = known.ranker and not has_failed and bool(known.arms) == bool(experiment)
        if is_whole or time.monotonic() - known.opened_at < _REOPEN_SECONDS:
            return known
    served = _opened(cluster, reference, *versions.load(cluster, version.name, version.number), experiment, warn)
    _load_encoders(served, _LATER_LOAD_SECONDS if known else _FIRST_LOAD_SECONDS, warn)
    if not known:
        return served
    if known.version == version:
        served = replace(served, ranker=served.ranker or known.ranker, places=known.places)
    return replace(served, indices={*served.indices, *known.indices})


def _meant_by(cluster: Cluster, reference: str) -> tuple[str | None, Experiment | None]:
    """The id of its version, and its running experiment. Only a plain name takes part in one."""
    if arm := _FIRST_PASS_TEMPLATE.fullmatch(reference):
        experiment = experiments.find(cluster, arm[1])
        return experiment.versions[0] if FIRST_PASS_ARM in experiment.arms else None, None
    name, number = versions.parse_reference(reference)
    if number:
        return reference if reference == f"{name}@v{number}" else None, None
    running = experiments.running(cluster, name)
    # Where the name's template is lost, the copy of its history still tells which version was live.
    if served := history.history(cluster, name) or history.copied(cluster, name):
        return f"{name}@v{served[-1]}", running
    return next(iter(running.versions), None) if running else None, running


def _opened(
    cluster: Cluster, reference: str, version: Version, model: Model, experiment: Experiment | None, warn: Warn
) -> Served:
    _ = cluster.engine  # asked now, and not in the middle of a search
    first_pass = partial(first_pass_ranker, cluster, version.index, version, model)
    ranker = arms = None
    try:
        if _FIRST_PASS_TEMPLATE.fullmatch(reference) or experiment and experiment.live is None:
            ranker = first_pass()
        else:
            ranker = _by_template(ranker_for(cluster, version.index, version, model), version)
        arms = open_arms(cluster, experiment) if experiment else None
    except Exception as error:
        what = experiment.id if ranker and experiment else version.id
        warn(f"{what} cannot be opened, so it is left out: {told(error)}")
    indices = {version.index, *(each.index for each in versions.listed(cluster, version.name))}
    indices |= {experiment.index} if experiment else set()
    fallbacks = first_pass(collapsing=True), first_pass(collapsing=True, words_only=True)
    reader = Reader(fallbacks[0].inputs, *(each.inputs for each in (arms.rankers.values() if arms else ())))
    return Served(version, indices, reader, ranker, *fallbacks, experiment, arms)


def _by_template(ranker: Ranker, version: Version) -> Ranker:
    """Where the stored template applies every rule, its reply can be passed on untouched."""
    if version.takes_parts and all(isinstance(step, EngineRules) for step in ranker.steps):
        return replace(ranker, fetch=StoredTemplate(ranker.cluster, ranker.index, version, version.id), steps=())
    return ranker


def _load_encoders(served: Served, seconds: float, warn: Warn) -> None:
    """So that no search waits for one. A download may hang, and must not hold up a promotion."""

    def load() -> None:
        from ltr_plugin.embeddings.encoder import load_encoder

        try:
            for name in served.encoders:
                load_encoder(name).query("")
        except Exception as error:
            warn(f"{served.version.id} cannot embed queries: {told(error)}")

    if served.encoders:
        (thread := threading.Thread(target=load, daemon=True)).start()
        thread.join(seconds)


def told(error: Exception) -> str:
    """For the service's own work, in which nothing comes from a caller."""
    return str(error) if isinstance(error, LtrError) else kind_of(error)
