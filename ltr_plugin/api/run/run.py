"""`run`: from an index and judgments to the best live model."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import pandas as pd

from ltr_plugin.api import models
from ltr_plugin.api.arguments.inputs import judgments_from
from ltr_plugin.api.arguments.keywords import part_of
from ltr_plugin.api.arguments.types import (
    ClusterLike,
    JudgmentsLike,
    ReadingOptions,
    SchedulerLike,
)
from ltr_plugin.api.connect import connect
from ltr_plugin.api.evaluation.compare import compare
from ltr_plugin.api.evaluation.systems import FIRST_PASS, SystemLike
from ltr_plugin.api.log_features import LogSummary
from ltr_plugin.api.run import folder as run_folder
from ltr_plugin.api.run.advice import advise_on_mapping
from ltr_plugin.api.run.candidates import measure_candidates
from ltr_plugin.api.run.choice import ModelSelector
from ltr_plugin.api.run.click_gate import ClickGate, ClickTest
from ltr_plugin.api.run.clicks import CLICKS, KEPT, PROMOTED, NoNewClicks, RunClicks
from ltr_plugin.api.run.examples import RunExamples
from ltr_plugin.api.run.first_pass import with_first_pass_on, write_first_pass
from ltr_plugin.api.run.folder import open_folder
from ltr_plugin.api.run.latency import Latency
from ltr_plugin.api.run.past_queries import RunPastQueries
from ltr_plugin.api.run.release import Decision, Obstacle, decide, ranks_as_first_pass, set_aside
from ltr_plugin.api.run.setup import RunOptions, draft_setup, requested_setup, warn_of_unused_edits, with_defaults
from ltr_plugin.api.run.teaching import offer_teaching_pairs
from ltr_plugin.api.run.versions import RunVersions
from ltr_plugin.api.run.widening import check_can_widen, widen
from ltr_plugin.backends import backend_of
from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.featureset import FeatureSet
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.json_types import JsonObject
from ltr_plugin.core.model import Model
from ltr_plugin.core.progress import log
from ltr_plugin.core.setup import Setup
from ltr_plugin.core.training_record import TrainingRecord
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.evaluation import Comparison
from ltr_plugin.evaluation.ceiling import Candidates
from ltr_plugin.features.encoders import with_encoders
from ltr_plugin.features.first_pass_check import check_first_pass
from ltr_plugin.features.lacking_parameters import with_lacking_parameters
from ltr_plugin.features.suggest import suggest_features
from ltr_plugin.judgments.writing import write_judgments
from ltr_plugin.serving import experiments
from ltr_plugin.serving.kept_search import KeptSearch
from ltr_plugin.serving.turns import turn_on
from ltr_plugin.serving.upload import Upload, check_name

RUNS_FOLDER = "ltr-runs"


@dataclass(frozen=True, eq=False)
class RunResult:
    """`reason` says why the model was `promoted`, or not. `fallback` is a version that ranks as the first pass
    does, made live where the name would otherwise have served nothing, or something worse. A run from clicks
    goes by its `click_test`. `withheld_by` is what kept a model that passed its test from going live.
    """

    upload: Upload
    comparison: Comparison
    promoted: bool
    reason: str
    fallback: Upload | None
    latency: Latency | None
    logged: LogSummary
    held_out: pd.DataFrame
    folder: Path
    files: Mapping[str, Path]
    candidates: Candidates
    click_test: ClickTest | None = None
    withheld_by: Obstacle | None = None

    @property
    def outcome(self) -> str:
        return PROMOTED if self.promoted else KEPT

    @property
    def report(self) -> Path:
        return self.files[run_folder.REPORT]

    @property
    def config(self) -> Path:
        """The ranker.yaml that repeats this run."""
        return self.files[run_folder.SETUP]

    @property
    def to_rate(self) -> Path | None:
        """The sheet of pairs that should settle the comparison, if it needs ratings."""
        return self.files.get(run_folder.TO_RATE)

    def to_dict(self) -> JsonObject:
        model = self.upload.model
        return self.upload.to_dict() | {
            "promoted": self.promoted,
            "outcome": self.outcome,
            "reason": self.reason,
            "clicks": self.upload.version.figures.get(CLICKS),
            "click_test": self.click_test and asdict(self.click_test),
            "fallback_version": self.fallback and self.fallback.version.number,
            "metrics": self.comparison.system(self.upload.version.id).metrics,
            "comparison": self.comparison.to_dict(),
            "latency": self.latency and asdict(self.latency),
            "candidates": asdict(self.candidates),
            "features": list(model.features),
            "window": model.window,
            "training": model.record.summary(),
            "dropped": self.logged.dropped.counts,
            "reused_values": self.logged.reused_values,
            "folder": str(self.folder),
            "report": str(self.report),
            "to_rate": self.comparison.to_rate,
            "config": str(self.config),
            "files": {name: str(path) for name, path in self.files.items()},
        }


def run(
    judgments: JudgmentsLike | None = None,
    *,
    config: PathLike | None = None,
    output: PathLike | None = None,
    scheduler: SchedulerLike = None,
    cluster: ClusterLike = None,
    **options: Unpack[RunOptions],
) -> RunResult | NoNewClicks:
    """Suggest features, log them, choose and upload a model, test it on held-out queries, and promote it if better.

    Give `judgments` or `clicks`, `index` and `name`, or a ranker.yaml as `config`, which the other arguments
    override. Without `first_pass` or `rules` the name keeps its own, and `rules=[]` drops them. Its files go to
    `output`, by default ltr-runs/NAME. `ltr-plugin run --help` describes the options.
    """
    setup, inputs = requested_setup(config, {"judgments": judgments, **options}, cluster)
    cluster = connect(cluster)
    check_name(cluster, setup.name)
    selector = ModelSelector(cluster, setup, scheduler)
    spared = [] if setup.first_pass else [run_folder.FIRST_PASS]
    with (
        open_folder(Path(RUNS_FOLDER, setup.name) if output is None else Path(output), inputs) as folder,
        turn_on(cluster, indices.describe(cluster, setup.index)) if setup.from_clicks else nullcontext(),
        RunPastQueries(cluster) as past,
        RunVersions(cluster, setup.name) as versions,
    ):
        warn_of_unused_edits(setup, folder, config)
        kept, drafts = KeptSearch.of(cluster, setup.name), folder.drafts
        serving = kept if kept and kept.version.number == versions.live_number else None
        described = indices.describe(cluster, setup.index)
        setup, declared = with_defaults(setup, cluster, described, folder, kept, bool(versions.live_number))
        setup = with_first_pass_on(setup, cluster, described)
        first_pass = setup.first_pass
        assert first_pass
        backend_of(cluster).check_first_pass(first_pass)
        parameters = [*first_pass.parameters, *declared.parameters]
        clicks = RunClicks.read(cluster, setup, described, serving) if setup.from_clicks else None
        if clicks and (tried := clicks.tried_by(setup.name)):
            return NoNewClicks(tried, versions.live_number)
        judged = _judgments(setup, clicks, parameters)
        searchable = with_lacking_parameters(cluster, setup.index, first_pass, declared, judged)
        seen = serving.model.seen_queries if serving else ()
        learning, held_out = set_aside(searchable, setup.split, seen, first_pass.parameters, must_test=bool(clicks))
        check_first_pass(cluster, setup.index, first_pass, declared, learning)
        if setup.widen:
            check_can_widen(first_pass, declared, learning)
        setup = setup if setup.featureset else _with_suggestions(setup, cluster, described, declared, learning)
        upload = partial(versions.upload, setup, draft_setup(setup, judged, folder, cluster))
        setup, learning = past.write(setup, described, learning, held_out)
        setup, offers = widen(setup, cluster, described, learning, past.written) if setup.widen else (setup, [])
        setup, learning = clicks.write_features(setup, described, learning, past) if clicks else (setup, learning)
        examples = RunExamples(cluster, setup, learning, drafts / run_folder.EXAMPLES)
        if setup.time_budget != 0:
            advise_on_mapping(cluster, described, examples.summary.origin, learning)
        done, latency = selector.upload_best(examples, upload)
        done = clicks.noted_on(done) if clicks else done
        done.model.save(drafts / run_folder.MODEL)
        write_judgments(held_out, drafts / run_folder.HELD_OUT)
        write_first_pass(first_pass, folder, done.version.number)
        candidates, searched = measure_candidates(cluster, setup.index, done.model, held_out, setup.metric, offers)
        gate = ClickGate(cluster, done, serving, held_out) if clicks else None
        done, comparison = _test_on_held_out(cluster, done, serving, held_out, candidates, searched, gate, drafts)
        offer_teaching_pairs(cluster, done.model, judged, comparison.judging, drafts, offers)
        if click_test := gate.test if gate else None:
            decision = click_test.decide(comparison, done.version.id)
        else:
            decision = decide(comparison, done.version.id, done.model.record.validation)
        if (held := experiments.holding(cluster, setup.name)) and decision.promote:
            decision = decision.withheld("experiment", f"{decision.reason}, but the experiment {held.id} is running")
        if versions.live_number and not serving:
            lost = f"the record of v{versions.live_number} is lost, so the two cannot be compared"
            decision = decision.withheld("lost_record", lost)
        files = {name: folder.path / name for name in (run_folder.SETUP, run_folder.FIRST_PASS)} | folder.keep(spared)
        comparison = replace(comparison, to_rate=comparison.to_rate and str(files[run_folder.TO_RATE]))
        if not setup.promote:
            decision, fallback = decision.withheld("choice", f"promotion is off; {decision.reason}"), None
        elif held:
            fallback = None
        else:
            as_first_pass = ranks_as_first_pass(cluster, done, held_out)
            done, decision, fallback = _release(versions, upload, done, decision, as_first_pass)
    if serving and done.live_number == versions.live_number:
        _warn_of_unreleased_changes(serving, done)
    return RunResult(
        done,
        comparison,
        decision.promote,
        decision.reason,
        fallback,
        latency,
        examples.summary,
        held_out,
        folder.path,
        files,
        candidates,
        click_test,
        decision.withheld_by,
    )


def _judgments(setup: Setup, clicks: RunClicks | None, parameters: list[str]) -> pd.DataFrame:
    if clicks:
        return judgments_from(clicks.judgments(), parameters, queries=setup.queries)
    assert setup.judgments is not None
    return judgments_from(setup.judgments, parameters, **part_of(vars(setup), ReadingOptions))


def _with_suggestions(
    setup: Setup, cluster: Cluster, index: indices.Index, declared: FeatureSet, judgments: pd.DataFrame
) -> Setup:
    assert setup.first_pass
    index = with_encoders(index, setup.encoders)
    features = suggest_features(cluster, index, setup.first_pass, judgments, context=setup.context, inputs=declared)
    return replace(setup, featureset=features, suggested=True)


def _test_on_held_out(
    cluster: Cluster,
    done: Upload,
    serving: KeptSearch | None,
    held_out: pd.DataFrame,
    candidates: Candidates,
    first_pass: SystemLike,
    gate: ClickGate | None,
    drafts: Path,
) -> tuple[Upload, Comparison]:
    """Search the held-out queries with the new version, the first pass and the live version."""
    version = done.version
    systems = [version.id, *([serving.version.id] if serving else []), FIRST_PASS]
    report, to_rate = drafts / run_folder.REPORT, drafts / run_folder.TO_RATE
    comparison = compare(
        held_out,
        {name: name for name in systems} | {FIRST_PASS: first_pass},
        index=version.index,
        metrics=candidates.metric,
        candidates=candidates,
        baseline=systems[1],
        report=report,
        to_rate=None if gate else to_rate,
        conclusion=gate.conclusion if gate else None,
        cluster=cluster,
    )
    return replace(done, version=models.record_comparison(cluster, version, done.model, comparison)), comparison


def _release(
    versions: RunVersions, upload: Callable[[Model], Upload], done: Upload, decision: Decision, as_first_pass: bool
) -> tuple[Upload, Decision, Upload | None]:
    """The upload and the decision as they now stand, and the fallback if one was needed."""
    versions.require_unchanged()
    if as_first_pass:
        fallback = versions.make_live(done) if decision.promote or not versions.live_number else None
        return fallback or done, Decision(False, "it ranks as the first pass does"), fallback
    if decision.promote:
        return versions.make_live(done), decision, None
    if versions.live_number:
        return done, decision, None
    if done.model.served_origin.first_pass.is_fused:
        log.info("No version can give the order of a `hybrid` query, so nothing is live. Keep your own request.")
        return done, decision, None
    fallback = versions.make_live(upload(_as_first_pass(done.model)))
    return replace(done, live_number=fallback.live_number), decision, fallback


def _warn_of_unreleased_changes(serving: KeptSearch, done: Upload) -> None:
    changed = {
        "first pass": serving.first_pass != done.model.served_origin.first_pass.unwidened,
        "rules": list(serving.version.rules) != list(done.version.rules),
    }
    if what := " and ".join(part for part, differs in changed.items() if differs):
        log.warning("Your change to the %s is not live until %s is promoted.", what, done.version.id)


def _as_first_pass(model: Model) -> Model:
    """A model under which every hit ties, so that the first pass orders them.

    Its window is wide, since each shard's window comes before the other hits of every shard.
    """
    origin = model.served_origin
    kept = origin.featureset.select(origin.featureset.names[:1])
    probes = tuple(replace(probe, values=probe.values[:, :1]) for probe in model.probes)
    origin = replace(origin, featureset=kept, first_pass=origin.first_pass.summed)
    trees, record = Trees((Tree.constant(0),)), TrainingRecord(FIRST_PASS)
    return Model(trees, tuple(kept.names), origin, origin.candidates, probes, record=record)
