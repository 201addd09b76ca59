"""What a back end is. The defaults suit one that logs by named queries and rescores through a stored template.

Connecting imports every back end, and must not load pandas. So each imports its export only to make a plan.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from ltr_plugin.backends.dialects import Dialect, NamedScores
from ltr_plugin.backends.plan import Plan
from ltr_plugin.backends.staging import Staging
from ltr_plugin.cluster import permissions, sampling
from ltr_plugin.cluster.capabilities import Capabilities
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index
from ltr_plugin.cluster.permissions import Trial
from ltr_plugin.cluster.refusals import GuardedRoute
from ltr_plugin.core import mustache
from ltr_plugin.core.featureset import Feature, FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json, JsonMapping
from ltr_plugin.core.queries import always_matching
from ltr_plugin.query.failsafe import failsafe, without_probes

if TYPE_CHECKING:
    from ltr_plugin.core.model import Model

STORED_SCRIPTS = GuardedRoute(
    "/_scripts/", "cluster:admin/script/*", "Stored scripts and templates need {}", instead="--backend client"
)


def is_model_id(name: str, stems: Collection[str]) -> bool:
    stem, _, token = name.rpartition("-")
    return stem in stems and bool(re.fullmatch(r"[0-9a-f]{12}", token))


class Backend(ABC):
    """One way to log features and to serve a model. It has no state: each call is given its cluster."""

    name: str
    """As users write it, and as records keep it."""

    # Finding it

    route: GuardedRoute | None = None
    """The part of the engine's API that it alone uses."""

    @abstractmethod
    def obstacle(self, capabilities: Capabilities) -> str | None:
        """Why the cluster cannot offer it, if it cannot."""

    def permission_trials(self, cluster: Cluster, index: str | None) -> Iterator[Trial]:
        """What it needs beyond searching and keeping records."""
        return permissions.on_scripts(index) if self.rescores_in_engine else iter(())

    def notes(self, cluster: Cluster) -> list[str]:
        """What `doctor` tells of it on this cluster."""
        return []

    # Features

    logs_named_scores = True
    """Whether the logged values are named queries' scores. Those that are can share a cache."""

    renders_features = False
    """Whether the engine, and not the library, fills in a stored feature's template."""

    inlines_scripts = False
    """Whether a script feature becomes part of the model's own script, and so costs less than a query."""

    max_feature_bytes = math.inf
    """The longest feature that is worth suggesting."""

    def can_log(self, feature: Feature) -> bool:
        return not feature.plugin_only

    def feature_obstacle(self, feature: Feature) -> str | None:
        """Why a model with this feature cannot be served, if it cannot."""
        if self.can_log(feature):
            return None
        return f"it uses {feature.plugin_only}, which only the plugin back end can run"

    def safe_features(self, cluster: Cluster, index: Index, featureset: FeatureSet, fallback: int = 0) -> FeatureSet:
        """The features in a form that fails no search. One gains a script only where the cluster runs scripts."""
        scripted, plain = (
            failsafe(featureset, index.field_types, scripts=each, fallback=fallback) for each in (True, False)
        )
        safe = scripted if scripted == plain or sampling.allows_scripts(cluster, index.name) else plain
        return without_probes(safe) if self.renders_features and not cluster.engine.has_probes else safe

    def dialect(self, cluster: Cluster, featureset: FeatureSet, part_ids: Sequence[str] = ()) -> Dialect:
        """Given the stored parts of a version that has these features, it writes nothing to the cluster."""
        return NamedScores(cluster, featureset)

    def stored_featureset(self, cluster: Cluster, name: str) -> JsonMapping | None:
        """A feature set that the engine keeps under this name, whoever put it there."""
        return None

    def stored_featureset_names(self, cluster: Cluster) -> list[str]:
        return []

    # Costs and training

    step_ms = 8e-6
    """The time of one step down one tree for one hit."""

    staging: Staging | None = None
    """The limits within which trees must be fitted for it, if any. With limits, it serves trees only."""

    def timing_queries(
        self, cluster: Cluster, index: Index, featureset: FeatureSet, stack: ExitStack
    ) -> dict[str, Json]:
        """For each feature, a rescore query that costs what it would in a model. `stack` removes what is stored."""
        return {feature.name: mustache.Raw(always_matching(feature.text)) for feature in featureset.features}

    # Serving

    rescores_in_engine = True
    """If not, the library fetches the window with its feature values, and the cluster needs no scripts."""

    pages_past_window = True
    """If not, the engine refuses a page that ends past the rescore window."""

    def check_first_pass(self, first_pass: FirstPass) -> None:  # noqa: B027
        """Refuse a first pass under which it can serve no model."""

    @abstractmethod
    def plan(self, cluster: Cluster, model: "Model", index: Index, model_id: str) -> Plan:
        """`model_id` is a name that no other model has had. A model that cannot be served exactly is refused."""

    # What a plan stores

    part_kind = ""
    """What records call its stored parts."""

    def is_missing(self, cluster: Cluster, part_id: str) -> bool:
        raise NotImplementedError

    def remove(self, cluster: Cluster, part_ids: Sequence[str]) -> None:
        """Remove parts that no record lists."""
        raise NotImplementedError

    def own_parts(self, cluster: Cluster, stems: Collection[str]) -> list[str]:
        """All that we have stored, whether or not a record lists it. A `model_id` starts with one of the `stems`."""
        return []

    def is_temporary(self, part_id: str) -> bool:
        """Whether it is stored only for the length of a command, and so has no record."""
        return False

    def parts_called_by(self, template: str) -> list[tuple[str, str]]:
        """The (kind, id) of the parts that can be told from a template whose record is lost."""
        return []
