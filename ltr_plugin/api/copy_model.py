"""`models copy`: take a version to another cluster, with what it reads in the index, and check it there."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from ltr_plugin.api import models
from ltr_plugin.api.arguments.types import ClusterLike
from ltr_plugin.api.connect import connect, connect_destination
from ltr_plugin.api.run.clicks import CLICKS
from ltr_plugin.api.run.past_queries import RunPastQueries
from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import records
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.cluster.indices import Index, describe
from ltr_plugin.cluster.vector_fields import vector_fields
from ltr_plugin.core import click_fields, past_fields
from ltr_plugin.core.errors import ClusterError, InputError, LtrError, VerificationError
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.rules import parse_rules
from ltr_plugin.features import past_statistics
from ltr_plugin.features.click_statistics import statistics_copied
from ltr_plugin.features.failures import absent_fields, describe_absent, lacks_every_field
from ltr_plugin.serving import history, live, versions
from ltr_plugin.serving.past_sets import keys_of
from ltr_plugin.serving.turns import turn_on
from ltr_plugin.serving.upload import Upload, check_name, upload
from ltr_plugin.serving.version import VERIFIED, Version

COPY_OF = "copy_of"  # among a version's figures


@dataclass(frozen=True)
class Copy:
    """`upload` is the version at the `destination`, which `existed` if an earlier copy had made it."""

    source: Version
    destination: str
    upload: Upload
    existed: bool

    def to_dict(self) -> JsonObject:
        told = {"source": self.source.id, "destination": self.destination, "existed": self.existed}
        return self.upload.to_dict() | told | {"check": self.upload.check.to_dict()}


def copy_model(
    reference: str,
    to: ClusterLike,
    *,
    index: str | None = None,
    name: str | None = None,
    promote: bool = False,
    cluster: ClusterLike = None,
) -> Copy:
    """Copy `NAME@v2`, or the live version of `NAME`. It goes live there only with `promote`.

    `to` is a Cluster, a client, or a URL, whose credentials are read from LTR_TO_USER and the like. `index` and
    `name` are those at the destination, by default the same. A failure leaves the destination as it was.
    """
    source, destination = connect(cluster), connect_destination(to)
    version, model = live.resolve(source, reference)
    target, name = _index_at(destination, index or version.index), name or version.name
    check_name(destination, name)
    origin = replace(model.served_origin, index=target.name, index_state=None)
    model = replace(model, origin=origin)
    backend_of(destination).check_first_pass(origin.first_pass)
    _check_vectors(model, source, version, target)
    _check_fields(model, target)
    earlier = _earlier_copy(destination, name, version, target)
    with ExitStack() as stack:
        _write_needs(stack, (source, destination), version, model, target)
        if earlier:
            done = _checked_again(destination, earlier, model)
        else:
            rules, figures = parse_rules(version.rules) if version.rules else (), _figures(version, name, target)
            done = upload(destination, model, name, target.name, rules, first_goes_live=False, figures=figures)
    if promote:
        try:
            done = replace(done, live_number=models.promote(done.version.id, cluster=destination).version.number)
        except LtrError as error:
            raise LtrError(f"{version.id} was copied as {done.version.id}, which is not live. {error}") from error
    return Copy(version, destination.transport.label, done, bool(earlier))


def _index_at(destination: Cluster, name: str) -> Index:
    """This is the first request, and the usual advice on signing in would name the source's settings."""
    try:
        return describe(destination, name)
    except ClusterError as error:
        advice = str(error).replace("--url or LTR_URL", "--to").replace("LTR_", "LTR_TO_")
        raise ClusterError(advice.replace("--ca-cert", "LTR_TO_CA_CERT"), error.status) from error


def _earlier_copy(destination: Cluster, name: str, version: Version, target: Index) -> Version | None:
    wanted = (version.token, VERIFIED, target.name, destination.backend, destination.store)
    for each in versions.listed(destination, name):
        if (each.figures.get(COPY_OF, {}).get("token"), each.state, each.index, each.backend, each.store) == wanted:
            return each
    return None


def _checked_again(destination: Cluster, version: Version, model: Model) -> Upload:
    if (check := models.verify(version.id, cluster=destination).check).problems:
        raise VerificationError(f"It is there already as {version.id}, which has gone wrong: {check.message}")
    return Upload(version, model, check, history.live_number(destination, version.name))


def _figures(version: Version, name: str, target: Index) -> JsonObject:
    """Its live figure stays behind, since another engine served that."""
    figures = {COPY_OF: {"version": version.id, "token": version.token}}
    if setup := version.figures.get("setup"):
        figures["setup"] = setup | {"name": name, "index": target.name}
    return figures | {key: value for key, value in version.figures.items() if key == CLICKS}


def _write_needs(
    stack: ExitStack, clusters: tuple[Cluster, Cluster], version: Version, model: Model, target: Index
) -> None:
    """Write its past queries and click statistics, which `stack` takes back on a failure.

    Click statistics that the destination's versions already share stay as they are.
    """
    source, destination = clusters
    reads_clicks = any(map(click_fields.reads_clicks, model.served_origin.inputs.features))
    lacks_clicks = reads_clicks and click_fields.FIELD not in target.meta
    if not (keys := keys_of([version])) and not lacks_clicks:
        return
    stack.enter_context(turn_on(destination, target))
    sets = stack.enter_context(RunPastQueries(destination))
    for key in keys:
        if (values := past_statistics.read_copy(source, key)) is None:
            raise InputError(
                f"{records.INDEX} has lost the past queries or clicks of {version.id}. Make a new version with `run`, "
                "and copy that."
            )
        sets.store(describe(destination, target.name), key, values)
    if lacks_clicks:
        stack.enter_context(statistics_copied(source, describe(source, version.index), destination, target))


def _check_vectors(model: Model, source: Cluster, version: Version, target: Index) -> None:
    """Documents' vectors belong to their own text, so the destination must have embedded them itself."""
    inputs, theirs = model.served_origin.inputs, vector_fields(target)
    text = "".join(feature.text for feature in inputs.features)
    try:
        ours = vector_fields(describe(source, version.index)) if inputs.encoders else {}
    except ClusterError:  # the index is gone, and the scores will tell
        return
    for name, field in ours.items():
        found = theirs.get(name)
        if name in text and (not found or (field.encoder and found.encoder not in (None, field.encoder))):
            flags = [*(f"--embed {each}" for each in field.sources), f"--vector-field {name}"]
            has = f"has those of '{found.encoder}'" if found else "has none"
            raise InputError(
                f"{version.id} reads vectors of '{field.encoder}' in '{name}', and '{target.name}' at the destination "
                f"{has}. Load it with `ltr-plugin index {' '.join(flags)} --encoder {field.encoder}`."
            )


def _check_fields(model: Model, target: Index) -> None:
    origin = model.served_origin
    searched = target.searched_by(origin.first_pass)
    for feature in origin.featureset.features:
        is_ours = click_fields.reads_clicks(feature) or past_fields.keys_in(feature.text)
        if not is_ours and lacks_every_field(feature, searched):
            lacking = describe_absent(absent_fields(feature, searched), searched)
            raise InputError(f"The destination cannot compute feature '{feature.name}': {lacking}.")
