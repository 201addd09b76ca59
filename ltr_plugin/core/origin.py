"""Where feature values came from. Examples carry it, and pass it on to their model."""

from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property

from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.first_pass import FirstPass
from ltr_plugin.core.hybrid import Fit
from ltr_plugin.core.json_types import JsonMapping, JsonObject
from ltr_plugin.core.sources import Source


@dataclass(frozen=True)
class Origin:
    """`candidates` is how many first-pass hits were logged for each query; 0 means the judged pairs alone.

    `index_state` changes whenever the index's scores could; None where the cluster would not tell.
    `top_score` is the highest first-pass score seen. `page_parameters` tell apart the queries that have no text.
    Only examples keep the index's number of `shards`.
    """

    featureset: FeatureSet
    first_pass: FirstPass
    index: str
    backend: str
    engine: str
    engine_version: str
    candidates: int = 0
    index_state: str | None = None
    top_score: float = 0.0
    page_parameters: tuple[str, ...] = ()
    shards: int = field(default=1, compare=False)

    @cached_property
    def inputs(self) -> FeatureSet:
        return self.first_pass.inputs(self.featureset)

    def to_dict(self) -> JsonObject:
        plain = {own.name: getattr(self, own.name) for own in fields(self)}
        if not self.page_parameters:
            del plain["page_parameters"]  # an earlier release refuses a key that it does not know
        if self.shards == 1:
            del plain["shards"]
        if added := self.first_pass.added:
            plain["widening"] = {"sources": [each.to_dict() for each in added], "bounds": list(self.first_pass.bounds)}
        if self.first_pass.fit != Fit():
            plain["hybrid"] = asdict(self.first_pass.fit)
        return plain | {"featureset": self.featureset.to_dict(), "first_pass": self.first_pass.to_dict()}

    @classmethod
    def from_dict(cls, data: JsonMapping) -> "Origin":
        data, first_pass = dict(data), FirstPass.from_dict(data["first_pass"])
        if widening := data.pop("widening", None):
            first_pass = first_pass.widened(list(map(Source.from_dict, widening["sources"])), widening["bounds"])
        if fit := data.pop("hybrid", None):
            first_pass = replace(first_pass, fit=Fit.from_dict(fit))
        parsed = {
            "featureset": FeatureSet.from_dict(data["featureset"]),
            "first_pass": first_pass,
            "page_parameters": tuple(data.get("page_parameters", ())),
        }
        return cls(**{**data, **parsed})
