"""Learning to rank on OpenSearch and Elasticsearch. docs/library.md describes these names."""

import importlib
import inspect
from typing import Any

# Each public name and its module, imported on first use so that the command line starts quickly.
_HOMES = {
    "Comparison": "evaluation.comparison",
    "Feature": "core.featureset",
    "FeatureSet": "core.featureset",
    "FirstPass": "core.first_pass",
    "LtrError": "core.errors",
    "Model": "core.model",
    "check_features": "api.features",
    "check_judgments": "api.judgments",
    "compare": "api.evaluation.compare",
    "compare_learners": "api.compare_learners",
    "connect": "api.connect",
    "convert_judgments": "api.judgments",
    "copy_model": "api.copy_model",
    "delete_model": "api.models",
    "demo": "api.demo",
    "doctor": "api.doctor",
    "evaluate": "api.evaluation.evaluate",
    "export_model": "api.export",
    "features_from_clicks": "api.clicks.features",
    "import_model": "api.import_model",
    "index_documents": "api.index.index_documents",
    "inspect_search": "api.search",
    "judgments_from_clicks": "api.clicks.judgments",
    "judgments_from_model": "api.from_model",
    "list_experiments": "api.experiments.lifecycle",
    "list_models": "api.models",
    "log_features": "api.log_features",
    "merge_judgments": "api.evaluation.pool",
    "open_ranker": "api.search",
    "pool": "api.evaluation.pool",
    "promote": "api.models",
    "pull_features": "api.features",
    "purge_models": "api.purge.purge",
    "read_examples": "io.example_files",
    "read_featureset": "io.featureset_files",
    "read_judgments": "judgments",
    "remove_features": "api.statistics",
    "report_experiment": "api.experiments.report",
    "restore_features": "api.statistics",
    "rollback": "api.models",
    "run": "api.run.run",
    "search": "api.search",
    "start_experiment": "api.experiments.lifecycle",
    "stop_experiment": "api.experiments.lifecycle",
    "suggest_features": "api.features",
    "train": "api.train",
    "train_upload": "api.upload",
    "upload": "api.upload",
    "verify": "api.models",
    "write_examples": "io.example_files",
    "write_featureset": "io.featureset_files",
    "write_judgments": "judgments",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "node":
        return importlib.import_module(f"{__name__}.local.node")
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    found = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if inspect.isfunction(found):
        from ltr_plugin.api.arguments.files import guarded

        found = guarded(found)
        found.__module__ = __name__  # where pickle finds it
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
