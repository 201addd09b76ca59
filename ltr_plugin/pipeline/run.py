"""`run`: from an index and judgments to the best live model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ltr_plugin.cluster import indices
from ltr_plugin.cluster.connection import Cluster
from ltr_plugin.core.errors import InputError
from ltr_plugin.core.files import PathLike
from ltr_plugin.core.model import DEFAULT_WINDOW, Model
from ltr_plugin.core.rules import Rule
from ltr_plugin.core.text import write_json_text
from ltr_plugin.core.trees import Tree, Trees
from ltr_plugin.evaluation import Comparison
from ltr_plugin.features.files import write_featureset
from ltr_plugin.judgments.writing import write_judgments
from ltr_plugin.pipeline import models, run_folder
from ltr_plugin.pipeline.compare import compare
from ltr_plugin.pipeline.connecting import connect
from ltr_plugin.pipeline.features import suggest_features
from ltr_plugin.pipeline.inputs import featureset_from, first_pass_from, judgments_from
from ltr_plugin.pipeline.log_features import LogSummary, log_features_to
from ltr_plugin.pipeline.rule_files import rules_from
from ltr_plugin.pipeline.run_choice import Chooser
from ltr_plugin.pipeline.run_folder import RunFolder
from ltr_plugin.pipeline.run_latency import Budget, Latency
from ltr_plugin.pipeline.run_release import Decision, decide, set_aside
from ltr_plugin.pipeline.systems import FIRST_PASS
from ltr_plugin.serving import live
from ltr_plugin.serving.upload import Upload, check_name, upload

RUNS_FOLDER = "ltr-runs"


@dataclass(frozen=True, eq=False)
class RunResult:
    """`reason` says why the model was `promoted`, or not. `fallback` is a version that ranks as the first pass
    does, made live where the name would otherwise have served nothing.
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

    @property
    def report(self) -> Path:
        return self.files[run_folder.REPORT]

    def to_dict(self) -> dict[str, Any]:
        model = self.upload.model
        return self.upload.to_dict() | {
            "promoted": self.promoted,
            "reason": self.reason,
            "fallback_version": self.fallback and self.fallback.version.number,
            "metrics": self.comparison.system(self.upload.version.id).metrics,
            "comparison": self.comparison.to_dict(),
            "latency": self.latency and asdict(self.latency),
            "features": list(model.features),
            "window": model.window,
            "training": {key: value for key, value in model.record.items() if key != "curve"},
            "dropped": self.logged.dropped.counts,
            "reused_values": self.logged.reused_values,
            "folder": str(self.folder),
            "report": str(self.report),
            "files": {name: str(path) for name, path in self.files.items()},
        }


