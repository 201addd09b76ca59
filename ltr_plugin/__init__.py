"""Learning to rank on OpenSearch and Elasticsearch. docs/library.md describes these names."""

import importlib
from typing import Any

# Each public name and its module, imported on first use so that the command line starts quickly.
_HOMES = {
    "Feature": "core.featureset",
    "FeatureSet": "core.featureset",
    "FirstPass": "core.first_pass",
    "LtrError": "core.errors",
    "Model": "core.model",
    "compare_learners": "pipeline.compare_learners",
    "import_model": "pipeline.import_model",
    "judgments_from_clicks": "pipeline.from_clicks",
    "judgments_from_model": "pipeline.from_model",
    "features_from_clicks": "pipeline.behaviour",
    "check_judgments": "pipeline.judgments",
    "convert_judgments": "pipeline.judgments",
    "index_documents": "pipeline.index",
    "read_examples": "core.example_files",
    "read_featureset": "features.files",
    "read_judgments": "judgments",
    "write_examples": "core.example_files",
    "write_featureset": "features.files",
    "write_judgments": "judgments",
    "doctor": "pipeline.doctor",
    "suggest_features": "pipeline.features",
    "check_features": "pipeline.features",
    "pull_features": "pipeline.features",
    "connect": "pipeline.connecting",
    "upload": "pipeline.upload",
    "train_upload": "pipeline.upload",
    "search": "pipeline.search",
    "inspect_search": "pipeline.search",
    "open_ranker": "pipeline.search",
    "list_models": "pipeline.models",
    "verify": "pipeline.models",
    "promote": "pipeline.models",
    "rollback": "pipeline.models",
    "delete_model": "pipeline.models",
    "log_features": "pipeline.log_features",
    "Comparison": "evaluation.comparison",
    "compare": "pipeline.compare",
    "evaluate": "pipeline.evaluate",
    "pool": "pipeline.pool",
    "merge_judgments": "pipeline.pool",
    "train": "pipeline.train",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
