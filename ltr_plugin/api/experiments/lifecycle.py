"""`experiment start`, `stop` and `list`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.api.experiments.arm_checks import chosen_arms, require_comparable, servable
from ltr_plugin.cluster import indices, scripts
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.warming import warm
from ltr_plugin.core.errors import InputError, LtrError
from ltr_plugin.core.experiment import AB, DEFAULT_MARGIN, FIRST_PASS_ARM, INTERLEAVE, SWAP, Experiment
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.embeddings.query_values import parameters_to_send
from ltr_plugin.serving import claims, experiments, history, live, parts, versions
from ltr_plugin.serving.first_pass_arm import first_pass_template

_MOST_SWAPPED = 0.5
_CLAIM = "put in an experiment"


@dataclass(frozen=True)
class Started:
    """`parameters` are what an application sends to every arm, beside the query text."""

    experiment: Experiment
    parameters: Sequence[JsonObject]

    def to_dict(self) -> JsonObject:
        return self.experiment.to_dict() | {"parameters": self.parameters}


def start_experiment(
    reference: str,
    against: str | None = None,
    *,
    interleave: bool = False,
    share: float | None = None,
    swap: float = 0.0,
    swap_only: bool = False,
    metric: str | None = None,
    margin: float = DEFAULT_MARGIN,
    index: str | None = None,
    force: bool = False,
    cluster: ClusterLike = None,
) -> Started:
    """Try `NAME@v2`, or the newest version of `NAME`, on real traffic: as an A/B test, or interleaved.

    It runs `against` another version or `first-pass`: by default the live version or, failing that, the first pass.
    `share` is that of the users who get it (half), or an interleaved list (all). `swap` is the share of searches in
    which neighbouring hits change places. With `swap_only` there are no arms, and whichever version is live serves.
    `metric` will decide, and `margin` is its smallest relative change that matters.
    """
    from ltr_plugin.evaluation.online.metrics import primary_metric
    from ltr_plugin.evaluation.online.outcomes import checked_margin

    method = SWAP if swap_only else INTERLEAVE if interleave else AB
    if swap_only and (against or interleave or share is not None or "@" in reference or not swap):
        raise InputError(
            "--swap-only needs --swap SHARE, and a name without a version. It does not go with --against, "
            "--interleave or --share."
        )
    share = share if share is not None else 0.5 if method == AB else 1.0
    _check_shares(method, share, swap)
    metric, margin = None if swap_only else primary_metric(metric, interleave), checked_margin(margin)
    cluster, (name, _) = connect(cluster), versions.parse_reference(reference)
    experiments.require_none_running(cluster, name)
    current = history.live_number(cluster, name)
    control, treatment = (None, None) if swap_only else chosen_arms(cluster, reference, against, current)
    draft = Experiment(name, 0, "", method, control, treatment, share, swap, current, metric=metric, margin=margin)
    loaded = [live.resolve(cluster, each) for each in draft.versions or [name]]
    index = index or loaded[-1][0].index
    if draft.arms:
        require_comparable(cluster, draft, loaded, force)
        loaded = [(servable(cluster, *each, index, force or each[0].number == current), each[1]) for each in loaded]
    draft = replace(draft, index=index, has_templates=method == AB and all(each.template for each, _ in loaded))
    template = first_pass_template(*loaded[0]) if draft.has_templates and FIRST_PASS_ARM in draft.arms else None
    if template:
        warm(cluster, indices.describe(cluster, index), template, parts.sample_requests(*loaded[0]))
    needs = [each for _, model in loaded for each in parameters_to_send(model.served_origin.inputs)]
    by_name = {each["name"]: each for each in sorted(needs, key=lambda each: each["required"])}
    return Started(_begin(cluster, draft, template), list(by_name.values()))


def stop_experiment(reference: str, *, cluster: ClusterLike = None) -> Experiment:
    """Stop `NAME@e2`, or the latest experiment of `NAME`. The live version then serves everyone.

    The arms' templates stay, since an application may still call them.
    """
    cluster = connect(cluster)
    experiment = experiments.find(cluster, reference)
    stopped = experiments.stop(cluster, experiment, experiment.reason or "`experiment stop` ended it")
    live.changes += 1
    return stopped


def list_experiments(name: str | None = None, *, cluster: ClusterLike = None) -> list[Experiment]:
    """The experiments of one name, or all, running or not, the oldest first."""
    cluster = connect(cluster)
    return [experiments.find(cluster, name)] if name and "@" in name else experiments.listed(cluster, name)


def _check_shares(method: str, share: float, swap: float) -> None:
    if not 0 < share <= 1 or share == 1 and method == AB:
        most = "below 1" if method == AB else "at most 1"
        raise InputError(f"--share is a share of the users, above 0 and {most}, such as 0.1. It cannot be {share:g}.")
    if not 0 <= swap <= _MOST_SWAPPED:
        raise InputError(
            f"--swap is a share of the searches up to {_MOST_SWAPPED}, such as 0.05. It cannot be {swap:g}."
        )


def _begin(cluster: Cluster, draft: Experiment, template: str | None) -> Experiment:
    """The record comes before the template, since only the record can keep out another start."""
    last = max((each.number for each in experiments.listed(cluster, draft.name)), default=0)
    numbered = (replace(draft, number=number, started=experiments.now()) for number in count(last + 1))
    # A template that outlived its record is left alone.
    experiment = next(
        e for e in numbered if not template or not scripts.get_source(cluster, e.template(FIRST_PASS_ARM))
    )
    claims.take(cluster, _CLAIM, dict.fromkeys(draft.versions, ()))
    try:
        for each in draft.versions:  # one may have been deleted before the claim
            live.resolve(cluster, each)
        if draft.arms and history.live_number(cluster, draft.name) != draft.live:
            raise LtrError(f"Nothing was started: someone else changed the live version of '{draft.name}' meanwhile.")
        experiments.add(cluster, experiment)
        if template:
            scripts.put_template(cluster, experiment.template(FIRST_PASS_ARM), template)
    except BaseException as failure:
        with suppress(LtrError), cluster.pacer.without_retries():
            if not isinstance(failure, InputError):  # else the record may be that of an equal start
                experiments.discard(cluster, experiment)
        raise
    finally:
        with suppress(LtrError), cluster.pacer.without_retries():
            claims.release(cluster, _CLAIM, draft.versions)
    live.changes += 1
    return experiment
