"""Releasing versions: list, verify, promote, roll back and delete. The cluster is the only record."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ltr_plugin.api.arguments.files import input_paths
from ltr_plugin.api.arguments.types import ClusterLike, JudgmentsLike
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import progress
from ltr_plugin.core.errors import ClusterError, InputError, LtrError, VerificationError
from ltr_plugin.core.experiment import Experiment
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.outputs import check_outputs
from ltr_plugin.serving import evidence, experiments, history, live, parts, removal, versions
from ltr_plugin.serving.renewal import renewed
from ltr_plugin.serving.score_check import Check, check_version
from ltr_plugin.serving.versions import Version

if TYPE_CHECKING:
    from ltr_plugin.evaluation import Comparison


@dataclass(frozen=True)
class Listed:
    version: Version
    is_live: bool

    def to_dict(self) -> JsonObject:
        version = self.version
        shown = {key: getattr(version, key) for key in ("name", "state", "backend", "index", "engine", "created")}
        shown |= {"version": version.number, "live": self.is_live, "rules": version.rules, "setup": None}
        return shown | dict(version.figures)


@dataclass(frozen=True)
class Release:
    """`version` is live now, and `previous` was."""

    version: Version
    previous: int | None
    comparison: "Comparison | None" = None
    experiment: Experiment | None = None


@dataclass(frozen=True)
class Verification:
    version: Version
    check: Check

    @property
    def ok(self) -> bool:
        return not self.check.problems


def list_models(name: str | None = None, *, cluster: ClusterLike = None) -> list[Listed]:
    cluster = connect(cluster)
    name, number = versions.parse_reference(name) if name else (None, None)
    found = versions.listed(cluster, name)
    names = {name} if name else {version.name for version in found}
    found += filter(None, (versions.unrecorded(cluster, each) for each in names))
    found = [version for version in found if number in (None, version.number)]
    if name and not found:
        raise versions.no_such(cluster, name, number)
    numbers = {each: live.live_number(cluster, each) for each in names}
    found.sort(key=lambda version: (version.name, version.number))
    return [Listed(version, numbers[version.name] == version.number) for version in found]


def verify(reference: str, *, index: str | None = None, cluster: ClusterLike = None) -> Verification:
    """Check the live version, or `NAME@v2`, against the probes that the cluster keeps with it."""
    cluster = connect(cluster)
    version, model = live.resolve(cluster, reference)
    if lost := parts.missing(cluster, version):
        problem = f"the cluster has lost {', '.join(lost)}; promote {version.id} to restore it"
        return Verification(version, Check(0, 0.0, (), [problem]))
    check = _check(cluster, version, model, index)
    if "@" not in reference and not live.is_intact(cluster, version):
        problem = f"the stored template '{version.name}' has been edited; promote {version.id} to restore it"
        check = replace(check, problems=[*check.problems, problem])
    return Verification(version, check)


def promote(
    reference: str,
    judgments: JudgmentsLike | None = None,
    *,
    experiment: str | None = None,
    force: bool = False,
    metric: str = "ndcg@10",
    index: str | None = None,
    to_rate: PathLike | None = None,
    cluster: ClusterLike = None,
) -> Release:
    """Make `NAME@v2`, or the newest version of `NAME`, live.

    Unless forced, it must pass the score check again and, given judgments, be better than what is live. If only
    more ratings could tell, those pairs go to the sheet `to_rate`. Given an `experiment`, as `NAME@e1`, it must have
    won that, and `NAME` means its treatment. Without one, it must not have lost any.
    """
    cluster = connect(cluster)
    name, number = versions.parse_reference(reference)
    verified = [version.number for version in versions.listed(cluster, name) if version.state == versions.VERIFIED]
    if not verified:
        raise versions.no_such(cluster, name)
    trial = experiments.find(cluster, experiment) if experiment else None
    if trial and trial.name == name and trial.treatment:
        number = number or versions.parse_reference(trial.treatment)[1]
    recorded, model = versions.load(cluster, name, number or verified[-1])
    found = live.history(cluster, name)
    current, earlier = next(reversed(found), None), found or history.copied(cluster, name)
    serving = f"{name}@v{current}" if current else None
    if trial:
        evidence.require_win(trial, recorded.id, serving, force)
    elif not force and current not in (None, recorded.number):
        evidence.require_no_loss(cluster, name, recorded.id, serving)
    experiments.ended_by(cluster, recorded)  # refuses now what the switch would refuse after the checks
    if earlier[-1:] == [recorded.number]:
        earlier = earlier[:-1]
    version, restored = parts.restore(cluster, recorded, model, index)
    version = _taking_parts(cluster, version, model, index, force)
    if current == version.number:
        if restored or not live.is_intact(cluster, version):
            live.make_live(cluster, version, earlier, replacing=found, index=index)
        return Release(version, current, experiment=trial)
    _require_sound(cluster, version, model, index, force)
    comparison = None
    if judgments is not None:
        from ltr_plugin.api.evaluation.compare import compare

        check_outputs([Path(to_rate)] if to_rate else [], input_paths(judgments=judgments))
        comparison = compare(
            judgments,
            [serving or "first-pass", version.id],
            index=index or version.index,
            metrics=metric,
            timed_queries=0,
            to_rate=to_rate,
            cluster=cluster,
        )
        version = record_comparison(cluster, version, model, comparison)
        if comparison.system(version.id).outcome != "better" and not force:
            said = filter(None, (comparison.verdict, comparison.how_to_rate))
            raise LtrError(f"Not promoted. {' '.join(said)} Use --force to promote it anyway.")
    if current and current not in verified and not version.rules:
        progress.log.warning("%s has no rules. Any that v%d had were lost with its record.", version.id, current)
    _switch(cluster, version, earlier, found, index)
    return Release(version, current, comparison, trial)


def record_comparison(cluster: Cluster, version: Version, model: Model, comparison: "Comparison") -> Version:
    """Keep a version's live figure with it, for `models list` on any machine."""
    result = comparison.system(version.id)
    figure = {
        "metric": comparison.metric,
        "value": result.value,
        "library_value": result.library_metrics and result.library_metrics[comparison.metric],
        "queries": comparison.queries,
        "baseline": comparison.baseline.name,
        "baseline_value": comparison.baseline.value,
        "outcome": result.outcome,
        "model_labelled": bool(comparison.model_labelled_by),
    }
    version = replace(version, figures={**version.figures, "compared": figure})
    versions.save(cluster, version, model)
    return version


