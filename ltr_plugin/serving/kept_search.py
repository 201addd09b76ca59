"""A name keeps its first pass and rules until the user changes them. The cluster is where they are kept."""

from dataclasses import dataclass, replace

from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.json_types import Json
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.rules import Rule, parse_rules
from ltr_plugin.io.rule_files import rules_from
from ltr_plugin.serving import history, versions
from ltr_plugin.serving.versions import Version


@dataclass(frozen=True)
class KeptSearch:
    """The live version of a name or, where it has none, the newest."""

    version: Version
    model: Model

    @classmethod
    def of(cls, cluster: Cluster, name: str) -> "KeptSearch | None":
        version = _keeper(cluster, name)
        return cls(*versions.load(cluster, name, version.number)) if version else None

    @property
    def first_pass(self) -> FirstPass:
        return self.model.served_origin.first_pass.unwidened

    def declaring(self, featureset: FeatureSet, first_pass: FirstPass) -> FeatureSet:
        """The feature set, with what this version knew of the first pass's parameters that it says nothing of."""
        earlier = self.model.served_origin.featureset
        unknown = first_pass.parameters.keys() - {*featureset.text_params, *featureset.defaults, *featureset.encoders}
        unknown -= {*first_pass.defaults, *first_pass.optional}
        return replace(
            featureset,
            text_params=(*featureset.text_params, *(name for name in earlier.text_params if name in unknown)),
            defaults={name: earlier.defaults[name] for name in earlier.defaults if name in unknown}
            | dict(featureset.defaults),
            encoders={name: earlier.encoders[name] for name in earlier.encoders if name in unknown}
            | dict(featureset.encoders),
        )


def rules_for(cluster: Cluster, name: str, given: Json) -> tuple[Rule, ...]:
    """The rules of a name's next version: those given, even if none, else the name's own."""
    if (rules := rules_from(given)) is not None:
        return rules
    if not (version := _keeper(cluster, name)) or not version.rules:
        return ()
    log.info("Keeping the rules of %s. To drop them, give --rules a file that says `rules: []`.", version.id)
    return parse_rules(version.rules)


def _keeper(cluster: Cluster, name: str) -> Version | None:
    verified = {each.number: each for each in versions.listed(cluster, name) if each.state == versions.VERIFIED}
    if not verified:
        return None
    # Where the name's template is lost, the copy of its history still tells which version was live.
    served = history.history(cluster, name) or history.copied(cluster, name)
    return verified[served[-1] if served and served[-1] in verified else max(verified)]