def run(
    judgments: Any,
    *,
    index: str,
    name: str,
    first_pass: Any = None,
    featureset: Any = None,
    latency_budget: str | float | None = None,
    learner: str | None = None,
    output: PathLike | None = None,
    time_budget: float | None = None,
    rules: Any = None,
    candidates: int = DEFAULT_WINDOW,
    metric: str = "ndcg@10",
    split: str = "query",
    seed: int = 0,
    promote: bool = True,
    encoders: Mapping[str, str] | None = None,
    context: bool = True,
    scheduler: Any = None,
    cluster: Any = None,
) -> RunResult:
    """Suggest features, log them, choose and upload a model, test it on held-out queries, and promote it if better.

    Its files go to `output`, by default ltr-runs/NAME. docs/run.md has the options.
    """
    budget = None if latency_budget is None else Budget.parse(latency_budget)
    if candidates < 1:
        raise InputError("`run` needs at least 1 candidate a query.")
    cluster, rules = connect(cluster), rules_from(rules) or ()
    check_name(cluster, name)
    chooser = Chooser(
        cluster, budget, time_budget, learner, scheduler, {"metric": metric, "split": split, "seed": seed}
    )
    chooser.check()
    folder = RunFolder(Path(RUNS_FOLDER, name) if output is None else Path(output))
    given = {run_folder.FIRST_PASS: first_pass, run_folder.FEATURES: featureset}
    first_pass, featureset = (folder.reused(file) if source is None else source for file, source in given.items())
    first_pass, featureset = first_pass_from(first_pass), None if featureset is None else featureset_from(featureset)
    parameters = [name for reader in (first_pass, featureset) if reader for name in reader.parameters]
    learning, held_out = set_aside(judgments_from(judgments, parameters=parameters), split)
    first_pass = first_pass or indices.default_first_pass(cluster, indices.describe(cluster, index))
    featureset = featureset or suggest_features(
        index=index, first_pass=first_pass, judgments=learning, encoders=encoders, context=context, cluster=cluster
    )
    with folder.drafts() as drafts:
        examples = drafts / run_folder.EXAMPLES
        logged = log_features_to(
            examples, learning, index=index, featureset=featureset, first_pass=first_pass, candidates=candidates,
            cluster=cluster,
        )  # fmt: skip
        store = partial(upload, cluster, name=name, index=index, rules=rules, first_goes_live=False)
        done, latency = chooser.upload_best(examples, logged, store)
        done.model.save(drafts / run_folder.MODEL)
        write_judgments(held_out, drafts / run_folder.HELD_OUT)
        if not folder.edited(run_folder.FEATURES):
            write_featureset(featureset, drafts / run_folder.FEATURES)
        if not folder.edited(run_folder.FIRST_PASS):
            write_json_text(drafts / run_folder.FIRST_PASS, first_pass.to_dict())
        done, comparison = _tested(cluster, done, held_out, metric, drafts / run_folder.REPORT)
        files = folder.keep(drafts)
    decision = decide(comparison, done.version.id, done.model.record["validation"])
    if promote:
        done, fallback = _release(cluster, done, decision, rules)
    else:
        decision, fallback = Decision(False, f"promotion is off; {decision.reason}"), None
    return RunResult(
        done, comparison, decision.promote, decision.reason, fallback, latency, logged, held_out, folder.path, files
    )


def _tested(
    cluster: Cluster, done: Upload, held_out: pd.DataFrame, metric: str, report: Path
) -> tuple[Upload, Comparison]:
    """Search the held-out queries with the new version, the first pass and the live version."""
    version = done.version
    rivals = [*([f"{version.name}@v{done.live_number}"] if done.live_number else []), FIRST_PASS]
    comparison = compare(
        held_out, [version.id, *rivals], index=version.index, metrics=metric, baseline=rivals[0], report=report,
        cluster=cluster,
    )  # fmt: skip
    return replace(done, version=models.record_comparison(cluster, version, done.model, comparison)), comparison


def _release(cluster: Cluster, done: Upload, decision: Decision, rules: Sequence[Rule]) -> tuple[Upload, Upload | None]:
    """The upload as it now stands, and the fallback if one was needed."""
    version = done.version
    if live.live_number(cluster, version.name) != done.live_number:
        raise InputError(f"{version.id} was not promoted: someone else changed the live version meanwhile. Run again.")
    if decision.promote:
        live.make_live(cluster, version, live.history(cluster, version.name))
        return replace(done, live_number=version.number), None
    if done.live_number:
        return done, None
    fallback = upload(cluster, _as_first_pass(done.model), version.name, version.index, rules)
    return replace(done, live_number=fallback.live_number), fallback


def _as_first_pass(model: Model) -> Model:
    """A model under which every hit ties, so that the first pass orders them."""
    origin = model.served_origin
    kept = origin.featureset.select(origin.featureset.names[:1])
    probes = tuple(replace(probe, values=probe.values[:, :1]) for probe in model.probes)
    origin = replace(origin, featureset=kept)
    return Model(Trees((Tree.constant(0),)), tuple(kept.names), origin, 1, probes, record={"learner": FIRST_PASS})
