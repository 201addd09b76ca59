"""Releasing versions: list, verify, promote, roll back and delete. The cluster is the only record."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ltr_plugin.cluster import records, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core import progress
from ltr_plugin.core.errors import ClusterError, InputError, LtrError, VerificationError
from ltr_plugin.core.model import Model
from ltr_plugin.pipeline.connecting import connect
from ltr_plugin.serving import live, versions
from ltr_plugin.serving.score_check import Check, check_version
from ltr_plugin.serving.versions import Version

if TYPE_CHECKING:
    from ltr_plugin.evaluation import Comparison


@dataclass(frozen=True)
class Listed:
    version: Version
    is_live: bool

    def to_dict(self) -> dict[str, Any]:
        version = self.version
        shown = {key: getattr(version, key) for key in ("name", "state", "backend", "index", "engine", "created")}
        return shown | {"version": version.number, "live": self.is_live, "rules": version.rules, **version.figures}


@dataclass(frozen=True)
class Release:
    """`version` is live now, and `previous` was."""

    version: Version
    previous: int | None
    comparison: "Comparison | None" = None


@dataclass(frozen=True)
class Verification:
    version: Version
    check: Check

    @property
    def ok(self) -> bool:
        return not self.check.problems


def list_models(name: str | None = None, *, cluster: Any = None) -> list[Listed]:
    cluster = connect(cluster)
    found = versions.listed(cluster, name)
    if name and not found:
        raise versions.no_such(cluster, name)
    numbers = {name: live.live_number(cluster, name) for name in {version.name for version in found}}
    return [Listed(version, numbers[version.name] == version.number) for version in found]


def verify(reference: str, *, index: str | None = None, cluster: Any = None) -> Verification:
    """Check the live version, or `NAME@v2`, against the probes that the cluster keeps with it."""
    cluster = connect(cluster)
    version, model = live.resolve(cluster, reference)
    check = _check(cluster, version, model, index)
    if "@" not in reference and not live.is_intact(cluster, version):
        problem = f"the stored template '{version.name}' has been edited; promote {version.id} to restore it"
        check = replace(check, problems=[*check.problems, problem])
    return Verification(version, check)


def promote(
    reference: str,
    judgments: Any = None,
    *,
    force: bool = False,
    metric: str = "ndcg@10",
    index: str | None = None,
    cluster: Any = None,
) -> Release:
    """Make `NAME@v2`, or the newest version of `NAME`, live.

    Unless forced, it must pass the score check again and, given judgments, be better than what is live.
    """
    cluster = connect(cluster)
    name, number = versions.parse_reference(reference)
    verified = [version.number for version in versions.listed(cluster, name) if version.state == versions.VERIFIED]
    if not verified:
        raise versions.no_such(cluster, name)
    version, model = versions.load(cluster, name, number or verified[-1])
    current = live.live_number(cluster, name)
    if current == version.number:
        if not live.is_intact(cluster, version):
            live.make_live(cluster, version, live.history(cluster, name)[:-1])
        return Release(version, current)
    _require_sound(cluster, version, model, index, force)
    comparison = None
    if judgments is not None:
        from ltr_plugin.pipeline.compare import compare

        rival = f"{name}@v{current}" if current else "first-pass"
        comparison = compare(
            judgments,
            [rival, version.id],
            index=index or version.index,
            metrics=metric,
            timed_queries=0,
            cluster=cluster,
        )
        version = record_comparison(cluster, version, model, comparison)
        if comparison.system(version.id).outcome != "better" and not force:
            raise LtrError(f"Not promoted. {comparison.verdict} Use --force to promote it anyway.")
    history = live.history(cluster, name)
    if history[-1:] != ([current] if current else []):
        raise LtrError(f"Not promoted: someone else changed the live version of '{name}' meanwhile. Try again.")
    live.make_live(cluster, version, history)
    return Release(version, current, comparison)


def record_comparison(cluster: Cluster, version: Version, model: Model, comparison: "Comparison") -> Version:
    """Keep a version's live figure with it, for `models list` on any machine."""
    result = comparison.system(version.id)
    figure = {
        "metric": comparison.metric,
        "value": result.value,
        "queries": comparison.queries,
        "baseline": comparison.baseline.name,
        "baseline_value": comparison.baseline.value,
        "outcome": result.outcome,
        "model_labelled": bool(comparison.model_labelled_by),
    }
    version = replace(version, figures={**version.figures, "compared": figure})
    versions.save(cluster, version, model)
    return version


def rollback(name: str, *, force: bool = False, cluster: Any = None) -> Release:
    """Go back to the version that was live before this one. Repeating it goes further back."""
    cluster = connect(cluster)
    if versions.parse_reference(name)[1]:
        raise InputError(f"Roll back a name, not a version. To make {name} live, promote it.")
    if not (history := live.history(cluster, name)):
        raise versions.no_such(cluster, name)
    usable = {version.number for version in versions.listed(cluster, name) if version.state == versions.VERIFIED}
    earlier = history[:-1]
    while earlier and (earlier[-1] not in usable or earlier[-1] == history[-1]):
        earlier.pop()
    if not earlier:
        raise InputError(f"No earlier version of '{name}' has been live and still exists. v{history[-1]} stays live.")
    version, model = versions.load(cluster, name, earlier[-1])
    _require_sound(cluster, version, model, None, force)
    live.make_live(cluster, version, earlier[:-1])
    return Release(version, history[-1])


def delete_model(reference: str, *, everything: bool = False, cluster: Any = None) -> list[Version]:
    """Delete `NAME@v2`, unless it is live. With `everything`, retire a name: its searches then fail."""
    cluster = connect(cluster)
    name, number = versions.parse_reference(reference)
    doomed = [version for version in versions.listed(cluster, name) if number in (None, version.number)]
    if not doomed:
        raise versions.no_such(cluster, name, number)
    current = live.live_number(cluster, name)
    if current in [version.number for version in doomed]:
        if number or not everything:
            raise InputError(
                f"{name}@v{current} is live, so it is not deleted. Name another version as {name}@vN, promote or roll "
                f"back first, or use `models delete {name} --all` once no application calls it."
            )
        if any(version.template for version in doomed):
            scripts.delete(cluster, name)
        records.delete(cluster, name)
    for version in doomed:
        versions.remove(cluster, version)
    live.changes += 1
    return doomed


def _check(cluster: Cluster, version: Version, model: Model, index: str | None) -> Check:
    with progress.task(f"Checking {version.id}"):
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
        raise VerificationError(f"{version.id} was not made live: {'; '.join(check.problems)}.{advice}")
