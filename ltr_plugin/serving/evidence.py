"""An experiment's recorded verdict as the evidence for a promotion, or against it."""

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.experiment import FIRST_PASS_ARM, Experiment
from ltr_plugin.serving import experiments

_FORCE = "Use --force to promote it anyway."


def require_win(experiment: Experiment, version: str, live: str | None, force: bool) -> None:
    """The version must have beaten the one that it replaces. `version` and `live` are ids."""
    if version not in experiment.arms:
        raise InputError(f"Not promoted. {experiment.id} did not compare {version}, so it is no evidence for it.")
    if force:
        return
    if live and live not in experiment.arms:
        raise LtrError(f"Not promoted. {experiment.id} did not compare {version} with {live}, which is live. {_FORCE}")
    if not experiment.report:
        raise LtrError(f"Not promoted. {experiment.id} has no verdict yet: run `ltr-plugin experiment report`.")
    if experiment.winner != version:
        raise LtrError(f"Not promoted. {experiment.latest_verdict} {_FORCE}")


def require_no_loss(cluster: Cluster, name: str, version: str, live: str | None) -> None:
    """Refuse a version that lost to the live one or to the first pass, when the two last had a winner."""
    decided = [each for each in experiments.listed(cluster, name) if version in each.arms and each.winner]
    for each in {frozenset(each.arms): each for each in decided}.values():
        if each.winner in (live, FIRST_PASS_ARM):
            raise LtrError(f"Not promoted. {each.latest_verdict} {_FORCE}")
