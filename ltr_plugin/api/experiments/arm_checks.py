"""Which arms an experiment has, and whether users may be shown them."""

from collections.abc import Sequence

from ltr_plugin.api.models import verify
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError, VerificationError
from ltr_plugin.core.experiment import FIRST_PASS_ARM, INTERLEAVE, Experiment
from ltr_plugin.core.model import Model
from ltr_plugin.serving import parts, versions
from ltr_plugin.serving.arms import collapsed_on
from ltr_plugin.serving.first_pass_arm import exclusions
from ltr_plugin.serving.renewal import renewed
from ltr_plugin.serving.version import VERIFIED, Version


def chosen_arms(cluster: Cluster, reference: str, against: str | None, current: int | None) -> tuple[str, str]:
    """The control and the treatment. `current` is the live version's number."""
    name, number = versions.parse_reference(reference)
    if not (verified := [each.number for each in versions.listed(cluster, name) if each.state == VERIFIED]):
        raise versions.no_such(cluster, name)
    number = number or verified[-1]
    if against == FIRST_PASS_ARM or against is None and current in (None, number):
        return FIRST_PASS_ARM, f"{name}@v{number}"
    against = against or name
    is_number = against != name and against.removeprefix("v").isdigit()
    other_name, other = versions.parse_reference(f"{name}@{against}" if is_number else against)
    if other_name != name:
        raise InputError(f"--against takes another version of '{name}', as {name}@v1, or first-pass, not '{against}'.")
    if not (other := other or current):
        raise versions.no_such(cluster, name)
    if other == number:
        raise InputError(f"Both arms would be {name}@v{number}. Give --against another version, or first-pass.")
    return f"{name}@v{other}", f"{name}@v{number}"


def require_comparable(
    cluster: Cluster, experiment: Experiment, loaded: Sequence[tuple[Version, Model]], force: bool
) -> None:
    """No user may see what the live version or the other arm excludes, and a draft needs lists of one kind."""
    arms = [version for version, _ in loaded]
    serving = [each for each in versions.listed(cluster, experiment.name) if each.number == experiment.live]
    for owner in [] if force else [*serving, *arms]:
        for rule, arm in ((rule, arm) for rule in exclusions(owner) for arm in arms):
            if not any(map(rule.is_like, arm.served_rules)):
                raise InputError(
                    f"{arm.id} would show documents that {owner.id} excludes by '{rule.name}'. Upload its model again "
                    "with the same exclusions, or use --force."
                )
    fields = {version.id: collapsed_on(version, model) for version, model in loaded}
    if experiment.method == INTERLEAVE and len(set(fields.values())) > 1:
        told = " and ".join(f"{arm} on {repr(field) if field else 'nothing'}" for arm, field in fields.items())
        raise InputError(f"The arms collapse differently, {told}, so their lists cannot be mixed. Run an A/B test.")


def servable(cluster: Cluster, version: Version, model: Model, index: str, lenient: bool) -> Version:
    """The version made whole and checked, as for a promotion. Only features that moved can be overlooked."""
    version = renewed(cluster, parts.restore(cluster, version, model, index)[0], model, index)
    check = verify(version.id, index=index, cluster=cluster).check
    if check.problems and not (lenient and check.rows):
        advice = " Use --force to try it anyway." if check.rows else ""
        raise VerificationError(f"{version.id} was not put in an experiment: {check.message}{advice}")
    return version