def rollback(name: str, *, force: bool = False, cluster: ClusterLike = None) -> Release:
    """Go back to the version that was live before this one. Repeating it goes further back."""
    cluster = connect(cluster)
    if versions.parse_reference(name)[1]:
        raise InputError(f"Roll back a name, not a version. To make {name} live, promote it.")
    found = live.history(cluster, name)
    if not (served := found or history.copied(cluster, name)):
        raise versions.no_such(cluster, name)
    usable = {each.number: each for each in versions.listed(cluster, name) if each.state == versions.VERIFIED}
    earlier, last = history.before_rollback(served, usable), served[-1]
    if not earlier:
        outcome = f"v{last} stays live." if found else f"Its template is gone: promote {name}@v{last} to restore it."
        raise InputError(f"No earlier version of '{name}' has been live and still exists. {outcome}")
    version, model = versions.load(cluster, name, earlier[-1])
    version, _ = parts.restore(cluster, version, model)
    if last not in usable or usable[last].takes_parts:  # else no application passes any
        version = _taking_parts(cluster, version, model, None, force)
    _require_sound(cluster, version, model, None, force)
    _switch(cluster, version, earlier[:-1], found)
    return Release(version, last)


def delete_model(reference: str, *, everything: bool = False, cluster: ClusterLike = None) -> list[Version]:
    """Delete `NAME@v2`, unless it is live. With `everything`, retire a name: its searches then fail."""
    cluster = connect(cluster)
    name, number = versions.parse_reference(reference)
    found = list_models(reference, cluster=cluster)
    if not number and not everything:
        state = next((f"{each.version.id} is live. " for each in found if each.is_live), "")
        raise InputError(
            f"{state}Nothing was deleted. Name one version as {name}@vN, or delete them all with "
            f"`models delete {name} --all` once no application calls it."
        )
    doomed = [each.version for each in found]
    removal.remove(cluster, doomed, retire=not number)
    live.changes += 1
    return doomed


def _taking_parts(cluster: Cluster, version: Version, model: Model, index: str | None, force: bool) -> Version:
    try:
        return renewed(cluster, version, model, index)
    except LtrError as error:
        problem = f"{version.id} ignores an application's `filter`, and its template could not be renewed. {error}"
        if not force:
            raise LtrError(f"{problem} Use --force to serve it as it is.") from error
        progress.log.warning("%s", problem)
        return version


def _switch(cluster: Cluster, version: Version, earlier: list[int], found: list[int], index: str | None = None) -> None:
    """An interrupt that comes too late says so. Switching back could restore the very model that is being fled."""
    try:
        live.make_live(cluster, version, earlier, replacing=found, index=index)
    except KeyboardInterrupt:
        with suppress(LtrError), cluster.pacer.without_retries():
            if live.live_number(cluster, version.name) == version.number:
                progress.log.warning("%s had already been made live.", version.id)
        raise


def _check(cluster: Cluster, version: Version, model: Model, index: str | None) -> Check:
    with progress.task(f"Checking {version.id}"):
        parts.compile_template(cluster, version, model, index)
        try:
            return check_version(cluster, version, model, index)
        except ClusterError as error:
            if error.status not in (400, 404, 500):
                raise
            return Check(0, 0.0, (), [f"a search with it fails. {str(error).rstrip('.')}"])


def _require_sound(cluster: Cluster, version: Version, model: Model, index: str | None, force: bool) -> None:
    """Force overlooks features that have moved, but never a version whose searches fail."""
    check = _check(cluster, version, model, index)
    if check.problems and not (force and check.rows):
        advice = " Use --force to serve it anyway." if check.rows else ""
        raise VerificationError(f"{version.id} was not made live: {check.message}{advice}")
