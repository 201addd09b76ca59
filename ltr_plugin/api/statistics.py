"""`features restore` and `features remove`: the upkeep of what features read in an index."""

from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect
from ltr_plugin.cluster import records
from ltr_plugin.cluster.indices import describe
from ltr_plugin.core.errors import InputError, choose
from ltr_plugin.core.progress import log
from ltr_plugin.features import past_statistics, statistics
from ltr_plugin.features.click_statistics import CLICKS
from ltr_plugin.features.past_statistics import PAST_QUERIES
from ltr_plugin.serving import versions
from ltr_plugin.serving.live_models import covers, live_models
from ltr_plugin.serving.past_sets import current_versions, keys_of

KINDS = {"past-queries": PAST_QUERIES, "clicks": CLICKS}


def restore_features(reference: str | None = None, *, index: str, cluster: ClusterLike = None) -> statistics.Written:
    """Write again the past queries of `NAME`, of `NAME@v2`, or by default of every model that serves the index."""
    cluster = connect(cluster)
    target = describe(cluster, index)
    name, number = versions.parse_reference(reference) if reference else (None, None)
    readers = [versions.load(cluster, name, number)[0]] if name and number else current_versions(cluster, name)
    sets = {}
    for version in (each for each in readers if name or covers(cluster, each.index, target)):
        for key in keys_of([version]):
            if (values := past_statistics.read_copy(cluster, key)) is None:
                raise InputError(
                    f"{records.INDEX} has no copy of the past queries of {version.id}. Make a new version with "
                    "`run --past-queries`."
                )
            sets[key] = values
    if not sets:
        raise InputError(
            f"There is no model '{reference}' that reads past queries. See `ltr-plugin models list`."
            if reference
            else f"No model of '{index}' reads past queries. For one that was made on another index, give its name. "
            "Click statistics come back with `features from-clicks LOG --refresh`."
        )
    kept = past_statistics.in_running_use(cluster) | keys_of(versions.listed(cluster))
    with past_statistics.sets_written(cluster, target, sets, kept) as done:
        return done


def remove_features(kind: str, *, index: str, cluster: ClusterLike = None) -> int:
    """Take `past-queries` or `clicks` out of an index, and give the number of documents that had them."""
    chosen, cluster = choose(KINDS, kind, "kind of statistics"), connect(cluster)
    target = describe(cluster, index)
    removed = statistics.remove(cluster, target, chosen)
    for version, model in live_models(cluster, target):
        if any(f"{chosen.field}." in feature.text for feature in model.served_origin.inputs.features):
            log.warning(f"{version.id} is live and reads {chosen.title}. It now ranks without them, so train again.")
    if chosen is PAST_QUERIES:
        past_statistics.delete_copies(cluster, keys_of(versions.listed(cluster)))
    return removed
